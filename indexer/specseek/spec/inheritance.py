"""Finds the components that extend a schema through `allOf`, for a discriminator without a `mapping`."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from specseek.spec.documents import DocumentSet
from specseek.spec.raw import Raw, is_ref, sequence, table, text

_TAG_KEYS = ("x-discriminator-value", "x-ms-discriminator-value")


class Inheritance:
    def __init__(self, documents: DocumentSet, components: Raw) -> None:
        self._documents, self._components = documents, components

    def subtypes(self, base: Raw, field: str, *, only_leaves: bool = False) -> dict[str, str]:
        """Maps each value of the discriminator `field` to the name of the component that it selects."""
        found: dict[str, Raw] = {}
        waiting = [base]
        for parent in waiting:
            for name, child in self._children.get(id(parent), ()):
                if name not in found and child is not base:
                    found[name] = child
                    waiting.append(child)
        found = {name: child for name, child in found.items() if not (only_leaves and id(child) in self._children)}
        values = self._enum_values(base, field)
        return {self._tag(name, child, field, values): name for name, child in found.items()}

    @cached_property
    def _children(self) -> dict[int, list[tuple[str, Raw]]]:
        """The children of each parent, keyed by id() of the parent and of each inline part of its `allOf`."""
        children = defaultdict(list)
        for name, written in self._components.items():
            child = self._documents.peek(written) if is_ref(written) and written["$ref"][:1] != "#" else written
            for ref in filter(is_ref, list(_parts(child))[1:]):
                for part in _parts(self._documents.peek(ref)):
                    children[id(part)].append((name, child))
        return children

    def _enum_values(self, schema: Raw, field: str) -> list[str]:
        """The `enum` or `const` values that the schema itself declares for the field."""
        for part in _parts(schema):
            declared = self._documents.peek(table(part.get("properties")).get(field))
            if values := [declared["const"]] if "const" in declared else sequence(declared.get("enum")):
                return list(map(text, values))
        return []

    def _tag(self, name: str, child: Raw, field: str, values: list[str]) -> str:
        """The standard says that the tag is the component's name. But if the base lists `goat`, `Goat` gets that."""
        stated = [text(part[key]) for part in _parts(child) for key in _TAG_KEYS if key in part]
        own = self._enum_values(child, field)
        alike = [each for each in values if _letters(each) and _letters(name).startswith(_letters(each))]
        return (stated or (own if len(own) == 1 else []) or sorted(alike, key=len, reverse=True) or [name])[0]


def _parts(schema: Any) -> Iterator[Raw]:
    """A schema and the inline parts of its `allOf`, recursively."""
    if type(schema) is dict:
        yield schema
        for part in sequence(schema.get("allOf")):
            yield from _parts(part)


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
