// The filter by API. It lists only the best few matches, so it is as quick with thousands of APIs as with three.

import { byId, counted, el, fill, pill } from "./dom.js";

const SHOWN = 40;

export class Picker {
  apis = [];
  #input = byId("api-filter");
  #list = byId("api-options");
  #matches = [];
  #active = 0;

  constructor(chosen, onChange) {
    this.chosen = new Set(chosen);
    this.onChange = onChange;
    for (const event of ["focus", "click", "input"]) this.#input.addEventListener(event, () => this.#open(0));
    this.#input.addEventListener("blur", () => this.#close());
    this.#input.addEventListener("keydown", (event) => this.#onKey(event));
    this.#list.addEventListener("mousedown", (event) => event.preventDefault()); // the input keeps the focus
    this.#drawChosen();
  }

  toggle(name) {
    if (!this.chosen.delete(name)) this.chosen.add(name);
    this.#input.value = "";
    this.#close();
    this.#drawChosen();
    this.onChange();
  }

  #drawChosen() {
    const chip = (name) =>
      el("button", { type: "button", "aria-label": `Remove ${name}`, onclick: () => this.toggle(name) }, name);
    fill(byId("chosen"), [...this.chosen].map(chip));
    this.#input.placeholder = this.chosen.size ? "Add an API" : "All APIs";
  }

  #onKey(event) {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) this.#open(this.#list.hidden ? 0 : this.#active + step);
    else if (event.key === "Enter" && !this.#list.hidden && this.#matches.length) this.toggle(this.#matches[this.#active].name);
    else if (event.key === "Backspace" && !this.#input.value && this.chosen.size) this.toggle([...this.chosen].at(-1));
    else if (event.key === "Escape") this.#close();
    else return;
    event.preventDefault();
  }

  #open(active) {
    const typed = this.#input.value.trim().toLowerCase();
    const words = typed.split(/\s+/);
    const rank = ({ name }) => (name.toLowerCase().startsWith(typed) ? name.length : Infinity);
    const all = this.apis.filter((api) => words.every((word) => `${api.name} ${api.title}`.toLowerCase().includes(word)));
    if (typed) all.sort((first, second) => rank(first) - rank(second) || 0);
    this.#matches = all.slice(0, SHOWN);
    this.#active = Math.max(0, Math.min(active, this.#matches.length - 1));
    const rest = all.length > SHOWN ? `${counted(all.length - SHOWN, "more API")}: type to narrow` : !all.length && "No API matches";
    const options = this.#matches.map((api, place) => this.#option(api, place));
    fill(this.#list, options, rest && el("li", { role: "presentation" }, el("span", {}, rest)));
    this.#list.hidden = false;
    this.#input.setAttribute("aria-expanded", "true");
    this.#input.setAttribute("aria-activedescendant", `api-option-${this.#active}`);
    options[this.#active]?.scrollIntoView({ block: "nearest" });
  }

  #option(api, place) {
    const state = { class: place === this.#active ? "active" : "", "aria-selected": this.chosen.has(api.name) };
    return el("li", { id: `api-option-${place}`, role: "option", ...state, onclick: () => this.toggle(api.name) },
      el("b", {}, api.name),
      el("span", { class: "title" }, api.title),
      api.stale && pill("stale", "amber"),
      el("span", {}, api.operations.toLocaleString("en")));
  }

  #close() {
    this.#list.hidden = true;
    this.#input.setAttribute("aria-expanded", "false");
  }
}
