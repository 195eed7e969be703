// The globals that a script can use, and the sandbox's side of the connection to the host. Time and randomness come only from
// events, so that the same events always lead to the same calls.

let calls = []; // made since the last report, as JSON
let logs = [];
let logRoom = 0;
let ending; // as JSON, once the script has returned or failed
let failed = false;
let returnedNothing = false;
let lastLine = 1;
let lastCall = 0;
const waiting = new Map(); // call id -> what to do with its answer

// A replay must do what the run did. So a run with a journal of version 1 keeps the behaviour that it started with.
let journalVersion;

// A rejected promise may get a handler at any time until the script ends. But nothing can handle the promise of an async callback
// passed to `forEach` or a timer, so its failure ends the run at once.

function watched(callback) {
  if (!(callback instanceof AsyncFunction)) return callback;
  return function (...values) {
    callback.apply(this, values).catch(fail);
  };
}

for (const { prototype } of [Array, Map, Set]) {
  const { forEach } = prototype;
  prototype.forEach = function (callback, self) {
    return forEach.call(this, watched(callback), self);
  };
}

// Time

let now = 0; // since the epoch, as of the last event
let elapsed = 0; // the run's own clock, which pauses while the run waits for approval

// Each read advances the clock a little, so that a busy-wait loop ends.
const TICK = 0.001;
const clock = () => Math.floor((now += TICK));

globalThis.Date = new Proxy(EngineDate, {
  construct: (target, values, kind) =>
    Reflect.construct(target, !values.length ? [clock()] : journalVersion > 1 ? inUtc(values) : values, kind),
  apply: () => String(new EngineDate(clock())),
});
Date.now = clock;
Date.prototype.constructor = Date;
Object.defineProperty(globalThis, "performance", { value: { now: () => (elapsed += TICK) } });

const SHORT_TIMER_MS = 3000;
const timers = new Map();
let lastTimer = 0;

function schedule(repeats, callback, delay, ...values) {
  if (typeof callback !== "function") throw new TypeError("A timer needs a function to call.");
  const wait = Math.min(Math.max(Number(delay) || 0, repeats ? 1 : 0), 2 ** 31);
  timers.set(++lastTimer, { id: lastTimer, due: elapsed + wait, wait, repeats, run: () => watched(callback)(...values) });
  return lastTimer;
}

function nextTimer() {
  let next;
  for (const timer of timers.values()) if (!next || timer.due < next.due) next = timer;
  return next;
}

function fireTimer() {
  const timer = nextTimer();
  if (!timer) return;
  if (timer.repeats) timer.due = elapsed + timer.wait;
  else timers.delete(timer.id);
  timer.run();
}

// Randomness: xoshiro128**, seeded by the host

let seed = new Uint32Array(4);
const rotate = (word, by) => (word << by) | (word >>> (32 - by));

function randomWord() {
  const word = Math.imul(rotate(Math.imul(seed[1], 5), 7), 9) >>> 0;
  const shifted = seed[1] << 9;
  seed[2] ^= seed[0];
  seed[3] ^= seed[1];
  seed[1] ^= seed[2];
  seed[0] ^= seed[3];
  seed[2] ^= shifted;
  seed[3] = rotate(seed[3], 11);
  return word;
}

Math.random = () => ((randomWord() >>> 5) * 2 ** 26 + (randomWord() >>> 6)) / 2 ** 53;

const randomUUID = () =>
  "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx".replace(/[xy]/g, (mark) =>
    (mark === "x" ? randomWord() % 16 : 8 + (randomWord() % 4)).toString(16),
  );

// Logs

function log(...values) {
  if (logRoom < 0) return;
  const line = values.length ? format(values) : "";
  logs.push(line.slice(0, logRoom));
  logRoom -= line.length + 1;
  if (logRoom < 0) logs.push("[The log is full: the rest is left out.]");
}

// Calls

const hostErrors = new WeakMap(); // error -> the failure that the host is to report for it

function hostError(site, failure) {
  const error = Object.assign(new Error(failure.reason), failure, { stack: site });
  hostErrors.set(error, failure);
  return error;
}

function refuseRounded(key, value) {
  if (Number.isFinite(value) && (!isRounded(value) || largeDecimals.has(value))) return;
  const advice = isRounded(value) ? "may have been rounded: write it as a BigInt (123n)" : "cannot be sent as JSON";
  throw new TypeError(`The number ${value} at "${key}" ${advice}.`);
}

function call(kind, values, site = new Error().stack) {
  return new Promise((resolve, reject) => {
    const text = encode(values, kind === "request" ? refuseRounded : undefined);
    calls.push(`{"id":${++lastCall},"kind":"${kind}","arguments":${text}}`);
    waiting.set(lastCall, ({ value, error }) => (error ? reject(hostError(site, error)) : resolve(value)));
  });
}

