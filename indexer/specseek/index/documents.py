"""Turns an operation into the text that is embedded, and the zones that BM25 scores."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import IntEnum
from itertools import chain, islice
from typing import NamedTuple

from specseek.index.routes import telling_segments
from specseek.index.terms import terms_in
from specseek.snippets import first_sentence, plain_text, title_of, words_of
from specseek.spec import TEMPLATE, Operation, Schema, Spec, with_subtypes

_DESCRIPTION_CHARS = 200
_TEXT_SEGMENTS = 7
_TEXT_INPUTS = 10
_TEXT_CHOICES = 8
_SUBJECT_CHARS = 130
_ROWS = re.compile(r"data|items|results?|values?|records|entries|list|rows|content", re.IGNORECASE)
_MOST_PROPERTIES = 400
_MOST_CHOICES = 60


class Zone(IntEnum):
    """A part of an operation whose terms are counted separately."""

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


class MemberTerms(NamedTuple):
    """The names and descriptions of a list of members, as terms."""

    names: list[int]
    notes: list[int]
    choices: list[int]


class Documents:
    """Reads the operations of one spec. Schemas are widely shared, so each is analysed once."""

    def __init__(self, spec: Spec) -> None:
        self.schemas = spec.schemas
        self._members: dict[int, tuple[Schema, list[Member]]] = {}
        self._terms: dict[int, MemberTerms] = {}
        self._notes: dict[str, list[int]] = {}
        self.operations = list(spec.operations)
        self.titles = [title_of(operation) for operation in self.operations]
        self._queries = [self._query_members(operation) for operation in self.operations]
        self.inputs = [self._inputs(at) for at in range(len(self.operations))]
        self._subjects = [self._schema_descriptions(at) for at in range(len(self.operations))]
        self._common = self._find_common()

    def text(self, at: int) -> str:
        """The most distinctive text comes first, since the encoder truncates its input."""
        operation, title = self.operations[at], self.titles[at].rstrip(".")
        description = plain_text(operation.description, _DESCRIPTION_CHARS).removeprefix(title).lstrip(". ")
        if len(description) < _DESCRIPTION_CHARS // 3:
            description = f"{description} {self._subject(at)}".strip()
        inputs = ", ".join(islice(self._distinctive_inputs(at), _TEXT_INPUTS))
        return " | ".join(filter(None, (title, route_text(operation.method, operation.template), description, inputs)))

    def _subject(self, at: int) -> str:
        """If an operation has little text, its request or response schema often says what the resource is for."""
        return next((text for text in self._subjects[at] if text not in self._common), "")

    def _schema_descriptions(self, at: int) -> list[str]:
        body, success = self.operations[at].body, self.operations[at].success
        schemas = [self.schemas.resolve(each.contents[0].schema) for each in (body, success) if each and each.contents]
        if items := self._listed(at):
            schemas[-1] = self.schemas.resolve(items)
        return [first_sentence(schema.description, _SUBJECT_CHARS) for schema in schemas if schema.description]

    def _distinctive_inputs(self, at: int) -> Iterator[str]:
        """Its top-level inputs, with the enum values of the required ones. Then the inputs nested in those."""
        for member in self.inputs[at]:
            if member.name not in self._common:
                choices = list(islice(self.choices(member.schema), _TEXT_CHOICES)) if member.required else []
                yield _as_words(member.name) + (f" ({_as_words(' '.join(choices))})" if len(choices) > 1 else "")
        for member in self.inputs[at]:
            if id(nested := self.members(member.schema)) not in self._common:
                yield from (_as_words(each.name) for each in nested[:8] if not each.schema.read_only)

    def zones(self, at: int) -> list[list[int]]:
        """The terms of each `Zone`, in its order."""
        operation = self.operations[at]
        literal = TEMPLATE.sub("", operation.template)
        inputs, nested_inputs = self._member_terms(self.inputs[at]), self._nested(self.inputs[at], depth=2)
        outputs = self.outputs(at)
        nested_outputs = self._nested(outputs, depth=1)
        return [
            terms_in(self.titles[at]),
            list(dict.fromkeys(terms_in(" ".join((literal, operation.operation_id, *operation.tags))))),
            terms_in(literal.rstrip("/").rpartition("/")[2]),
            terms_in(f"{plain_text(operation.description, 1200)} {self._subject(at)}"),
            inputs.names,
            _distinct(terms.names for terms in nested_inputs),
            inputs.notes,
            _distinct(terms.choices for terms in (inputs, *nested_inputs)),
            self._cached_member_terms(outputs).names,
            _distinct(terms.names for terms in nested_outputs),
        ]

    def query(self, at: int) -> list[Member]:
        return self._queries[at]

    def body(self, at: int) -> list[Member]:
        body = self.operations[at].body
        return self.members(body.contents[0].schema) if body else _NO_MEMBERS

    def outputs(self, at: int) -> list[Member]:
        success = self.operations[at].success
        return self.members(success.contents[0].schema) if success and success.contents else _NO_MEMBERS

    def returns_list(self, at: int) -> bool:
        return self._listed(at) is not None

    def _listed(self, at: int) -> Schema | None:
        """The item schema of a response that is an array, either bare or in a small envelope."""
        success = self.operations[at].success
        if not (success and success.contents):
            return None
        outputs = self.outputs(at)
        envelope = outputs if len(outputs) <= 4 or any(_ROWS.fullmatch(member.name) for member in outputs[:8]) else []
        schemas = (success.contents[0].schema, *(member.schema for member in envelope))
        return next(filter(None, (self.schemas.resolve(schema).items for schema in schemas)), None)

    def members(self, schema: Schema) -> list[Member]:
        """The properties of an object, of an array's items, or of each alternative or subtype."""
        schema = with_subtypes(schema, self.schemas)
        if not (schema.properties or schema.items or schema.one_of or schema.any_of):
            return _NO_MEMBERS
        if id(schema) not in self._members:
            members: dict[str, Member] = {}
            for part in self._parts(schema, depth=2):
                for name, value in islice((part.properties or {}).items(), _MOST_PROPERTIES - len(members)):
                    value = with_subtypes(value, self.schemas)
                    members.setdefault(name, Member(name, value, value.description, name in part.required))
            # Keeping a reference stops the schema's id() from being reused.
            self._members[id(schema)] = schema, list(members.values())
        return self._members[id(schema)][1]

    def choices(self, schema: Schema) -> Iterator[str]:
        values = chain.from_iterable(part.enum or () for part in self._parts(schema, depth=2))
        return (value for value in islice(values, _MOST_CHOICES) if isinstance(value, str))

    def _parts(self, schema: Schema, depth: int) -> Iterator[Schema]:
        yield schema
        if depth:
            for part in (*((schema.items,) if schema.items else ()), *schema.one_of[:40], *schema.any_of[:40]):
                yield from self._parts(with_subtypes(part, self.schemas), depth - 1)

    def _query_members(self, operation: Operation) -> list[Member]:
        return [
            Member(parameter.name, self.schemas.resolve(parameter.schema), parameter.description, parameter.required)
            for parameter in operation.parameters
            if parameter.location == "query"
        ]

    def _inputs(self, at: int) -> list[Member]:
        members = [member for member in self.body(at) if not member.schema.read_only] + self.query(at)
        return sorted(members, key=lambda member: not member.required)

    def _find_common(self) -> set[str | int]:
        """The inputs and descriptions that are too common to tell operations apart, such as those for paging."""
        uses: Counter[str | int] = Counter()
        for inputs, subjects in zip(self.inputs, self._subjects, strict=True):
            uses.update({*subjects, *(key for each in inputs for key in (each.name, id(self.members(each.schema))))})
        # The threshold changes in large steps, so adding one operation rarely changes the text of the others.
        bound = max(8, 2 ** len(self.operations).bit_length() // 10)
        return {name for name, count in uses.items() if count > bound}

    def _nested(self, members: list[Member], depth: int) -> list[MemberTerms]:
        seen: dict[int, list[Member]] = {}
        level = [members]
        for _ in range(depth):
            below = (self.members(member.schema) for member in islice(chain.from_iterable(level), _MOST_PROPERTIES))
            level = [seen.setdefault(id(group), group) for group in below if group and id(group) not in seen]
        return [self._cached_member_terms(group) for group in islice(seen.values(), 60)]

    def _cached_member_terms(self, members: list[Member]) -> MemberTerms:
        if id(members) not in self._terms:
            self._terms[id(members)] = self._member_terms(members, notes=False)
        return self._terms[id(members)]

    def _member_terms(self, members: list[Member], *, notes: bool = True) -> MemberTerms:
        return MemberTerms(
            terms_in(" ".join(member.name for member in members)),
            _distinct(self._note(member.description) for member in members) if notes else [],
            terms_in(" ".join(chain.from_iterable(self.choices(member.schema) for member in members))),
        )

    def _note(self, description: str) -> list[int]:
        if description not in self._notes:
            self._notes[description] = terms_in(plain_text(description, 160))
        return self._notes[description]


_NO_MEMBERS: list[Member] = []


def route_text(method: str, path: str) -> str:
    segments = telling_segments(path)[-_TEXT_SEGMENTS:]
    return f"{method} " + " ".join("*" if part == "{}" else _as_words(part) for part in segments)


def _as_words(name: str) -> str:
    return " ".join(words_of(name))


def _distinct(groups: Iterable[list[int]]) -> list[int]:
    return list(set().union(*groups))
