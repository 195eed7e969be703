// The approvals view: requests that wait for a person, and their outcomes.

import { hashParts } from "./address.js";
import { call } from "./api.js";
import { block, decisionPill, isUnfinished, muted, plain, proposal, runLink, script, sentWrites, who } from "./blocks.js";
import { byId, counted, el, fill, loading, notice, pill, problem, when } from "./dom.js";
import { patch } from "./patch.js";

const WAIT_SECONDS = 2; // how long Approve waits for the run to end. A slower run is polled

const cards = new Map();
let isLinkShown = false;

/** Existing cards stay in place and new ones go below, so that no button moves under the pointer. */
export async function loadApprovals(me) {
  const { approvals, own } = await call("v1/approvals");
  byId("pending-count").hidden = !approvals.length;
  byId("pending-count").textContent = approvals.length;
  if (byId("approvals-view").hidden) return;
  for (const approval of approvals.filter(({ approval_id }) => !cards.has(approval_id))) {
    cards.set(approval.approval_id, new Card(approval, me, own.includes(approval.approval_id)));
    byId("approvals").append(cards.get(approval.approval_id).element);
  }
  byId("no-approvals").hidden = cards.size > 0;
  const pending = new Set(approvals.map((approval) => approval.approval_id));
  await Promise.all([...cards].map(([id, card]) => (pending.has(id) ? card.stillWaits() : card.follow())));
  if (!isLinkShown) await showLinked();
}

/** A webhook's link is #approvals/ID. */
async function showLinked() {
  const [, id] = hashParts();
  isLinkShown = true;
  if (!/^\w+$/.test(id ?? "")) return;
  if (cards.has(id)) {
    const { element } = cards.get(id);
    element.classList.add("linked");
    element.focus({ preventScroll: true });
    return element.scrollIntoView();
  }
  function unlisted({ status, approver, run_id }) {
    const why = status === "pending" ? "Someone else must decide on it. " : `It was ${status}${approver ? ` by ${approver}` : ""}. `;
    const told = notice("amber", "The approval in your link is not listed.", why);
    told.append(runLink(run_id));
    return told;
  }
  fill(byId("approvals-notice"), await call(`v1/approvals/${id}`).then(unlisted, problem));
}

/** Called when the view is opened. Removes all cards except those whose outcome the person has not seen yet. */
export function clearApprovals() {
  isLinkShown = false;
  fill(byId("approvals-notice"));
  for (const [id, card] of cards) {
    if (card.state !== "waiting" && card.state !== "settled") continue;
    card.element.remove();
    cards.delete(id);
  }
}

/**
 * Its `state` is one of: waiting; deciding (this person's decision is being sent); unanswered (the response to it was lost);
 * following (it is decided, and its run continues); settled.
 */
class Card {
  state = "waiting";
  #footer = el("footer", { tabindex: -1 });
  #outcome = el("div", { class: "outcome", role: "status" });
  #controls;
  #expiry;

