"""JSON pointers, and walks over parsed data."""

from collections.abc import Iterable, Iterator
from typing import Any

Keys = tuple[str | int, ...]


def pointer_to(keys: Iterable[str | int]) -> str:
    return "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in keys)


def keys_of(pointer: str) -> list[str]:
    return [key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")[1:]]


def descend(node: Any, keys: Iterable[str | int]) -> Any:
    """Raises LookupError where the keys lead nowhere."""
    for key in keys:
        if isinstance(node, dict):
            node = node[str(key)]
        elif isinstance(node, list) and str(key).isdecimal() and len(str(key)) < 10:
            node = node[int(key)]
        else:
            raise LookupError(key)
    return node


def containers(root: Any) -> Iterator[tuple[Any, Keys]]:
    """Each mapping and list with the keys that lead to it, in the order written. What aliases share comes once."""
    seen = set()
    stack: list[tuple[Any, Keys]] = [(root, ())] if isinstance(root, dict | list) else []
    while stack:
        node, keys = stack.pop()
        if id(node) not in seen:
            seen.add(id(node))
            yield node, keys
            children = node.items() if type(node) is dict else enumerate(node)
            stack += reversed([(child, (*keys, key)) for key, child in children if type(child) in (dict, list)])
