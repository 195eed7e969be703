// The filter by API. It lists only the best few matches, so it is as quick with thousands of APIs as with three.

import { byId, counted, el, fill, pill } from "./dom.js";

const SHOWN = 40;

/** The items whose text has every word that was typed. */
export function matching(items, typed, textOf) {
  const words = typed.toLowerCase().split(/\s+/);
  return items.filter((item) => words.every((word) => textOf(item).toLowerCase().includes(word)));
}

export class Picker {
  #apis = [];
  #input = byId("api-filter");
  #list = byId("api-options");
  #popup = byId("api-popup");
  #matches = [];
  #active = 0;

  constructor(onChange) {
    this.chosen = new Set();
    this.onChange = onChange;
    for (const event of ["focus", "click", "input"]) this.#input.addEventListener(event, () => this.#open(0));
    this.#input.addEventListener("blur", () => document.hasFocus() && this.#leave());
    this.#input.addEventListener("keydown", (event) => this.#onKey(event));
    this.#popup.addEventListener("mousedown", (event) => event.preventDefault()); // the input keeps the focus
  }

  set apis(apis) {
    this.#apis = apis;
    if (!this.#popup.hidden) this.#open(this.#active);
  }

  /** Sets the chosen APIs without calling `onChange`. */
  show(chosen) {
    this.chosen = new Set(chosen);
    this.#drawChosen();
  }

  toggle(name) {
    if (!this.chosen.delete(name)) this.chosen.add(name);
    this.#close();
    this.#drawChosen();
    this.onChange();
  }

  /** Leftover text would look like an active filter. So it is applied if it names one API, and is always cleared. */
  #leave(api = this.#named()) {
    if (api && this.#input.value.trim() && !this.chosen.has(api.name)) this.toggle(api.name);
    this.#close();
  }

  #named() {
    const typed = this.#input.value.trim().toLowerCase();
    return this.#matches.length === 1 ? this.#matches[0] : this.#matches.find(({ name }) => name.toLowerCase() === typed);
  }

  #remove(name) {
    this.#input.focus(); // the focused button is about to be removed
    this.toggle(name);
  }

  #drawChosen() {
    const chip = (name) =>
      el("button", { type: "button", "aria-label": `Remove ${name}`, onclick: () => this.#remove(name) }, name);
    fill(byId("chosen"), [...this.chosen].map(chip));
    this.#input.placeholder = this.chosen.size ? "Add an API" : "All APIs";
  }

  #onKey(event) {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Tab") return this.#leave(this.#matches[this.#active]);
    if (step) this.#open(this.#popup.hidden ? 0 : this.#active + step);
    else if (event.key === "Enter" && !this.#popup.hidden && this.#matches.length) this.toggle(this.#matches[this.#active].name);
    else if (event.key === "Backspace" && !this.#input.value && this.chosen.size) this.toggle([...this.chosen].at(-1));
    else if (event.key === "Escape") this.#close();
    else return;
    event.preventDefault();
  }

  #open(active) {
    const typed = this.#input.value.trim().toLowerCase();
    const rank = ({ name }) => (name.toLowerCase().startsWith(typed) ? name.length : Infinity);
    const all = matching(this.#apis, typed, (api) => `${api.name} ${api.title}`);
    if (typed) all.sort((first, second) => rank(first) - rank(second) || 0);
    this.#matches = all.slice(0, SHOWN);
    this.#active = Math.max(0, Math.min(active, this.#matches.length - 1));
    const rest = all.length > SHOWN ? `${counted(all.length - SHOWN, "more API")}: type to narrow` : !all.length && "No API matches";
    const options = this.#matches.map((api, place) => this.#option(api, place));
    fill(this.#list, options).hidden = !options.length;
    fill(byId("api-hint"), rest);
    this.#popup.hidden = false;
    this.#input.ariaExpanded = String(options.length > 0);
    if (options.length) this.#input.setAttribute("aria-activedescendant", options[this.#active].id);
    else this.#input.removeAttribute("aria-activedescendant");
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
    this.#input.value = "";
    this.#popup.hidden = true;
    this.#input.ariaExpanded = "false";
    this.#input.removeAttribute("aria-activedescendant");
  }
}
