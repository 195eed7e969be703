// Elements that several views share.

import { hashOf } from "./address.js";
import { code, coloured, el, notice, pill, pre, route } from "./dom.js";

export const POLICIES = { allow: ["allowed", "green"], ask: ["needs approval", "amber"], deny: ["denied", "red"] };
// These characters could hide or reorder what an approver reads, so they are shown as escapes.
const UNSEEN = /[^\P{Cc}\t\n]|[\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

export const plain = (text) =>
  text.replaceAll("\r\n", "\n").replace(UNSEEN, (character) => `\\u{${character.codePointAt(0).toString(16)}}`);
export const json = (value) => code(plain(JSON.stringify(value ?? null, null, 2)));
export const titled = (title, ...content) => el("div", {}, el("h2", {}, title), content);
export const block = (title, ...content) => el("div", { class: "block", "data-key": title }, title && el("h2", {}, title), content);
export const who = ({ caller, role }) => el("span", {}, el("b", {}, caller), role && el("span", { class: "muted" }, ` · ${role}`));
export const muted = (...content) => el("span", { class: "muted" }, content);
export const runLink = (id) => el("a", { href: hashOf("runs", id) }, "Open the run");

export function policyPill(policy, count) {
  const [text, tone] = POLICIES[policy];
  return pill(count ? `${count.toLocaleString("en")} ${count > 1 ? text.replace("needs", "need") : text}` : text, tone);
}

/** A script with line numbers. `failed` is the number of the line to highlight. */
export function script(text, failed) {
  const lines = plain(text.trimEnd()).split("\n");
  return pre("lines", lines.map((line, place) => el("span", { class: place + 1 === failed ? "red" : "" }, coloured(line), "\n")));
}

function diff(text) {
  const tone = (line) => (/^(@@|--- |\+\+\+ )/.test(line) ? "muted" : { "+": "green", "-": "red" }[line[0]] ?? "");
  return pre("diff", plain(text).trimEnd().split("\n").map((line) => el("span", { class: tone(line) }, line || " ")));
}

/** A request as its approver sees it. */
export function proposal(request, diffTitle) {
  return [
    route(request.method, request.path, pill(request.api), request.destructive && pill("destructive", "red"),
      request.decision === "allow" && pill("allowed by the policy")),
    el("code", { class: "url" }, plain(request.url)),
    request.note && notice("amber", "", request.note),
    el("div", { class: "pair" }, request.diff && titled(diffTitle, diff(request.diff)), titled("Exact request", json(request.request))),
  ];
}

export function decisionPill({ status, approver }) {
  return pill(...{
    pending: ["Waiting for a person", "amber"],
    approved: [`Approved by ${approver}`, "blue"],
    denied: [`Denied by ${approver}`, "red"],
    expired: ["Expired before anyone decided", "amber"],
    withdrawn: ["Withdrawn: the run was cancelled"],
  }[status]);
}

export const isUnfinished = (run) => run.status === "running" || Boolean(run.approval_id);
export const sentWrites = (run) => run.requests.filter(({ write, outcome }) => write && ["answered", "unknown"].includes(outcome));