async function request(api, options) {
  const site = new Error().stack;
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    throw new TypeError("request() takes one object: {method, path, query, headers, body}.");
  }
  const { method = "GET", path, full } = options;
  try {
    const { status, headers, body, note } = await call("request", { api, call: options }, site);
    if (status >= 200 && status < 300) return full ? { status, headers, body: revived(body) } : revived(body);
    const reason = `${api} answered ${status} to ${method} ${path}.${note ? ` ${note}` : ""}`;
    const action = "`body` has the API's own message. A script can catch this error, and look at its `status`.";
    throw Object.assign(hostError(site, { code: "api_error", reason, action, status, body }), { headers });
  } catch (error) {
    // The script may not have awaited this request. A failed write must still fail the run.
    if (ending && /^(GET|HEAD)$/i.test(method)) log("After the script had returned:", error);
    else if (ending) fail(error);
    throw error;
  }
}

const clients = new Map();

function refuseShorthand() {
  throw new TypeError("An API has one method: request({method, path, query, headers, body}).");
}

const SHORTHANDS = Object.fromEntries(["get", "post", "put", "patch", "delete"].map((name) => [name, refuseShorthand]));

function client(api) {
  if (!clients.has(api)) clients.set(api, Object.freeze({ __proto__: SHORTHANDS, request: (options) => request(api, options) }));
  return clients.get(api);
}

/** An object that has a member for every name. The host refuses unknown names, and suggests the nearest. */
const directory = (names, member) =>
  new Proxy(
    {},
    {
      get: (_, name) => (typeof name === "string" && !["then", "toJSON"].includes(name) ? member(name) : undefined),
      has: (_, name) => names().includes(name),
      ownKeys: names,
      getOwnPropertyDescriptor: (_, name) => ({ value: member(name), enumerable: true, configurable: true }),
    },
  );

const recipe = (name) => async (values) => {
  const site = new Error().stack;
  const { code, args } = await call("recipe", { name, args: values ?? {} }, site);
  try {
    return await new AsyncFunction("args", code)(args);
  } catch (error) {
    if (error instanceof Error) error.stack = site;
    throw error;
  }
};

function savedState(dryRun) {
  // A dry run changes nothing, so the values that it saves are kept only until it ends.
  const staged = new Map();
  const change = async (action, handle, value = null) => {
    if (dryRun) staged.set(handle, encode(value));
    else await call("state", { action, handle, value });
    return handle;
  };
  return {
    get: async (handle) => (staged.has(handle) ? parse(staged.get(handle), exactInteger) : call("state", { action: "get", handle })),
    set: (handle, value) => change("set", handle, value),
    delete: (handle) => change("delete", handle),
  };
}

// The run

const NO_OUTSIDE = "There are no modules, files or network here. Call an API as NAME.request({method, path}).";

// APIs that models often try to use, and what to use instead.
const ADVICE = [
  [/\b(fetch|require|process|XMLHttpRequest|Deno) is not defined|could not load module/, NO_OUTSIDE],
  [
    /\bBuffer is not defined|^InvalidCharacterError/,
    "For base64 use new TextEncoder().encode(text).toBase64(), and new TextDecoder().decode(Uint8Array.fromBase64(text)).",
  ],
  [/\b(FormData|Blob|File) is not defined/, "Give a form as an object, and a file in it as {filename, content, type}."],
  [/\bIntl is not defined/, `For texts, use localeCompare. For numbers, use toFixed(digits). For dates: ${DATE_ADVICE}`],
];
const adviceFor = (reason) => ADVICE.find(([pattern]) => pattern.test(reason))?.[1];

function failureOf(error) {
  const line = Math.min(callerLine(error?.stack), lastLine) || undefined;
  if (hostErrors.has(error)) return { ...hostErrors.get(error), line };
  const reason = (error instanceof Error ? inspect(error) : `Uncaught ${inspect(error)}`).slice(0, 2000);
  // The engine throws null if it has no memory left to create an error.
  if (error === null || /^InternalError: (out of memory|string too long)/.test(reason)) {
    return { code: "memory_limit", reason, action: "", line };
  }
  if (/^\w+Error: (Maximum call stack size exceeded|stack overflow)/.test(reason)) {
    return { code: "stack_overflow", reason, action: "Look for endless recursion, or use a loop.", line };
  }
  return { code: "script_error", reason, action: adviceFor(reason) ?? "Fix the script, and run it again.", line };
}

function failWith(failure) {
  if (!failed) ending = encode({ error: failure });
  failed = true;
}

const fail = (error) => failWith(failureOf(error));

function succeed(value) {
  const text = encode(value);
  returnedNothing = value === undefined;
  ending ??= `{"value":${text}}`;
}

