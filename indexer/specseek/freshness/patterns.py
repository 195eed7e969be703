"""Compares two regular expressions by looking for a string that only one of them accepts."""

from collections.abc import Iterator
from functools import lru_cache
from random import Random

from specseek.freshness.rules import Finding
from specseek.spec import Schema

_MATCH_ALL = {".*", "^.*", ".*$", "^.*$", "^(.*)$", r"[\s\S]*", r"^[\s\S]*$"}
_TRIES = 40


def pattern_changes(was: Schema, now: Schema) -> Iterator[Finding]:
    old, new = ("" if schema.pattern in _MATCH_ALL else schema.pattern for schema in (was, now))
    if old == new:
        return
    if not (old and new):
        event, format = ("added", was.format) if new else ("removed", now.format)
        # Replacing a pattern of digits with the format UUID also rejects values that were valid.
        if was.format != now.format and _refuses_format(old or new, format):
            yield Finding("pattern-changed", f"pattern {old or new}, which refuses a {format}, {event}")
        else:
            yield Finding(f"pattern-{event}", f"pattern {old or new} {event}")
        return
    lost, gained = _witness(old, new), _witness(new, old)
    message = f"pattern changed from {old} to {new}"
    message += "" if lost is None else f"; {lost[:60]!r} no longer fits"
    message += "" if gained is None else f"; {gained[:60]!r} now fits"
    if (lost is None) == (gained is None):
        # Finding no such string does not prove that there is none.
        yield Finding("pattern-changed", message, "warning" if lost is None else "breaking")
    else:
        yield Finding("pattern-widened" if lost is None else "pattern-narrowed", message)


def _refuses_format(pattern: str, format: str) -> bool:
    from specseek.snippets import string_fits, string_for

    sample = string_for(Schema(format=format), "")
    is_known = sample != string_for(Schema(), "")
    return is_known and not string_fits(Schema(pattern=pattern), sample)


@lru_cache(maxsize=1024)
def _witness(accepting: str, refusing: str) -> str | None:
    from specseek.snippets import matching_text, string_fits

    other = Schema(pattern=refusing)
    samples = (matching_text(accepting, Random(seed) if seed else None) for seed in range(_TRIES))
    return next((text for text in samples if text is not None and not string_fits(other, text)), None)
