"""Schemas in the terms of JSON Schema 2020-12, whichever version wrote them."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import UNSET


class Record(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """An immutable value of the model. The index stores these as JSON, so field names are part of its format."""


class Discriminator(Record, frozen=True):
    property_name: str
    mapping: dict[str, str] = msgspec.field(default_factory=dict)  # value -> name in `Schemas`


class Schema(Record, frozen=True):
    """A tree without cycles: `ref` names an entry of `Schemas`, and the other fields apply beside it."""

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


class Schemas:
    """The named schemas of one spec."""

    def __init__(self, named: Mapping[str, Schema]) -> None:
        self.named = named

    def resolve(self, schema: Schema) -> Schema:
        """`schema` with its own `ref` followed and `all_of` merged. Children stay as they are."""
        raise NotImplementedError
