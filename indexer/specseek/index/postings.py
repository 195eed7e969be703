"""BM25 over several fields at once, as flat arrays that can be mapped from a file."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from specseek.index.arrays import Array, Floats

K1 = 1.2
B = 0.75
FULL_WEIGHT = 255


class Postings(NamedTuple):
    """Weights do not include IDF, since that depends on which APIs are searched together."""

    terms: Array  # sorted
    starts: Array  # term -> its first row; an extra entry marks the end
    documents: Array  # row -> document
    weights: Array  # shape: (rows, fields); the saturated term frequency, up to FULL_WEIGHT
    counts: Array  # shape: (terms, fields); how many documents have the term in the field

    @classmethod
    def build(cls, documents: Sequence[Sequence[Sequence[int]]], fields: int) -> "Postings":
        """`documents[d][f]` holds the terms of field f of document d."""
        cells = list(chain.from_iterable(documents))
        lengths = np.fromiter(map(len, cells), np.int64, len(cells))
        keys = np.fromiter(chain.from_iterable(cells), np.uint64, int(lengths.sum())) << np.uint64(32)
        keys |= np.repeat(np.arange(len(cells), dtype=np.uint64), lengths)
        keys, frequency = np.unique(keys, return_counts=True)
        term = (keys >> np.uint64(32)).astype(np.uint32)
        cell = (keys & np.uint64(0xFFFFFFFF)).astype(np.int64)
        document, field = np.divmod(cell, fields)

        usual = lengths.reshape(-1, fields).sum(axis=0) / max(1, len(documents))
        weight = frequency / (frequency + K1 * (1 - B + B * lengths[cell] / usual[field]))

        opens_term = np.diff(term.astype(np.int64), prepend=-1) != 0
        opens_row = opens_term | (np.diff(document, prepend=-1) != 0)
        row = np.cumsum(opens_row) - 1
        weights = np.zeros((int(opens_row.sum()), fields), np.uint8)
        weights[row, field] = np.maximum(1, np.round(weight * FULL_WEIGHT))
        size = int(opens_term.sum())
        counts = np.bincount((np.cumsum(opens_term) - 1) * fields + field, minlength=size * fields)
        return cls(
            term[opens_term],
            np.append(row[opens_term], len(weights)).astype(np.uint32),
            document[opens_row].astype(np.int32),
            weights,
            counts.reshape(size, fields).astype(np.int32),
        )

    @classmethod
    def of(cls, arrays: Mapping[str, Array]) -> "Postings":
        return cls(*(arrays[f"postings.{name}"] for name in cls._fields))

    def arrays(self) -> dict[str, Array]:
        return {f"postings.{name}": array for name, array in self._asdict().items()}

    def find(self, terms: Array) -> tuple[Array, Array]:
        """Returns the indices of the `terms` that occur, and the index of each in `self.terms`."""
        return find_sorted(self.terms, terms)

    def has(self, term: int, fields: Sequence[int] | None = None) -> bool:
        """Whether any document has `term` in one of `fields`, or anywhere."""
        place = int(self.terms.searchsorted(np.uint32(term)))
        if place == len(self.terms) or self.terms.item(place) != term:
            return False
        return fields is None or any(self.counts.item(place, field) for field in fields)

    def spans(self, terms: Array) -> list[tuple[int, int, int, int]]:
        """For each of `terms` that occurs: (term, its index, its first row, its end row)."""
        places, term_at, start_at = self.find(terms)[1].tolist(), self.terms.item, self.starts.item
        return [(term_at(place), place, start_at(place), start_at(place + 1)) for place in places]

    def rows(self, places: Array) -> tuple[Array, Array]:
        """The rows of the terms at `places`, and for each row its term's position in `places`."""
        return spread(self.starts[places].astype(np.int64), self.starts[places + 1].astype(np.int64))


def find_sorted(known: Array, wanted: Array) -> tuple[Array, Array]:
    places = known.searchsorted(wanted)
    found = (known.take(places, mode="clip") == wanted).nonzero()[0] if len(known) else places[:0]
    return found, places[found]


def spread(starts: Array, ends: Array) -> tuple[Array, Array]:
    """Concatenates the ranges. Returns their numbers, and for each number the index of its range."""
    sizes = ends - starts
    owners = np.arange(len(sizes)).repeat(sizes)
    return np.arange(len(owners)) + (ends - sizes.cumsum())[owners], owners


def rarity(counts: Array, documents: int | Array) -> Floats:
    """BM25's inverse document frequency."""
    return np.asarray(np.log1p((documents - counts + 0.5) / (counts + 0.5)), np.float32)
