"""Finds the id of the record that an update changes, if the path lacks it and the spec does not require it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from specseek.snippets.notation import type_name
from specseek.snippets.optional_fields import SERVER_NOTE
from specseek.snippets.purposes import VERBS
from specseek.snippets.text import words_of
from specseek.spec import Operation, Parameter, Schema, Schemas

_ID_ENDINGS = ("id", "Id", "ID")
_OWN_IDS = ("id", "uuid", "guid")
_PRIMARY_KEY = re.compile(r"主键|(?:the )?primary key", re.IGNORECASE)
_NAMED_BY_PATH = frozenset({"me", "my", "self", "current", "default"})
# An API has only one such record, so a request needs no server-assigned id to find it.
_SINGLETONS = ("account", "config", "configuration", "preference", "profile", "setting")
_MAX_WRAPPERS = 3


class _Record(NamedTuple):
    """What the method and the path say of the record."""

    words: list[str]  # of the path after its last parameter, without verbs
    is_nested: bool  # the path has a parameter, which may identify another record
    is_one_of_many: bool  # the path ends in a plural or a verb, as /teams/{team}/members does
    is_patch: bool


def with_record_id(update: Operation, schemas: Schemas) -> tuple[Operation, str]:
    """Returns the update with that id as a required input, and the id's name if it is a field of the body."""
    _, brace, rest = update.template.rpartition("}")
    spelt = words_of(rest[-200:])
    words = [word.removesuffix("s") for word in spelt if word not in VERBS]
    if (brace and not words) or not _NAMED_BY_PATH.isdisjoint(words):
        return update, ""
    is_plural = bool(spelt) and spelt[-1].endswith("s") and not words[-1].endswith((*_SINGLETONS, "statu", "addres"))
    has_verb = len(words) < len(spelt)
    record = _Record(words, bool(brace), is_plural or has_verb, update.method == "PATCH" and not has_verb)
    parameters = {each.name: each for each in update.parameters if each.location == "query"}
    in_query = parameters.get(_best_id(parameters, words, record) or "".join(words[-1:]) * is_plural)
    if in_query and in_query.required:
        return update, ""
    if body := update.body:
        content = body.contents[0]
        schema, name = _requiring_id(content.schema, record, schemas, _MAX_WRAPPERS)
        if name and (schema is content.schema or not in_query):
            contents = (replace(content, schema=schema), *body.contents[1:])
            return replace(update, body=replace(body, contents=contents)), name
    marked = tuple([replace(each, required=True) if each is in_query else each for each in update.parameters])
    return replace(update, parameters=marked), ""


def _best_id(fields: Mapping[str, Schema | Parameter], about: list[str], record: _Record) -> str:
    """Prefers `id`, then the id of the last thing in `about`, then a field that is described as the primary key."""
    may_be_parents = record.is_nested and not record.is_one_of_many
    places = {}
    for name, field in fields.items():
        words = [word.removesuffix("s") for word in words_of(name[:60])] if name.endswith(_ID_ENDINGS) else []
        if len(words) == 1 and words[0] in _OWN_IDS and not may_be_parents:
            places[name] = (len(about), words[0] == "id")
        elif words[1:] and words[-1] in _OWN_IDS and set(words[:-1]) <= set(about):
            places[name] = (len(about) - 1 - about[::-1].index(words[-2]), len(words) > 2)
        elif _PRIMARY_KEY.match(field.description) and not may_be_parents:
            places[name] = (-1, False)
    return max(places, key=places.__getitem__, default="")


def _requiring_id(written: Schema, record: _Record, schemas: Schemas, wrappers: int) -> tuple[Schema, str]:
    """Makes the id required, also inside a list, a nullable union or an envelope. Returns the schema and the id's name.

    If nothing changes, the schema is `written` itself.
    """
    shape = schemas.resolve(written)
    properties = shape.properties or {}
    about = record.words if record.is_nested else words_of(type_name(written)) + record.words
    if name := _best_id(properties, about, record):
        field = schemas.resolve(properties[name])
        if name in shape.required and not field.read_only:
            return written, name
        if not _is_needed(field, record, is_inherited=_is_inherited(name, written, schemas)):
            return written, ""
        required = tuple(dict.fromkeys((name, *shape.required)))
        return replace(shape, properties=properties | {name: replace(field, read_only=False)}, required=required), name
    options = [option for option in shape.one_of or shape.any_of if option.types != ("null",)]
    inside = list(properties.values()) or ([shape.items] if shape.items else options)
    if len(inside) != 1 or not wrappers:
        return written, ""
    record = record._replace(is_patch=False) if shape.items else record
    inner, name = _requiring_id(inside[0], record, schemas, wrappers - 1)
    if inner is inside[0]:
        return written, name
    if properties:
        return replace(shape, properties=dict.fromkeys(properties, inner), required=tuple(properties)), name
    return replace(shape, items=inner) if shape.items else inner, name


def _is_needed(field: Schema, record: _Record, *, is_inherited: bool) -> bool:
    """Whether the request must send this id. A PATCH usually has the record in its URL, so it skips an inherited id."""
    if field.deprecated or (is_inherited and record.is_patch):
        return False
    is_servers = field.read_only or SERVER_NOTE.match(field.description)
    return not (is_servers and (record.is_nested or "".join(record.words[-1:]).endswith(_SINGLETONS)))


def _is_inherited(name: str, written: Schema, schemas: Schemas) -> bool:
    own = schemas.named.get(written.ref, written) if written.ref else written
    return not any(name in (part.properties or ()) for part in (own, *own.all_of))
