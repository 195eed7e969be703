// Shows one run's audit record.

import { hashOf } from "./address.js";
import { block, decisionPill, json, muted, plain, proposal, script, sentWrites, titled } from "./blocks.js";
import { el, notice, pill, pre, problem, route, when } from "./dom.js";

const OUTCOME_TONES = { unknown: "red", failed: "red", refused: "amber", planned: "blue" };

export function record(run) {
  const unknown = run.status !== "running" && sentWrites(run).some((request) => request.outcome === "unknown");
  return [
    (run.error || unknown) && block("",
      run.error && failure(run.error, run.code),
      unknown && notice("red", "Outcome unknown.", "A write was sent, but no response was recorded. It is never sent again, so check in the API whether it took effect.")),
    block("Code", script(run.code, run.error?.line)),
    run.status === "ok" && block("Result", json(run.result)),
    run.approvals.length && block("Asked for approval", run.approvals.map(asked)),
    run.requests.length && block("Requests", run.requests.map((sent) => request(sent, run))),
    run.logs.length && block("Logs", pre("", plain(run.logs.join("\n")))),
  ];
}

function failure(error, code) {
  const line = error.line && plain(code).split("\n")[error.line - 1];
  return [
    problem(error),
    error.line && el("p", { class: "failed-line" }, el("b", {}, `Line ${error.line}: `), el("code", {}, line?.trim())),
    error.body && titled("The API's response", json(error.body)),
  ];
}

function asked(approval) {
  const decide = approval.status === "pending" && el("a", { href: hashOf("approvals", approval.approval_id) }, "Open the approval");
  return el("div", { class: "asked", "data-key": approval.approval_id },
    el("p", { class: "outcome" }, decisionPill(approval), muted(approval.plan ? "a plan, asked " : "asked ", when(approval.asked_at)), decide),
    approval.note && notice("amber", "", approval.note),
    approval.requests.map((each) => proposal(each, "Change to the resource as it was then")));
}

function request(sent, run) {
  const isInProgress = sent.outcome === "unknown" && run.status === "running";
  const outcome = sent.status ? pill(String(sent.status), sent.status < 400 ? "green" : "red")
    : isInProgress ? pill("in progress", "blue") : pill(sent.outcome, OUTCOME_TONES[sent.outcome]);
  const decision = sent.approver ? `decided by ${sent.approver}` : sent.reason;
  return el("details", { "data-key": `${sent.number} ${sent.method}` },
    el("summary", {},
      route(sent.method, plain(sent.path), pill(sent.api), outcome, muted(decision)),
      sent.url && el("code", { class: "url" }, plain(sent.url))),
    el("div", { class: "pair" }, titled("Request", json(sent.request)), titled("Response", json(sent.error ?? sent.response))));
}
