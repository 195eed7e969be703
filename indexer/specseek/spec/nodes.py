"""A faster replacement for `SchemaPath`, which the rules of openapi-spec-validator use to read a spec.

A `SchemaPath` stores keys, and looks up its value from the root on each use. A `Node` stores its parent and its value.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, NamedTuple

from referencing import Registry, Resource

from specseek.spec.raw import Raw, is_ref

_UNREAD = object()


class Resolved(NamedTuple):
    contents: Any
    resolver: Any


class _RefResolver:
    def __init__(self, document: Raw) -> None:
        # This registry has no `retrieve` function, so the validator cannot fetch anything.
        self.resolver = resolver = Registry().with_resource("", Resource.opaque(document)).resolver()
        self._target = cache(lambda ref: resolver.lookup(ref).contents)

    def follow(self, value: Any) -> Any:
        """Raises on a broken ref, and on a cycle of refs."""
        return self.follow(self._target(value["$ref"])) if is_ref(value) else value


class Node:
    """A part of a document. It follows a ref only when read, so a broken ref fails only the rule that reads it."""

    __slots__ = ("_refs", "_value", "_written", "key", "parent")

    def __init__(self, refs: _RefResolver, written: Any, parent: "Node | None" = None, key: str | int = "") -> None:
        self._refs, self._written, self._value = refs, written, _UNREAD
        self.parent, self.key = parent, key

    @classmethod
    def root_of(cls, document: Raw) -> "Node":
        return cls(_RefResolver(document), document)

    def read_value(self) -> Any:
        if self._value is _UNREAD:
            self._value = self._refs.follow(self._written)
        return self._value

    def read_str(self) -> str:
        if not isinstance(value := self.read_value(), str):
            raise TypeError(f"Expected a string value, got {type(value)}")
        return value

    def resolve(self) -> AbstractContextManager[Resolved]:
        return nullcontext(Resolved(self.read_value(), self._refs.resolver))

    def items(self) -> Iterator[tuple[str | int, "Node"]]:
        return ((child.key, child) for child in self)

    def __truediv__(self, key: str | int) -> "Node":
        return Node(self._refs, self.read_value()[key], self, key)

    def __getitem__(self, key: str) -> Any:
        child = self / key
        return child if isinstance(child.read_value(), dict | list) else child.read_value()

    def __contains__(self, key: str) -> bool:
        return isinstance(value := self.read_value(), dict) and key in value

    def __iter__(self) -> Iterator["Node"]:
        value = self.read_value()
        children = enumerate(value) if isinstance(value, list) else value.items()
        return (Node(self._refs, child, self, key) for key, child in children)
