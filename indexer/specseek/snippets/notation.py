"""One schema as a short TypeScript-like type."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import UNSET

from specseek.snippets.javascript import js_key, js_literal
from specseek.snippets.text import shorten
from specseek.spec import Schema

_PLAIN_FORMATS = frozenset({"", "int32", "int64", "float", "double", "string", "text"})
_MACHINE_NUMBER = re.compile(r"(?:u-?)?int(?:eger)?\d*|long|short|float\d*|double|number|decimal", re.IGNORECASE)
_ANY = r"(?:\.|\[\\s\\S\]|\[\\S\\s\])"
# Matches a pattern that accepts almost any text.
_ANY_TEXT = re.compile(rf"(?:\(\?s\))?\^?\(?(?:\^\$\|)?(?:{_ANY}[*+]|{_ANY}\*\\S{_ANY}\*)\)?\$?")
_TYPE_NAME = re.compile(r"[^\W\d][\w-]{0,60}")
# Limits this large are not shown: they come from the data type, or nobody reaches them.
_LONG_TEXT = 1000
_LONG_LIST = 100_000
_LARGE_NUMBER = 2**31 - 1


def type_name(schema: Schema) -> str:
    """The name to show for an object that is not expanded: the last part of its name in the spec."""
    ref = schema.ref or (schema.all_of[0].ref if schema.all_of else None)
    name = (ref or "").rpartition("/")[2].rpartition("#")[2].removesuffix(".json").removesuffix(".yaml")
    found = _TYPE_NAME.match(name.removesuffix(".yml").rpartition(".")[2])
    return found[0] if found else "object"


def enum_text(values: Sequence[Any], max_chars: int, *, least: int = 1, titles: Sequence[tuple[Any, str]] = ()) -> str:
    """Lists the values that fit, and at least the first `least`. An integer is followed by its title, if it has one."""
    shown: list[str] = []
    for value in values:
        text = shorten(js_literal(value), 100)
        if title := next((title for member, title in titles if member == value and type(value) is int), ""):
            text += f" ({js_key(title[:40])})"
        max_chars -= len(text) + 1
        if max_chars < 0 and len(shown) >= max(least, 1):
            shown.append(f"…{len(values) - len(shown)} more")
            break
        shown.append(text)
    return "|".join(shown) or "never"


def scalar_text(kind: str, schema: Schema, shows: Callable[[str], bool], *, limits: bool) -> str:
    """`integer(1..100)`, `string(date-time)`, `string(len<=64, /^[a-z]+$/)`. A response needs no `limits`.

    `shows` decides whether to show a format, or a pattern (which it gets between slashes).
    """
    if not (schema.format or limits):
        return kind
    is_plain = schema.format in _PLAIN_FORMATS or (kind != "string" and _MACHINE_NUMBER.fullmatch(schema.format))
    facts = [js_literal(schema.format[:30])[1:-1]] if not is_plain and shows(schema.format) else []
    if limits and kind == "string":
        facts += _string_limits(schema, shows)
    elif limits and kind in ("integer", "number"):
        facts += _number_limits(schema)
    text = ", ".join(filter(None, facts))
    return f"{kind}({text})" if text and kind != "null" else kind


def list_length(schema: Schema) -> str:
    return _span(schema.min_items or None, _below(schema.max_items, _LONG_LIST), "len")


def default_text(schema: Schema) -> str:
    if schema.default is UNSET or schema.default in (None, "", [], {}):
        return ""
    return f" = {shorten(js_literal(schema.default), 40)}"


def _span(low: float | None, high: float | None, of: str = "") -> str:
    if low is None:
        return "" if high is None else f"{of}<={_number(high)}"
    if high is None:
        return f"{of}>={_number(low)}"
    return f"{of} {_number(low)}{'' if low == high else f'..{_number(high)}'}".lstrip()


def _string_limits(schema: Schema, shows: Callable[[str], bool]) -> list[str]:
    shortest = schema.min_length if schema.min_length and schema.min_length > 1 else None
    length = _span(shortest, _below(schema.max_length or None, _LONG_TEXT), "len")
    pattern = f"/{schema.pattern}/"
    if not (schema.pattern and pattern.isprintable() and not _ANY_TEXT.fullmatch(schema.pattern) and shows(pattern)):
        return [length]
    counts_itself = shortest and shortest == schema.max_length and pattern.endswith("}$/")
    return [pattern] if counts_itself else [length, pattern]


def _number_limits(schema: Schema) -> list[str]:
    facts = [_span(_below(schema.minimum, _LARGE_NUMBER), _below(schema.maximum, _LARGE_NUMBER))]
    if (above := _below(schema.exclusive_minimum, _LARGE_NUMBER)) is not None:
        facts.insert(0, f">{_number(above)}")
    if (under := _below(schema.exclusive_maximum, _LARGE_NUMBER)) is not None:
        facts.append(f"<{_number(under)}")
    if schema.multiple_of is not None:
        facts.append(f"step {_number(schema.multiple_of)}")
    return facts


def _below(limit: float | None, size: int) -> float | None:
    return limit if limit is not None and abs(limit) < size else None


def _number(value: float) -> str:
    return str(value).removesuffix(".0")
