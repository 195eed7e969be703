"""Finds the lists in an operation's response, and the fields of their rows."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from specseek.index.documents import Documents, Member
from specseek.index.lookups.names import IDS, noun_of, noun_set, parse_name, word_set
from specseek.snippets import words_of
from specseek.spec import Schema

_DEPTH = 3
_MOST_FIELDS = 200
_MOST_OBJECTS = 12
_MOST_CHOICES = 8
# Names for the content of a response envelope, and for the other lists that an envelope may hold.
_CONTENT = noun_set(
    "data items results values records entries list rows content elements objects response payload body collection "
    "embedded hydramember resources entities hits docs page edges nodes array obj"
)
_BESIDE_CONTENT = noun_set("errors links warnings messages included references sort orders facets")
_STATUS = noun_set("code msg message status success ok error warn empty timestamp total requestid traceid")
_ENVELOPE_NOUNS = noun_set("request trace correlation page next")
_ROW_HANDLES = IDS | {"name", "key", "number"}
# Nested objects in which a row may keep its own id and name.
_WRAPPERS = word_set("metadata attributes properties data node value meta sys")

Fields = dict[tuple[str, str], Schema]  # by noun and handle


class Rows(NamedTuple):
    name: str  # the noun of the property that holds them. Empty for a generic word such as `items`
    model: str  # the name of their schema
    schema: Schema
    is_list: bool = True  # false: a single object
    handle: str = ""  # such as `url` for a list called `queueUrls`


class ResponseReader:
    """Reads the responses of one spec's operations. Schemas are widely shared, so each is analysed once."""

    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        self._resolve = documents.schemas.resolve
        # Each entry keeps a reference to its schema, so that the id() is not reused.
        self._rows: dict[int, tuple[Schema, list[Rows]]] = {}
        self._fields: dict[int, tuple[Schema, Fields]] = {}

    def rows(self, at: int) -> list[Rows]:
        """The rows by the schema, or by an example if the schema names no field. Empty if the spec does not say."""
        success = self._documents.operations[at].success
        if not (success and success.contents):
            return []
        content = success.contents[0]
        schema = self._resolve(content.schema)
        if id(schema) not in self._rows:
            self._rows[id(schema)] = schema, list(self._walk(content.schema, "", _DEPTH))
        found = self._rows[id(schema)][1]
        examples = (*content.examples, *schema.examples)
        if examples and not any(self._documents.members(rows.schema) for rows in found):
            return list(self._walk(_schema_of(examples[0], _DEPTH + 3), "", _DEPTH)) or found
        return found

    def fields(self, schema: Schema) -> Fields:
        """The key `("user", "id")` stands for the field `userId`, and for the `id` of a nested object `user`."""
        if id(schema) not in self._fields:
            members = self._single_valued(schema)
            fields = {parse_name(each.name).key: each.schema for each in members if not each.schema.properties}
            for outer in members:
                noun = "" if outer.name in _WRAPPERS else parse_name(outer.name).noun
                for member in self._single_valued(outer.schema):
                    name = parse_name(member.name)
                    if not noun or (name.handle and name.noun in ("", noun)):
                        fields.setdefault((noun or name.noun, name.handle), member.schema)
            self._fields[id(schema)] = schema, fields
        return self._fields[id(schema)][1]

    def _single_valued(self, schema: Schema) -> list[Member]:
        members = self._documents.members(schema)[:_MOST_FIELDS]
        return [member for member in members if not (member.schema.items or member.schema.write_only)]

    def _walk(self, written: Schema, name: str, depth: int) -> Iterator[Rows]:
        schema = self._resolve(written)
        choices = map(self._resolve, (schema, *schema.one_of[:_MOST_CHOICES], *schema.any_of[:_MOST_CHOICES]))
        if array := next((each for each in choices if each.items or "array" in each.types), None):
            yield self._rows_of(array.items or Schema(), name, depth)
        elif members := self._documents.members(schema)[:_MOST_FIELDS] if depth else []:
            has_content = any(not _noun(each.name) for each in members) or _is_only_a_status(members)
            if _has_handle(members) or not (has_content or any(member.schema.items for member in members)):
                yield Rows(name, _model(written), schema, is_list=False)
            for member in _row_containers(members, has_content=has_content):
                value = (schema.properties or {}).get(member.name, member.schema)
                for rows in self._walk(value, _noun(member.name) or name, depth - 1):
                    yield rows._replace(handle=rows.handle or parse_name(member.name).handle)
        elif isinstance(schema.additional, Schema) and self._documents.members(schema.additional):
            yield self._rows_of(schema.additional, name, 0)

    def _rows_of(self, items: Schema, name: str, depth: int) -> Rows:
        members = self._documents.members(items)
        if depth == _DEPTH and not _has_handle(members):  # specs often declare one page as a list of pages
            items = next((each.schema.items for each in members if each.schema.items and not _noun(each.name)), items)
        return Rows(name, _model(items), self._resolve(items))


def _row_containers(members: list[Member], *, has_content: bool) -> Iterator[Member]:
    """The members that may contain rows. Lists inside a nested object belong to that object, and are skipped."""
    is_resource, room = has_own_id(members), _MOST_OBJECTS
    for member in members:
        noun, schema = _noun(member.name), member.schema
        if has_content and noun in _BESIDE_CONTENT:
            continue
        is_object = schema.properties or schema.one_of or schema.any_of
        if schema.items or "array" in schema.types or not (is_object or isinstance(schema.additional, bool)):
            yield member
        elif is_object and room and not (is_resource and noun and member.name not in _WRAPPERS):
            room -= 1
            yield member


@lru_cache(maxsize=1 << 15)
def _noun(name: str) -> str:
    noun = noun_of(*words_of(name))
    return "" if noun in _CONTENT else noun


def _is_only_a_status(members: list[Member]) -> bool:
    """Whether this is an envelope whose content the spec does not describe."""
    return all(_noun(member.name) in _STATUS for member in members)


def _has_handle(members: list[Member]) -> bool:
    names = (parse_name(member.name) for member in members)
    return any(name.handle in _ROW_HANDLES and name.noun not in _ENVELOPE_NOUNS for name in names)


def has_own_id(members: list[Member]) -> bool:
    names = (parse_name(member.name) for member in members)
    return any(not name.noun and (name.handle in IDS or name.handle == "name") for name in names)


def _model(schema: Schema) -> str:
    ref = schema.ref or next((part.ref for part in schema.all_of if part.ref), "")
    return noun_of(*words_of(ref.rpartition("/")[2]))


def _schema_of(example: Any, depth: int) -> Schema:
    if isinstance(example, dict) and depth:
        members = islice(example.items(), _MOST_FIELDS)
        return Schema(properties={str(name): _schema_of(value, depth - 1) for name, value in members})
    if isinstance(example, list) and depth:
        return Schema(items=_schema_of(example[0], depth - 1) if example else Schema())
    return Schema(types=("string",) if isinstance(example, str) else ())
