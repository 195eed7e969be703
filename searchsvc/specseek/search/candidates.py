"""Picks the candidates: the best operations by meaning and by terms, and the look-ups that the nearest ones need."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from specseek.index import Array, Floats
from specseek.search.matching import Matches
from specseek.search.scope import Scope

_BY_MEANING = 51  # more than the largest limit, so that the limit never changes the order
_BY_CLAUSE = 10
_BY_TERMS = 16
LOG_ODDS_PER_COSINE = 25


class Candidates(NamedTuple):
    operations: Array  # sorted
    cosines: Floats  # shape: (views, candidates)
    bm25: Floats
    links: Array  # rows of a segment's look-ups, with consumer and provider as candidate indices
    apis: Array  # candidate -> the index of its API in the scope
    priors: Floats


def pick_candidates(scope: Scope, vectors: Floats, matches: Matches, count: int, extra: Sequence[int]) -> Candidates:
    """Picks at least `count` candidates if the scope has that many, and always includes the `extra` ones."""
    cosines = scope.cosines(vectors)
    distances = _distances(scope, cosines)
    nearest = _least(distances, _BY_CLAUSE).ravel()
    providers = scope.lookups_of(nearest[scope.passing[nearest]])[:, 1]
    groups = [_least(distances[0], max(_BY_MEANING, count)), nearest, providers, np.array(extra, int)]
    return _with_best_by_terms(scope, cosines, matches, groups)


def candidates_for_guesses(scope: Scope, vectors: Floats, matches: Matches, own: Array) -> Candidates:
    """The query's `own` candidates, and those of each guess."""
    cosines = scope.cosines(vectors)
    return _with_best_by_terms(scope, cosines, matches, [own, _least(_distances(scope, cosines), _BY_CLAUSE).ravel()])


def _with_best_by_terms(scope: Scope, cosines: Floats, matches: Matches, groups: list[Array]) -> Candidates:
    bm25 = matches.bm25 * scope.passing
    by_terms = _least(-bm25, _BY_TERMS)
    chosen = np.zeros(scope.size, bool)
    chosen[np.concatenate([*groups, by_terms[bm25[by_terms] > 0]])] = True
    chosen &= scope.passing
    operations = chosen.nonzero()[0]

    links = scope.lookups_of(operations)
    links = links.compress(chosen.take(links[:, 1]), axis=0)
    links[:, :2] = operations.searchsorted(links[:, :2])
    apis = scope.apis[operations]
    return Candidates(operations, cosines.take(operations, axis=1), bm25[operations], links, apis, scope.priors[apis])


def _distances(scope: Scope, cosines: Floats) -> Floats:
    """Negated cosines. Operations of a named API get a bonus, and those that fail the filter come last."""
    distances = scope.tables.exclusions - cosines
    for _, segment, start, prior in scope.parts:
        if prior:
            distances[:, start : start + segment.size] -= prior / LOG_ODDS_PER_COSINE
    return distances


def _least(values: Floats, count: int) -> Array:
    """The indices of the `count` smallest values along the last axis, unsorted."""
    return values.argpartition(min(count, values.shape[-1] - 1))[..., :count]
