"""Which terms of a query each operation has, and in which of its zones."""

from collections.abc import Collection, Sequence
from enum import IntEnum

import numpy as np

from specseek.index import (
    FULL_WEIGHT,
    SHORTEST_CORRECTED,
    Array,
    Floats,
    Postings,
    Zone,
    find_sorted,
    misspellings,
    rarity,
    term_of,
)
from specseek.search.query import Clause
from specseek.search.scope import Scope


class Use(IntEnum):
    """How a term occurs in a query."""

    WORD = 0
    JOINED = 1  # joined with the words next to it, or written as code
    CORRECTED = 2


# Zone weights for `Matches.bm25`, which picks candidates and is the baseline. The ranker learns its own.
_PLAIN_WEIGHTS = np.array([2, 1, 1, 1, 0.7, 0.3, 0.3, 0.5, 0.4, 0.1], np.float32) / FULL_WEIGHT
_NO_DOCUMENTS, _NO_WEIGHTS = np.zeros(0, np.int32), np.zeros((0, len(Zone)), np.uint8)
_NO_COUNTS, _ALL_ZONES = np.zeros(len(Zone), np.int32), np.ones(len(Zone), np.float32)

# A term's rows in one segment: (postings, the segment's first operation, term index, first row, end row).
_Run = tuple[Postings, int, int, int, int]


class Matches:
    """Each clause is a view. If there are several, `with_whole` adds a first view for the whole query."""

    def __init__(self, clauses: Sequence[Clause], scope: Scope, *, with_whole: bool) -> None:
        with_whole = with_whole and len(clauses) > 1
        self._size = scope.size
        words = [set(map(term_of, clause.words)) for clause in clauses]
        joined = [{*clause.joins, *clause.identifiers} for clause in clauses]
        runs = _runs_of(set().union(*words, *joined), scope)
        corrections = _corrections(
            [word for each in clauses for word in each.words if term_of(word) not in runs], scope
        )
        corrected = [{term for word in clause.words for term in corrections.get(word, ())} for clause in clauses]
        runs |= _runs_of(set().union(*corrected).difference(runs), scope)

        by_use = [[set().union(*own), *own] if with_whole else own for own in (words, joined, corrected)]
        usage = [term in used for own in by_use for used in own for term in runs]
        # shape: (uses, views, terms)
        self.usage: Floats = np.array(usage, np.float32).reshape(len(Use), len(by_use[0]), len(runs))
        self.word_counts: Floats = np.array([len(own) for own in by_use[Use.WORD]], np.float32)  # shape: (views,)

        # Start with an empty run, so that a query with no known term works too.
        documents, weights, counts = [_NO_DOCUMENTS], [_NO_WEIGHTS], [_NO_COUNTS]
        columns, starts, sizes, firsts = [0], [0], [0], []
        for column, own in enumerate(runs.values()):
            firsts.append(len(counts))
            for postings, start, place, first, end in own:
                documents.append(postings.documents[first:end])
                weights.append(postings.weights[first:end])
                counts.append(postings.counts[place])
                columns.append(column)
                starts.append(start)
                sizes.append(end - first)
        # shape: (terms, zones)
        self.rarity = rarity(np.add.reduceat(np.array(counts), np.array(firsts, int)), scope.size)
        self._columns, self._operations = np.array([columns, starts]).repeat(sizes, axis=1)
        self._operations += np.concatenate(documents)
        self._weights = np.concatenate(weights, dtype=np.float32)
        by_row = ((self.rarity * _PLAIN_WEIGHTS).take(self._columns, axis=0) * self._weights) @ _ALL_ZONES
        # shape: (operations,); one score for all the views together
        self.bm25: Floats = np.bincount(self._operations, by_row, self._size).astype(np.float32)

    def weights(self, candidates: Array) -> Floats:
        """Saturated term frequencies from 0 to 1, with shape (terms, zones, candidates)."""
        is_candidate = np.zeros(self._size, bool)
        is_candidate[candidates] = True
        rows = is_candidate[self._operations].nonzero()[0]
        weights = np.zeros((len(self.rarity), len(Zone), len(candidates)), np.float32)
        slots = candidates.searchsorted(self._operations[rows])
        weights[self._columns[rows], :, slots] = self._weights.take(rows, axis=0) / np.float32(FULL_WEIGHT)
        return weights


def _runs_of(terms: Collection[int], scope: Scope) -> dict[int, list[_Run]]:
    """Term -> its rows in each segment. Terms that the scope lacks are left out."""
    runs: dict[int, list[_Run]] = {}
    if terms:
        wanted = np.array(sorted(terms), np.uint32)
        for _, segment, start, _ in scope.parts:
            postings = segment.postings
            for term, place, first, end in postings.spans(wanted):
                runs.setdefault(term, []).append((postings, start, place, first, end))
    return runs


def _corrections(unknown: Sequence[str], scope: Scope) -> dict[str, list[int]]:
    """Unknown word -> the terms that it may be a misspelling of."""
    words = [word for word in dict.fromkeys(unknown) if SHORTEST_CORRECTED <= len(word) <= 30 and word.isalpha()][:16]
    if not words:
        return {}
    near_misses = [(word, form) for word in words for form in misspellings(word)]
    forms = np.array([form for _, form in near_misses], np.uint32)
    corrections: dict[str, list[int]] = {}
    for part in scope.parts:
        arrays = part.segment.arrays
        found, places = find_sorted(arrays["spelling.forms"], forms)
        for at, place in zip(found.tolist(), places.tolist(), strict=True):
            corrections.setdefault(near_misses[at][0], []).append(arrays["spelling.terms"].item(place))
    return corrections
