from collections.abc import Generator, Sequence
from typing import NamedTuple, Protocol

from specseek.index.arrays import Array, Floats
from specseek.index.fields import Field


class Encoded(NamedTuple):
    """The encoder's output for one query."""

    views: Floats  # one row for the whole query and, if it has several clauses, one for each clause
    words: Floats  # a row for each word piece, to compare with the vectors of fields
    destroys: float  # the log odds that the query, or one of its clauses, asks to destroy something


class Encoder(Protocol):
    model: str | None  # None: the built-in one
    fingerprint: str  # vectors are comparable only if their fingerprints are equal

    def warm_up(self) -> None:
        """Start loading, so that it overlaps with other work."""

    def load_whole(self) -> None:
        """Load everything, for a process that encodes many queries. A short command is faster without this."""

    def encode_queries(self, queries: Sequence[Sequence[str]], guesses: Sequence[str] = ()) -> Sequence[Encoded]:
        """Each query is a list of clauses. The results for `guesses` come last, and have no `words`, to save time.

        Encoding may continue in the background, so read each result only when it is needed.
        """

    def encode_documents(self, texts: Sequence[str]) -> Generator[Floats]:
        """Yields rows in order, a few at a time. Work may start at the call, and closing the generator stops it."""

    def encode_fields(self, fields: Sequence[Field]) -> Array:
        """One 8-bit vector for each field. The vectors are empty if the model has no fast way to make them."""
