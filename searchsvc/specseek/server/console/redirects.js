// Redirects to a provider and back. Their state is kept in this tab, so no other tab or person can finish them.

const PENDING = "specseek-trip";
const SIGNED_IN = "specseek-signed-in";
const NOT_STARTED = "If you ran `specseek account connect` yourself, paste this page's address there. Never give it to anyone else.";

export const markSignedIn = () => sessionStorage.setItem(SIGNED_IN, "yes");
/** Whether the token came from the identity provider. It returns true only once, so that a renewal cannot loop. */
export function takeSignedIn() {
  const was = sessionStorage.getItem(SIGNED_IN);
  sessionStorage.removeItem(SIGNED_IN);
  return Boolean(was);
}

/** Goes to `url`, which contains the callback address. `kept` is saved for the callback page. */
export function leave(url, kept) {
  const query = new URL(url).searchParams;
  const back = new URL(query.get("redirect_uri"));
  if (back.origin !== location.origin) {
    throw { reason: `This works only in the console at ${back.origin}.`, action: "Open it there, or have the operator set `url` under [server]." };
  }
  sessionStorage.setItem(PENDING, JSON.stringify({ state: query.get("state"), path: back.pathname, from: location.href, kept }));
  location.assign(url);
}

/** Each provider has its own callback path, so that one provider's code cannot be mistaken for another's. */
export function comeBack() {
  const query = new URLSearchParams(location.search);
  const pending = JSON.parse(sessionStorage.getItem(PENDING));
  if (!pending || pending.state !== query.get("state") || pending.path !== location.pathname) {
    throw { reason: "This was not started in this tab, so nothing was done.", action: NOT_STARTED };
  }
  sessionStorage.removeItem(PENDING);
  history.replaceState(null, "", location.pathname);
  if (!query.get("code")) {
    throw { reason: `The provider refused: ${query.get("error_description") ?? query.get("error") ?? "it gave no code"}.`, action: "Start again from the console." };
  }
  return { code: query.get("code"), ...pending };
}
