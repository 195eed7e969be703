// The APIs: how fresh each is, and what the policy lets a role do with its operations.

import { call } from "./api.js";
import { block, muted, POLICIES, policyPill } from "./blocks.js";
import { byId, counted, el, fill, loading, notice, pill, problem, quoted, route, when } from "./dom.js";
import { operationLink } from "./operation.js";
import { arrange, patch } from "./patch.js";
import { matching } from "./picker.js";

const PAGE = 20;
const OPERATIONS_PAGE = 50;
const STATES = {
  fresh: ["green", "The index matches the source."],
  stale: ["amber", "The source has changed since it was indexed."],
  held: ["amber", "A change to the source waits for the operator."],
  unreviewed: ["amber", "The service indexed a change that may break callers. `specseek index NAME` accepts it."],
  unreachable: ["red", "The source cannot be reached."],
  broken: ["red", "The source cannot be read as a spec."],
  unchecked: ["", "The source has not been checked since it was indexed."],
};
const EFFECTS = { read: "Reads", write: "Writes", destructive: "Destructive" };

const view = byId("apis-view");
const role = byId("policy-role");
let listed = { apis: [] };
let rows = new Map();
let wanted = PAGE;

export function listApis(list, me) {
  listed = list;
  const roles = list.roles ?? [];
  const chosen = roles.includes(role.value) ? role.value : me.role;
  patch(role, roles.map((name) => el("option", { "data-key": name }, name)));
  role.value = chosen;
  role.disabled = roles.length < 2;
  drawApis();
}

export async function drawApis() {
  if (view.hidden) return;
  const needsAttention = (api) => Number(!["fresh", "unchecked"].includes(api.state));
  const found = matching(listed.apis, byId("apis-filter").value, (api) => `${api.name} ${api.title} ${api.state}`);
  found.sort((first, second) => needsAttention(second) - needsAttention(first) || first.name.localeCompare(second.name));
  const shown = (rows = new Map(found.slice(0, wanted).map((api) => [api.name, (rows.get(api.name) ?? new Row()).show(api)])));
  arrange(byId("apis"), [...rows.values()].map((row) => row.element));
  byId("apis").hidden = !rows.size;
  if (found.length <= wanted && document.activeElement === byId("more-apis")) byId("apis-count").focus({ preventScroll: true });
  byId("more-apis").hidden = found.length <= wanted;
  patch(byId("apis-count"), found.length > wanted && `${wanted} of `, counted(found.length, "API"));
  patch(byId("apis-notice"), Object.entries(listed.absent ?? {}).map(([name, why]) => notice("amber", `${name} is not indexed.`, why)));
  // Load one at a time: a large API is slow for the server, and a search must not queue behind twenty of them.
  for (const row of shown.values()) if (rows === shown) await row.loadPolicy();
}

class Row {
  #facts = el("span", { class: "facts" });
  #counts = el("span", { class: "counts" });
  #source = el("div", {});
  #filter = el("input", { type: "search", "aria-label": "Filter the operations", placeholder: "Filter by path, title, effect or decision" });
  #table = el("div", { class: "operations" });
  #more = el("button", { class: "quiet", type: "button", hidden: "" }, "Show more");
  #operations = [];
  #wanted = OPERATIONS_PAGE;
  #loadNumber = 0;

  constructor() {
    this.element = el("details", { class: "api", ontoggle: () => this.element.open && this.loadPolicy() },
      el("summary", {}, this.#facts, this.#counts),
      this.#source,
      block("Policy", this.#filter, this.#table, this.#more));
    this.#filter.addEventListener("input", () => this.#drawOperations(OPERATIONS_PAGE));
    this.#more.addEventListener("click", () => {
      const shown = this.#wanted;
      this.#drawOperations(shown + OPERATIONS_PAGE);
      this.#table.children[shown]?.querySelector("a").focus();
    });
    this.forgetPolicy();
  }

  forgetPolicy() {
    this.#loadNumber++;
    this.#operations = [];
    for (const part of [this.#counts, this.#table]) fill(part, loading());
  }

  show(api) {
    this.api = api;
    const [tone, meaning] = STATES[api.state];
    patch(this.#facts,
      el("span", {}, el("b", {}, api.name), " ", pill(api.state, tone)),
      el("span", {}, api.title, " ", muted(api.version)),
      muted(counted(api.operations, "operation"), " · indexed ", when(api.indexed_at), api.checked_at && [" · checked ", when(api.checked_at)]));
    patch(this.#source, block("Freshness", el("p", {}, quoted(meaning), " ", muted(quoted(api.cause)))));
    return this;
  }

  async loadPolicy() {
    const mine = ++this.#loadNumber;
    const operations = this.element.open;
    try {
      const policy = await call("v1/policy", { query: { api: this.api.name, role: role.value, operations } });
      if (mine !== this.#loadNumber) return;
      patch(this.#counts, Object.entries(EFFECTS).map(([effect, name]) => counts(name, policy.counts[effect])));
      if (!operations) return;
      this.#operations = policy.operations;
      this.#drawOperations(this.#wanted);
    } catch (error) {
      if (mine !== this.#loadNumber) return;
      patch(this.#counts, muted("The policy could not be loaded."));
      patch(this.#table, problem(error));
    }
  }

  #drawOperations(wanted) {
    this.#wanted = wanted;
    const textOf = ({ method, path, summary, effect, policy }) => `${method} ${path} ${summary} ${effect} ${policy} ${POLICIES[policy][0]}`;
    const found = matching(this.#operations, this.#filter.value, textOf);
    const line = (operation) =>
      el("div", { "data-key": `${operation.method} ${operation.path}` },
        operationLink("apis", { api: this.api.name, ...operation }, route(operation.method, operation.path)),
        el("span", {}, pill(operation.effect), " ", policyPill(operation.policy)),
        muted(operation.summary && `${operation.summary.replace(/[.。]$/, "")}. `, quoted(operation.why)));
    patch(this.#table, found.length ? found.slice(0, wanted).map(line) : muted("No operation matches."));
    this.#more.hidden = found.length <= wanted;
  }
}

function counts(name, byPolicy) {
  const pills = Object.keys(POLICIES).filter((policy) => byPolicy[policy]).map((policy) => policyPill(policy, byPolicy[policy]));
  return el("span", {}, muted(name, " "), el("span", {}, pills.length ? pills : muted("none")));
}

byId("apis-filter").addEventListener("input", () => ((wanted = PAGE), drawApis()));
byId("more-apis").addEventListener("click", () => ((wanted += PAGE), drawApis()));
role.addEventListener("change", () => {
  for (const row of rows.values()) row.forgetPolicy();
  drawApis();
});
