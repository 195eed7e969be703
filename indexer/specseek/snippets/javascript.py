"""Names and values as JavaScript source."""

import json
import re
from functools import lru_cache
from typing import Any

import msgspec

from specseek.snippets.text import INVISIBLE

_MAX_SAFE_INTEGER = 2**53 - 1
# Characters that would be invisible in a string, end its line, or close a Markdown fence around the code.
_ESCAPED = re.compile(f"{INVISIBLE.pattern}|[\x85\u2028\u2029]|`(?=``)")
_quoted = json.JSONEncoder(ensure_ascii=False).encode
_IDENTIFIER = re.compile(r"[A-Za-z_$][A-Za-z0-9_$]*")
_TAKEN = frozenset(
    # Reserved words, then what the engine defines, then what the sandbox adds or refuses by name.
    """
    arguments async await break case catch class const continue debugger default delete do else enum eval export
    extends false finally for function if implements import in instanceof interface let new null package private
    protected public return static super switch this throw true try typeof var void while with yield

    AggregateError Array ArrayBuffer AsyncDisposableStack Atomics BigInt BigInt64Array BigUint64Array Boolean
    DOMException DataView Date DisposableStack Error EvalError FinalizationRegistry Float16Array Float32Array
    Float64Array Function Infinity Int16Array Int32Array Int8Array InternalError Iterator JSON Map Math NaN Number
    Object Promise Proxy RangeError ReferenceError Reflect RegExp Set SharedArrayBuffer String SuppressedError Symbol
    SyntaxError TypeError URIError Uint16Array Uint32Array Uint8Array Uint8ClampedArray WeakMap WeakRef WeakSet
    __proto__ decodeURI decodeURIComponent encodeURI encodeURIComponent escape globalThis isFinite isNaN parseFloat
    parseInt performance queueMicrotask undefined unescape

    TextDecoder TextEncoder URL URLSearchParams apis atob btoa clearInterval clearTimeout console describe fetch
    require search setInterval setTimeout sleep state structuredClone crypto recipes
    """.split()  # noqa: SIM905
)


def js_global(api_name: str) -> str | None:
    """The sandbox's global variable for an API, or None if the name is taken or is not a valid identifier."""
    return api_name if _IDENTIFIER.fullmatch(api_name) and api_name not in _TAKEN else None


def js_api(api_name: str) -> str:
    return js_global(api_name) or f"apis[{js_literal(api_name)}]"


@lru_cache(maxsize=8192)
def js_key(name: str) -> str:
    if name == "__proto__":
        return '["__proto__"]'  # any other spelling sets the prototype
    return name if name.isascii() and name.isidentifier() else js_literal(name)


def js_literal(value: Any) -> str:
    """A JSON value as source code on one line."""
    if isinstance(value, str):
        return _ESCAPED.sub(lambda found: _escape(found[0]), _quoted(value))
    if isinstance(value, dict):
        return "{" + ", ".join([f"{js_key(key)}: {js_literal(item)}" for key, item in value.items()]) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join([js_literal(item) for item in value]) + "]"
    if isinstance(value, msgspec.Raw):  # a number with more digits than a double has
        return f"JSON.rawJSON({_quoted(bytes(value).decode())})"
    if type(value) is int:
        return f"{value}n" if abs(value) > _MAX_SAFE_INTEGER else str(value)
    return _quoted(value)


def _escape(character: str) -> str:
    return f"\\u{ord(character):04x}" if ord(character) <= 0xFFFF else f"\\u{{{ord(character):x}}}"
