// Switches between the views, and keeps the page current.

import { loadAccounts } from "./accounts.js";
import { hashParts } from "./address.js";
import { call, isTemporary, token } from "./api.js";
import { drawApis, listApis } from "./apis.js";
import { clearApprovals, loadApprovals } from "./approvals.js";
import { byId, el, fill, notice, problem, refreshTimes } from "./dom.js";
import { showOperation } from "./operation.js";
import { patch } from "./patch.js";
import { followRunLink, loadRuns } from "./runs.js";
import { offerApis, search } from "./search.js";
import { askToSignIn, offerProvider } from "./signin.js";

const VIEWS = ["search", "apis", "approvals", "runs", "accounts"];
const NEED_A_TOKEN = ["approvals", "runs", "accounts"];
const POLL_MS = 3000;
const APIS_MS = 15000;
const RETRY_MS = 1000;

const view = () => VIEWS.find((name) => name === hashParts()[0]) ?? "search";
const tab = (name) => document.querySelector(`nav [href="#${name}"]`);
let me;

function showView() {
  const focused = document.activeElement.closest("main > section");
  for (const name of VIEWS) {
    byId(`${name}-view`).hidden = name !== view();
    tab(name).ariaCurrent = name === view() ? "page" : null;
  }
  if (focused?.hidden) byId(`${view()}-view`).querySelector("h1").focus({ preventScroll: true });
  document.title = `${tab(view()).firstChild.textContent.trim()} · specseek`;
  fill(byId("poll-notice"));
  if (view() === "approvals") clearApprovals();
  if (view() === "runs") followRunLink();
  if (me) showOperation();
  drawApis();
  poll();
}

async function poll() {
  if (!me?.may_execute) {
    const button = el("button", { type: "button", onclick: askToSignIn }, "Sign in");
    const why = me && token.get() ? "This service only searches." : ["This needs a token. ", button];
    if (NEED_A_TOKEN.includes(view())) patch(byId(`${view()}-notice`), el("p", { class: "empty" }, why));
    return;
  }
  try {
    await Promise.all([loadApprovals(me), view() === "runs" && loadRuns(), view() === "accounts" && loadAccounts()]);
    fill(byId("poll-notice"));
  } catch (error) {
    if (view() !== "search") patch(byId("poll-notice"), problem(error));
  }
}

async function loadApis() {
  try {
    const list = await call("v1/apis");
    patch(byId("config-warnings"), (list.warnings ?? []).map((warning) => notice("amber", "Config.", warning)));
    offerApis(list.apis);
    listApis(list, me);
  } catch (error) {
    if (view() === "apis") patch(byId("apis-notice"), problem(error));
  }
}

/** Repeats `work` while the tab is visible, and at once when it becomes visible again. A slow round delays the next. */
function keepDoing(work, milliseconds) {
  const round = async () => {
    if (!document.hidden) await work();
    setTimeout(round, milliseconds);
  };
  setTimeout(round, milliseconds);
  document.addEventListener("visibilitychange", () => document.hidden || work());
}

async function whenReady() {
  try {
    await call("readyz");
    search();
  } catch (error) {
    patch(byId("search-notice"), problem(error));
    setTimeout(whenReady, RETRY_MS);
  }
  loadApis();
}

async function start() {
  offerProvider().catch(() => {});
  try {
    me = await call("v1/me");
  } catch (error) {
    showView();
    for (const name of VIEWS) patch(byId(`${name}-notice`), problem(error));
    if (error.status === 401 || error.code === "no_role") askToSignIn();
    if (isTemporary(error)) setTimeout(start, RETRY_MS);
    return;
  }
  for (const name of VIEWS) fill(byId(`${name}-notice`));
  if (token.get()) byId("identity").textContent = me.name;
  tab("approvals").hidden = tab("runs").hidden = Boolean(token.get()) && !me.may_execute; // a service that only searches
  showView();
  whenReady();
  if (me.may_execute) loadAccounts().catch(() => {});
  keepDoing(poll, POLL_MS);
  keepDoing(loadApis, APIS_MS);
  keepDoing(refreshTimes, POLL_MS);
}

addEventListener("hashchange", showView);
addEventListener("keydown", (event) => {
  const isTaken = event.ctrlKey || event.metaKey || event.target.matches("input, textarea, select") || document.querySelector("dialog[open]");
  if (event.key !== "/" || isTaken) return;
  event.preventDefault();
  if (view() !== "search") location.hash = "#search";
  showView();
  byId("query").focus();
  byId("query").select();
});
start();
