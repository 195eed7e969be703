"""Compares the simple keywords of two resolved schemas: types, formats, enums and bounds."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any

import msgspec
from msgspec import UNSET

from specseek.freshness.patterns import pattern_changes
from specseek.freshness.rules import Finding
from specseek.spec import Schema

Types = frozenset[str]  # without "null"; empty: any type

SCALARS = frozenset({"string", "number", "integer", "boolean"})

# format -> the formats that include all of its values
_WIDER_FORMATS = {
    "int8": {"int16", "int32", "int64", "bigint", "float", "double"},
    "int16": {"int32", "int64", "bigint", "float", "double"},
    "int32": {"int64", "bigint", "double"},
    "int64": {"bigint"},
    "uint32": {"uint64", "int64", "bigint", "double"},
    "uint64": {"bigint"},
    "float": {"double"},
    "uri": {"uri-reference", "iri", "iri-reference"},
    "email": {"idn-email"},
    "hostname": {"idn-hostname"},
}
_COUNTED = {"length": "string", "items": "array", "contains": "array", "properties": "object"}
_MOST_VALUES_SHOWN = 10


def covers(wide: Types, narrow: Types, textual: bool = False) -> bool:
    """Whether the types `wide` accept every value of the types `narrow`."""
    if not (wide and narrow):
        return not wide
    if textual and "string" in wide:
        wide |= SCALARS
    return narrow <= (wide | {"integer"} if "number" in wide else wide)


def type_change(old: Types, new: Types, formats: tuple[str, str], textual: bool) -> Finding | None:
    if old == new:
        return None
    widened, narrowed = covers(new, old, textual), covers(old, new, textual)
    if widened and narrowed:
        return None
    rule = "type-widened" if widened else "type-narrowed" if narrowed else "type-changed"
    return Finding(rule, f"type changed from {type_name(old, formats[0])} to {type_name(new, formats[1])}")


def type_name(types: Types, format: str = "") -> str:
    return (" or ".join(sorted(types)) or "any") + (f" ({format})" if format else "")


def value_changes(old: Schema, new: Schema, dropped: Types) -> Iterator[Finding]:
    """`dropped` are the types that only one side allows. Their keywords are not compared."""
    yield from _format_changes(old.format, new.format)
    yield from _enum_changes(old.enum, new.enum)
    if old.extensible_enum and new.extensible_enum:
        yield from _set_changes("extensible-enum-value", _texts(old.extensible_enum), _texts(new.extensible_enum))
    if "number" not in dropped:
        yield from _range_changes(old, new)
        yield from _step_changes(old.multiple_of, new.multiple_of)
    if "string" not in dropped:
        yield from pattern_changes(old, new)
    for what, kind in _COUNTED.items():
        if kind not in dropped:
            yield from _count_changes(old, new, what)
    if "array" not in dropped:
        yield from presence_changes("unique-items", old.unique_items, new.unique_items)
    yield from _set_changes("dependent-required", _dependencies(old), _dependencies(new))
    yield from _text_changes("content-media-type", old.content_media_type, new.content_media_type)
    yield from _text_changes("content-encoding", old.content_encoding, new.content_encoding)
    yield from _discriminator_changes(old, new)


def presence_changes(keyword: str, old: bool, new: bool, which: str = "") -> Iterator[Finding]:
    if old != new:
        event = "added" if new else "removed"
        yield Finding(f"{keyword}-{event}", f"{_spelt(keyword)} {which and which + ' '}{event}")


def default_changes(old: Any, new: Any) -> Iterator[Finding]:
    was, now = ("" if value is UNSET or value is None else json_text(value) for value in (old, new))
    return _text_changes("default", was, now)


def json_text(value: Any) -> str:
    """A canonical form of a JSON value, so that 1 equals 1.0 but not true."""
    whole = isinstance(value, float) and value.is_integer()
    return msgspec.json.encode(int(value) if whole else value, order="sorted").decode()


def _spelt(keyword: str) -> str:
    first, *rest = keyword.split("-")
    return first + "".join(map(str.title, rest))


def _texts(values: Iterable[Any]) -> set[str]:
    return {json_text(value) for value in values if value is not None}


def _listed(values: set[str]) -> str:
    shown = ", ".join(sorted(values)[:_MOST_VALUES_SHOWN])
    return shown + (f" and {len(values) - _MOST_VALUES_SHOWN} more" if len(values) > _MOST_VALUES_SHOWN else "")


def _set_changes(rule: str, old: set[str], new: set[str]) -> Iterator[Finding]:
    for event, values in (("removed", old - new), ("added", new - old)):
        if values:
            yield Finding(f"{rule}-{event}", f"{rule.replace('-', ' ')} {event}: {_listed(values)}")


def _text_changes(keyword: str, old: str, new: str) -> Iterator[Finding]:
    if old and new and old != new:
        yield Finding(f"{keyword}-changed", f"{_spelt(keyword)} changed from {old} to {new}")
    else:
        yield from presence_changes(keyword, bool(old), bool(new), old or new)


def _format_changes(old: str, new: str) -> Iterator[Finding]:
    old, new = ("" if format == "password" else format for format in (old, new))  # only a hint for forms
    if old != new:
        widened, narrowed = not new or new in _WIDER_FORMATS.get(old, ()), not old or old in _WIDER_FORMATS.get(new, ())
        rule = "format-widened" if widened else "format-narrowed" if narrowed else "format-changed"
        yield Finding(rule, f"format changed from {old or 'none'} to {new or 'none'}")


def _enum_changes(old: tuple[Any, ...] | None, new: tuple[Any, ...] | None) -> Iterator[Finding]:
    if old is None and new is None:
        return
    was, now = _texts(old or ()), _texts(new or ())
    if not was and now:
        yield Finding("enum-added", f"now limited to {_listed(now)}")
    elif was and not now:
        yield Finding("enum-removed", f"no longer limited to {_listed(was)}")
    elif was and was.isdisjoint(now):
        yield Finding("enum-replaced", f"values changed from {_listed(was)} to {_listed(now)}")
    else:
        yield from _set_changes("enum-value", was, now)


def _range_changes(old: Schema, new: Schema) -> Iterator[Finding]:
    whole = all({*schema.types} - {"null"} == {"integer"} for schema in (old, new))
    for end, sign in (("minimum", 1), ("maximum", -1)):
        (was, was_text), (now, now_text) = (_end(schema, end, sign, whole) for schema in (old, new))
        if was != now:
            yield Finding(f"{end}-{_way(now > was)}", f"{end} changed from {was_text} to {now_text}")


def _end(schema: Schema, end: str, sign: int, whole: bool) -> tuple[tuple[float, bool], str]:
    """One end of a range: a sort key that is higher for a stricter limit, and its text."""
    ends = [((-math.inf, False), "none")]
    for exclusive, limit in ((False, getattr(schema, end)), (True, getattr(schema, f"exclusive_{end}"))):
        if limit is not None and abs(limit) != math.inf:
            inner = math.floor(sign * limit) + 1 if exclusive else math.ceil(sign * limit)
            key = (inner, False) if whole else (sign * limit, exclusive)
            ends.append((key, json_text(limit) + (" (exclusive)" if exclusive else "")))
    return max(ends)


def _way(tighter: bool) -> str:
    return "tightened" if tighter else "loosened"


def _count_changes(old: Schema, new: Schema, what: str) -> Iterator[Finding]:
    for end, unset in (("min", int(what == "contains")), ("max", math.inf)):
        was, now = getattr(old, f"{end}_{what}"), getattr(new, f"{end}_{what}")
        before, after = (unset if count is None else count for count in (was, now))
        if before != after:
            rule = f"{end}-{what}-{_way((after > before) == (end == 'min'))}"
            was, now = ("none" if count is None else count for count in (was, now))
            yield Finding(rule, f"{end}{what.title()} changed from {was} to {now}")


def _step_changes(old: float | None, new: float | None) -> Iterator[Finding]:
    if (old or None) == (new or None):
        return
    if old and new:
        ratio = Fraction(str(new)) / Fraction(str(old))
        way = "tightened" if ratio.denominator == 1 else "loosened" if ratio.numerator == 1 else "changed"
    else:
        way = _way(bool(new))
    yield Finding(f"multiple-of-{way}", f"multipleOf changed from {old or 'none'} to {new or 'none'}")


def _dependencies(schema: Schema) -> set[str]:
    return {f"{name} needs {other}" for name, others in (schema.dependent_required or {}).items() for other in others}


def _discriminator_changes(old: Schema, new: Schema) -> Iterator[Finding]:
    was, now = old.discriminator, new.discriminator
    if was or now:
        yield from _text_changes("discriminator", was.property_name if was else "", now.property_name if now else "")
    if was and now and was.mapping != now.mapping:
        yield from _set_changes("discriminator-value", set(was.mapping), set(now.mapping))
        for value in sorted(was.mapping.keys() & now.mapping.keys()):
            if (before := was.mapping[value]) != (after := now.mapping[value]):
                yield Finding("discriminator-changed", f"{value!r} now stands for {after}, not {before}", "info")
