"""Finds the shapes that a value can have, also inside lists, maps and alternatives."""

from collections.abc import Iterable, Sequence
from typing import Any

from specseek.spec import Schema, Schemas, with_subtypes

KINDS: dict[type, str] = {
    bool: "boolean",
    dict: "object",
    float: "number",
    int: "integer",
    list: "array",
    str: "string",
}

_MAX_SHAPES = 500


def shapes_of(written: Iterable[Schema], schemas: Schemas) -> list[Schema]:
    """These schemas, their alternatives, and the items of their lists and maps, all resolved."""
    found: dict[int, Schema] = {}
    waiting = list(written)
    for each in waiting:
        shape = with_subtypes(each, schemas)
        if id(shape) not in found and len(found) < _MAX_SHAPES:
            found[id(shape)] = shape
            waiting += shape.one_of or shape.any_of
            if inner := content_of(shape):
                waiting.append(inner)
    return list(found.values())


def content_of(shape: Schema) -> Schema | None:
    """The schema of the items of a list or a map."""
    inner = shape.items if shape.items and _allows(shape, "array") else shape.additional
    return inner if isinstance(inner, Schema) and not (properties_of(shape) or shape.prefix_items) else None


def properties_of(shape: Schema) -> dict[str, Schema]:
    """The properties, if the shape can be an object. Some generators also list a class's fields on a list or string."""
    return shape.properties if shape.properties and _allows(shape, "object") else {}


def _allows(shape: Schema, kind: str) -> bool:
    return not shape.types or kind in shape.types


def fields_at(written: Schema, path: Sequence[str], schemas: Schemas, *, is_input: bool) -> list[Schema]:
    """The field at `path`, once for each alternative that has it in a request (`is_input`) or in a response."""
    fields = [written]
    for name in path:
        named = [field for shape in shapes_of(fields, schemas) if (field := properties_of(shape).get(name))]
        fields = [each for each in named if not (schemas.resolve(each).read_only if is_input else each.write_only)]
    return fields


def named_values(shape: Schema, schemas: Schemas) -> list[tuple[Any, str]]:
    """The values and titles of an enum that is written as single-value alternatives. Empty for any other schema."""
    named = []
    for option in map(schemas.resolve, shape.one_of or shape.any_of):
        if len(option.enum or ()) != 1:
            return []
        named += [(member, option.title) for member in option.enum or () if not shape.enum or member in shape.enum]
    return named


def kind_of(schema: Schema, hints: Sequence[Any]) -> str:
    """The type of value to generate: that of the first hint, if the schema allows it."""
    hinted = KINDS[type(hints[0])] if hints else "string"
    if not schema.types:
        return hinted if (implied := implied_type(schema)) == "any" else implied
    if hints and hinted in schema.types:
        return hinted
    return next((kind for kind in schema.types if kind != "null"), "null")


def implied_type(schema: Schema) -> str:
    """Infers the type of a schema that has no `type`, from its other keywords."""
    if schema.properties is not None or schema.required or isinstance(schema.additional, Schema):
        return "object"
    if schema.items is not None or schema.prefix_items:
        return "array"
    return "string" if schema.pattern or schema.format or schema.min_length else "any"
