"""One schema as a short TypeScript-like type."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec import UNSET

from specseek.snippets.javascript import js_literal
from specseek.snippets.text import shorten
from specseek.spec import Schema

_PLAIN_FORMATS = frozenset({"", "int32", "int64", "float", "double", "string"})
_TYPE_NAME = re.compile(r"[^\W\d][\w-]{0,60}")
_LONG_TEXT = 1000  # a limit on length above this is one that nobody meets


def type_name(schema: Schema) -> str:
    """What to call an object that is not written out: the last part of its name in the spec."""
    ref = schema.ref or (schema.all_of[0].ref if schema.all_of else None)
    name = (ref or "").rpartition("/")[2].rpartition("#")[2].removesuffix(".json").removesuffix(".yaml")
    found = _TYPE_NAME.match(name.removesuffix(".yml").rpartition(".")[2])
    return found[0] if found else "object"


def enum_text(values: Sequence[Any], max_chars: int) -> str:
    shown: list[str] = []
    for value in values:
        text = shorten(js_literal(value), 100)
        max_chars -= len(text) + 1
        if max_chars < 0 and shown:
            shown.append(f"…{len(values) - len(shown)} more")
            break
        shown.append(text)
    return "|".join(shown) or "never"


def scalar_text(kind: str, schema: Schema, max_pattern: int, *, limits: bool) -> str:
    """`integer(1..100)`, `string(date-time)`, `string(len<=64, /^[a-z]+$/)`. An answer needs no limits."""
    if not (schema.format or limits):
        return kind
    facts = [] if schema.format in _PLAIN_FORMATS else [js_literal(schema.format[:30])[1:-1]]
    if limits and kind == "string":
        longest = schema.max_length if schema.max_length and schema.max_length < _LONG_TEXT else None
        facts.append(span(schema.min_length if schema.min_length and schema.min_length > 1 else None, longest, "len"))
        if 0 < len(schema.pattern) <= max_pattern and schema.pattern.isprintable():
            facts.append(f"/{schema.pattern}/")
    elif limits and kind in ("integer", "number"):
        facts += _number_limits(schema)
    text = ", ".join(filter(None, facts))
    return f"{kind}({text})" if text and kind != "null" else kind


def default_text(schema: Schema) -> str:
    if schema.default is UNSET or schema.default in (None, "", [], {}):
        return ""
    return f" = {shorten(js_literal(schema.default), 40)}"


def span(low: float | None, high: float | None, of: str = "") -> str:
    if low is None:
        return "" if high is None else f"{of}<={_number(high)}"
    return f"{of}>={_number(low)}" if high is None else f"{of} {_number(low)}..{_number(high)}".lstrip()


def _number_limits(schema: Schema) -> list[str]:
    facts = [span(schema.minimum, schema.maximum)]
    if schema.exclusive_minimum is not None:
        facts.insert(0, f">{_number(schema.exclusive_minimum)}")
    if schema.exclusive_maximum is not None:
        facts.append(f"<{_number(schema.exclusive_maximum)}")
    if schema.multiple_of is not None:
        facts.append(f"step {_number(schema.multiple_of)}")
    return facts


def _number(value: float) -> str:
    return str(value).removesuffix(".0")
