"""Validates a live response against its schema. It reports places and types, never values, which may be private."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from specseek.freshness import DriftKind
from specseek.spec import Schema, SchemaChecker, Schemas

_MOST_ITEMS = 50
_MAX_DEPTH = 40
_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


class Mismatch(NamedTuple):
    kind: DriftKind
    place: str
    message: str


class FieldChecker:
    """Checks field by field, since a validator stops after a few problems and accepts undocumented fields."""

    def __init__(self, schemas: Schemas) -> None:
        self._schemas = schemas
        self._checker = SchemaChecker(schemas)

    def mismatches(self, written: Schema, value: Any, place: str, depth: int = 0) -> Iterator[Mismatch]:
        schema = self._schemas.resolve(written)
        if not isinstance(value, dict | list) or not self._takes(schema, value):
            yield from self._of_scalar(schema, value, place)
        elif depth > _MAX_DEPTH:
            return
        elif schema.one_of or schema.any_of:
            yield from self._of_nearest_choice(schema, value, place, depth)
        elif isinstance(value, list):
            for item in value[len(schema.prefix_items) :][:_MOST_ITEMS] if schema.items else ():
                yield from self.mismatches(schema.items or Schema(), item, f"{place}[]", depth + 1)
        else:
            yield from self._of_object(schema, value, f"schema {written.ref}" if written.ref else place, depth)

    def _takes(self, schema: Schema, value: Any) -> bool:
        return not schema.types or _TYPE_NAMES.get(type(value)) in schema.types

    def _of_scalar(self, schema: Schema, value: Any, place: str) -> Iterator[Mismatch]:
        keywords = [problem.keyword for problem in self._checker.problems(schema, value, "response")]
        choices = map(self._schemas.resolve, schema.one_of + schema.any_of)
        types = schema.types or dict.fromkeys(name for choice in choices for name in choice.types)
        expected = f"the spec says {' or '.join(types) or 'otherwise'}"
        if keywords and value is None:
            yield Mismatch("null-field", place, f"is null; {expected}")
        elif "type" in keywords:
            yield Mismatch("retyped-field", place, f"is of type {_TYPE_NAMES.get(type(value))}; {expected}")
        elif keywords:
            yield Mismatch("invalid-value", place, f"breaks `{keywords[0]}`")

    def _of_nearest_choice(self, schema: Schema, value: Any, place: str, depth: int) -> Iterator[Mismatch]:
        base = replace(schema, one_of=(), any_of=())
        choices = [each for each in schema.one_of + schema.any_of if self._takes(self._schemas.resolve(each), value)]
        if not choices:
            yield from self._of_scalar(schema, value, place)
            return
        fitting = [each for each in choices if not self._checker.problems(each, value, "response")]
        if len(fitting) > 1 and isinstance(value, dict):
            # Each matching alternative may document some of the fields.
            chosen = Schema(all_of=tuple(fitting))
        else:
            chosen = min(fitting or choices, key=lambda each: len(self._checker.problems(each, value, "response")))
        whole = Schema(ref=chosen.ref, all_of=(chosen, base)) if base.properties or base.required else chosen
        found = self.mismatches(whole, value, place, depth + 1)
        yield from (each for each in found if not fitting or each.kind == "undocumented-field")

    def _of_object(self, schema: Schema, value: dict[str, Any], place: str, depth: int) -> Iterator[Mismatch]:
        properties = schema.properties or {}
        for name in schema.required:
            if name not in value and not self._schemas.resolve(properties.get(name, Schema())).write_only:
                yield Mismatch("missing-field", f"{place}.{name}", "is required, and missing")
        for name, item in value.items():
            if name in properties:
                yield from self.mismatches(properties[name], item, f"{place}.{name}", depth + 1)
            elif isinstance(schema.additional, Schema):
                yield from self.mismatches(schema.additional, item, f"{place}.*", depth + 1)
            elif properties and not (schema.pattern_properties or schema.discriminator or name in schema.required):
                yield Mismatch("undocumented-field", f"{place}.{name[:100]}", "is not in the spec")
