"""JSON pointers, and walks over parsed data."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any
from urllib.parse import unquote

Keys = tuple[str | int, ...]

_MAX_SEGMENTS = 24


def pointer_to(keys: Iterable[str | int]) -> str:
    return "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in keys)


def keys_of(pointer: str) -> list[str]:
    return [key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")[1:]]


def descend(node: Any, keys: Iterable[str | int]) -> Any:
    """Raises LookupError if a key does not exist."""
    for key in keys:
        if isinstance(node, dict):
            node = node[str(key)]
        elif isinstance(node, list) and str(key).isdecimal() and len(str(key)) < 10:
            node = node[int(key)]
        else:
            raise LookupError(key)
    return node


class LoosePointers:
    """Follows pointers whose keys are escaped too little or too much, as in `/paths//pets/{id}/get`."""

    def __init__(self) -> None:
        self._keys: dict[int, dict[str, list[str]]] = {}  # id() of a mapping -> normalised key -> its real keys

    def places(self, node: Any, pointer: str) -> list[Keys]:
        """The places that the pointer may mean. It stops at two, which is enough to show that it is ambiguous."""
        segments = _unescaped(pointer).removeprefix("/").split("/")
        return list(islice(self._places(node, segments), 2)) if len(segments) <= _MAX_SEGMENTS else []

    def _places(self, node: Any, segments: list[str]) -> Iterator[Keys]:
        if not segments:
            yield ()
        elif type(node) is list and segments[0] in map(str, range(len(node))):
            yield from ((segments[0], *rest) for rest in self._places(node[int(segments[0])], segments[1:]))
        elif type(node) is dict:
            if id(node) not in self._keys:
                self._keys[id(node)] = {}
                for key in node:
                    self._keys[id(node)].setdefault(_unescaped(key).strip(), []).append(key)
            for count in range(1, len(segments) + 1):
                for key in self._keys[id(node)].get("/".join(segments[:count]).strip(), ()):
                    yield from ((key, *rest) for rest in self._places(node[key], segments[count:]))


def _unescaped(text: str) -> str:
    return unquote(unquote(text)).replace("~1", "/").replace("~0", "~").replace("+", " ")


def containers(root: Any) -> Iterator[tuple[Any, Keys]]:
    """Each mapping and list with its keys from the root, in file order. A node that aliases share is given once."""
    seen = set()
    stack: list[tuple[Any, Keys]] = [(root, ())] if isinstance(root, dict | list) else []
    while stack:
        node, keys = stack.pop()
        if id(node) not in seen:
            seen.add(id(node))
            yield node, keys
            children = node.items() if type(node) is dict else enumerate(node)
            stack += reversed([(child, (*keys, key)) for key, child in children if type(child) in (dict, list)])
