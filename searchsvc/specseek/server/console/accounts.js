// The person's own accounts at the APIs.

import { call } from "./api.js";
import { byId, el, fill, notice, pill, problem, when } from "./dom.js";
import { leave } from "./redirects.js";

const path = (api, verb) => `v1/accounts/${encodeURIComponent(api)}/${verb}`;
const showProblem = (error) => fill(byId("accounts-notice"), problem(error));
let shown;

/** A link from an error is #accounts/API/CALLER. */
export async function loadAccounts() {
  const { accounts } = await call("v1/accounts");
  document.querySelector('nav [href="#accounts"]').hidden = !accounts.length;
  const current = JSON.stringify([accounts, location.hash]);
  if (current === shown) return;
  shown = current;
  const [, linked, madeFor] = location.hash.startsWith("#accounts/") ? location.hash.split("/") : [];
  const isLinked = ({ api }) => linked === encodeURIComponent(api);
  const isForeign = linked && !accounts.some(({ link }) => link.endsWith(`/${linked}/${madeFor}`));
  fill(byId("accounts-notice"), isForeign && notice("amber", "This link was made for another caller.", "Sign in as the person, or with the token, that the agent uses."));
  fill(byId("accounts"), accounts.length
    ? accounts.map((account) => card(account, isLinked(account) ? madeFor : undefined))
    : el("p", { class: "empty" }, "No API uses personal accounts."));
}

function card({ api, scopes, connected_at }, madeFor) {
  async function connect() {
    const { url, ticket } = await call(path(api, "connect"), { body: { made_for: madeFor } });
    leave(url, { finish: path(api, "finish"), ticket });
  }
  const disconnect = () => call(path(api, "disconnect"), { body: {} }).then(loadAccounts);
  const button = (text, style, act) => el("button", { type: "button", class: style, onclick: () => act().catch(showProblem) }, text);
  return el("article", { class: `card account ${madeFor ? "linked" : ""}` },
    el("b", {}, api),
    connected_at ? pill("connected", "green") : pill("not connected"),
    el("span", { class: "muted" }, connected_at && when(connected_at), connected_at && scopes.length && " · ", scopes.join(", ")),
    connected_at && button("Disconnect", "quiet", disconnect),
    connected_at ? button("Connect again", "", connect) : button("Connect", "primary", connect));
}
