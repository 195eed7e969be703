"""Operation -> the text that is embedded and the fields that BM25 reads."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from itertools import chain, islice
from typing import NamedTuple

from specseek.index.routes import telling_segments
from specseek.index.terms import terms_in
from specseek.snippets import plain_text, title_of, words_of
from specseek.spec import Operation, Schema, Spec
from specseek.spec.urls import TEMPLATE

_DESCRIPTION_CHARS = 200
_TEXT_SEGMENTS = 7
_TEXT_INPUTS = 12
_MOST_PROPERTIES = 400
_MOST_CHOICES = 60


class Field(IntEnum):
    TITLE = 0
    PATH = 1
    RESOURCE = 2  # the last literal segment of the path
    DESCRIPTION = 3
    INPUTS = 4
    NESTED_INPUTS = 5
    INPUT_NOTES = 6
    CHOICES = 7
    OUTPUTS = 8
    NESTED_OUTPUTS = 9


class Member(NamedTuple):
    """A parameter or a property."""

    name: str
    schema: Schema
    description: str
    required: bool


class Shape(NamedTuple):
    """What a list of members is called and says, as terms."""

    names: list[int]
    notes: list[int]
    choices: list[int]


class Documents:
    """Reads the operations of one spec. Schemas are widely shared, so each is looked at once."""

    def __init__(self, spec: Spec) -> None:
        self._schemas = spec.schemas
        self._members: dict[int, tuple[Schema, list[Member]]] = {}
        self._shapes: dict[int, Shape] = {}
        self._notes: dict[str, list[int]] = {}
        self.operations = list(spec.operations)
        self.titles = [title_of(operation) for operation in self.operations]
        self.inputs = [self._inputs(operation) for operation in self.operations]
        self._everywhere = self._widespread_inputs()

    def text(self, at: int) -> str:
        """What tells operations apart comes first, since the encoder reads only so far."""
        operation, title = self.operations[at], self.titles[at].rstrip(".")
        segments = telling_segments(operation.path)[-_TEXT_SEGMENTS:]
        path = " ".join(part if part == "{}" else " ".join(words_of(part)) for part in segments)
        description = plain_text(operation.description, _DESCRIPTION_CHARS).removeprefix(title).lstrip(". ")
        names = (member.name for member in self.inputs[at] if member.name not in self._everywhere)
        inputs = ", ".join(" ".join(words_of(name)) for name in islice(names, _TEXT_INPUTS))
        return " | ".join(filter(None, (title, f"{operation.method} {path}", description, inputs)))

    def fields(self, at: int) -> list[list[int]]:
        """The terms of each `Field`, in its order."""
        operation = self.operations[at]
        literal = TEMPLATE.sub("", operation.path)
        inputs, nested_inputs = self._shape(self.inputs[at]), self._nested(self.inputs[at], depth=2)
        outputs = self.outputs(at)
        nested_outputs = self._nested(outputs, depth=1)
        return [
            terms_in(self.titles[at]),
            list(dict.fromkeys(terms_in(" ".join((literal, operation.operation_id, *operation.tags))))),
            terms_in(literal.rstrip("/").rpartition("/")[2]),
            terms_in(plain_text(operation.description, 1200)),
            inputs.names,
            _distinct(shape.names for shape in nested_inputs),
            inputs.notes,
            _distinct(shape.choices for shape in (inputs, *nested_inputs)),
            self._shared_shape(outputs).names,
            _distinct(shape.names for shape in nested_outputs),
        ]

    def outputs(self, at: int) -> list[Member]:
        success = self.operations[at].success
        return self.members(success.contents[0].schema) if success and success.contents else _NO_MEMBERS

    def returns_list(self, at: int) -> bool:
        """An array, bare or in a small envelope."""
        success = self.operations[at].success
        if not (success and success.contents):
            return False
        outputs = self.outputs(at)
        envelope = outputs if len(outputs) <= 6 else []
        schemas = (success.contents[0].schema, *(member.schema for member in envelope))
        return any(self._schemas.resolve(schema).items for schema in schemas)

    def members(self, schema: Schema) -> list[Member]:
        """The properties of an object, of an array's items, or of each alternative."""
        schema = self._schemas.resolve(schema)
        if not (schema.properties or schema.items or schema.one_of or schema.any_of):
            return _NO_MEMBERS
        if id(schema) not in self._members:
            members: dict[str, Member] = {}
            for part in self._parts(schema, depth=2):
                for name, value in islice((part.properties or {}).items(), _MOST_PROPERTIES - len(members)):
                    value = self._schemas.resolve(value)
                    members.setdefault(name, Member(name, value, value.description, name in part.required))
            self._members[id(schema)] = schema, list(members.values())  # holding the schema keeps its id its own
        return self._members[id(schema)][1]

    def choices(self, schema: Schema) -> Iterator[str]:
        values = chain.from_iterable(part.enum or () for part in self._parts(schema, depth=2))
        return (value for value in islice(values, _MOST_CHOICES) if isinstance(value, str))

    def _parts(self, schema: Schema, depth: int) -> Iterator[Schema]:
        yield schema
        if depth:
            for part in (*((schema.items,) if schema.items else ()), *schema.one_of[:40], *schema.any_of[:40]):
                yield from self._parts(self._schemas.resolve(part), depth - 1)

    def _inputs(self, operation: Operation) -> list[Member]:
        body = self.members(operation.body.contents[0].schema) if operation.body else []
        members = [member for member in body if not member.schema.read_only] + [
            Member(parameter.name, self._schemas.resolve(parameter.schema), parameter.description, parameter.required)
            for parameter in operation.parameters
            if parameter.location == "query"
        ]
        return sorted(members, key=lambda member: not member.required)

    def _widespread_inputs(self) -> set[str]:
        """Paging and the like, which say nothing about any one operation."""
        uses: dict[str, int] = {}
        for member in chain.from_iterable(self.inputs):
            uses[member.name] = uses.get(member.name, 0) + 1
        # A coarse bound, so that adding one operation hardly ever changes the text of the others.
        bound = max(8, 2 ** len(self.operations).bit_length() // 10)
        return {name for name, count in uses.items() if count > bound}

    def _nested(self, members: list[Member], depth: int) -> list[Shape]:
        seen: dict[int, list[Member]] = {}
        level = [members]
        for _ in range(depth):
            below = (self.members(member.schema) for member in islice(chain.from_iterable(level), _MOST_PROPERTIES))
            level = [seen.setdefault(id(group), group) for group in below if group and id(group) not in seen]
        return [self._shared_shape(group) for group in islice(seen.values(), 60)]

    def _shared_shape(self, members: list[Member]) -> Shape:
        if id(members) not in self._shapes:
            self._shapes[id(members)] = self._shape(members, notes=False)
        return self._shapes[id(members)]

    def _shape(self, members: list[Member], *, notes: bool = True) -> Shape:
        return Shape(
            terms_in(" ".join(member.name for member in members)),
            _distinct(self._note(member.description) for member in members) if notes else [],
            terms_in(" ".join(chain.from_iterable(self.choices(member.schema) for member in members))),
        )

    def _note(self, description: str) -> list[int]:
        if description not in self._notes:
            self._notes[description] = terms_in(plain_text(description, 160))
        return self._notes[description]


_NO_MEMBERS: list[Member] = []


def _distinct(groups: Iterable[list[int]]) -> list[int]:
    return list(set().union(*groups))
