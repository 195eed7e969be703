from collections.abc import Generator, Sequence
from typing import NamedTuple, Protocol

from specseek.index.arrays import Array, Floats
from specseek.index.fields import Field


class Encoded(NamedTuple):
    """What the encoder reads in one query."""

    views: Floats  # one row for the whole query and, if it has several clauses, one for each clause
    words: Floats  # a row for each word piece, to compare with the vectors of fields
    destroys: float  # the log odds that the query, or one of its clauses, asks to destroy something


class Encoder(Protocol):
    model: str | None  # None: the built-in one
    fingerprint: str  # vectors can be compared only where this is the same

    def warm_up(self) -> None:
        """Start loading, so that it overlaps with other work."""

    def load_whole(self) -> None:
        """For a process that will encode many queries. A command is quicker with only the parts that it needs."""

    def encode_queries(self, queries: Sequence[Sequence[str]], guesses: Sequence[str] = ()) -> Sequence[Encoded]:
        """A query is given as its clauses. The `guesses` follow the queries, and get no `words`, which is quicker.

        The work may go on in the background, so read each result only when it is needed.
        """

    def encode_documents(self, texts: Sequence[str]) -> Generator[Floats]:
        """Yields rows in order, a few at a time. Work may start at the call, and closing the generator stops it."""

    def encode_fields(self, fields: Sequence[Field]) -> Array:
        """A row of 8-bit numbers for each. The rows have no columns where the model has no quick way to make them."""
