"""Tells which old item became which new one. The surest signs go first, and each step sees what the others left."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, NamedTuple, TypeVar

import msgspec

T = TypeVar("T")
_MOST_COMPARISONS = 40_000  # past this, what differs counts as removed and added


class Pairing(NamedTuple, Generic[T]):
    pairs: list[tuple[T, T]]
    removed: list[T]
    added: list[T]

    @staticmethod
    def of(old: Iterable[T], new: Iterable[T]) -> "Pairing[T]":
        return Pairing([], list(old), list(new))

    def by(self, key: Callable[[T], Hashable], *, if_unique: bool = False) -> "Pairing[T]":
        """Pairs what is left by an equal key, in order. A false key pairs nothing."""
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

    def closest(self, distance: Callable[[T, T], float | None]) -> "Pairing[T]":
        """Pairs what is left, nearest first. None: the two are no pair."""
        if len(self.removed) * len(self.added) > _MOST_COMPARISONS:
            return self
        removed, added = dict(enumerate(self.removed)), dict(enumerate(self.added))
        # The sum of the places orders ties alike whichever side is the old one.
        candidates = [
            (apart, at_old + at_new, at_old, at_new)
            for at_old, old in removed.items()
            for at_new, new in added.items()
            if (apart := distance(old, new)) is not None
        ]
        pairs = [*self.pairs]
        for _, _, at_old, at_new in sorted(candidates):
            if at_old in removed and at_new in added:
                pairs.append((removed.pop(at_old), added.pop(at_new)))
        return Pairing(pairs, list(removed.values()), list(added.values()))


def unordered_text(model: object) -> str:
    """The same for two parts of the model that differ only in the order of their lists and tables."""
    return _unordered(msgspec.to_builtins(model))


def _unordered(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(sorted(f"{key!r}:{_unordered(item)}" for key, item in value.items())) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(sorted(map(_unordered, value))) + "]"
    return repr(value)
