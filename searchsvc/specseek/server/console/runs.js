// The history of runs. A row loads its audit record when it is opened.

import { call } from "./api.js";
import { block, json, plain, script, statusPill, titled, who } from "./blocks.js";
import { byId, el, fill, notice, pill, problem, route, when } from "./dom.js";

const OUTCOME_TONES = { unknown: "red", failed: "red", refused: "amber", planned: "blue" };
let rows = new Map();

export async function loadRuns() {
  const { runs } = await call("v1/runs?limit=100");
  const key = (run) => `${run.run_id} ${run.status}`;
  if (runs.length && String(runs.map(key)) === String([...rows.keys()])) return;
  rows = new Map(runs.map((run) => [key(run), rows.get(key(run)) ?? row(run)]));
  fill(byId("runs"), [...rows.values()]).hidden = !runs.length;
  fill(byId("runs-notice"), !runs.length && el("p", { class: "empty" }, "No script has run yet."));
}

function row(run) {
  const body = el("div", {});
  const load = () => call(`v1/runs/${encodeURIComponent(run.run_id)}/audit`).then(record, (error) => block("", problem(error)));
  return el("details", { class: "run", ontoggle: async (event) => event.target.open && fill(body, await load()) },
    el("summary", {},
      run.warning ? pill(run.warning.replaceAll("_", " "), "red") : statusPill(run.status),
      who(run),
      el("code", { class: "muted" }, run.run_id),
      el("span", { class: "muted" }, when(run.started_at), run.dry_run && " · dry run", run.error_code && ` · ${run.error_code}`),
      el("span", { class: "muted" }, run.ended_at && duration(run.ended_at - run.started_at))),
    body);
}

function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  return seconds < 120 ? `${seconds.toFixed(1)} s` : `${Math.round(seconds / 60)} min`;
}

function record(run) {
  const unknown = run.requests.some((request) => request.write && request.outcome === "unknown");
  return [
    (run.error || unknown) && block("",
      run.error && problem(run.error),
      unknown && notice("red", "Outcome unknown.", "A write was sent and no answer was recorded. Look at the API: it is never sent again.")),
    block("", el("div", { class: "pair" },
      titled("Code", script(run.code)),
      run.status === "ok" && titled("Result", json(run.result)))),
    run.requests.length && block("Requests", run.requests.map(request)),
    run.logs.length && block("Logs", el("pre", {}, plain(run.logs.join("\n")))),
  ];
}

function request(sent) {
  const outcome = sent.status ? pill(String(sent.status), sent.status < 400 ? "green" : "red") : pill(sent.outcome, OUTCOME_TONES[sent.outcome]);
  const decision = sent.approver ? `decided by ${sent.approver}` : sent.reason;
  return el("details", {},
    el("summary", {}, route(sent.method, sent.path, pill(sent.api), outcome, el("span", { class: "muted" }, decision))),
    el("div", { class: "pair" }, titled("Request", json(sent.request)), titled("Response", json(sent.error ?? sent.response))));
}
