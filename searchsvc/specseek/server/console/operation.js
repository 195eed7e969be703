// One operation in full, in a dialog over a view. Its address is #VIEW/API/METHOD/PATH.

import { hashOf, hashParts } from "./address.js";
import { call } from "./api.js";
import { block } from "./blocks.js";
import { byId, code, el, fill, loading, pill, pre, problem, route } from "./dom.js";
import { tabbed } from "./tabs.js";

const TOKENS = 20_000; // a person can skim far more than an agent is given
const LANGUAGES = { example: "JavaScript", curl: "curl", python: "Python" };

const dialog = byId("operation");
const body = byId("operation-body");
let pendingRequest;
let cameByLink = false;

export const describe = ({ api, method, path }, query, signal) => call("v1/operation", { query: { api, method, path, ...query }, signal });

export const operationHash = (view, { api, method, path }) => hashOf(view, api, method, path);
export const operationLink = (view, operation, content) =>
  el("a", { class: "operation-link", href: operationHash(view, operation), onclick: () => (cameByLink = true) }, content);

/** Tabs for the call in each language. A snippet that is not in `known` is fetched. */
export function snippetTabs(operation, known) {
  const view = (part) => async () => code(known[part] || (await describe(operation, { part, max_tokens: TOKENS }))[part]);
  return Object.fromEntries(Object.entries(LANGUAGES).map(([part, name]) => [name, view(part)]));
}

/** Opens or closes the dialog, as the address says. */
export function showOperation() {
  const [, api, method, path] = hashParts();
  if (path === undefined) return dialog.close();
  fill(byId("operation-title"), route(method, path, pill(api)));
  if (!dialog.open) dialog.showModal();
  load({ api, method, path }, []);
}

/** `trail` holds the parts that were opened on the way here. */
async function load(operation, trail) {
  pendingRequest?.abort();
  const { signal } = (pendingRequest = new AbortController());
  const button = (text, next) => el("button", { class: "copy", type: "button", onclick: () => (body.focus(), load(operation, next)) }, text);
  const back = trail.length > 0 && el("p", { class: "parts" }, button("‹ Back", trail.slice(0, -1)), el("code", {}, trail.at(-1)));
  fill(body, loading());
  try {
    const found = await describe(operation, { part: trail.at(-1), max_tokens: TOKENS }, signal);
    const parts = found.parts.filter((part) => !(part in LANGUAGES));
    fill(body,
      block("", back || el("b", {}, found.summary), found.description !== found.summary && el("p", { class: "prose" }, found.description)),
      !back && el("div", { class: "snippets" }, tabbed(snippetTabs(operation, found))),
      found.signature && block("Signature", code(found.signature)),
      parts.length && block("Open more of it", el("p", { class: "parts" }, parts.map((part) => button(part, [...trail, part])))),
      found.code_samples.map((sample) => block(`From the spec: ${sample.label || sample.language}`, pre("", sample.source))));
  } catch (error) {
    if (!signal.aborted) fill(body, block("", back, problem(error), el("p", {}, button("Try again", trail))));
  }
}

byId("operation-close").addEventListener("click", () => dialog.close());
dialog.addEventListener("close", () => {
  if (dialog.open) return; // it was opened again before this event came
  const [view, , , path] = hashParts();
  if (path !== undefined && cameByLink) history.back();
  else if (path !== undefined) history.replaceState(null, "", hashOf(view));
  cameByLink = false;
});
