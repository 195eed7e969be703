// The page's address. Its query holds the search, and its hash the view.

const LOOKED_AT_MS = 1500;

export const hashOf = (...parts) => `#${parts.map(encodeURIComponent).join("/")}`;

export function hashParts() {
  try {
    return location.hash.slice(1).split("/").map(decodeURIComponent);
  } catch {
    return []; // the link was truncated inside a percent escape
  }
}

export function searchInAddress() {
  const found = new URLSearchParams(location.search);
  return { query: found.get("q") ?? "", guesses: found.getAll("guess"), apis: found.getAll("api") };
}

function addressOf({ query, guesses, apis }) {
  const pairs = [...(query ? [["q", query]] : []), ...guesses.map((guess) => ["guess", guess]), ...apis.map((api) => ["api", api])];
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

export const isInAddress = (asked) => addressOf(asked) === addressOf(searchInAddress());

// Each finished search gets a history entry. While the person types, the current entry is overwritten.
let draftUntil = 0;

/** The search in the address is finished, so Back will return to it. */
export const keepSearch = () => (draftUntil = 0);
/** The search counts as finished once the person has had time to look at its hits. */
export const keepSearchSoon = () => (draftUntil = Math.min(draftUntil, Date.now() + LOOKED_AT_MS));

/** Normalises the address in place. With a new history entry, Back would return here and be redirected again. */
export const tidyAddress = (asked) => isInAddress(asked) || write("replaceState", asked);

const write = (how, asked) => history[how](null, "", `${location.pathname}${addressOf(asked)}${location.hash}`);

export function putInAddress(asked) {
  if (isInAddress(asked)) return;
  const before = searchInAddress();
  const isBlank = !before.query && draftUntil > 0; // the box was only emptied on the way to the next query
  const isDraft = String(before.apis) === String(asked.apis) && (isBlank || (Date.now() < draftUntil && isEdit(before, asked)));
  write(isDraft ? "replaceState" : "pushState", asked);
  draftUntil = Infinity;
}

/** Whether at least half of the text was kept. */
function isEdit(...searches) {
  const [before, after] = searches.map(({ query, guesses }) => [query, ...guesses].join("\n"));
  const shorter = Math.min(before.length, after.length);
  let start = 0, end = 0;
  while (start < shorter && before[start] === after[start]) start++;
  while (start + end < shorter && before.at(-1 - end) === after.at(-1 - end)) end++;
  return start + end >= before.length / 2;
}
