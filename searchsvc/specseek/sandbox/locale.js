// The engine has no locale data, so its locale methods ignore their arguments. These replacements return what a browser in en-US
// and UTC returns, or throw an error that suggests an alternative.

const engineMembers = [];

function override(target, members) {
  for (const [name, value] of Object.entries(members)) {
    engineMembers.push([target, name, target[name]]);
    Object.defineProperty(target, name, { value, writable: true, configurable: true });
  }
}

function restoreEngineMembers() {
  for (const [target, name, value] of engineMembers) target[name] = value;
}

function unsupported(what, advice) {
  throw new RangeError(`The sandbox has no locale data for ${what}. ${advice}`);
}

const localeOf = (locales) => String([locales].flat()[0] ?? "default").toLowerCase().replace(/^default$/, "en-us");

/** `allowed` has a pattern for the value of each option that is supported. */
function checkOptions(options, allowed, advice) {
  for (const [name, value] of Object.entries(options ?? {})) {
    if (value !== undefined && !allowed[name]?.test(value)) unsupported(`${name}: ${inspect(value)}`, advice);
  }
}

// Numbers

const NUMBER_ADVICE = "Use toFixed(digits), and add any sign or unit yourself.";
const NUMBER_LOCALES = /^(en(-(us|gb|ca|au))?|zh(-(cn|tw|hk|hans|hans-cn))?|ja(-jp)?|ko(-kr)?)$/;
const NUMBER_OPTIONS = {
  minimumFractionDigits: /^1?\d$/,
  maximumFractionDigits: /^1?\d$/,
  useGrouping: /^(true|false)$/,
  style: /^decimal$/,
};

function formatNumber(number, locales, options) {
  if (!NUMBER_LOCALES.test(localeOf(locales))) unsupported(`numbers in ${locales}`, NUMBER_ADVICE);
  checkOptions(options, NUMBER_OPTIONS, NUMBER_ADVICE);
  const least = Number(options?.minimumFractionDigits ?? 0);
  const most = Number(options?.maximumFractionDigits ?? Math.max(least, 3));
  if (least > most) throw new RangeError("maximumFractionDigits is less than minimumFractionDigits.");
  const sign = number < 0 || Object.is(number, -0) ? "-" : "";
  const parts = /(\d+)\.?(\d*)e?(.*)/.exec(String(number));
  if (!parts) return Number.isNaN(number) ? "NaN" : `${sign}∞`;
  // Browsers round the digits as they are written, so 1.005 gives 1.01 where toFixed gives 1.00.
  const shift = Number(parts[3]) - parts[2].length + most;
  const [digits, scale] = [BigInt(parts[1] + parts[2]), 10n ** BigInt(Math.abs(shift))];
  const text = String(shift < 0 ? (digits + scale / 2n) / scale : digits * scale).padStart(most + 1, "0");
  const whole = text.slice(0, text.length - most);
  const fraction = text.slice(whole.length).replace(/0+$/, "").padEnd(least, "0");
  return sign + (options?.useGrouping === false ? whole : whole.replace(/\B(?=(\d{3})+$)/g, ",")) + (fraction && `.${fraction}`);
}

for (const { prototype } of [Number, BigInt]) {
  override(prototype, {
    toLocaleString(locales, options) {
      return formatNumber(prototype.valueOf.call(this), locales, options);
    },
  });
}

for (const prototype of [Array.prototype, Object.getPrototypeOf(Uint8Array.prototype)]) {
  override(prototype, {
    toLocaleString(locales, options) {
      return Array.from(this, (item) => item?.toLocaleString(locales, options)).join();
    },
  });
}

// Dates

const EngineDate = Date;
const { getTimezoneOffset: machineOffset } = EngineDate.prototype;
const { parse: parseOnMachine } = EngineDate;

const DATE_ADVICE =
  'Use toISOString(), or give only a timeZone that is an offset, as in toLocaleString("sv-SE", {timeZone: "+08:00"}).';
const DATE_OPTIONS = { timeZone: /^((Etc\/)?(UTC|GMT)|[+-]([01]\d|2[0-3]):[0-5]\d)$/i };
// Each row has a locale, the date format, a separator and the time format. A doubled letter means two digits, and `h` is the hour
// on a 12-hour clock.
const DATE_FORMATS = [
  [/^en(-us)?$/, "M/D/Y", ", ", "h:mm:ss A"],
  [/^en-ca$/, "Y-MM-DD", ", ", "h:mm:ss a"],
  [/^en-gb$/, "DD/MM/Y", ", ", "HH:mm:ss"],
  [/^sv(-se)?$/, "Y-MM-DD", " ", "HH:mm:ss"],
  [/^zh(-cn)?$/, "Y/M/D", " ", "HH:mm:ss"],
];

