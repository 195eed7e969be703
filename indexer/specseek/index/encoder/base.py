from collections.abc import Generator, Sequence
from typing import Protocol

from specseek.index.arrays import Floats


class Encoder(Protocol):
    model: str | None  # None: the built-in one
    fingerprint: str  # vectors can be compared only where this is the same

    def warm_up(self) -> None:
        """Start loading, so that it overlaps with other work."""

    def encode_queries(self, queries: Sequence[Sequence[str]]) -> list[Floats]:
        """A query is given as its clauses. It gets a row for the whole and, if it has several, one for each."""

    def encode_documents(self, texts: Sequence[str]) -> Generator[Floats]:
        """Rows in order, a few at a time. Work may start at the call, and closing the generator ends it."""
