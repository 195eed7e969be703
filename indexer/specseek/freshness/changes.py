"""The result of comparing two specs, and the ignore list that thins it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec
from msgspec.structs import replace

from specseek.errors import InputError, nearest
from specseek.freshness.rules import LEVELS, RULES, Level, Side
from specseek.spec import decode

FINGERPRINT_CHARS = 10


class Change(msgspec.Struct, frozen=True):
    id: str  # of the rule
    level: Level
    place: str
    message: str
    schema: str  # the shared schema that holds the place, if any
    sides: tuple[Side, ...]  # empty for what concerns an operation as a whole
    operations: tuple[str, ...]  # each as the old spec spells it, if it has it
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
        """An entry is a fingerprint or a rule's id, then perhaps a place or an operation. Both may hold `*`."""
        rules = [_parsed(entry) for entry in entries]
        kept, ignored = [], [*self.ignored]
        for change in self.changes:
            wheres = [where for what, where in rules if what == change.fingerprint or fnmatchcase(change.id, what)]
            left = change.operations
            if wheres:
                left = tuple(each for each in left if not _fits((each, change.place), wheres))
            if left:
                kept.append(replace(change, operations=left))
            if len(left) < len(change.operations):
                ignored.append(replace(change, operations=tuple(sorted({*change.operations} - {*left}))))
        return Diff(kept, ignored)


def read_ignore_file(path: Path) -> list[str]:
    """One entry a line. A `#` at the start of a line or after a space starts a comment."""
    lines = decode(path.read_bytes(), str(path)).splitlines()
    return [entry for line in lines if (entry := " ".join(["", *line.split()]).partition(" #")[0].strip())]


def _parsed(entry: str) -> tuple[str, str]:
    what, _, where = " ".join(entry.split()).partition(" ")
    what = what.lower()
    is_fingerprint = len(what) == FINGERPRINT_CHARS and set(what) <= set("0123456789abcdef")
    if not (is_fingerprint or any(fnmatchcase(rule, what) for rule in RULES)):
        reason = f"The ignore entry {entry[:200]!r} starts with neither a rule's id nor a fingerprint."
        raise InputError("ignore_invalid", reason, f"The nearest ids are: {', '.join(nearest(what, RULES))}.")
    # Brackets stand for the items of a list here, not for a set of characters.
    return what, where.replace("[", "[[]") or "*"


def _fits(texts: Iterable[str], patterns: list[str]) -> bool:
    return any(fnmatchcase(text, pattern) for text in texts for pattern in patterns)
