// Search as you type.

import { isInAddress, keepSearch, keepSearchSoon, putInAddress, searchInAddress, tidyAddress } from "./address.js";
import { call, isTemporary } from "./api.js";
import { byId, copyButton, counted, el, fill, loading, notice, pill, problem, when } from "./dom.js";
import { hitCard } from "./hit.js";
import { markButton, rememberQuery } from "./marking.js";
import { operationHash } from "./operation.js";
import { arrange, patch } from "./patch.js";
import { Picker } from "./picker.js";

const PAGE = 5;
const MAX_LIMIT = 50;
const TYPING_MS = 90;
const RETRY_MS = 2000;
const CARDS = 24;
const STALE_NAMED = 3;

const input = byId("query");
const guesses = byId("guesses");
const hits = byId("hits");
const picker = new Picker(() => finish());
let limit = PAGE;
let timer, pendingRequest;

const asked = () => ({
  query: input.value.trim(),
  guesses: guesses.value.split("\n").map((line) => line.trim()).filter(Boolean),
  apis: [...picker.chosen],
});

function takeFromAddress() {
  const found = searchInAddress();
  input.value = found.query;
  guesses.value = found.guesses.join("\n");
  picker.show(found.apis);
  tidyAddress(asked());
  fitGuesses();
}

const fitGuesses = () => (guesses.rows = Math.min(6, guesses.value.split("\n").length));

function onTyping(event) {
  fitGuesses();
  clearTimeout(timer);
  if (event.isComposing) return; // half-typed pinyin is not a query yet
  markOutdated();
  timer = setTimeout(search, TYPING_MS);
}

/** Marks the displayed hits as outdated, so that nobody mistakes them for the answer to the new query. */
function markOutdated() {
  pendingRequest?.abort();
  if (!input.value.trim()) return;
  byId("answer").ariaBusy = "true";
  patch(byId("status"), loading("Searching…"));
}

function finish() {
  search();
  keepSearch();
}

export function search(count = PAGE) {
  markOutdated();
  putInAddress(asked());
  limit = count;
  return ask();
}

async function ask() {
  clearTimeout(timer);
  const { signal } = (pendingRequest = new AbortController());
  const question = asked();
  if (!question.query) return draw(null);
  try {
    const started = performance.now();
    // The first page sends no limit, so that the text beside it is what an agent gets.
    const preview = await call("v1/search/preview", { body: { ...question, limit: limit > PAGE ? limit : undefined }, signal });
    rememberQuery(question.query);
    keepSearchSoon();
    const marker = (hit) => preview.may_teach && markButton(hit, question.query, question.apis.length === 1, () => search());
    draw(preview, performance.now() - started, marker);
  } catch (error) {
    if (signal.aborted) return;
    draw(null);
    patch(byId("search-notice"), problem(error), isTemporary(error) && loading("Trying again…"));
    if (isTemporary(error)) timer = setTimeout(ask, RETRY_MS);
  }
}

function draw(preview, milliseconds, marker) {
  const wantedMore = limit > PAGE && document.activeElement === byId("more");
  byId("answer").hidden = !preview;
  byId("answer").ariaBusy = null;
  byId("overview").hidden = Boolean(preview);
  const results = preview?.answer.results.slice(0, limit) ?? [];
  const verdict = preview?.answer.confident ? pill("confident", "green") : pill("not confident", "amber");
  fill(byId("status"), preview && [`${counted(results.length, "result")} in ${Math.round(milliseconds)} ms`, verdict]);
  const note = preview?.answer.note.replace(/\[[^\]]*\]/g, "").trim(); // the text in brackets is about an agent's token budget
  if (preview || !input.value.trim()) patch(byId("search-notice"), note && notice("amber", "", note));
  const shown = new Map(limit > PAGE ? [...hits.children].map((card) => [card.dataset.key, card]) : []);
  const cards = results.map((hit) => shown.get(operationHash("search", hit)) ?? hitCard(hit, preview.reasons, marker(hit)));
  arrange(hits, cards);
  byId("more").hidden = results.length < limit || limit >= MAX_LIMIT;
  if (wantedMore) (cards[shown.size] ?? cards.at(-1))?.focus();
  byId("agent-text").textContent = preview?.text ?? "";
  byId("tokens").textContent = preview ? counted(preview.tokens, "token") : "";
}

export function offerApis(apis) {
  picker.apis = apis;
  const stale = apis.filter((api) => api.stale);
  const more = stale.length > STALE_NAMED && `And ${stale.length - STALE_NAMED} more; the page "APIs" lists them.`;
  const notes = [...stale.slice(0, STALE_NAMED).map((api) => api.stale), more];
  patch(byId("stale"), stale.length && notice("amber", "Stale.", notes.filter(Boolean).join(" ")));
  drawOverview(apis);
}

function drawOverview(apis) {
  const card = (api) =>
    el("button", { class: "card", type: "button", "data-key": api.name, onclick: () => (picker.toggle(api.name), input.focus()) },
      el("b", {}, api.name, " ", api.stale && pill("stale", "amber")),
      el("span", {}, api.title, " ", el("span", { class: "muted" }, api.version)),
      el("small", {}, counted(api.operations, "operation"), " · indexed ", when(api.indexed_at)));
  const total = apis.reduce((sum, api) => sum + api.operations, 0);
  const largest = apis.toSorted((first, second) => second.operations - first.operations).slice(0, CARDS);
  const summary = `${counted(apis.length, "API")}, ${counted(total, "operation")}${apis.length > CARDS ? ". The largest:" : ""}`;
  const none = el("p", { class: "empty" }, "No API is indexed yet. Add one with ", el("code", {}, "specseek index SOURCE"), ".");
  patch(byId("overview"), apis.length ? [el("p", { class: "muted" }, summary), largest.map(card)] : none);
}

function moveAmongHits(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const stops = [input, ...hits.children];
  const place = stops.findIndex((stop) => stop.contains(event.target));
  if (event.key === "Enter" && event.target.matches(".hit, [role=tab][aria-selected=true]")) {
    event.preventDefault();
    stops[place].querySelector(".operation-link").click();
  }
  if (!step || place < 0 || event.isComposing || event.target.matches("pre")) return;
  event.preventDefault();
  const next = stops[place + step];
  (next?.querySelector('[aria-selected="true"]') ?? next)?.focus();
}

for (const field of [input, guesses]) {
  for (const event of ["input", "compositionend"]) field.addEventListener(event, onTyping);
}
input.addEventListener("keydown", (event) => event.key === "Enter" && !event.isComposing && finish());
hits.addEventListener("focusin", keepSearch);
byId("more").addEventListener("click", () => search(byId("answer").ariaBusy ? limit : limit + PAGE));
byId("search-view").addEventListener("keydown", moveAmongHits);
fill(byId("agent-copy"), copyButton(() => byId("agent-text").textContent));

addEventListener("popstate", () => {
  keepSearch();
  if (isInAddress(asked())) return; // only the view has changed
  takeFromAddress();
  search();
});
takeFromAddress();
