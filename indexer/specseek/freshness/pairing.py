"""Matches old items to new ones. The most reliable criteria go first, and each step gets the unmatched rest."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import product
from typing import Generic, NamedTuple, TypeVar

import msgspec

T = TypeVar("T")
_MOST_COMPARISONS = 40_000  # past this, only the likely pairs are compared


class Pairing(NamedTuple, Generic[T]):
    pairs: list[tuple[T, T]]
    removed: list[T]
    added: list[T]

    @staticmethod
    def of(old: Iterable[T], new: Iterable[T]) -> "Pairing[T]":
        return Pairing([], list(old), list(new))

    def by(self, key: Callable[[T], Hashable], *, if_unique: bool = False) -> "Pairing[T]":
        """Pairs the unmatched items that have equal keys, in order. An item with an empty key is not paired."""
        groups: dict[Hashable, tuple[list[T], list[T]]] = defaultdict(lambda: ([], []))
        for side, items in enumerate((self.removed, self.added)):
            for item in items:
                groups[key(item)][side].append(item)
        result = Pairing([*self.pairs], [], [])
        for sign, (old, new) in groups.items():
            count = min(len(old), len(new)) if sign and (len(old) == len(new) == 1 or not if_unique) else 0
            result.pairs.extend(zip(old[:count], new[:count], strict=True))
            result.removed.extend(old[count:])
            result.added.extend(new[count:])
        return result

    def closest(
        self, distance: Callable[[T, T], float | None], marks: Callable[[T], Iterable[Hashable]] = lambda _: ()
    ) -> "Pairing[T]":
        """Pairs the rest, closest first.

        A distance of None means no pair. In a large set, `marks` select the candidates to compare.
        """
        pairing = self
        while len(pairing.removed) * len(pairing.added) > _MOST_COMPARISONS:
            before, pairing = pairing, pairing._nearest(distance, set(pairing._likely(marks)))
            if len(pairing.pairs) == len(before.pairs):
                return pairing
        return pairing._nearest(distance, product(range(len(pairing.removed)), range(len(pairing.added))))

    def _likely(self, marks: Callable[[T], Iterable[Hashable]]) -> Iterator[tuple[int, int]]:
        """Candidate pairs. Items with a rare mark are all paired, and items with a common mark are paired in order."""
        holders: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, items in enumerate((self.removed, self.added)):
            for at, item in enumerate(items):
                for mark in {None, *marks(item)}:
                    holders[mark][side].append(at)
        by_cost = defaultdict(list)
        for old, new in holders.values():
            by_cost[len(old) * len(new)].append((old, new))
        room = _MOST_COMPARISONS
        for cost, groups in sorted(by_cost.items()):
            room -= cost * len(groups)
            for old, new in groups:
                yield from product(old, new) if room >= 0 else zip(old, new, strict=False)

    def _nearest(self, distance: Callable[[T, T], float | None], places: Iterable[tuple[int, int]]) -> "Pairing[T]":
        removed, added = dict(enumerate(self.removed)), dict(enumerate(self.added))
        # Ties are broken by the sum of the positions, so the result is the same if old and new are swapped.
        candidates = [
            (apart, at_old + at_new, at_old, at_new)
            for at_old, at_new in places
            if (apart := distance(removed[at_old], added[at_new])) is not None
        ]
        pairs = [*self.pairs]
        for _, _, at_old, at_new in sorted(candidates):
            if at_old in removed and at_new in added:
                pairs.append((removed.pop(at_old), added.pop(at_new)))
        return Pairing(pairs, list(removed.values()), list(added.values()))


def unordered_text(model: object) -> str:
    """Serialises a part of the model so that the order of its lists and tables does not matter."""
    return _unordered(msgspec.to_builtins(model))


def _unordered(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(sorted(f"{key!r}:{_unordered(item)}" for key, item in value.items())) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(sorted(map(_unordered, value))) + "]"
    return repr(value)
