"""Strings that fit a schema's format, pattern and length."""

import re
import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache
from random import Random
from re import _parser as regex_parser  # type: ignore[attr-defined]
from string import ascii_letters, digits, whitespace
from typing import Any

from specseek.snippets.text import words_of
from specseek.spec import Schema

MAX_STRING_CHARS = 2048

_URL = "https://example.com"
_BY_FORMAT = {
    "base64": "aGVsbG8=",
    "binary": "FILE CONTENT",
    "byte": "aGVsbG8=",
    "date": "2025-01-31",
    "date-time": "2025-01-31T12:00:00Z",
    "decimal": "1.5",
    "duration": "PT1H",
    "email": "user@example.com",
    "hostname": "example.com",
    "idn-email": "user@example.com",
    "idn-hostname": "example.com",
    "int32": "1",
    "int64": "1",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "iri": _URL,
    "iri-reference": _URL,
    "json-pointer": "/name",
    "relative-json-pointer": "0/name",
    "time": "12:00:00Z",
    "uint64": "1",
    "uri": _URL,
    "uri-reference": _URL,
    "url": _URL,
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
}
_BY_LAST_WORD = {"country": "US", "currency": "usd", "email": _BY_FORMAT["email"], "uri": _URL, "url": _URL}
# Python's parser has no Unicode classes. A few members stand in for each.
_CLASS_MEMBERS = {"L": "a", "Lu": "A", "Upper": "A", "N": "1", "Nd": "1", "Digit": "1", "Z": " ", "Zs": " ", "P": "_"}
_UNICODE_CLASS = re.compile(r"\\([pP])\{(\w+)\}|\\x\{(\w{1,6})\}|\\.|\(\?<(?=[A-Za-z])", re.DOTALL)
_PREFERRED = "a1A0bcdefxyzBZ29-_.:/@ +*#"
_CATEGORIES = {"DIGIT": digits, "SPACE": whitespace, "WORD": ascii_letters + digits + "_"}


def string_for(schema: Schema, name: str) -> str:
    """A value of the schema's format, else the name in capitals as a placeholder, else one made from the pattern."""
    words = words_of(name[:60])
    text = _BY_FORMAT.get(schema.format) or _BY_LAST_WORD.get(words[-1] if words else "")
    text = text or "_".join(words).upper() or "string"
    if not (schema.pattern or schema.min_length or schema.max_length is not None):
        return text
    shortest = min(schema.min_length or 0, MAX_STRING_CHARS)
    text = text.ljust(shortest, "X")[: schema.max_length]
    return _matching(schema.pattern, text, shortest, schema.max_length) if schema.pattern else text


def string_fits(schema: Schema, text: str) -> bool:
    if len(text) < (schema.min_length or 0) or (schema.max_length is not None and len(text) > schema.max_length):
        return False
    known_format = schema.format if schema.format in _BY_FORMAT else ""
    return not (schema.pattern or known_format) or _checker(schema.pattern, known_format)(text)


def matching_text(pattern: str, rng: Random | None = None) -> str | None:
    """A string that `pattern` matches: a short one, or one that `rng` varies. None where this try found none."""
    text = _Speller(rng, rng.choice((0, 1, 3, 10, 70, 300)) if rng else 0).spell(_parsed(pattern))
    return text if _checker(pattern, "")(text) else None


@lru_cache(maxsize=512)
def _checker(pattern: str, known_format: str) -> Callable[[str], bool]:
    # Not `re`: a spec's pattern can make it backtrack for ever, and this engine gives up in time.
    import jsonschema_rs

    keywords = {"pattern": pattern, "format": known_format}
    try:
        return jsonschema_rs.validator_for({k: v for k, v in keywords.items() if v}, validate_formats=True).is_valid
    except ValueError:
        return _checker("", known_format) if pattern else lambda _: True


@lru_cache(maxsize=1024)
def _matching(pattern: str, wished: str, shortest: int, longest: int | None) -> str:
    matches = _checker(pattern, "")
    for text in _candidates(pattern, wished, shortest):
        if max(shortest, 1) <= len(text) <= (MAX_STRING_CHARS if longest is None else longest) and matches(text):
            return text
    return wished


def _candidates(pattern: str, wished: str, shortest: int) -> Iterator[str]:
    yield from (wished, wished.lower(), wished.lower().replace("_", "-"))
    tree = _parsed(pattern)
    for attempt in range(12):
        speller = _Speller(Random(attempt) if attempt else None)
        least = speller.spell(tree)
        yield least
        speller.extra = max(shortest, 1) - len(least)
        yield speller.spell(tree).ljust(shortest, "a")
    # Look-aheads, as in rules for passwords, are not followed. This meets the usual ones.
    yield "Example-Passw0rd!".ljust(shortest, "a")


@lru_cache(maxsize=256)
def _parsed(pattern: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            return regex_parser.parse(_UNICODE_CLASS.sub(_python_spelling, pattern))
    except (re.error, OverflowError, RecursionError, ValueError):
        return []


def _python_spelling(found: re.Match[str]) -> str:
    if found[1]:
        return _CLASS_MEMBERS.get(found[2], "a") if found[1] == "p" else "a"
    if found[3]:
        return f"\\U{found[3]:0>8}"
    return "(?P<" if found[0] == "(?<" else "$" if found[0] == r"\z" else found[0]


class _Speller:
    """Spells a short match of a parsed pattern, made `extra` characters longer where a repeat allows."""

    def __init__(self, rng: Random | None, extra: int = 0) -> None:
        self.rng = rng
        self.extra = extra

    def spell(self, tree: Any) -> str:
        return "".join([self._node(str(kind), argument) for kind, argument in tree])[:MAX_STRING_CHARS]

    def _node(self, kind: str, argument: Any) -> str:
        match kind:
            case "LITERAL":
                return chr(argument)
            case "ANY" | "NOT_LITERAL":
                return self._member([("NEGATE", None), ("LITERAL", argument or 0)])
            case "IN":
                return self._member([(str(kind), value) for kind, value in argument])
            case "BRANCH":
                return self.spell(self.rng.choice(argument[1]) if self.rng else argument[1][0])
            case "SUBPATTERN":
                return self.spell(argument[3])
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                return self._repeat(*argument)
        return ""

    def _repeat(self, least: int, most: int, tree: Any) -> str:
        if not least and (self.extra <= 0 or not most):
            return ""
        unit = self.spell(tree)
        if not least:
            least, self.extra = 1, self.extra - len(unit)
        more = min(most - least, -(-self.extra // len(unit))) if unit and self.extra > 0 else 0
        self.extra -= more * len(unit)
        return unit * min(least + more, MAX_STRING_CHARS // max(len(unit), 1))

    def _member(self, items: list[tuple[str, Any]]) -> str:
        is_negated = items[0][0] == "NEGATE"
        for char in self.rng.sample(_PREFERRED, len(_PREFERRED)) if self.rng else _PREFERRED:
            if any(_holds(kind, value, char) for kind, value in items) != is_negated:
                return char
        kind, value = items[0]
        return chr(value) if kind == "LITERAL" else chr(value[0]) if kind == "RANGE" else "!"


def _holds(kind: str, value: Any, char: str) -> bool:
    if kind == "CATEGORY":
        return (char in _CATEGORIES[str(value).rpartition("_")[2]]) != ("_NOT_" in str(value))
    return bool(value == ord(char) if kind == "LITERAL" else kind == "RANGE" and value[0] <= ord(char) <= value[1])
