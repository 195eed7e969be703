"""The differences between two specs, or a spec and its live API, and the ignore list that filters both."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, TypeVar, get_args

import msgspec
from msgspec.structs import replace

from specseek.errors import InputError, nearest
from specseek.freshness.rules import LEVELS, RULES, Level, Side
from specseek.spec import decode

FINGERPRINT_CHARS = 10

DriftKind = Literal[
    "vanished-route",
    "undocumented-status",
    "wrong-body",
    "missing-field",
    "retyped-field",
    "invalid-value",
    "null-field",
    "undocumented-field",
]
DRIFT_KINDS: tuple[DriftKind, ...] = get_args(DriftKind)  # worst first


class Change(msgspec.Struct, frozen=True):
    id: str  # of the rule
    level: Level
    place: str
    message: str
    schema: str  # the shared schema that contains the place, if any
    sides: tuple[Side, ...]  # empty if the change is about a whole operation
    operations: tuple[str, ...]  # as the old spec writes them, if it has them. Empty for a broken ref
    fingerprint: str  # of this one change; the same in every run


class Diff(msgspec.Struct, frozen=True):
    changes: list[Change]  # worst first
    ignored: list[Change] = []

    def counts(self) -> dict[Level, int]:
        found = Counter(change.level for change in self.changes)
        return {level: found[level] for level in reversed(LEVELS)}

    def at_least(self, level: Level) -> list[Change]:
        return [change for change in self.changes if change.level in LEVELS[LEVELS.index(level) :]]

    def ignoring(self, entries: Sequence[str]) -> "Diff":
        kept, ignored = split_ignored(self.changes, entries)
        return Diff(kept, [*self.ignored, *ignored])


class Drift(msgspec.Struct, frozen=True):
    """A difference between a spec and its live API."""

    kind: DriftKind
    place: str
    message: str
    operations: tuple[str, ...]
    fingerprint: str


Ignorable = TypeVar("Ignorable", Change, Drift)


def fingerprint_of(*facts: str) -> str:
    return hashlib.sha256("\n".join(facts).encode()).hexdigest()[:FINGERPRINT_CHARS]


def split_ignored(found: Iterable[Ignorable], entries: Sequence[str]) -> tuple[list[Ignorable], list[Ignorable]]:
    """Returns the findings that are kept, and those that are ignored.

    An entry is a fingerprint, a rule's id or a kind of drift, then optionally a place or an operation.
    Both parts may contain `*`.
    """
    rules = [_parsed(entry) for entry in entries]
    kept: list[Ignorable] = []
    ignored: list[Ignorable] = []
    for one in found:
        name = one.id if isinstance(one, Change) else one.kind
        wheres = [where for what, where in rules if what == one.fingerprint or fnmatchcase(name, what)]
        if not one.operations:
            (ignored if any(fnmatchcase(one.place, where) for where in wheres) else kept).append(one)
        left, matched = _split_operations(one.operations, one.place, wheres)
        if left:
            kept.append(replace(one, operations=left))
        if matched:
            ignored.append(replace(one, operations=matched))
    return kept, ignored


def unresolved_ref(ref: str, is_denied: bool) -> Change:
    """A change behind a broken ref cannot be seen, so the broken ref counts as breaking."""
    cause = "may not be read without --allow-refs" if is_denied else "cannot be resolved"
    rule, place = "ref-unresolved", f"$ref {ref}"
    message = f"{cause}, so a change behind it would not be seen"
    return Change(rule, "breaking", place, message, "", (), (), fingerprint_of(rule, place))


def read_ignore_file(path: Path) -> list[str]:
    """One entry per line. A `#` at the start of a line or after a space starts a comment."""
    lines = decode(path.read_bytes(), str(path)).splitlines()
    return [entry for line in lines if (entry := " ".join(["", *line.split()]).partition(" #")[0].strip())]


def _parsed(entry: str) -> tuple[str, str]:
    what, _, where = " ".join(entry.split()).partition(" ")
    what = what.lower()
    is_fingerprint = len(what) == FINGERPRINT_CHARS and set(what) <= set("0123456789abcdef")
    names = [*RULES, *DRIFT_KINDS]
    if not (is_fingerprint or any(fnmatchcase(name, what) for name in names)):
        reason = f"The ignore entry {entry[:200]!r} does not start with a rule id, kind of drift or fingerprint."
        raise InputError("ignore_invalid", reason, f"The nearest ids are: {', '.join(nearest(what, names))}.")
    # Brackets stand for the items of a list here, not for a set of characters.
    return what, where.replace("[", "[[]") or "*"


def _split_operations(
    operations: tuple[str, ...], place: str, patterns: list[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Returns the unmatched and the matched operations. A pattern may match the route or the place."""
    if not patterns:
        return operations, ()
    matched = {each for each in operations if any(fnmatchcase(text, one) for text in (each, place) for one in patterns)}
    return tuple(each for each in operations if each not in matched), tuple(sorted(matched))
