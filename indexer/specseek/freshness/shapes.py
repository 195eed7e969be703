"""What a schema allows, however it is written: with `$ref`, `allOf`, a list of types or a union with null."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from specseek.freshness.keywords import Types
from specseek.spec import Discriminator, Schema, Schemas

ANYTHING = Schema()
_TYPE_OF = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_MAX_UNWRAPPED = 8


class Shape(NamedTuple):
    schema: Schema  # resolved, and without its union
    types: Types
    nullable: bool
    branches: tuple[Schema, ...] = ()  # empty, or at least two. A null branch is not listed
    exclusive: bool = False  # the branches are a `oneOf`

    @property
    def is_open(self) -> bool:
        return not self.branches and constraints(self.schema) == ANYTHING


def shape_of(schema: Schema, schemas: Schemas) -> Shape:
    schema = schemas.resolve(schema)
    nullable = _is_nullable(schema, schemas)
    for _ in range(_MAX_UNWRAPPED):
        if not (schema.one_of or schema.any_of):
            return Shape(schema, types_of(schema), nullable)
        branches = tuple(each for each in schema.one_of + schema.any_of if not _is_null(schemas.resolve(each)))
        base = replace(schema, one_of=(), any_of=())
        if len(branches) > 1:
            return Shape(base, types_of(base), nullable, branches, bool(schema.one_of))
        schema = schemas.resolve(Schema(all_of=(*branches, base)))
    return Shape(ANYTHING, frozenset(), nullable)  # a union whose only branch is itself


def types_of(schema: Schema) -> Types:
    """If a schema has no type, infers it from the other keywords."""
    if schema.types:
        return frozenset(schema.types) - {"null"} or frozenset({"null"})
    if schema.enum:
        return frozenset(_TYPE_OF[type(value)] for value in schema.enum if type(value) in _TYPE_OF)
    return frozenset({"object"} if schema.properties else {"array"} if schema.items else ())


def constraints(schema: Schema) -> Schema:
    """`schema` without its purely descriptive keywords."""
    return replace(undocumented(schema), default=UNSET, read_only=False, write_only=False, deprecated=False)


def undocumented(schema: Schema) -> Schema:
    return replace(schema, title="", description="", examples=(), xml=None)


def lead(schema: Schema) -> tuple[str, tuple[Schema, ...]] | None:
    """If `schema` only wraps one named schema, returns that name and the keywords that each wrapper adds."""
    wrappers = []
    while True:
        inner = [each for each in schema.all_of if undocumented(each) != ANYTHING]
        choices = [each for each in schema.one_of + schema.any_of if not _is_null(each)]
        if len(inner) + len(choices) + (schema.ref is not None) != 1 or schema.properties or schema.items:
            return None
        wrappers.append(replace(undocumented(schema), ref=None, all_of=(), one_of=(), any_of=()))
        if len(choices) < len(schema.one_of + schema.any_of):
            wrappers.append(Schema(types=("null",)))
        if schema.ref is not None:
            return schema.ref, tuple(wrapper for wrapper in wrappers if wrapper != ANYTHING)
        schema = (inner or choices)[0]


def identity(schema: Schema) -> frozenset[bytes]:
    """A key that ignores the nesting and order of `allOf` parts, so that a cycle of merges terminates."""
    if schema.all_of and schema == Schema(all_of=schema.all_of):
        return frozenset().union(*map(identity, schema.all_of))
    return frozenset({msgspec.json.encode(schema)})


def lineage(schema: Schema, schemas: Schemas) -> Iterator[tuple[str, Schema]]:
    """Each part that is merged into `schema`, with the name of the schema that it is written in, if any."""
    stack, seen = [("", schema)], set()
    while stack:
        owner, part = stack.pop()
        yield owner, part
        choices = [each for each in part.one_of + part.any_of if not _is_null(each)]
        stack += [(owner, each) for each in (*part.all_of, *(choices if len(choices) == 1 else ()))]
        if part.ref is not None and part.ref not in seen:
            seen.add(part.ref)
            stack.append((part.ref, schemas.named.get(part.ref, ANYTHING)))


class Subtypes:
    """Finds the subtypes of schemas in one spec. A discriminator may name thousands, so their ancestors are cached."""

    def __init__(self, schemas: Schemas) -> None:
        self._schemas = schemas
        self._ancestors = cache(lambda name: {owner for owner, _ in lineage(Schema(ref=name), schemas)})

    def of(self, written: Schema, discriminator: Discriminator) -> dict[str, str]:
        """Tag -> schema name. A subtype inherits the whole mapping, so the entries for its siblings are left out."""
        parts, mapping = list(lineage(written, self._schemas)), discriminator.mapping
        bases = {owner for owner, part in parts if part.discriminator}
        own = ({owner for owner, _ in parts} - bases).intersection(mapping.values())
        return {tag: name for tag, name in mapping.items() if own <= self._ancestors(name)} if own else mapping


def _is_null(schema: Schema) -> bool:
    return schema.types == ("null",) or schema.enum == (None,)


def _is_nullable(schema: Schema, schemas: Schemas) -> bool:
    stack, seen = [schema], {id(schema): schema}
    while stack:
        part = stack.pop()
        if "null" in part.types or (not part.types and None in (part.enum or ())):
            return True
        for branch in map(schemas.resolve, part.one_of + part.any_of):
            if id(branch) not in seen:
                seen[id(branch)] = branch
                stack.append(branch)
    return False
