"""Answers to repeated queries."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class GenerationCache(Generic[Value]):
    """An LRU cache with a limit in bytes, valid for one generation of the index."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self._entries: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()
        self._generation: Hashable = None
        self.bytes = 0

    def get(self, generation: Hashable, key: Hashable) -> Value | None:
        if generation != self._generation:
            self._entries.clear()
            self._generation, self.bytes = generation, 0
        if (entry := self._entries.get(key)) is None:
            return None
        self._entries.move_to_end(key)
        return entry[0]

    def put(self, generation: Hashable, key: Hashable, value: Value, size: int) -> None:
        """A value that was computed for an older generation of the index is not stored."""
        if generation != self._generation or key in self._entries:
            return
        self._entries[key] = (value, size)
        self.bytes += size
        while self.bytes > self.max_bytes:
            self.bytes -= self._entries.popitem(last=False)[1][1]
