"""Schemas as JSON Schema 2020-12 defines them, whichever OpenAPI version the spec uses."""

from typing import Any

import msgspec
from msgspec import UNSET


class Record(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """An immutable value of the model. The index stores these as JSON, so field names are part of its format."""


class Discriminator(Record, frozen=True):
    property_name: str
    mapping: dict[str, str] = msgspec.field(default_factory=dict)  # value -> name in `Schemas`


class Xml(Record, frozen=True):
    name: str = ""
    namespace: str = ""
    prefix: str = ""
    attribute: bool = False
    wrapped: bool = False


class Schema(Record, frozen=True):
    """A tree without cycles. `ref` names an entry of `Schemas`, and the other fields apply in addition to it."""

    ref: str | None = None
    types: tuple[str, ...] = ()  # empty: any type. `nullable` becomes "null" here
    format: str = ""
    title: str = ""
    description: str = ""
    enum: tuple[Any, ...] | None = None  # `const` is an enum of one
    default: Any = UNSET
    examples: tuple[Any, ...] = ()
    properties: dict[str, "Schema"] | None = None
    required: tuple[str, ...] = ()
    additional: "Schema | bool" = True
    items: "Schema | None" = None
    all_of: tuple["Schema", ...] = ()
    one_of: tuple["Schema", ...] = ()
    any_of: tuple["Schema", ...] = ()
    excluded: "Schema | None" = None  # `not`
    discriminator: Discriminator | None = None
    minimum: int | float | None = None
    maximum: int | float | None = None
    exclusive_minimum: int | float | None = None
    exclusive_maximum: int | float | None = None
    multiple_of: int | float | None = None
    min_length: int | None = None
    max_length: int | None = None
    pattern: str = ""
    min_items: int | None = None
    max_items: int | None = None
    unique_items: bool = False
    min_properties: int | None = None
    max_properties: int | None = None
    read_only: bool = False
    write_only: bool = False
    deprecated: bool = False
    sunset: str = ""  # as on an operation
    stability: str = ""
    extensible_enum: tuple[Any, ...] | None = None  # the values known today; others may come
    prefix_items: tuple["Schema", ...] = ()
    contains: "Schema | None" = None
    min_contains: int | None = None
    max_contains: int | None = None
    unevaluated_items: "Schema | None" = None
    pattern_properties: dict[str, "Schema"] | None = None
    property_names: "Schema | None" = None
    unevaluated_properties: "Schema | None" = None
    dependent_required: dict[str, tuple[str, ...]] | None = None
    dependent_schemas: dict[str, "Schema"] | None = None
    condition: "Schema | None" = None  # `if`
    then: "Schema | None" = None
    otherwise: "Schema | None" = None  # `else`
    content_media_type: str = ""
    content_encoding: str = ""
    content_schema: "Schema | None" = None
    xml: Xml | None = None
    also: tuple["Schema", ...] = ()  # only after a merge: the other `CLAUSES` that apply, one in each schema


# A clause is a group of fields that belong together. A schema has one of each, and two cannot be merged into one.
CLAUSES = (
    ("condition", "then", "otherwise"),
    ("contains", "min_contains", "max_contains"),
    ("pattern",),
    ("multiple_of",),
)


def clauses_of(schema: Schema, fields: tuple[str, ...]) -> list[Schema]:
    """Each clause of this group that applies to the schema. The schema's own clause is last."""
    holders = (each for each in (*schema.also, schema) if getattr(each, fields[0]))
    return [Schema(**{field: getattr(each, field) for field in fields}) for each in holders]
