"""Applies pins to the fields of a value, such as a body."""

from typing import Any

from specseek.access import Pinned
from specseek.gateway.validation import parsed_or_kept
from specseek.spec import Schema, Schemas, text_of


def with_pins(schemas: Schemas, schema: Schema, value: Any, pinned: Pinned) -> Any:
    pinned.guard_within(value)
    return value | pins_in(schemas, schema, pinned) if pinned and isinstance(value, dict) else value


def pins_in(schemas: Schemas, schema: Schema, pinned: Pinned) -> dict[str, Any]:
    """The pinned values of the schema's own properties, each in the property's type."""
    pins = {}
    for name, inner in schemas.properties(schema).items() if pinned else ():
        if (pin := pinned.get(name)) is not None and not schemas.shapes(inner)[0].read_only:
            types = schemas.types(inner)
            pins[name] = pin if not types else text_of(pin) if "string" in types else parsed_or_kept(text_of(pin))
    return pins
