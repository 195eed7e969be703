"""Scores how well a query matches the users' phrases. This changes the relevance of operations that have phrases."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from specseek.index import Array, Floats, spread, terms_of
from specseek.search.candidates import Candidates
from specseek.search.phrase_index import PhraseIndex, TaughtApi
from specseek.search.query import Query
from specseek.search.scope import Scope, Tables
from specseek.search.signals import Columns, Signals

_BY_SIGNS, _BY_MEANING, _BY_TERMS = 48, 12, 6  # phrases whose operations become candidates
_NEARLY_THE_SAME = 0.87  # cosine
_LEADS_TO_ITS_API = 0.7


class PhraseEvidence(NamedTuple):
    places: Array  # the candidates that have phrases
    signals: Signals  # shape: (views, places, signals)

    def nearly_said(self) -> Array:
        """The candidates with a phrase that means almost the same as the query or one of its clauses."""
        return self.places.compress(self.signals.column("phrases:cosine").max(axis=0) >= _NEARLY_THE_SAME * 10)


def apis_called_for(phrases: PhraseIndex, views: Floats, allowed: Sequence[str]) -> list[str]:
    """The APIs with a phrase that is close to the query. Their specs may lack the users' words."""
    entries = [entry for api in allowed if (entry := phrases.apis.get(api)) and entry.end > entry.first]
    if not entries:
        return []
    near = np.concatenate([phrases.nearest(views, first, end, _BY_SIGNS) for first, end in _joined(entries)])
    cosines = phrases.cosines(views, near)
    return [phrases.api_of(near[row.argmax()]) for row in cosines if row.max() >= _LEADS_TO_ITS_API]


def _joined(entries: Sequence[TaughtApi]) -> Iterator[tuple[int, int]]:
    """The ranges of these APIs' phrases, with adjacent ranges merged."""
    firsts, ends = {entry.first for entry in entries}, {entry.end for entry in entries}
    return zip(sorted(firsts - ends), sorted(ends - firsts), strict=True)


class _Placed(NamedTuple):
    """The phrases, grouped by the operations of one scope."""

    ranges: list[tuple[int, int]]  # the ranges of the phrases of the scope's APIs
    operations: Array  # phrase -> its operation, or the scope's size if it has none
    is_usable: Array
    ordered: Array  # the phrases in the order of their operations
    starts: Array  # operation -> its first index in `ordered`; an extra entry marks the end

    @classmethod
    def of(cls, phrases: PhraseIndex, scope: Scope) -> "_Placed":
        parts = [part for part in scope.parts if (entry := phrases.apis.get(part.api)) and entry.end > entry.first]
        operations, is_usable = np.full(phrases.size, scope.size, np.int32), np.zeros(phrases.size, bool)
        for part in parts:
            entry, positions = phrases.apis[part.api], phrases.positions(part.api, part.segment)
            own = operations[entry.first : entry.end] = scope.shown[
                np.where(positions < 0, scope.size, positions + part.start)
            ]
            is_usable[entry.first : entry.end] = (own < scope.size) & scope.passing.take(own, mode="clip")
        usable = is_usable.nonzero()[0]
        ordered = usable[operations[usable].argsort(kind="stable")]
        starts = np.append(0, np.bincount(operations[usable], minlength=scope.size).cumsum())
        return cls(list(_joined([phrases.apis[part.api] for part in parts])), operations, is_usable, ordered, starts)


# Each retriever has one phrase index and its own tables, so the tables alone are enough as the key.
_placed: WeakKeyDictionary[Tables, _Placed] = WeakKeyDictionary()


class PhraseMatches:
    """Matches each view of one query with the phrases of the APIs in a scope."""

    def __init__(self, phrases: PhraseIndex, query: Query, views: Floats, scope: Scope) -> None:
        self._phrases, self._views = phrases, views
        if scope.tables not in _placed:
            _placed[scope.tables] = _Placed.of(phrases, scope)
        self._ranges, self._operations, self._is_usable, self._ordered, self._starts = _placed[scope.tables]
        terms = [[*terms_of(clause.words), *clause.identifiers] for clause in query.clauses]
        terms = [[term for own in terms for term in own], *terms] if len(terms) > 1 else terms
        self._lengths = np.array([max(1, len(set(own))) for own in terms])[:, None]
        self._shared = [phrases.shared_terms(own) for own in terms]  # shape: (views, phrases)

    def held(self, spans: Mapping[int, range]) -> dict[int, float]:
        """The operations whose phrases the query contains. A phrase inside a longer matching one does not count."""
        spans = {phrase: span for phrase, span in spans.items() if self._is_usable[phrase]}
        distinct = set(spans.values())
        longest = {a for a in distinct if not any(a != b and b.start <= a.start and a.stop <= b.stop for b in distinct)}
        return {int(self._operations[phrase]): 0.9 for phrase, span in spans.items() if span in longest}

    def best_operations(self) -> list[int]:
        if not self._ranges:
            return []
        near = np.concatenate([self._phrases.nearest(self._views, *ends, _BY_SIGNS) for ends in self._ranges])
        near = np.unique(near[self._is_usable[near]])
        by_meaning = near[np.argsort(-self._phrases.cosines(self._views, near), axis=1)[:, :_BY_MEANING]]
        shared = self._shared[0] * self._is_usable
        by_terms = np.flatnonzero(shared > shared.max() * 0.7)
        by_terms = by_terms[np.argsort(-shared[by_terms], kind="stable")[:_BY_TERMS]]
        return list(self._operations[np.append(by_meaning, by_terms)].tolist())

    def evidence(self, candidates: Candidates) -> PhraseEvidence | None:
        firsts, ends = self._starts[candidates.operations], self._starts[candidates.operations + 1]
        places = (ends > firsts).nonzero()[0]
        if not len(places):
            return None
        phrases, counts = self._ordered[spread(firsts, ends)[0]], (ends - firsts)[places]
        starts = counts.cumsum() - counts

        def best_of(values: Floats) -> Floats:
            return np.maximum.reduceat(values, starts, axis=1)

        cosines = self._phrases.cosines(self._views, phrases) * 10
        shared = np.array([of_view[phrases] for of_view in self._shared])
        best, own = best_of(cosines), candidates.cosines * 10
        terms = best_of(shared)
        columns: Columns = {
            "phrases:cosine": best,
            "phrases:mean_cosine": np.add.reduceat(cosines, starts, axis=1) / counts,
            "phrases:nearly_the_same": np.maximum(best - 7, 0),
            "phrases:gap": best - best.max(axis=1, keepdims=True),
            "phrases:over_its_operation": best - own[:, places],
            "phrases:over_all_operations": best - own.max(axis=1, keepdims=True),
            "phrases:terms": terms / np.sqrt(self._lengths) * 3,
            "phrases:terms_against_best": terms / (terms.max(axis=1, keepdims=True) + 0.15),
            "phrases:covered": best_of(shared / (self._phrases.arrays["totals"][phrases] + 0.1)) * 2,
            "query:with_phrases": len(places) / len(candidates.operations) * 2,
        }
        return PhraseEvidence(places, Signals.of(best.shape, columns))


def phrase_signals(found: PhraseEvidence, relevance: Floats) -> Signals:
    """Adds each operation's relevance without phrases to the signals. A close phrase may outweigh it."""
    signals, own = found.signals, relevance[:, found.places]
    gaps = own - relevance.max(axis=1, keepdims=True)
    return Signals.of(own.shape, {signals.names: signals.table, "phrases:own": own / 4, "phrases:own_gap": gaps / 4})
