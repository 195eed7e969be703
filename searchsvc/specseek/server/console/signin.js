// Signing in, with a token or through the identity provider.

import { call, token } from "./api.js";
import { byId, fill, problem } from "./dom.js";
import { leave, takeSignedIn } from "./redirects.js";

// These are checked here, since a browser refuses to send most of them in a header.
const TOKEN_PROBLEMS = [
  [/^$/, () => "The token is empty."],
  [/[“”‘’„«»「」『』＂＇]/, ([mark]) => `The token has a curly or typographic quote (${mark}).`],
  [/["'`]/, ([mark]) => `The token has a quote (${mark}).`],
  [/^(authorization:\s*)?bearer\s/i, ([start]) => `The token starts with "${start.trim()}", which is not a part of it.`],
  [/\s/, ({ index }) => `The token has a space, at position ${index + 1}.`],
  [/\p{C}/u, ({ index }) => `The token has an invisible character, at position ${index + 1}.`],
  [/[^!-~]/u, (found) => `The token has the character "${found[0]}" at position ${found.index + 1}, which no token has.`],
];

const dialog = byId("sign-in");

export const askToSignIn = () => dialog.open || dialog.showModal();

function checked(secret) {
  const [pattern, told] = TOKEN_PROBLEMS.find(([pattern]) => pattern.test(secret)) ?? [];
  if (pattern) throw { reason: told(secret.match(pattern)), action: "Paste the token alone, exactly as it was printed." };
  return secret;
}

async function signIn(event) {
  event.preventDefault();
  try {
    const secret = checked(byId("token").value.trim());
    await call("v1/me", { secret });
    token.set(secret);
    takeSignedIn();
    location.reload();
  } catch (error) {
    fill(byId("sign-in-notice"), problem(error));
    byId("token").ariaInvalid = String(error.code !== "unreachable");
  }
}

async function signInWithProvider() {
  try {
    const { url, verifier } = await call("sign-in/begin", { body: {}, secret: null });
    leave(url, { verifier });
  } catch (error) {
    fill(byId("sign-in-notice"), problem(error));
    askToSignIn();
  }
}

export async function offerProvider() {
  const { issuer } = await call("sign-in", { secret: null });
  byId("provider").hidden = !issuer;
  if (issuer) byId("provider").textContent = `Sign in with ${new URL(issuer).host}`;
}

dialog.querySelector("form").addEventListener("submit", signIn);
byId("token").addEventListener("input", () => (byId("token").ariaInvalid = null));
byId("provider").addEventListener("click", signInWithProvider);
// While the person's session at the provider lasts, it sends them straight back with a new token.
addEventListener("token-expired", () => (takeSignedIn() ? signInWithProvider() : askToSignIn()), { once: true });
byId("identity").addEventListener("click", askToSignIn);
byId("sign-in-close").addEventListener("click", () => dialog.close());
byId("sign-out").addEventListener("click", () => (token.clear(), location.reload()));
byId("sign-out").hidden = !token.get();
