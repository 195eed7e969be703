"""Matches the branches of an old `oneOf` or `anyOf` to the branches of the new one."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from specseek.freshness.keywords import covers, json_text, type_name
from specseek.freshness.pairing import Pairing, unordered_text
from specseek.freshness.shapes import ANYTHING, Shape, constraints, lead, shape_of
from specseek.spec import Schema, Schemas

_FARTHEST_APART = 0.5  # two branches are paired only if at most this share of their traits differs


class Branch(NamedTuple):
    schema: Schema
    shape: Shape
    name: str  # of the schema that it refers to, if any

    def __str__(self) -> str:
        resolved = self.shape.schema
        marks = [*(resolved.properties or resolved.required), *map(json_text, resolved.enum or ())]
        hint = ", ".join(sorted(marks)[:4])
        return self.name or resolved.title or type_name(self.shape.types, resolved.format or hint)

    def holds(self, other: "Branch", textual: bool) -> bool:
        """Whether this branch requires only a type, and `other` has that type."""
        is_bare = not self.shape.branches and replace(constraints(self.shape.schema), types=()) == ANYTHING
        return is_bare and covers(self.shape.types, other.shape.types, textual)


def branches_of(choices: Sequence[Schema], schemas: Schemas) -> list[Branch]:
    return [Branch(choice, shape_of(choice, schemas), (lead(choice) or ("",))[0]) for choice in choices]


def as_branches(schema: Schema, shape: Shape, schemas: Schemas) -> list[Branch]:
    """Used to compare a union with a plain schema. Branches get the union's keywords; a schema is split by type."""
    if shape.branches:
        base = replace(shape.schema, discriminator=None)
        is_bare = constraints(base) == ANYTHING
        whole = [each if is_bare else Schema(all_of=(each, base)) for each in shape.branches]
        named = branches_of(shape.branches, schemas)
        return [Branch(each, shape_of(each, schemas), own.name) for each, own in zip(whole, named, strict=True)]
    if len(shape.types) > 1 and not shape.schema.enum:
        return branches_of([replace(shape.schema, types=(name,)) for name in sorted(shape.types)], schemas)
    return branches_of([schema], schemas)


def as_enum(shape: Shape, schemas: Schemas) -> Shape:
    """A union of constants is an enum."""
    parts = [schemas.resolve(branch) for branch in shape.branches]
    if not parts or any(not part.enum or replace(constraints(part), types=(), enum=None) != ANYTHING for part in parts):
        return shape
    values = tuple(value for part in parts for value in part.enum or ())
    types = shape.schema.types or tuple(name for part in parts for name in part.types)
    return shape_of(replace(shape.schema, enum=values, types=types), schemas)._replace(nullable=shape.nullable)


def pair_branches(old: list[Branch], new: list[Branch], schemas: tuple[Schemas, Schemas]) -> Pairing[Branch]:
    pairing = Pairing.of(old, new).by(_name).by(_spelling)
    removed, added = _flattened(pairing.removed, schemas[0]), _flattened(pairing.added, schemas[1])
    pairing = Pairing(pairing.pairs, removed, added).by(_name).by(_spelling).by(_title, if_unique=True)
    # Among equally likely pairs, the order in which a spec lists its branches must not decide.
    pairing.removed.sort(key=_spelling)
    pairing.added.sort(key=_spelling)
    left = (*pairing.removed, *pairing.added)
    traits = {id(branch): (_traits(branch), _tags(branch)) for branch in left}
    details = _shared_details(pairing)
    # A single schema pairs with the closest branch. So does the last unpaired branch, unless both are named.
    is_forced = min(len(old), len(new)) == 1 or (len(left) == 2 and not all(map(_name, left)))

    def distance(was: Branch, now: Branch) -> float | None:
        if not (covers(was.shape.types, now.shape.types) or covers(now.shape.types, was.shape.types)):
            return None
        (before, old_tags), (after, new_tags) = traits[id(was)], traits[id(now)]
        is_other_kind = any(new_tags.get(name, value) != value for name, value in old_tags.items())
        apart = 1 if is_other_kind else len(before ^ after) / (1 + len(before | after))
        # A branch is the same one if it keeps its tag, or if fields were only added or only removed.
        is_kept = bool(old_tags) and old_tags == new_tags
        is_kept |= bool(was.shape.schema.properties and now.shape.schema.properties) and (
            not is_other_kind and (before <= after or after <= before)
        )
        if not (is_forced or is_kept or apart <= _FARTHEST_APART):
            return None
        if ours := details[id(was)] ^ details[id(now)]:
            return apart + len(ours) / len(details[id(was)] | details[id(now)])
        return apart

    return pairing.closest(distance, lambda branch: (details[id(branch)], *details[id(branch)]))


def _shared_details(pairing: Pairing[Branch]) -> dict[int, frozenset[int]]:
    """By a branch's id: its keywords and values, at any depth, that some branch of the other side also has."""
    sides = [
        {id(branch): frozenset(_details(msgspec.to_builtins(branch.shape.schema), 0)) for branch in side}
        for side in (pairing.removed, pairing.added)
    ]
    shared = frozenset[int]().union(*sides[0].values()) & frozenset[int]().union(*sides[1].values())
    return {branch: details & shared for side in sides for branch, details in side.items()}


def _details(value: object, path: int) -> Iterator[int]:
    """A hash of each plain value together with the keys that lead to it."""
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _details(item, hash((path, key)))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _details(item, path)
    else:
        yield hash((path, repr(value)))


def _name(branch: Branch) -> str:
    return branch.name


def _spelling(branch: Branch) -> str:
    return unordered_text([constraints(branch.shape.schema), branch.shape.branches])


def _title(branch: Branch) -> Hashable:
    return branch.shape.schema.title and (branch.shape.schema.title, branch.shape.types)


def _tags(branch: Branch) -> dict[str, str]:
    """The properties with one fixed value, which tell the branches of a tagged union apart."""
    properties = (branch.shape.schema.properties or {}).items()
    return {name: json_text(each.enum[0]) for name, each in properties if each.enum and len(each.enum) == 1}


def _flattened(branches: list[Branch], schemas: Schemas) -> list[Branch]:
    """Replaces each branch that is itself a union with that union's branches."""
    nested = (as_branches(each.schema, each.shape, schemas) if each.shape.branches else [each] for each in branches)
    return [branch for inner in nested for branch in inner]


def _traits(branch: Branch) -> set[Hashable]:
    schema = branch.shape.schema
    traits: set[Hashable] = {*branch.shape.types, schema.format, schema.pattern, *map(json_text, schema.enum or ())}
    traits |= {("required", name) for name in schema.required}
    for name, child in {**(schema.properties or {}), "[]": schema.items or ANYTHING}.items():
        if child != ANYTHING:
            traits |= {("has", name), (name, child.ref, frozenset(child.types), frozenset(child.properties or ()))}
    return traits - {""}
