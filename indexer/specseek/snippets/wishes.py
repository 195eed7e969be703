"""The values that a query clearly gives for the fields in focus. A placeholder is better than a wrong guess."""

import re
from collections.abc import Sequence
from typing import Any

from specseek.snippets.focus import Found
from specseek.snippets.notes import plain_words
from specseek.snippets.switches import switch_value
from specseek.snippets.text import words_of

_MAX_QUERY_CHARS = 1000
_URL = re.compile(r"https?://[!#-&(-;=?-\[\]_a-z~]*[\w/=#-]", re.ASCII | re.IGNORECASE)
_EMAIL = re.compile(r"(?<![\w.+%'-])\w[\w.+%'-]{0,63}@[\w-]+(?:\.[\w-]+)+", re.ASCII)
# A number that is not part of a name, a date, a time, a version or a range.
_NUMBER = re.compile(
    r"(?<![\w.,:/#$€£¥￥-])-?(?:[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d{0,14}|0)(?:\.\d{1,6})?(?![.,:/-]?\d)", re.ASCII
)
_NEW_VALUE = re.compile(r"(?:\bto|=|:|：|[为到成至])\s*[\"'“]?$", re.ASCII | re.IGNORECASE)
_QUOTED_BOOLEANS = re.compile(r"[\"'`]true[\"'`](?:,| or) [\"'`]false[\"'`]")
_OWNER = re.compile(r"['’]s\b|\s*[的号]")
_QUANTITY = re.compile(
    r"(?:\b(?:at|by|first|last|least|max|most|of|over|than|top|under)|[前于过多少近])\s*$", re.ASCII | re.IGNORECASE
)
_LAST_WORD = re.compile(r"([a-z]+)\s+$", re.IGNORECASE)
_NEXT_WORD = re.compile(r"([ -]?)([a-z]+|%|毫秒|分钟|小时|个月|[秒天周年元个条次])", re.IGNORECASE)
# Each unit, as a query or a spec may spell it.
_UNITS = {
    spelling: spellings.split()[0]
    for spellings in (
        "millisecond ms milli msec 毫秒", "second sec 秒", "minute min 分钟", "hour hr 小时", "day 天", "week 周",
        "month 个月", "year 年", "byte", "kb kib kilobyte", "mb mib megabyte", "gb gib gigabyte", "tb tib terabyte",
        "percent % pct percentage", "cent", "dollar usd", "euro eur", "元", "thousand", "million 万",
    )
    for spelling in spellings.split()
}  # fmt: skip
_COUNTERS = ("个", "条", "次")


def wished_values(query: str, inputs: Sequence[Found], topic: frozenset[str]) -> list[Any]:
    """A value or None for each of `inputs`. `topic` has the operation's words: a number after one may be an id."""
    query = query[:_MAX_QUERY_CHARS]
    kinds = [_kind(field) for field in inputs]
    values: list[Any] = []
    for field, kind in zip(inputs, kinds, strict=True):
        is_alone = kinds.count(kind) == 1
        if kind == "switch":
            default = next(
                (str(each.default).lower() for each in field.shapes if isinstance(each.default, bool | str)), ""
            )
            said = switch_value(query, field.target.path[-1], is_alone=is_alone)
            value = default != "true" if said is None else said
            values.append(
                value if any(_is_boolean(each.types, each.enum) for each in field.shapes) else str(value).lower()
            )
        elif kind == "number" and is_alone:
            values.append(_number(query, field, topic))
        elif kind in ("email", "url") and is_alone:
            values.append(_address(_URL, query) if kind == "url" else _address(_EMAIL, _URL.sub(" ", query)))
        else:
            values.append(None)
    return values


def _is_boolean(types: Sequence[str], members: Sequence[Any] | None) -> bool:
    return "boolean" in types or any(isinstance(member, bool) for member in members or ())


