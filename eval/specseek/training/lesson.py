"""What the adapter is trained on, as token ids."""

from typing import NamedTuple


class Example(NamedTuple):
    tokens: list[int]
    needs: list[list[int]]  # step -> its equally right documents; none where the API has no answer


class Lesson(NamedTuple):
    """The queries of one API, and the operations among which they choose."""

    api: str
    documents: list[list[int]]
    examples: list[Example]