const dateFormatter = (from, to) =>
  function (locales, options) {
    if (Number.isNaN(this.getTime())) return "Invalid Date";
    const format = DATE_FORMATS.find(([locale]) => locale.test(localeOf(locales)));
    if (!format) unsupported(`dates in ${locales}`, DATE_ADVICE);
    checkOptions(options, DATE_OPTIONS, DATE_ADVICE);
    const offset = /^[+-]/.test(options?.timeZone) ? parseOnMachine(`1970-01-01T00:00${options.timeZone}`) : 0;
    const [Y, M, D, H, m, s] = new EngineDate(this.getTime() - offset).toISOString().split(/\b[-T:.]|T/).map(Number);
    if (Y < 1) unsupported("years before 1", DATE_ADVICE);
    const fields = { Y, M, D, H, m, s, h: H % 12 || 12, A: H < 12 ? "AM" : "PM", a: H < 12 ? "a.m." : "p.m." };
    return format.slice(from, to).join("").replace(/(\w)\1?/g, (mark, name) => String(fields[name]).padStart(mark.length, "0"));
  };

override(EngineDate.prototype, {
  toLocaleString: dateFormatter(1, 4),
  toLocaleDateString: dateFormatter(1, 2),
  toLocaleTimeString: dateFormatter(3, 4),
});

// On Windows the engine takes the machine's time zone, whatever the environment says. So local time is made UTC here.

const NAMES_ITS_ZONE = /^[+-]?\d{4,6}(-\d\d){0,2}$|(?<![a-z])(Z|UTC?|GMT|[ECMP][DS]T|[WCE]ES?T)\b|:\d\d[\d.\sapm]*[+-]\d/i;

function parseDate(text) {
  const time = parseOnMachine(text);
  return NAMES_ITS_ZONE.test(text) ? time : time - machineOffset.call(new EngineDate(time)) * 60000;
}

/** Converts the arguments of `new Date` to UTC, so that the result does not depend on the machine. */
const inUtc = (values) =>
  values.length > 1 ? [EngineDate.UTC(...values)] : typeof values[0] === "string" ? [parseDate(values[0])] : values;

const fromUtcString = (pattern) =>
  function () {
    return this.toUTCString().replace(/(\w+), (\d+) (\w+) (\S+) (.*)/, pattern);
  };

override(EngineDate, { parse: parseDate });
override(EngineDate.prototype, {
  ...Object.fromEntries(
    Object.getOwnPropertyNames(EngineDate.prototype)
      .filter((name) => /^[gs]etUTC/.test(name))
      .map((name) => [name.replace("UTC", ""), EngineDate.prototype[name]]),
  ),
  getTimezoneOffset() {
    return Number.isNaN(this.getTime()) ? NaN : 0;
  },
  getYear() {
    return this.getUTCFullYear() - 1900;
  },
  setYear(year) {
    return this.setUTCFullYear(year >= 0 && year < 100 ? 1900 + Math.trunc(year) : year);
  },
  toString: fromUtcString("$1 $3 $2 $4 $5+0000 (Coordinated Universal Time)"),
  toDateString: fromUtcString("$1 $3 $2 $4"),
  toTimeString: fromUtcString("$5+0000 (Coordinated Universal Time)"),
});

// Letter case

for (const kind of ["Lower", "Upper"]) {
  override(String.prototype, {
    [`toLocale${kind}Case`](locales) {
      if (/^(tr|az|lt|el|hy)\b/.test(localeOf(locales))) unsupported(`letter case in ${locales}`, `Use to${kind}Case().`);
      return String(this)[`to${kind}Case`]();
    },
  });
}

// The order of texts: by letters, then by accents, then by case, as in Unicode's collation algorithm.

const ORDER_ADVICE = "Have the API sort, or sort by code point with (a < b ? -1 : a > b ? 1 : 0).";
const ORDER_OPTIONS = { numeric: /^(true|false)$/, sensitivity: /^(base|accent|variant)$/, usage: /^sort$/ };
const PLAIN_ORDER_LOCALES = /^(en|de|fr|it|nl|pt)(-(us|gb|au|de|fr|it|nl|pt|br))?$/;
const ASCII_ORDER_LOCALES = /^(zh|ja|ko|ru|es|sv)(-[a-z]{2,4}){0,2}$/;
// ☀ stands for every emoji, and 一 for every Chinese character. The order within each of these is not known here.
const LETTERS =
  "\t\n\v\f\r _-–—,、;:!¡?¿.。·'\"«»()[]{}《》「」【】§@*/\\&#%•`^°©®←→+±÷×<=>|~☀¢$£¥€0123456789abcdefghijklmnopqrstuvwxyz" +
  "αβγδεζηθικλμνξοπρστυφχψωабвгдеєжзиійклмнопрстуфхцчшщъыьэюя一";
const ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0327\u0328\u0304";
const VARIANTS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", đ: "d", ł: "l", ς: "σ", "‘": "'", "’": "'", "“": '"', "”": '"' };
const EMOJI = /[\u2600-\u262f\u2700-\u2767\u{1f300}-\u{1f51e}\u{1f520}-\u{1f6c5}]/u;
const UNKNOWN = 0x100; // this weight and those above it cannot be compared
const MAX_KEYS = 100000;

function memoized(compute) {
  const known = new Map();
  return (text) => {
    let value = known.get(text);
    if (value !== undefined) return value;
    if (known.size > MAX_KEYS) known.clear();
    known.set(text, (value = compute(text)));
    return value;
  };
}

const weightOf = (letter) => String.fromCharCode(LETTERS.includes(letter) ? LETTERS.indexOf(letter) : UNKNOWN);

const weightsOf = memoized((character) => {
  const lower = character.toLowerCase();
  const kind = /\p{Unified_Ideograph}/u.test(lower) ? "一" : EMOJI.test(lower) ? "☀" : "";
  if (!kind && LETTERS.includes(lower)) return weightOf(lower);
  const form = /[\xa0…\u3000\uff01-\uff5e]/.test(lower) ? "NFKD" : "NFD";
  const letters = VARIANTS[lower] ?? lower.normalize(form).replace(/[\u0300-\u0331\ufe0f]/g, "");
  if (!kind && [...letters].every((letter) => LETTERS.includes(letter))) return [...letters].map(weightOf).join("");
  return weightOf(kind || "\0") + String.fromCodePoint(Math.min(lower.codePointAt(0) + UNKNOWN, 0x10ffff));
});

const weightsIn = (text) => Array.from(text.normalize(), weightsOf).join("");
const keyOf = (weights) => ({ weights, isKnown: !/[^\0-\xff]/.test(weights) });
const letterKey = memoized((text) => keyOf(weightsIn(text)));

const ZERO = LETTERS.indexOf("0");
const DIGIT_WEIGHTS = new RegExp(`\\x${ZERO.toString(16)}*([\\x${ZERO.toString(16)}-\\x${(ZERO + 9).toString(16)}]+)`, "g");
const numericKey = memoized((text) =>
  keyOf(weightsIn(text).replace(DIGIT_WEIGHTS, (_, digits) => weightOf("0") + String(digits.length).padStart(9, "0") + digits)),
);

const compare = (a, b) => (a < b ? -1 : a > b ? 1 : 0);

/** Compares texts with the same letters. Returns undefined if they differ in more than common accents and case. */
function compareDetails(texts, { numeric, sensitivity }) {
  const accented = texts.map((text) => (numeric ? text.replace(/\d+/g, "0") : text).normalize("NFD"));
  const bare = accented.map((text) => text.replace(new RegExp(`[${ACCENTS}]`, "g"), ""));
  if (bare[0].toLowerCase() !== bare[1].toLowerCase() || /[\u0300-\u036f]/.test(bare[0])) return;
  const accents = accented.map((text) => text.replace(/./gsu, (mark) => String.fromCharCode(ACCENTS.indexOf(mark) + 1)));
  const cases = bare.map((text) => text.replace(/./gsu, (letter) => Number(letter !== letter.toLowerCase())));
  return compare(...accents) || (sensitivity === "accent" ? 0 : compare(...cases));
}

function compareTexts(a, b, options) {
  const key = options?.numeric ? numericKey : letterKey;
  const { weights: first, isKnown } = key(a);
  const { weights: second, isKnown: isOtherKnown } = key(b);
  if (first === second) return options?.sensitivity === "base" ? 0 : compareDetails([a, b], options ?? {});
  if (isKnown && isOtherKnown) return first < second ? -1 : 1;
  let at = 0;
  while (first[at] === second[at]) at++;
  if (!(first.charCodeAt(at) >= UNKNOWN || second.charCodeAt(at) >= UNKNOWN)) return compare(first, second);
}

override(String.prototype, {
  localeCompare(other, locales, options) {
    const a = `${this}`;
    const b = `${other}`;
    if (a === b) return 0;
    if (locales !== undefined && !PLAIN_ORDER_LOCALES.test(localeOf(locales))) {
      const isSame = ASCII_ORDER_LOCALES.test(localeOf(locales)) && !/[^\0-\x7f]/.test(a + b);
      if (!isSame) unsupported(`the order of texts in ${locales}`, ORDER_ADVICE);
    }
    if (options) checkOptions(options, ORDER_OPTIONS, ORDER_ADVICE);
    return compareTexts(a, b, options) ?? unsupported(`the order of "${a.slice(0, 40)}" and "${b.slice(0, 40)}"`, ORDER_ADVICE);
  },
});
