"""Resolves a schema's `ref` and merges its `all_of`, one level at a time, so that cycles are harmless."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec.structs import asdict, replace

from specseek.spec.schema import CLAUSES, Schema, clauses_of

ANYTHING = Schema()
NOTHING = Schema(excluded=ANYTHING)
_DEFAULTS = asdict(ANYTHING)
_MAX_CACHED = 50_000
_MAX_SHAPES = 500


class Schemas:
    """The named schemas of one spec."""

    def __init__(self, named: Mapping[str, Schema]) -> None:
        self.named = named
        self._targets: dict[str, Schema] = {}
        # These caches are keyed by id(). Each entry keeps its schemas alive, so that the ids are not reused.
        self._merged: dict[tuple[int, ...], tuple[list[Schema], Schema]] = {}
        self._resolved: dict[int, tuple[Schema, Schema]] = {}
        self._shapes: dict[int, tuple[Schema, list[Schema]]] = {}

    def resolve(self, schema: Schema) -> Schema:
        """`schema` with its own `ref` followed and `all_of` merged. Children stay as they are.

        The same parts give the same object, so a walker can tell a cycle by `id()`.
        """
        if schema.ref is None and not schema.all_of:
            return schema
        entry = self._resolved.get(id(schema))
        if entry is None:
            if len(self._resolved) >= _MAX_CACHED:
                self._resolved.clear()
            entry = self._resolved[id(schema)] = (schema, self._follow(schema))
        return entry[1]

    def shapes(self, schema: Schema) -> list[Schema]:
        """`schema` resolved, and each alternative within it."""
        if id(schema) not in self._shapes:
            found: dict[int, Schema] = {}
            waiting = [schema]
            while waiting and len(found) < _MAX_SHAPES:
                shape = self.resolve(waiting.pop())
                if id(shape) not in found:
                    found[id(shape)] = shape
                    waiting += [*shape.one_of, *shape.any_of]
            self._shapes[id(schema)] = schema, list(found.values())
        return self._shapes[id(schema)][1]

    def types(self, schema: Schema) -> set[str]:
        """The types that the schema or any of its alternatives states or implies."""
        shapes = self.shapes(schema)
        types = {name for shape in shapes for name in shape.types}
        return types | {"object" for shape in shapes if shape.properties} | {"array" for shape in shapes if shape.items}

    def properties(self, schema: Schema) -> dict[str, Schema]:
        return {name: inner for shape in self.shapes(schema) for name, inner in (shape.properties or {}).items()}

    def _follow(self, schema: Schema) -> Schema:
        parts = self._parts(schema)
        if len(parts) == 1 and parts[0].ref is None and not parts[0].all_of:
            return parts[0]
        key = tuple(map(id, parts))
        entry = self._merged.get(key)
        if entry is None:
            if len(self._merged) >= _MAX_CACHED:
                self._merged.clear()
                self._resolved.clear()
            entry = self._merged[key] = (parts, _merge([self._without_decided_unions(part, key) for part in parts]))
        return entry[1]

    def _target(self, name: str) -> Schema:
        if name not in self._targets:
            self._targets[name] = self.named.get(name, ANYTHING)
        return self._targets[name]

    def _parts(self, schema: Schema) -> list[Schema]:
        """Each schema that applies, once. A base comes before the schemas that extend it."""
        parts = []
        seen = set()
        stack = [(schema, False)]
        while stack:
            part, bases_done = stack.pop()
            if bases_done:
                parts.append(part)
            elif id(part) not in seen:
                seen.add(id(part))
                if part != Schema(ref=part.ref, all_of=part.all_of):
                    stack.append((part, True))
                stack.extend((base, False) for base in reversed(part.all_of))
                if part.ref is not None:
                    stack.append((self._target(part.ref), False))
        return parts

    def _without_decided_unions(self, part: Schema, applying: tuple[int, ...]) -> Schema:
        """If Cat extends Pet, and Pet is a union of Cat and Dog, this removes the union when resolving Cat."""
        for field in ("one_of", "any_of"):
            targets = (self._target(choice.ref) for choice in getattr(part, field) if choice.ref is not None)
            if any(target is not part and id(target) in applying for target in targets):
                part = replace(part, **{field: ()})
        return part


def _merge(parts: Sequence[Schema]) -> Schema:
    stated: dict[str, list[Any]] = {}
    for part in parts:
        for field, value in asdict(part).items():
            default = _DEFAULTS[field]
            if value is not default and value != default and field not in ("ref", "all_of"):
                stated.setdefault(field, []).append(value)
    also: list[Schema] = []
    for fields in (fields for fields in CLAUSES if fields[0] in stated):
        *earlier, last = (clause for part in parts for clause in clauses_of(part, fields))
        stated.update({field: [getattr(last, field)] for field in fields})
        also += [clause for clause in earlier if clause != last and clause not in also]
    stated["also"] = [tuple(also)]
    return Schema(
        **{
            field: _COMBINE[field](values) if len(values) > 1 and field in _COMBINE else values[-1]
            for field, values in stated.items()
        }
    )


def _common_types(lists: list[tuple[str, ...]]) -> tuple[str, ...]:
    def allows(types: tuple[str, ...], name: str) -> bool:
        return name in types or (name == "integer" and "number" in types)

    candidates = dict.fromkeys(name for types in lists for name in types)
    # If the parts have no type in common, the last one overrides the others.
    return tuple(name for name in candidates if all(allows(types, name) for types in lists)) or lists[-1]


def _common_values(enums: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    others = [set(map(repr, enum)) for enum in enums[:-1]]
    return tuple(value for value in enums[-1] if all(repr(value) in other for other in others)) or enums[-1]


def _all(schemas: list[Schema]) -> Schema:
    return schemas[0] if len(schemas) == 1 else Schema(all_of=tuple(schemas))


def _joined_properties(tables: list[dict[str, Schema]]) -> dict[str, Schema]:
    versions: dict[str, list[Schema]] = {}
    for table in tables:
        for name, schema in table.items():
            versions.setdefault(name, []).append(schema)
    return {name: _all(schemas) for name, schemas in versions.items()}


def _joined_dependencies(tables: list[dict[str, tuple[str, ...]]]) -> dict[str, tuple[str, ...]]:
    joined: dict[str, tuple[str, ...]] = {}
    for name, others in (entry for table in tables for entry in table.items()):
        joined[name] = tuple(dict.fromkeys((*joined.get(name, ()), *others)))
    return joined


def _nested_choices(field: str) -> Callable[[list[tuple[Schema, ...]]], tuple[Schema, ...]]:
    """Every set of alternatives must match, so each alternative of the first set also requires the other sets."""

    def combine(sets: list[Any]) -> tuple[Schema, ...]:
        others = Schema(all_of=tuple(Schema(**{field: choices}) for choices in sets[1:]))
        return tuple(Schema(all_of=(choice, others)) for choice in sets[0])

    return combine


# For any other field, the last part that states it wins.
_COMBINE: dict[str, Callable[[list[Any]], Any]] = {
    "types": _common_types,
    "enum": _common_values,
    **dict.fromkeys(("properties", "pattern_properties", "dependent_schemas"), _joined_properties),
    "dependent_required": _joined_dependencies,
    "required": lambda lists: tuple(dict.fromkeys(name for names in lists for name in names)),
    "additional": lambda values: False if False in values else _all(values),
    "items": _all,
    "property_names": _all,
    "one_of": _nested_choices("one_of"),
    "any_of": _nested_choices("any_of"),
    "excluded": lambda schemas: Schema(any_of=tuple(schemas)),
    **dict.fromkeys(("minimum", "exclusive_minimum", "min_length", "min_items", "min_properties"), max),
    **dict.fromkeys(("maximum", "exclusive_maximum", "max_length", "max_items", "max_properties"), min),
}
