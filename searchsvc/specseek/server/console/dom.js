// Builds the page. Strings only ever become text nodes, so what a spec or an API says stays text.

export const byId = (id) => document.getElementById(id);

export function el(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

export const pill = (text, tone = "") => el("span", { class: `pill ${tone}` }, text);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** The service's messages put code in backticks. */
export const quoted = (text = "") => text.split(/`([^`]*)`/).map((part, place) => (place % 2 ? el("code", {}, part) : part));

export const notice = (tone, title, text) =>
  el("p", { class: `notice ${tone}` }, title && el("b", {}, quoted(title), " "), el("span", {}, quoted(text)));
export const problem = (error) => notice("red", error.reason ?? String(error), error.action);
export const loading = (text = "Loading…") => el("span", { class: "loading" }, text);
/** A <pre> that can take the focus, so that it can be scrolled by keyboard. */
export const pre = (style, ...content) => el("pre", { class: style, tabindex: 0 }, content);

const METHOD_TONES = { GET: "blue", HEAD: "blue", POST: "green", PUT: "amber", PATCH: "amber", DELETE: "red" };

export function route(method, path, ...marks) {
  const parts = path.split(/(\{[^{}]*\})/).map((part, place) => (place % 2 ? el("i", {}, part) : part));
  const badge = el("span", { class: `method ${METHOD_TONES[method] ?? ""}` }, method);
  return el("span", { class: "route" }, badge, el("code", {}, parts), marks);
}

const KINDS = {
  comment: /(?<!:)\/\/.*|\/\* .{0,400}? \*\//,
  string: /"(?:[^"\\\n]|\\.)*"|`[^`]*`/,
  label: /^[a-z]+\??(?: \([^()\n]*\))?:(?= )/,
  word: /\b(?:await|const|let|return|true|false|null)\b/,
  more: /…\d+ more/,
  number: /\b\d[\d.]*\b/,
};
const TOKENS = new RegExp(Object.entries(KINDS).map(([kind, { source }]) => `(?<${kind}>${source})`).join("|"), "gm");
const MOST_COLOURED = 50_000;

export const code = (text) => pre("", coloured(text));

export function coloured(text) {
  const parts = [];
  let end = 0;
  for (const match of text.length > MOST_COLOURED ? [] : text.matchAll(TOKENS)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name]);
    parts.push(text.slice(end, match.index), el("span", { class: `token-${kind}` }, match[0]));
    end = match.index + match[0].length;
  }
  return [parts, text.slice(end)];
}

/** `getText` may be slow, or fail. The button says "Copied" only when that text is on the clipboard. */
export function copyButton(getText) {
  const button = el("button", { class: "copy", type: "button", "aria-live": "polite" }, "Copy");
  let timer;
  button.addEventListener("click", async () => {
    clearTimeout(timer);
    button.textContent = "Copying…";
    const text = Promise.resolve(getText());
    const [loaded, copied] = await Promise.allSettled([text, copy(text)]);
    button.textContent = loaded.reason ? "Nothing to copy" : copied.reason ? "Not allowed" : "Copied";
    timer = setTimeout(() => (button.textContent = "Copy"), 2000);
  });
  return button;
}

async function copy(promised) {
  if (navigator.clipboard) {
    // Browsers allow the write only during the click, so it starts now and gets its text later.
    const blob = promised.then((text) => new Blob([text], { type: "text/plain" }));
    return Promise.all([blob, navigator.clipboard.write([new ClipboardItem({ "text/plain": blob })])]);
  }
  // A page on plain HTTP has no clipboard API, except on loopback.
  const text = await promised;
  const put = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", put);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", put);
  if (!isCopied) throw new Error("The browser refused to copy.");
}

export function when(seconds) {
  const date = new Date(seconds * 1000);
  return el("time", { datetime: date.toISOString(), title: date.toLocaleString() }, relative(date));
}

export function refreshTimes() {
  for (const time of document.querySelectorAll("time")) {
    const text = relative(new Date(time.dateTime));
    if (time.textContent !== text) time.textContent = text;
  }
}

const RELATIVE = new Intl.RelativeTimeFormat("en");

function relative(date) {
  const ahead = (date - Date.now()) / 1000;
  const [unit, size] = [["day", 86400], ["hour", 3600], ["minute", 60]].find(([, size]) => Math.abs(ahead) >= size) ?? [];
  return unit ? RELATIVE.format(Math.round(ahead / size), unit) : ahead > 1 ? "in seconds" : "just now";
}
