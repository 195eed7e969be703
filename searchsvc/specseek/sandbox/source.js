// Turns code, as models send it, into one async function. Lines keep their numbers.

const AsyncFunction = (async () => {}).constructor;

// All stack frames have the same file name. So the script starts at a high line number, which identifies its frames.
const CALLER_STARTS = 10000;
const HEADER_LINES = 2; // the lines that AsyncFunction adds in front

const FENCED = /^[ \t]*(`{3,})[ \t]*(?:js|javascript|mjs|node|ts|typescript)?[ \t]*\n([^]*?)\1[ \t]*$/im;
const CLOSING = /;(?:[\s;]|\/\/[^\n]*(?:\n|$)|\/\*(?:[^*]|\*(?!\/))*\*\/)*$/;
const COMMENTS = /^(?:\s|\/\/[^\n]*\n|\/\*(?:[^*]|\*(?!\/))*\*\/)*/;
const DECLARATION = /^(?:(?:async\s+)?function|class)\b/;
const MAX_SPLITS = 3000;

function callerLine(stack) {
  for (const [, line] of String(stack).matchAll(/<input>:(\d+)/g)) {
    if (line > CALLER_STARTS + HEADER_LINES) return line - CALLER_STARTS - HEADER_LINES;
  }
}

function compiles(body) {
  try {
    return Boolean(new AsyncFunction(body));
  } catch {
    return false;
  }
}

/** The code in the Markdown fences, where there are any. The prose around them becomes empty lines. */
function unfenced(text) {
  const fence = text.includes("```") && FENCED.exec(text);
  if (!fence) return text;
  const rest = text.slice(fence.index + fence[0].length);
  const blank = text.slice(0, fence.index).replace(/[^\n]/g, "");
  return `${blank}\n${fence[2]}${FENCED.test(rest) ? unfenced(rest) : ""}`;
}

/** Makes the code return its last statement, if that is an expression. The engine's own parser decides. */
function returningLast(code) {
  for (const text of new Set([code.replace(CLOSING, ""), code])) {
    for (const at of splitsOf(text)) {
      const head = text.slice(0, at);
      const statement = text.slice(at).replace(COMMENTS, "");
      if (!/^\s*[^\s)\]}.,;]/.test(statement)) continue;
      const isExpression = compiles(`(${statement}\n)`) && !(DECLARATION.test(statement) && head.replace(COMMENTS, ""));
      if (!isExpression && !compiles(statement)) continue;
      // Without a semicolon, a line that opens like this continues the expression above it.
      if (/^[([`+\-/]/.test(statement) && at && compiles(`${head}.name`)) continue;
      // A declaration cannot be the body of a loop or an `if`, so this compiles only between whole statements.
      const before = `${text.slice(0, -statement.length)}const last$ = [];`;
      if (compiles(before)) return isExpression ? `${before} last$[0] = (${statement}\n); return last$[0];` : code;
    }
  }
  return code;
}

/** The positions where the last statement may start, last first. A very long one is found only if it is the whole script. */
function* splitsOf(text) {
  for (let at = text.length - 1, count = 0; at > 0 && count < MAX_SPLITS; at--) {
    if (!";\n}".includes(text[at - 1])) continue;
    count++;
    yield at;
  }
  yield 0;
}

function withResult(code) {
  if (/(?:^|[\n;])\s*return\b[^\n}]*\s*$/.test(code.slice(-500))) return code;
  const declaresMain = /^(?:(?:async\s+)?function\s+main\s*\(|(?:const|let|var)\s+main\s*=)/m.test(code);
  if (declaresMain && !/(?<!function\s+)\bmain\s*\(|\(main\)/.test(code)) return `${code}\n;return main;`;
  return returningLast(code);
}

function compile(text) {
  let code = unfenced(text.replace(/^\ufeff|^#!.*/, "").replace(/\r\n?/g, "\n"));
  if (/^export\s/m.test(code) && !compiles(code)) code = code.replace(/^export default /m, "return ").replace(/^export /gm, "");
  const body = new AsyncFunction("\n".repeat(CALLER_STARTS) + withResult(code));
  return async () => {
    const value = await body();
    return typeof value === "function" ? value() : value;
  };
}
