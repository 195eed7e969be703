// The history of runs. A row loads its audit record when it is opened. A link to one run is #runs/ID.

import { hashParts } from "./address.js";
import { call } from "./api.js";
import { block, isUnfinished, muted, who } from "./blocks.js";
import { byId, counted, el, loading, pill, problem, when } from "./dom.js";
import { arrange, isOnScreen, keepingPlace, patch, pointsOfInterest } from "./patch.js";
import { record } from "./record.js";

const PAGE = 100;
const MAX_LIMIT = 500;
const TYPING_MS = 200;
const STATUS_TONES = { ok: "green", error: "red", running: "blue" };

const view = byId("runs-view");
const list = byId("runs");
const form = byId("run-filters");
let rows = new Map();
let wanted = PAGE;
let loadNumber = 0;
let linked, timer;

const filters = () => Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]));

export async function loadRuns() {
  const mine = ++loadNumber;
  const query = filters();
  const runs = [];
  let more = true;
  while (more && runs.length < wanted) {
    const page = await call("v1/runs", { query: { ...query, limit: Math.min(MAX_LIMIT, wanted - runs.length), before: runs.at(-1)?.run_id } });
    if (mine !== loadNumber) return;
    runs.push(...page.runs);
    more = page.more;
  }
  inPlace(() => draw(runs, more, Object.values(query).some(Boolean)));
  await Promise.all([...rows.values()].map((row) => row.refresh()));
}

function draw(runs, more, isFiltered) {
  // A row that the person is reading stays, even if newer runs push it off the page or it no longer matches the filter.
  const points = pointsOfInterest();
  const isRead = ({ element }) => element.open || points.some((point) => element.contains(point)) || (isScrolled() && isOnScreen(element));
  const kept = [...rows].filter(([, row]) => isRead(row));
  rows = new Map([...runs.map((run) => [run.run_id, (rows.get(run.run_id) ?? new Row()).show(run)]), ...kept]);
  arrange(list, [...rows.values()].sort((first, second) => second.run.started_at - first.run.started_at).map((row) => row.element));
  list.hidden = !rows.size;
  list.ariaBusy = null;
  if (!more && document.activeElement === byId("more-runs")) byId("runs-count").focus({ preventScroll: true });
  byId("more-runs").hidden = !more;
  patch(byId("runs-count"), runs.length && (more ? `The newest ${counted(runs.length, "run")}. There are older ones.` : counted(runs.length, "run")));
  patch(byId("runs-notice"), !rows.size && el("p", { class: "empty" }, isFiltered ? "No run matches." : "No script has run yet."));
  if (linked?.isNew && rows.has(linked.id)) rows.get(linked.id).reveal();
  if (linked) linked.isNew = false;
}

const isScrolled = () => list.getBoundingClientRect().top < 0;

/** Keeps what the person reads in place on the screen. At the top of the list with no row open, new rows push it down. */
function inPlace(change) {
  const candidates = [...pointsOfInterest(), ...list.querySelectorAll(".run[open]"), ...(isScrolled() ? list.children : [])];
  keepingPlace(view, candidates.find((node) => list.contains(node) && isOnScreen(node)), change);
}

function reload() {
  loadRuns().catch((error) => patch(byId("poll-notice"), problem(error)));
}

function resetList() {
  loadNumber++;
  rows = new Map();
  wanted = PAGE;
  list.ariaBusy = "true";
  view.style.minHeight = "";
}

/** Called when the view is opened. A filter that a link has set lasts only while the link is in the address. */
export function followRunLink() {
  const [, id] = hashParts();
  if (!id && !linked) return;
  form.reset();
  form.elements.id.value = id ?? "";
  linked = id && { id, isNew: true };
  resetList();
}

class Row {
  #summary = el("summary", {});
  #body = el("div", {}, loading());
  #isCurrent = false;
  #loadNumber = 0;

  constructor() {
    this.element = el("details", { class: "run", ontoggle: () => this.refresh() }, this.#summary, this.#body);
  }

  show(run) {
    if (this.run && !isUnfinished(this.run)) return this;
    this.run = run;
    patch(this.#summary,
      statusPill(run),
      who(run),
      el("code", { class: "muted" }, run.run_id),
      muted(when(run.started_at), run.dry_run && " · dry run", run.error_code && ` · ${run.error_code}`),
      muted(run.ended_at && duration(run.ended_at - run.started_at)));
    return this;
  }

  reveal() {
    this.element.open = true;
    this.#summary.focus();
  }

  async refresh() {
    if (!this.element.open || this.#isCurrent) return;
    const mine = ++this.#loadNumber;
    try {
      const run = await call(`v1/runs/${this.run.run_id}/audit`);
      if (mine !== this.#loadNumber) return;
      this.#isCurrent = !isUnfinished(run);
      inPlace(() => patch(this.show(run).#body, record(run)));
    } catch (error) {
      if (this.#body.querySelector(".lines")) return; // what was loaded stays readable, and the next poll tries again
      patch(this.#body, block("", problem(error)));
    }
  }
}

/** Green only where the script's work is really done. */
function statusPill(run) {
  if (run.approval_id) return pill(run.status === "ok" ? "plan waits" : "pending approval", "amber");
  if (run.warning) return pill(run.warning.replaceAll("_", " "), "red");
  return run.dry_run && run.status === "ok" ? pill("dry run") : pill(run.status, STATUS_TONES[run.status]);
}

function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  return seconds < 120 ? `${seconds.toFixed(1)} s` : `${Math.round(seconds / 60)} min`;
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", () => {
  if (linked) history.replaceState(null, "", "#runs");
  linked = undefined;
  resetList();
  clearTimeout(timer);
  timer = setTimeout(reload, TYPING_MS);
});
byId("more-runs").addEventListener("click", () => ((wanted += PAGE), reload()));
