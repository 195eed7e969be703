// How values pass between script and host: as JSON, with exact integers, and {"$bytes": base64} for binary data.

const { parse, stringify, rawJSON } = JSON;
const MAX_DEPTH = 100;

// With this, JSON.stringify works on any response, and writes a large id with its original digits.
Object.defineProperty(BigInt.prototype, "toJSON", {
  value() {
    return rawJSON(String(this));
  },
  writable: true,
  configurable: true,
});

const isRounded = (value) => Number.isInteger(value) && !Number.isSafeInteger(value) && Math.abs(value) < 1e21;

// Large numbers that an API gave as decimals, such as 1.0E16. The host knows their digits, so they may be sent back.
const largeDecimals = new Set();

function exactInteger(key, value, { source }) {
  if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  if (/^-?\d+$/.test(source)) return BigInt(source);
  if (journalVersion > 1) largeDecimals.add(value);
  return value;
}

const bytesOf = (data) =>
  ArrayBuffer.isView(data) ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength) : new Uint8Array(data);

/** Converts {"$bytes"} to a Uint8Array, in the whole body or in one of its members, such as `Body` in S3. */
function revived(body) {
  if (body?.constructor !== Object) return body;
  if (typeof body.$bytes !== "string") {
    for (const name in body) if (typeof body[name]?.$bytes === "string") body[name] = revived(body[name]);
    return body;
  }
  return Object.defineProperty(Uint8Array.fromBase64(body.$bytes), "type", { value: body.type });
}

/** A JSON form for the objects that JSON.stringify would write as {} or as an object of indexes. */
function plain(value) {
  if (Array.isArray(value) || value.constructor === Object) return value;
  if (value instanceof Uint8Array || value instanceof ArrayBuffer) {
    return { $bytes: bytesOf(value).toBase64(), type: value.type };
  }
  if (value instanceof URLSearchParams) return String(value);
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set || value instanceof Iterator || ArrayBuffer.isView(value)) return Array.from(value);
  if (value instanceof Error) return { name: value.name, message: value.message, ...value };
  if (value instanceof RegExp) return String(value);
  if (value instanceof Promise) throw new TypeError("Got a promise instead of a value: is an `await` missing?");
  return value;
}

/** `checkNumber` sees each number, and may refuse it. */
function encode(root, checkNumber) {
  const ancestors = [];
  const text = stringify(root, function (key, value) {
    if (typeof value === "number") checkNumber?.(key, value);
    if (typeof value !== "object" || value === null) return value;
    while (ancestors.length && ancestors.at(-1) !== this) ancestors.pop();
    if (ancestors.length > MAX_DEPTH) throw new TypeError(`The value is nested more than ${MAX_DEPTH} levels deep.`);
    ancestors.push(plain(value));
    return ancestors.at(-1);
  });
  // `slice` can leave half of a surrogate pair, which the host would reject as invalid text.
  if (!text?.includes("\\ud")) return text ?? "null";
  return text.replace(/\\\\|\\ud[89a-f][0-9a-f]{2}/g, (escape) => (escape.length > 2 ? "\ufffd" : escape));
}

/** A value as console.log writes it. */
function inspect(value) {
  if (value instanceof Error) return `${value.name}: ${value.message}`;
  if (typeof value === "function") return `[Function ${value.name || "anonymous"}]`;
  if (typeof value !== "object" || value === null) return String(value);
  try {
    return encode(value);
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    return `[not shown: ${error.message}]`;
  }
}

function format([first, ...rest]) {
  if (typeof first !== "string") return [first, ...rest].map(inspect).join(" ");
  const head = rest.length ? first.replace(/%[sdifjoO]/g, (mark) => (rest.length ? inspect(rest.shift()) : mark)) : first;
  return [head, ...rest.map(inspect)].join(" ");
}
