// What approvals and runs both show.

import { code, el, pill } from "./dom.js";

const STATUS_TONES = { ok: "green", error: "red", pending_approval: "amber", running: "blue" };
// These could hide or reorder what an approver reads, so they are spelt out.
const UNSEEN = /[^\P{Cc}\t\n]|[\p{Cf}\p{Zl}\p{Zp}]/gu;

export const plain = (text) =>
  text.replaceAll("\r\n", "\n").replace(UNSEEN, (character) => `\\u{${character.codePointAt(0).toString(16)}}`);
export const script = (text) => code(plain(text.trim()));
export const json = (value) => script(JSON.stringify(value ?? null, null, 2));
export const titled = (title, ...content) => el("div", {}, el("h3", {}, title), content);
export const block = (title, ...content) => el("div", { class: "block" }, title && el("h3", {}, title), content);
export const statusPill = (status) => pill(status.replace("_", " "), STATUS_TONES[status]);
export const who = ({ caller, role }) => el("span", {}, el("b", {}, caller), role && el("span", { class: "muted" }, ` · ${role}`));

export function diff(text) {
  const tone = (line) => (/^(@@|--- |\+\+\+ )/.test(line) ? "muted" : { "+": "green", "-": "red" }[line[0]] ?? "");
  return el("pre", { class: "diff" }, plain(text).trimEnd().split("\n").map((line) => el("span", { class: tone(line) }, line || " ")));
}
