// The web APIs that scripts expect and the engine lacks. None of them accesses the network or files.

class TextEncoder {
  encoding = "utf-8";

  encode(text = "") {
    // `unescape` leaves one character for each byte of UTF-8. All of this runs in the engine's native code.
    return Uint8Array.fromBase64(btoa(unescape(encodeURIComponent(String(text).toWellFormed()))));
  }
}

const UTF8_RUN =
  /(?:[\xc2-\xdf][\x80-\xbf]|\xe0[\xa0-\xbf][\x80-\xbf]|\xed[\x80-\x9f][\x80-\xbf]|[\xe1-\xec\xee\xef][\x80-\xbf]{2}|\xf0[\x90-\xbf][\x80-\xbf]{2}|[\xf1-\xf3][\x80-\xbf]{3}|\xf4[\x80-\x8f][\x80-\xbf]{2}){1,1000}|[\x80-\xff]/g;

/** Text from a string that has one character for each byte. What is not UTF-8 becomes U+FFFD. */
const fromUtf8 = (bytes) => bytes.replace(UTF8_RUN, (run) => (run.length > 1 ? decodeURIComponent(escape(run)) : "\ufffd"));

class TextDecoder {
  encoding = "utf-8";

  constructor(label = "utf-8") {
    if (!/^utf-?8$/i.test(label)) throw new RangeError(`Only UTF-8 can be decoded, not ${label}.`);
  }

  decode(data = new Uint8Array()) {
    return fromUtf8(atob(bytesOf(data).toBase64())).replace(/^\ufeff/, "");
  }
}

const formDecode = (text) => text.replaceAll("+", " ").replace(/(%[0-9a-f]{2})+/gi, (run) => fromUtf8(unescape(run)));

const formEncode = (text) =>
  encodeURIComponent(text.toWellFormed())
    .replace(/[!'()~]/g, escape)
    .replaceAll("%20", "+");

class URLSearchParams {
  #pairs;

  constructor(init = "") {
    if (typeof init === "object" && init !== null) {
      const pairs = Symbol.iterator in init ? init : Object.entries(init);
      this.#pairs = Array.from(pairs, ([name, value]) => [String(name), String(value)]);
    } else {
      const parts = String(init).replace(/^\?/, "").split("&").filter(Boolean);
      this.#pairs = parts.map((part) => /^([^=]*)=?(.*)$/s.exec(part).slice(1).map(formDecode));
    }
  }

  get size() {
    return this.#pairs.length;
  }

  append(name, value) {
    this.#pairs.push([String(name), String(value)]);
  }

  delete(name, value) {
    const goes = (pair) => pair[0] === String(name) && (value === undefined || pair[1] === String(value));
    this.#pairs = this.#pairs.filter((pair) => !goes(pair));
  }

  set(name, value) {
    const first = this.#pairs.findIndex((pair) => pair[0] === String(name));
    this.delete(name);
    this.#pairs.splice(first < 0 ? this.size : first, 0, [String(name), String(value)]);
  }

  getAll(name) {
    return this.#pairs.filter((pair) => pair[0] === String(name)).map((pair) => pair[1]);
  }

  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  has(name, value) {
    return this.getAll(name).some((found) => value === undefined || found === String(value));
  }

  sort() {
    this.#pairs.sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0));
  }

  forEach(visit, self) {
    for (const [name, value] of this) visit.call(self, value, name, this);
  }

  entries() {
    return this.#pairs.map((pair) => [...pair]).values();
  }

  keys() {
    return this.#pairs.map((pair) => pair[0]).values();
  }

  values() {
    return this.#pairs.map((pair) => pair[1]).values();
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  toString() {
    return this.#pairs.map((pair) => pair.map(formEncode).join("=")).join("&");
  }
}

const DEFAULT_PORTS = { "http:": "80", "https:": "443" };

function withoutDots(path) {
  const segments = [];
  for (const segment of path.replace(/\/\.\.?$/, "$&/").split("/").slice(1)) {
    if (segment === "..") segments.pop();
    else if (segment !== ".") segments.push(segment);
  }
  return `/${segments.join("/")}`;
}

const urlEncode = (text) => text.toWellFormed().replace(/[^!-~]+|["<>]/g, encodeURIComponent);

/** Enough of URL to parse a `next` link, and to build one. */
class URL {
  constructor(url, base) {
    const text = String(url).trim();
    const absolute = base === undefined || /^[a-z][a-z\d+.-]*:/i.test(text) ? text : new URL(base).#resolve(text);
    const parts = /^([a-z][a-z\d+.-]*:)\/\/(?:[^/?#]*@)?(\[[^\]]*\]|[^/?#:]*):?(\d*)(\/[^?#]*)?(\?[^#]*)?(#.*)?$/is.exec(absolute);
    if (!parts) throw new TypeError(`Invalid URL: ${text}`);
    const [, protocol, hostname, port, pathname = "/", search = "", hash = ""] = parts;
    Object.assign(this, { protocol: protocol.toLowerCase(), hostname: hostname.toLowerCase(), port, pathname, hash });
    this.search = search;
    if (journalVersion === 1) return;
    if (port === DEFAULT_PORTS[this.protocol]) this.port = "";
    Object.assign(this, { pathname: urlEncode(withoutDots(pathname)), search: urlEncode(search), hash: urlEncode(hash) });
  }

  #given;

  #resolve(link) {
    if (link.startsWith("//")) return this.protocol + link;
    if (link.startsWith("/")) return this.origin + link;
    if (link.startsWith("?")) return this.origin + this.pathname + link;
    if (link.startsWith("#") || !link) return this.origin + this.pathname + this.search + link;
    const folders = this.pathname.split("/").slice(1, -1);
    const [, steps, rest] = /^((?:\.\.?\/)*)(.*)$/s.exec(link);
    for (const _ of steps.matchAll(/\.\./g)) folders.pop();
    return [this.origin, ...folders, rest].join("/");
  }

  set search(text) {
    this.#given = text.replace(/^\?/, "");
    this.searchParams = new URLSearchParams(text);
  }

  get search() {
    const current = String(this.searchParams);
    const query = current === String(new URLSearchParams(this.#given)) ? this.#given : current;
    return query && `?${query}`;
  }

  get host() {
    return this.port ? `${this.hostname}:${this.port}` : this.hostname;
  }

  get origin() {
    return `${this.protocol}//${this.host}`;
  }

  get href() {
    return this.origin + this.pathname + this.search + this.hash;
  }

  toString() {
    return this.href;
  }

  toJSON() {
    return this.href;
  }
}

function structuredClone(root) {
  const copies = new Map();
  const clone = (value) => {
    if (typeof value !== "object" || value === null) return value;
    if (value instanceof ArrayBuffer) return value.slice(0);
    if (value instanceof DataView) return new DataView(value.buffer.slice(0), value.byteOffset, value.byteLength);
    if (value instanceof Date || value instanceof RegExp || ArrayBuffer.isView(value)) return new value.constructor(value);
    if (value instanceof Error) return Object.assign(new Error(value.message), { name: value.name, stack: value.stack });
    if (value instanceof Map || value instanceof Set) return new value.constructor(clone([...value]));
    if (!copies.has(value)) {
      copies.set(value, Array.isArray(value) ? [] : {});
      for (const [key, part] of Object.entries(value)) copies.get(value)[key] = clone(part);
    }
    return copies.get(value);
  };
  return clone(root);
}

Object.assign(globalThis, { TextEncoder, TextDecoder, URLSearchParams, URL, structuredClone });
