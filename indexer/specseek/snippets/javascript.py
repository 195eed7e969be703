"""Names and values as JavaScript source."""

import re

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
    require search setInterval setTimeout sleep state structuredClone
    """.split()  # noqa: SIM905
)


def js_global(api_name: str) -> str | None:
    """The global that stands for an API in the sandbox, or None where its name is no free identifier."""
    return api_name if _IDENTIFIER.fullmatch(api_name) and api_name not in _TAKEN else None
