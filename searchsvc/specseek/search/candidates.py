"""Picks the operations that are worth ranking: by meaning, by terms, and the look-ups that those need."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from specseek.index.arrays import Array, Floats
from specseek.index.postings import spread
from specseek.search.matching import Matches
from specseek.search.scope import Part, Scope

_BY_MEANING = 51  # past the largest limit, so that the limit never changes the order
_BY_CLAUSE = 10
_BY_TERMS = 16


class Candidates(NamedTuple):
    operations: Array  # sorted
    cosines: Floats  # view, candidate
    bm25: Floats
    links: Array  # consumer and provider as candidates, then the other columns of a segment's look-ups
    priors: Floats


def pick_candidates(scope: Scope, vectors: Floats, matches: Matches, count: int, extra: Iterable[int]) -> Candidates:
    """At least `count` where the scope has that many, and always the `extra` ones."""
    by_meaning = max(_BY_MEANING, count)
    found = [_nearest(part, vectors, by_meaning) for part in scope.parts]
    cosines, nearest = (np.concatenate(arrays, axis=1) for arrays in zip(*found, strict=True))
    if len(found) > 1:
        nearest = np.take_along_axis(nearest, np.argsort(-cosines, axis=1), axis=1)
    bm25 = matches.bm25() * scope.passing
    by_terms = np.argpartition(-bm25, min(_BY_TERMS, scope.size - 1))[:_BY_TERMS]

    chosen = np.zeros(scope.size, bool)
    chosen[nearest[0, :by_meaning]] = chosen[nearest[1:, :_BY_CLAUSE]] = chosen[by_terms[bm25[by_terms] > 0]] = True
    chosen[list(extra)] = True
    chosen[lookups_of(scope, np.unique(nearest[:, :_BY_CLAUSE]))[:, 1]] = True
    chosen &= scope.passing
    operations = np.flatnonzero(chosen)

    links = lookups_of(scope, operations)
    links = links[chosen[links[:, 1]]]
    links[:, :2] = operations.searchsorted(links[:, :2])
    priors = np.concatenate([np.full(len(rows), part.prior, np.float32) for part, rows in scope.split(operations)])
    cosines = np.einsum("vd,cd->vc", vectors, scope.take("vectors", operations))
    return Candidates(operations, cosines, bm25[operations], links, priors)


def lookups_of(scope: Scope, operations: Array) -> Array:
    links = []
    for part, consumers in scope.split(operations):
        table, starts = part.segment.arrays["lookups"], part.segment.lookup_starts
        rows = table.take(spread(starts[consumers], starts[consumers + 1])[0], axis=0)
        rows[:, :2] += part.start
        links.append(rows)
    return np.concatenate(links)


def _nearest(part: Part, vectors: Floats, count: int) -> tuple[Floats, Array]:
    import faiss

    known, rows = part.segment.vectors(), None
    if part.passing is not None:
        rows = np.flatnonzero(part.passing)
        known = known[rows]
    # A view at a time: for several, FAISS starts threads that then spin against the encoder's.
    found = [faiss.knn(vector[None], known, min(count, len(known)), faiss.METRIC_INNER_PRODUCT) for vector in vectors]
    cosines, nearest = (np.concatenate(arrays) for arrays in zip(*found, strict=True))
    # A named API's operations compete as if they were nearer.
    return cosines + part.prior / 25, (nearest if rows is None else rows[nearest]) + part.start
