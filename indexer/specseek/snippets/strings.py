"""Strings that fit a schema's format, pattern and length."""

from collections.abc import Iterator
from functools import lru_cache
from random import Random

from specseek.snippets.regex_samples import MAX_STRING_CHARS, Speller, string_checker
from specseek.snippets.text import words_of
from specseek.spec import Schema

FILE_CONTENT = "FILE CONTENT"

_URL = "https://example.com"
_BY_FORMAT = {
    "base64": "aGVsbG8=",
    "binary": FILE_CONTENT,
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


def string_for(schema: Schema, name: str) -> str:
    """A sample for the schema's format, or else the name in capitals. If that fails the pattern, one is generated."""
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
    return not (schema.pattern or known_format) or string_checker(schema.pattern, known_format)(text)


def matches_whole(pattern: str, text: str) -> bool:
    """Matches the whole text, as a router does. A schema's pattern may match any part of it."""
    return string_checker(f"^(?:{pattern})$")(text)


def matching_text(pattern: str, rng: Random | None = None) -> str | None:
    """A string that `pattern` matches: a short one, or a random one with `rng`. None if this attempt fails."""
    text = Speller(rng, rng.choice((0, 1, 3, 10, 70, 300)) if rng else 0).spell(pattern)
    return text if string_checker(pattern)(text) else None


@lru_cache(maxsize=1024)
def _matching(pattern: str, wished: str, shortest: int, longest: int | None) -> str:
    matches = string_checker(pattern)
    for text in _candidates(pattern, wished, shortest):
        if max(shortest, 1) <= len(text) <= (MAX_STRING_CHARS if longest is None else longest) and matches(text):
            return text
    return wished


def _candidates(pattern: str, wished: str, shortest: int) -> Iterator[str]:
    yield from (wished, wished.lower(), wished.lower().replace("_", "-"))
    for attempt in range(12):
        speller = Speller(Random(attempt) if attempt else None)
        least = speller.spell(pattern)
        yield least
        speller.extra = max(shortest, 1) - len(least)
        yield speller.spell(pattern).ljust(shortest, "a")
    # The generator skips look-aheads, which password rules use. This value meets the usual rules.
    yield "Example-Passw0rd!".ljust(shortest, "a")
