"""Chooses the alternative of a `oneOf` or an `anyOf` that an example uses."""

from collections.abc import Sequence
from typing import Any

from specseek.snippets.focus import Target, Targets, leads_to
from specseek.snippets.shapes import KINDS, kind_of
from specseek.spec import Schema, Schemas

_MAX_CONSIDERED = 500


def best_options(union: Schema, targets: Targets, schemas: Schemas) -> Sequence[Schema]:
    """The alternatives that contain the best target, filtered by each further target. The simplest come first."""
    options: Sequence[Schema] = (union.one_of or union.any_of)[:_MAX_CONSIDERED]
    options = [option for option in options if option.types != ("null",)] or options
    for target in targets:
        if len(options) > 1 and (target.path or target.member is not None):
            tagged = [each for each in options if _is_tagged(union, each, target)]
            options = tagged or [each for each in options if _serves(each, target, schemas)] or options
    return sorted(options, key=lambda option: len(schemas.resolve(option).required)) if len(options) > 1 else options


def tagged_options(union: Schema, options: Sequence[Schema], hints: list[Any], schemas: Schemas) -> list[Schema]:
    """The `options` whose discriminator value is the one in the spec's example."""
    field = union.discriminator.property_name if union.discriminator else None
    if not (tags := [hint[field] for hint in hints if isinstance(hint, dict) and field in hint]):
        return []
    considered = options[:_MAX_CONSIDERED]
    return [each for each in considered if fixed_fields(schemas.resolve(each), schemas).get(field or "") == tags[0]]


def _is_tagged(union: Schema, option: Schema, target: Target) -> bool:
    return any(((name,), tag) == (target.path, target.member) for name, tag in tags_of(union, option).items())


def _serves(option: Schema, target: Target, schemas: Schemas) -> bool:
    """Whether `option` contains the target. It also counts if it only requires a field that the union defines."""
    shape = schemas.resolve(option)
    if target.path and target.path[0] in shape.required and target.path[0] not in (shape.properties or ()):
        return True
    return leads_to(option, target, schemas, is_input=True)


def misfit(option: Schema, hints: list[Any]) -> tuple[int, ...]:
    """A sort key for alternatives: the one that fits the spec's example first, null and the empty string last."""
    hint = hints[0] if hints else None
    is_empty = option.types == ("null",) or option.enum in ((None,), ("",))
    if hint is None:
        return is_empty, option.deprecated
    kind = kind_of(option, hints)
    if isinstance(hint, dict):
        missing = sum(name not in hint for name in option.required)
        return is_empty, kind != "object", missing, -len(hint.keys() & (option.properties or {}).keys())
    is_other_kind = kind != KINDS[type(hint)] and (kind, type(hint)) != ("number", int)
    return is_empty, is_other_kind, option.enum is not None and hint not in option.enum


def may_overlap(options: Sequence[Schema], schemas: Schemas) -> bool:
    types = (schemas.resolve(option).types or ("any", "any") for option in options)
    kinds = [kind.replace("integer", "number") for each in types for kind in each]
    return len(set(kinds)) < len(kinds)


def tags_of(union: Schema, option: Schema) -> dict[str, Any]:
    """The discriminator's field with the value that names `option`, if the union has one."""
    if not (union.discriminator and option.ref):
        return {}
    tag = next((tag for tag, ref in union.discriminator.mapping.items() if ref == option.ref), None)
    return {union.discriminator.property_name: tag or option.ref.rpartition("/")[2]}


def fixed_fields(option: Schema, schemas: Schemas) -> dict[str, Any]:
    enums = {name: schemas.resolve(field).enum or () for name, field in (option.properties or {}).items()}
    return {name: enum[0] for name, enum in enums.items() if len(enum) == 1}
