// A person marks the right operation for a query: as a label for evaluations, or as a phrase for search.

import { call } from "./api.js";
import { byId, el, fill, notice, problem, route } from "./dom.js";

const RECENT = 8;

const dialog = byId("marking");
const field = byId("marking-query");
const outcome = byId("marking-notice");
let recent = [];
let marking, onTaught;

/** Earlier queries are offered too, since the person may have found the right operation only after rewording. */
export function rememberQuery(query) {
  const isPartlyTyped = (earlier) => query.startsWith(earlier);
  if (recent[0]?.startsWith(query)) return;
  recent = [query, ...recent.filter((earlier) => !isPartlyTyped(earlier))].slice(0, RECENT);
}

export function markButton(hit, query, scoped, whenTaught) {
  function onclick() {
    marking = { api: hit.api, method: hit.method, path: hit.path, scoped };
    onTaught = whenTaught;
    field.value = query;
    fill(byId("marking-operation"), route(hit.method, hit.path), el("p", {}, hit.summary));
    const earlier = recent.filter((text) => text !== query);
    fill(byId("marking-recent"), earlier.map((text) => el("button", { class: "copy", type: "button", onclick: () => (field.value = text) }, text)));
    fill(outcome);
    dialog.showModal();
  }
  return el("button", { class: "copy", type: "button", onclick }, "This is right");
}

async function send(path, body, told) {
  try {
    const { taken_from: others } = await call(path, { body });
    const undo = el("button", { class: "copy", type: "button", onclick: () => send(path, { ...body, right: false }, "Undone.") }, "Undo");
    const moved = others.length ? ` It is no longer a phrase of ${others.join(", ")}.` : "";
    fill(outcome, notice("green", "", `${told}${moved} `));
    if (body.right) outcome.firstChild.append(undo);
    if (path === "v1/phrases") onTaught();
  } catch (error) {
    fill(outcome, problem(error));
  }
}

const mark = (path, told) => () => field.reportValidity() && send(path, { ...marking, query: field.value, right: true }, told);
const addLabel = mark("v1/labels", "Added. `specseek queries export` writes the set.");
dialog.querySelector("form").addEventListener("submit", (event) => (event.preventDefault(), addLabel()));
byId("marking-teach").addEventListener("click", mark("v1/phrases", "Taught. Search now puts this operation first for these words."));
byId("marking-close").addEventListener("click", () => dialog.close());
