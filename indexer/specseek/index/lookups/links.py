"""A link from an operation that needs an id (the consumer) to one that returns it (the provider)."""

from enum import IntEnum
from typing import NamedTuple

from specseek.snippets import words_of

_HUMAN_READABLE = frozenset({"name", "slug", "username", "owner", "namespace", "path"})


class Relation(IntEnum):
    PARENT = 0  # the collection that the path goes through
    SEARCH = 1
    LIST = 2  # a list of the same kind of resource, at another path
    CALLER = 3  # the current user, as in `/me`


class Lookup(NamedTuple):
    consumer: int
    provider: int
    relation: Relation
    parameter: str
    is_last: bool  # the id is of the resource that is acted on, and not of its parent
    is_sure: bool = False  # the spec shows that the provider returns the value, so search may say so

    @property
    def is_opaque(self) -> bool:
        """Whether it is an id. People usually know a name, but not an id."""
        return _HUMAN_READABLE.isdisjoint(words_of(self.parameter))