  constructor(approval, me, isOwn) {
    this.approval = approval;
    this.me = me;
    const destructive = approval.requests.some((request) => request.destructive);
    const what = approval.plan ? `a plan of ${counted(approval.requests.length, "request")}` : "one request";
    this.#expiry = el("span", {}, ", expires ", when(approval.expires_at));
    this.#controls = this.#makeControls(destructive, isOwn);
    this.element = el("article", { class: `card approval ${destructive ? "destructive" : ""}`, tabindex: -1 },
      el("header", {},
        who(approval), `asks for ${what}`, destructive && pill("destructive", "red"),
        muted("asked ", when(approval.asked_at), this.#expiry)),
      approval.note && notice("amber", "", approval.note),
      approval.requests.map((request) => block("", proposal(request, "Change to the resource as it is now"))),
      block("Code", script(approval.code)),
      fill(this.#footer, this.#controls, this.#outcome));
  }

  #makeControls(destructive, isOwn) {
    const { approval, me } = this;
    const refusal = !me.may_approve ? "This token's role may not approve." : isOwn && "Someone else must approve your own run.";
    const reason = el("input", { "aria-label": "Reason for denying", placeholder: "Reason for denying (optional)", maxlength: 1000 });
    const deny = el("button", { type: "button", onclick: () => this.#decide("deny", { reason: reason.value }) }, "Deny");
    const approve = el("button", { type: "button", class: `primary ${destructive ? "danger" : ""}`, onclick: () => this.#decide("approve", {}) },
      approval.plan ? "Approve all" : "Approve");
    return el("fieldset", { "aria-label": "Decision" }, refusal ? muted(refusal) : [reason, deny, approve]);
  }

  async #decide(verb, body) {
    const query = verb === "approve" ? { wait: WAIT_SECONDS } : {};
    this.#enter("deciding", loading(verb === "approve" ? "Approving…" : "Denying…"));
    try {
      await call(`v1/approvals/${this.approval.approval_id}/${verb}`, { query, body });
    } catch (error) {
      if (this.state !== "deciding") return; // a poll has found the outcome already
      if (error.code !== "unreachable") this.#enter("waiting", problem(error));
      else this.#enter("unanswered", notice("amber", "No answer came.", "Your decision may have arrived. The console keeps checking."));
    }
    await this.follow().then(() => loadApprovals(this.me)).catch(() => {}); // the next poll tries again
  }

  #enter(state, ...told) {
    this.state = state;
    if (state !== "waiting" && this.#controls.contains(document.activeElement)) this.#footer.focus({ preventScroll: true });
    this.#controls.disabled = state !== "waiting";
    this.#controls.hidden = this.#expiry.hidden = state === "following" || state === "settled";
    patch(this.#outcome, told);
  }

  /** The list may be older than the lost response, so this fetches the approval itself. */
  async stillWaits() {
    if (this.state === "unanswered") await this.follow();
  }

  /** Shows who decided what, and the run's status. Both come from the server, whoever decided. */
  async follow() {
    if (this.state === "settled") return;
    const { approval_id: id, run_id: runId } = this.approval;
    const wasUnanswered = this.state === "unanswered";
    // A role that may decide on this request may not see a run that also called other APIs.
    const run = await call(`v1/runs/${runId}/audit`).catch(unlessMissing);
    const now = run?.approvals.find((approval) => approval.approval_id === id) ?? (await call(`v1/approvals/${id}`).catch(unlessMissing));
    if (this.state === "settled") return;
    if (!now) {
      this.#enter("settled", muted("Your role may no longer see this request."));
    } else if (now.status !== "pending") {
      const told = run ? [outcome(run, now), runLink(runId)] : muted("Your role may not see the rest of this run.");
      this.#enter(run && isUnfinished(run) ? "following" : "settled", decisionPill(now), told);
    } else if (wasUnanswered && this.state === "unanswered") {
      this.#enter("waiting", notice("amber", "Your decision has not arrived.", "The request still waits, so you can decide again."));
    }
  }
}

const unlessMissing = (error) => (error.status === 404 ? null : Promise.reject(error));

function outcome(run, approval) {
  if (approval.status !== "approved") return muted(approval.status === "denied" && run.error ? plain(run.error.reason) : "It was not sent.");
  const writes = sentWrites(run);
  const failed = writes.filter((write) => write.status >= 400);
  const done = writes.filter((write) => write.status < 400);
  const statuses = (some) => [...new Set(some.map((write) => write.status))].join(", ");
  const isSent = run.requests.some((request) => request.approval_id === approval.approval_id && request.outcome !== "refused");
  const refused = run.requests.filter((request) => request.outcome === "refused");
  const next = run.approvals.find(({ asked_at }) => asked_at > approval.asked_at);
  const statusTexts = { ok: "The run finished.", running: loading("The run continues…"), pending_approval: "The run asks again, below." };
  return [
    done.length > 0 && pill(`The API accepted ${counted(done.length, "write")} (${statuses(done)})`, "green"),
    failed.length > 0 && pill(`The API refused ${failed.length} of ${counted(writes.length, "write")} (${statuses(failed)})`, "red"),
    refused.length > 0 && pill(`specseek refused ${counted(refused.length, "request")}`, "amber"),
    !isSent && (next || run.status !== "running") && [pill("Not sent", "amber"), next?.note && muted(next.note)],
    el("span", {}, statusTexts[run.status] ?? `The run ended: ${plain(run.error?.reason ?? "it failed.")}`),
  ];
}
