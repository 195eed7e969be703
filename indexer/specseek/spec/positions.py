"""Finds the file and line on which a part of the model is written."""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from specseek.spec.documents import SCHEMA_SECTIONS, DocumentSet, Note, RefTarget
from specseek.spec.flaws import placed
from specseek.spec.loader import opened
from specseek.spec.model import Source
from specseek.spec.pointers import pointer_to
from specseek.spec.raw import table
from specseek.spec.urls import TEMPLATE

_NAME_TABLES = ("properties", "responses", "headers")


class SpecPart(NamedTuple):
    """A named schema or an operation, and the names that select a part inside it."""

    schema: str = ""
    route: str = ""
    names: Sequence[str] = ()  # of parameters, statuses, headers and properties


def positions_of(source: Source, parts: Sequence[SpecPart]) -> list[tuple[str, int]]:
    """The file and line of each part. A part that the spec lacks gets the position of its nearest parent."""
    with opened(source) as documents:
        finder = _PartFinder(documents)
        flaws = placed([finder.note(part) for part in parts], documents)
    return [(flaw.file, flaw.line or 1) for flaw in flaws]


class _PartFinder:
    def __init__(self, documents: DocumentSet) -> None:
        self._documents, self._root = documents, table(documents.root.data)
        self._paths = table(self._documents.dereference(self._root.get("paths")))
        self._spellings = {TEMPLATE.sub("{}", path): path for path in self._paths}

    def note(self, part: SpecPart) -> Note:
        note, node = self._schema(part.schema) if part.schema else self._operation(part.route)
        for name in part.names:
            if not (found := self._find_member(node, name)):
                break
            note, node = found
        return note

    def _schema(self, name: str) -> tuple[Note, Any]:
        """`Pet`, `models/pet.yaml` or `common.yaml#Tag`, as the loader names it."""
        file, sign, inner = name.partition("#")
        refs = [f"#{section}{pointer_to([name])[1:]}" for section in SCHEMA_SECTIONS] if not sign else []
        refs += [f"{file}#{section}{inner.lstrip('/')}" for section in (*SCHEMA_SECTIONS, "/")] if sign else [name]
        for ref in refs:
            if isinstance(target := self._documents.find(self._root, ref), RefTarget):
                return Note("", node := self._documents.dereference(target.node)), node
        return Note("", self._root), None

    def _operation(self, route: str) -> tuple[Note, Any]:
        method, _, path = route.partition(" ")
        path = path if path in self._paths else self._spellings.get(TEMPLATE.sub("{}", path), path)
        if path not in self._paths:
            return Note("", self._root, "webhooks" if method == "webhook" else "paths"), None
        item = table(self._documents.dereference(self._paths[path]))
        if method.lower() not in item:
            return Note("", self._paths, path), None
        operation = self._documents.dereference(written := item[method.lower()])
        note = Note("", item, method.lower()) if operation is written else Note("", operation)
        return note, [operation, item.get("parameters")]

    def _find_member(self, start: Any, name: str) -> tuple[Note, Any] | None:
        """The nearest member of that name, at any depth."""
        queue, seen = deque([start]), set()
        while queue:
            if not isinstance(node := self._documents.dereference(queue.popleft()), dict | list) or id(node) in seen:
                continue
            seen.add(id(node))
            if isinstance(node, list):
                queue += node
                continue
            if node.get("name") == name and "in" in node:
                return Note("", node), node
            for members in (table(node.get(key)) for key in _NAME_TABLES):
                if name in members:
                    return Note("", members, name), members[name]
            # Do not search inside other properties, responses or headers.
            queue += (value for key, value in node.items() if key not in _NAME_TABLES)
        return None