function start(run) {
  journalVersion = run.version ?? 1;
  if (journalVersion === 1) restoreEngineMembers();
  seed = new Uint32Array(Uint8Array.fromHex(run.seed).buffer);
  logRoom = run.log_chars;
  lastLine = run.code.trimEnd().split(/\r\n?|\n/).length;
  const names = (text) => () => text.split("\n").filter(Boolean);
  globalThis.apis = directory(names(run.apis), client);
  globalThis.recipes = directory(names(run.recipes), recipe);
  globalThis.state = savedState(run.dry_run);
  for (const name of run.globals) globalThis[name] = client(name);
  let script;
  try {
    script = compile(run.code);
  } catch (error) {
    const failure = failureOf(error);
    const action = /^\s*import\b/m.test(run.code) ? NO_OUTSIDE : "Send plain JavaScript, without type annotations.";
    return failWith(error instanceof SyntaxError ? { ...failure, code: "syntax_error", action } : failure);
  }
  script()
    .then(succeed)
    .catch((error) => {
      const missing = error instanceof ReferenceError && failureOf(error);
      if (!missing || adviceFor(missing.reason)) return fail(error);
      const known = names(run.apis)().slice(0, 20).map(stringify).join(", ") || "none";
      failWith({ ...missing, action: `Check the spelling. Use an API as apis["NAME"]. The APIs are: ${known}.` });
    });
}

function receive(text) {
  // A reviver makes parsing several times slower, so the host marks the events that may hold a large number.
  const event = text.startsWith('{"exact":true') ? parse(text, exactInteger) : parse(text);
  now = Math.max(now, event.now);
  elapsed = Math.max(elapsed, event.elapsed);
  if (event.run) return start(event.run);
  if (!event.call) return fireTimer();
  const answer = waiting.get(event.call);
  waiting.delete(event.call);
  answer(event);
}

function report(hasUnhandled) {
  const timer = nextTimer();
  // Requests that were not awaited still finish, as in Node. So do short timers, if the script returned no result. A long timer
  // is most likely a timeout that is no longer needed.
  const waitsForTimer = returnedNothing && timer && !timer.repeats && timer.wait <= SHORT_TIMER_MS;
  const isIdle = !waiting.size && (ending ? !waitsForTimer : !timer);
  if (isIdle && hasUnhandled && journalVersion > 1) {
    const failure = failureOf(globalThis.unhandled$);
    failWith({ ...failure, action: `Nothing awaited the promise that failed: is an \`await\` missing? ${failure.action}` });
  }
  if (isIdle && !ending) {
    const reason = "The script awaits a promise that can never be resolved or rejected.";
    failWith({ code: "never_settles", reason, action: "Check that every `new Promise` calls resolve or reject." });
  }
  const over = failed || isIdle;
  if (over && !failed && timer) log("[The script returned before a timer fired. To wait for one, await sleep(ms).]");
  const turn = `{"calls":[${failed ? "" : calls}],"logs":${encode(logs)},"timer":${timer?.due ?? null}`;
  calls = [];
  logs = [];
  // `join` gives a flat string. Concatenation may give a rope, which the Python binding cannot read.
  return [turn, ',"end":', over ? ending : "null", "}"].join("");
}

/** Touches the memory that every run needs, before the run starts. A forked child must copy each page on first use. */
function warmUp() {
  compile("const sum = await 1;\nsum + 1")().then(encode);
  encode(parse('{"call": [1.5, "a"]}'), refuseRounded);
  return new Error().stack.length;
}

/** The worker's only entry point. Any `command` except these three names a limit that has stopped the script. */
function step(command, text) {
  if (command === "warmUp") return warmUp();
  if (command === "event") {
    try {
      return receive(text);
    } catch (error) {
      return fail(error);
    }
  }
  if (command !== "report") failWith({ code: command, reason: "", action: "" });
  return report(text === "unhandled");
}

Object.assign(globalThis, {
  console: Object.fromEntries([
    ...["log", "info", "warn", "error", "debug", "dir", "table", "trace", "group"].map((name) => [name, log]),
    ...["groupEnd", "time", "timeEnd"].map((name) => [name, () => {}]),
    ["assert", (holds, ...values) => (holds ? undefined : log("Assertion failed:", ...values))],
  ]),
  crypto: { randomUUID },
  setTimeout: (...values) => schedule(false, ...values),
  setInterval: (...values) => schedule(true, ...values),
  clearTimeout: (id) => void timers.delete(id),
  clearInterval: (id) => void timers.delete(id),
  sleep: (delay) => new Promise((resolve) => schedule(false, resolve, delay)),
  search: (query, options) => call("search", typeof query === "object" ? query : { ...options, query }),
  describe: (api, method, path, options) => call("describe", { ...options, api, method, path }),
});

// These would let a script observe garbage collection, or block without the host knowing.
for (const name of ["WeakRef", "FinalizationRegistry", "SharedArrayBuffer", "Atomics"]) delete globalThis[name];
