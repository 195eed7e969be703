"""An operation's inputs as one JSON Schema without references, within a budget of tokens.

Parts that do not fit are left unconstrained, so the schema accepts every call that the spec accepts.
"""

import heapq
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET

from specseek.snippets.sections import Section, sections_of
from specseek.snippets.text import count_tokens, plain_text
from specseek.spec import ANYTHING, Operation, Schema, Schemas, Spec

Json = dict[str, Any]

_MAX_DEPTH = 8
_NOTE_CHARS = 160
_MAX_VALUES_CHARS = 400
_MAX_STEPS = 5000
# Added to the parent's rank, and low ranks get room first: required parts lead, and names precede descriptions.
_REQUIRED, _OPTIONAL, _NOTE, _DEPRECATED = 0.1, 1.0, 1.5, 4.0
_BOUNDS = {
    "minimum": "minimum",
    "maximum": "maximum",
    "min_length": "minLength",
    "max_length": "maxLength",
    "min_items": "minItems",
    "max_items": "maxItems",
}


class _Part(NamedTuple):
    schema: Schema
    place: Callable[[Json], None]  # puts it into its parent
    overhead: object  # the text that placing it adds, besides the part itself
    description: str = ""
    parents: tuple[int, ...] = ()


def input_schema(operation: Operation, spec: Spec, max_tokens: int, is_supplied: Callable[[str], bool]) -> Json:
    """Its properties are those of `request()`. It omits parameters and body fields for which `is_supplied` is true."""
    root: Json = {"type": "object", "properties": {}, "additionalProperties": False}
    writer = _Writer(spec.schemas, max_tokens - _cost(root))
    for section in sections_of(operation, spec):
        if section.is_input:
            writer.add_section(root, section, bool(operation.body and operation.body.required), is_supplied)
    writer.fill()
    return root


class _Writer:
    def __init__(self, schemas: Schemas, room: int) -> None:
        self._schemas, self._room = schemas, room
        self._waiting: list[tuple[float, int, Callable[[float], None]]] = []
        self._order = itertools.count()

    def add_section(self, root: Json, section: Section, needs_body: bool, is_supplied: Callable[[str], bool]) -> None:
        """Adds a section even if it exceeds the budget, since the root rejects properties that it does not list."""
        shape = self._schemas.resolve(section.schema)
        if section.name == "querystring":  # its one parameter is the whole query
            shape = self._schemas.resolve(next(iter((shape.properties or {}).values())))
        fields = {name: field for name, field in (shape.properties or {}).items() if not is_supplied(name)}
        shape = msgspec.structs.replace(shape, properties=fields or None)
        is_body, name = section.name == "body", section.name.replace("querystring", "query")
        if not (fields or is_body or section.name == "querystring"):
            return
        node = self._keywords(shape) if is_body else {"type": "object"}
        is_required = needs_body if is_body else not fields.keys().isdisjoint(shape.required)
        _place_field(root, name, is_required, node)
        self._room -= _cost([name, name, node])
        self._expand(0, node, shape, (), section.descriptions)

    def fill(self) -> None:
        for _ in range(_MAX_STEPS):
            if self._waiting and self._room > 0:
                rank, _, step = heapq.heappop(self._waiting)
                step(rank)

    def _later(self, rank: float, step: Callable[[float], None]) -> None:
        heapq.heappush(self._waiting, (rank, next(self._order), step))

    def _afford(self, value: object) -> bool:
        fits = (cost := _cost(value)) <= self._room
        self._room -= cost * fits
        return fits

    def _write(self, part: _Part, rank: float) -> None:
        shape = self._schemas.resolve(part.schema)
        if self._afford([part.overhead, node := self._keywords(shape)]):
            part.place(node)
            if description := part.description or shape.description:
                self._later(rank + _NOTE, partial(self._describe, node, description))
            self._expand(rank, node, shape, part.parents, {})

    def _describe(self, node: Json, description: str, _rank: float) -> None:
        if (text := plain_text(description, _NOTE_CHARS)) and self._afford(["description", text]):
            node["description"] = text

    def _expand(self, rank: float, node: Json, shape: Schema, parents: tuple[int, ...], notes: dict[str, str]) -> None:
        if id(shape) not in parents and len(parents) < _MAX_DEPTH:
            for delay, part in self._parts(node, shape, notes):
                self._later(rank + delay, partial(self._write, part._replace(parents=(*parents, id(shape)))))

    def _parts(self, node: Json, shape: Schema, notes: dict[str, str]) -> Iterator[tuple[float, _Part]]:
        for name, field in (shape.properties or {}).items():
            resolved, is_required = self._schemas.resolve(field), name in shape.required
            if not resolved.read_only:
                delay = _REQUIRED if is_required else _DEPRECATED if resolved.deprecated else _OPTIONAL
                overhead = [name, name] if is_required else name
                yield delay, _Part(field, partial(_place_field, node, name, is_required), overhead, notes.get(name, ""))
        if "items" in node and not shape.prefix_items:
            yield _REQUIRED, _Part(shape.items or ANYTHING, partial(node.__setitem__, "items"), "")
        if isinstance(shape.additional, Schema) and not (shape.properties or shape.pattern_properties):
            key = "additionalProperties"
            yield _OPTIONAL, _Part(shape.additional, partial(node.__setitem__, key), key)
        # Each alternative starts as {}, which accepts anything, so one that does not fit the budget stays allowed.
        choices = shape.one_of or shape.any_of
        slots: list[Json] = [{} for _ in choices]
        if slots and self._afford(["anyOf", slots]):
            node["anyOf"] = slots
            for at, choice in enumerate(choices):
                yield _REQUIRED, _Part(choice, partial(slots.__setitem__, at), "")

    def _keywords(self, shape: Schema) -> Json:
        types = shape.types or (("object",) if shape.properties else ("array",) if shape.items else ())
        node: Json = {"type": types[0] if len(types) == 1 else list(types)} if types else {}
        # Add the empty keywords now, so that the budget counts them. OpenAI rejects an array without `items`.
        node |= {"properties": {}} if shape.properties else {}
        node |= {"items": {}} if "array" in types else {}
        node |= {name: value for field, name in _BOUNDS.items() if (value := getattr(shape, field)) is not None}
        for name, value in (("enum", shape.enum or UNSET), ("default", shape.default)):
            if value is not UNSET and len(encoded := msgspec.json.encode(value)) <= _MAX_VALUES_CHARS:
                node[name] = msgspec.json.decode(encoded)
        if shape.required and shape.properties:
            self._room -= _cost("required")
        return node


def _place_field(parent: Json, name: str, is_required: bool, node: Json) -> None:
    parent.setdefault("properties", {})[name] = node
    if is_required:
        parent.setdefault("required", []).append(name)


def _cost(value: object) -> int:
    return count_tokens(msgspec.json.encode(value).decode())
