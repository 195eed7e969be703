"""The operations that one search ranks, numbered across their APIs."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from specseek.index import Array, Card, Floats, Index, Segment, inner_products, spread

_JOINED = ("traits", "zone_sizes", "twins", "routes")
_MOST_KEPT = 16


class Filter(NamedTuple):
    methods: frozenset[str] = frozenset()  # in upper case
    tags: frozenset[str] = frozenset()  # case-folded

    def passing(self, segment: Segment) -> Array:
        """A mask of the operations that pass the filter. An operation is hidden if its preferred twin passes."""
        twins, is_open = segment.shown_twins, not (self.methods or self.tags)
        passing = np.ones(segment.size, bool) if is_open else np.fromiter(map(self._passes, segment.cards), bool)
        if twins:
            passing[list(twins)] &= ~passing[list(twins.values())]
        return passing

    def _passes(self, card: Card) -> bool:
        return (not self.methods or card.method in self.methods) and (
            not self.tags or any(tag.casefold() in self.tags for tag in card.tags)
        )


@dataclass(frozen=True, eq=False)
class Tables:
    """The small arrays of several segments, concatenated so that one call reads them. They keep no segment open."""

    starts: dict[str, int]  # API -> its first operation; only APIs with an operation that passes
    passing: Array
    exclusions: Floats  # operation -> 0 if it passes, else infinity
    shown: Array  # operation -> itself, or the twin that is shown instead; an extra entry means "none"
    apis: Array  # operation -> the index of its API
    lookups: Array  # as in a segment
    lookup_starts: Array
    arrays: dict[str, Array]  # the arrays that `_JOINED` names

    @classmethod
    def of(cls, index: Index, apis: Sequence[str], wanted: Filter) -> "Tables | None":
        """Returns None if no operation passes the filter."""
        starts, size, links = {}, 0, 0
        segments, masks, shown, lookups, lookup_starts = [], [], [], [], []
        for api in apis:
            segment = index.segment(api)
            if not (passing := wanted.passing(segment)).any():
                continue
            segments.append(segment)
            masks.append(passing)
            shown.append(_shown(segment, passing) + size)
            lookups.append(segment.arrays["lookups"].copy())
            lookups[-1][:, :2] += size
            lookup_starts.append(segment.lookup_starts[:-1] + links)
            starts[api], size, links = size, size + segment.size, links + len(lookups[-1])
        if not segments:
            return None
        passing = np.concatenate(masks)
        return cls(
            starts,
            passing,
            np.where(passing, np.float32(0), np.float32(np.inf)),
            np.concatenate([*shown, [size]]),
            np.arange(len(segments)).repeat([segment.size for segment in segments]),
            np.concatenate(lookups),
            np.concatenate([*lookup_starts, [links]]),
            {name: np.concatenate([segment.arrays[name] for segment in segments]) for name in _JOINED},
        )


def _shown(segment: Segment, passing: Array) -> Array:
    shown = np.arange(segment.size)
    if segment.shown_twins:
        twins = np.array(list(segment.shown_twins.items()))
        hidden, in_their_place = twins[passing[twins[:, 1]]].T
        shown[hidden] = in_their_place
    return shown


class Part(NamedTuple):
    api: str
    segment: Segment
    start: int
    prior: float  # the log odds that this API gains because the query names it


class Scope:
    def __init__(self, index: Index, tables: Tables, priors: Mapping[str, float]) -> None:
        self.parts = [Part(api, index.segment(api), start, priors[api]) for api, start in tables.starts.items()]
        self.priors = np.array([part.prior for part in self.parts], np.float32)
        self.passing, self.shown, self.apis = tables.passing, tables.shown, tables.apis
        self.size = len(self.passing)
        self.tables = tables
        self._starts = list(tables.starts.values())

    def locate(self, operation: int) -> tuple[Part, int]:
        part = self.parts[bisect_right(self._starts, operation) - 1]
        return part, operation - part.start

    def take(self, name: str, operations: Array) -> Array:
        """The rows of `operations` in the segments' array of this name."""
        return self.tables.arrays[name].take(operations, axis=0)

    def lookups_of(self, consumers: Array) -> Array:
        starts = self.tables.lookup_starts
        return self.tables.lookups.take(spread(starts[consumers], starts[consumers + 1])[0], axis=0)

    def cosines(self, vectors: Floats) -> Floats:
        """Cosines with shape (vectors, operations)."""
        return inner_products(vectors, [part.segment.vectors() for part in self.parts])

    def vectors_of(self, operations: Array) -> Floats:
        """The vectors of `operations`, which must be sorted."""
        bounds = pairwise(operations.searchsorted([*self._starts, self.size]).tolist())
        rows = (operations[first:end] for first, end in bounds)
        return np.concatenate(
            [part.segment.vectors()[own - part.start] for part, own in zip(self.parts, rows, strict=True)]
        )


class Scopes:
    """Builds the scopes of one generation of the index. It caches their tables, as most searches use the same APIs."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._tables = lru_cache(_MOST_KEPT)(partial(Tables.of, index))

    def of(self, priors: Mapping[str, float], wanted: Filter) -> Scope | None:
        """Returns None if no operation passes the filter."""
        tables = self._tables(tuple(priors), wanted)
        return Scope(self._index, tables, priors) if tables else None
