"""Spec against spec, and index against source."""

from typing import TYPE_CHECKING

from specseek.freshness.changes import Change, Diff, read_ignore_file
from specseek.freshness.compare import diff_specs
from specseek.freshness.rules import LEVELS, RULES, Level
from specseek.freshness.sides import load_sides
from specseek.freshness.statuses import STATES, SourceStatus, read_statuses

if TYPE_CHECKING:
    from specseek.freshness.sources import SourceCheck, Sunset, check_sources, refresh_index
else:

    def __getattr__(name: str) -> object:
        # These need the index and its libraries, which a diff of two files does without.
        if name in ("SourceCheck", "Sunset", "check_sources", "refresh_index"):
            from specseek.freshness import sources

            return getattr(sources, name)
        raise AttributeError(name)


__all__ = [
    "LEVELS",
    "RULES",
    "STATES",
    "Change",
    "Diff",
    "Level",
    "SourceCheck",
    "SourceStatus",
    "Sunset",
    "check_sources",
    "diff_specs",
    "load_sides",
    "read_ignore_file",
    "read_statuses",
    "refresh_index",
]
