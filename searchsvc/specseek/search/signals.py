"""A table of the numbers that a fitted model reads, with a name for each column.

A name is "part:detail". An answer explains a score by part, and an evaluation can turn a part off.
"""

from functools import lru_cache
from types import EllipsisType
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from specseek.index import Floats

Columns = dict[str | tuple[str, ...], ArrayLike]


class Signals(NamedTuple):
    names: tuple[str, ...]
    table: Floats  # the last axis has one column for each of `names`

    @classmethod
    def of(cls, shape: tuple[int, ...], columns: Columns) -> "Signals":
        """Broadcasts each value to `shape`. A value under a tuple of names has an extra last axis for those names."""
        names, places = _layout(tuple(columns))
        table = np.empty((*shape, len(names)), np.float32)
        for place, values in zip(places, columns.values(), strict=True):
            table[place] = values
        return cls(names, table)

    def column(self, name: str) -> Floats:
        return self.table[..., self.names.index(name)]

    def levelled(self, part: str) -> "Signals":
        """Turns `part` off, by replacing its signals with their mean over the candidates."""
        if not part:
            return self
        is_off = [name.partition(":")[0] == part for name in self.names]
        return Signals(self.names, np.where(is_off, self.table.mean(axis=-2, keepdims=True), self.table))


@lru_cache(maxsize=64)
def _layout(keys: tuple[str | tuple[str, ...], ...]) -> tuple[tuple[str, ...], list[tuple[EllipsisType, int | slice]]]:
    """All the names, and the index of each key's columns in the table."""
    names: list[str] = []
    places: list[tuple[EllipsisType, int | slice]] = []
    for key in keys:
        places.append((..., len(names) if isinstance(key, str) else slice(len(names), len(names) + len(key))))
        names += [key] if isinstance(key, str) else key
    return tuple(names), places


def shares_of(log_odds: Floats) -> Floats:
    """A softmax over the last axis, with an extra class "none of these" whose log odds are zero."""
    best = np.maximum(log_odds.max(axis=-1, keepdims=True), 0)
    odds = np.exp(log_odds - best)
    shares: Floats = odds / (odds.sum(axis=-1, keepdims=True) + np.exp(-best))
    return shares