def _kind(field: Found) -> str:
    if field.target.member is not None or any(shape.properties for shape in field.shapes):
        return ""
    types = {kind for shape in field.shapes for kind in shape.types} - {"null", "array"}
    members = [member for shape in field.shapes for member in shape.enum or () if member not in (None, "")]
    if types == {"boolean"} or (members and all(str(member).lower() in ("true", "false") for member in members)):
        return "switch"
    if types & {"integer", "number"}:
        return "number"
    if members or types - {"string"}:
        return ""
    if _QUOTED_BOOLEANS.search(field.description[:500]):
        return "switch"
    formats = {shape.format.removeprefix("idn-") for shape in field.shapes}
    words = [word.removesuffix("s") for word in words_of(field.target.path[-1][:60]) if word != "address"]
    if formats & {"uri", "url", "iri"} or words[-1:] in (["url"], ["uri"]):
        return "url"
    is_email = words[-1:] in (["email"], ["mail"]) or "email address" in field.description[:100].lower()
    return "email" if "email" in formats or is_email else ""


def _address(pattern: re.Pattern[str], query: str) -> str | None:
    """The address that the query gives as the new value, or else its only one. An owner ("a@b.com's") is skipped."""
    given = [found for found in pattern.finditer(query) if not _OWNER.match(query, found.end())]
    new = [found for found in given if _NEW_VALUE.search(_before(found))]
    chosen = new or given
    return chosen[0][0] if len(chosen) == 1 else None


def _number(query: str, field: Found, topic: frozenset[str]) -> int | float | None:
    name = plain_words(field.target.path[-1][:60])
    amounts = [
        found for found in _NUMBER.finditer(_EMAIL.sub(" ", _URL.sub(" ", query))) if _is_amount(found, name, topic)
    ]
    if len(amounts) > 1:
        amounts = [found for found in amounts if _NEW_VALUE.search(_before(found))]
    if len(amounts) != 1 or not _unit_fits(amounts[0], f"{field.target.path[-1][:60]} {field.description[:300]}"):
        return None
    text = amounts[0][0].replace(",", "")
    return float(text) if "." in text else int(text)


def _is_amount(found: re.Match[str], name: frozenset[str], topic: frozenset[str]) -> bool:
    """Whether a number is a value of the field, and not the id of some record, as in "issue 42"."""
    before, after = _before(found), _NEXT_WORD.match(found.string, found.end())
    last = plain_words(word[1]) if (word := _LAST_WORD.search(before)) else frozenset()
    if _OWNER.match(found.string, found.end()):
        return False
    if _NEW_VALUE.search(before) or last & name:
        return True
    if "id" in name:
        return False
    if after and (_unit(after[2]) or after[2] in _COUNTERS or plain_words(after[2]) & name):
        return True
    counts_things = after and after[2].endswith("s") and len(after[2]) > 3 and last.isdisjoint(topic)
    return bool(_QUANTITY.search(before) or counts_things)


def _unit_fits(found: re.Match[str], field_text: str) -> bool:
    """A number is never converted. A field that names no unit is assumed to take seconds."""
    after = _NEXT_WORD.match(found.string, found.end())
    if after is None or after[2] in _COUNTERS:
        return not found.string.startswith(("万", "千", "百"), found.end())
    unit = _unit(after[2])
    if not unit:
        return bool(after[1])  # a suffix, as in 5k, changes the amount
    chinese = [each for each in _UNITS if not each.isascii() and each in field_text]
    stated = {_unit(word) for word in (*words_of(field_text), *chinese) if word not in ("min", "s")} - {""}
    return stated == {unit} or (unit == "second" and not stated)


def _unit(word: str) -> str:
    word = word.lower()
    return "second" if word == "s" else _UNITS.get(word) or _UNITS.get(word.removesuffix("s"), "")


def _before(found: re.Match[str]) -> str:
    return found.string[max(0, found.start() - 30) : found.start()]
