"""The subtypes of a discriminator, as alternatives that signatures and examples can show."""

from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

from msgspec import UNSET
from msgspec.structs import replace

from specseek.spec.resolver import ANYTHING, Schemas
from specseek.spec.schema import Discriminator, Schema
from specseek.spec.wire import text_of

_MAX_SUBTYPES = 60
_MAX_CACHED = 20_000


class _Cache:
    def __init__(self) -> None:
        self.lineages: dict[str, dict[str, None]] = {}
        self.shown: dict[tuple[object, ...], tuple[Schema, Schema]] = {}  # holds the input, so its id() stays valid


_caches: WeakKeyDictionary[Schemas, _Cache] = WeakKeyDictionary()


def with_subtypes(written: Schema, schemas: Schemas) -> Schema:
    """Resolves `written`. A base type gets its subtypes as alternatives, and each one gets its tag's value."""
    shape = schemas.resolve(written)
    if shape.discriminator is None:
        return shape
    cache = _caches.get(schemas) or _caches.setdefault(schemas, _Cache())
    lineage = _lineage(written, schemas, cache)
    if (entry := cache.shown.get(key := (id(shape), *lineage))) is None:
        if len(cache.shown) >= _MAX_CACHED:
            cache.shown.clear()
        if shape.one_of or shape.any_of:
            shown = _with_tagged_options(shape, shape.discriminator, schemas)
        else:
            shown = _as_union(shape, shape.discriminator, _subtypes(shape, lineage, schemas, cache))
        entry = cache.shown[key] = shape, shown
    return entry[1]


def _lineage(written: Schema, schemas: Schemas, cache: _Cache) -> dict[str, None]:
    """The named schemas that `written` is or extends, the most derived first."""
    names: dict[str, None] = {}
    if (name := written.ref) is not None:
        if name not in cache.lineages:
            cache.lineages[name] = {name: None}  # ends a cycle
            cache.lineages[name] = {name: None} | _lineage(schemas.named.get(name, ANYTHING), schemas, cache)
        names |= cache.lineages[name]
    for part in written.all_of:
        names |= _lineage(part, schemas, cache)
    return names


def _subtypes(shape: Schema, lineage: dict[str, None], schemas: Schemas, cache: _Cache) -> dict[str, Schema]:
    """The resolved and tagged subtypes, by name. A subtype inherits the mapping, but its siblings are left out."""
    assert shape.discriminator
    field, mapping = shape.discriminator.property_name, shape.discriminator.mapping
    families = {name: _lineage(Schema(ref=name), schemas, cache) for name in mapping.values()}
    base = next((name for name in lineage if any(name in family for family in families.values())), None)
    related = ((tag, name) for tag, name in mapping.items() if base is None or base in families[name])
    found: dict[str, Schema] = {}
    for tag, name in islice(related, _MAX_SUBTYPES):
        own = schemas.resolve(Schema(ref=name)).properties or {}
        is_unrelated = base is None and bool(lineage)  # the mapping names schemas that do not extend the base
        if name not in found and (is_unrelated or own.keys() >= (shape.properties or {}).keys()):
            parts = (shape, Schema(ref=name)) if is_unrelated else (Schema(ref=name),)
            if tagged := _tagged(Schema(all_of=parts), field, tag, schemas):
                found[name] = schemas.resolve(tagged)
    return found


def _tagged(written: Schema, field: str, tag: str, schemas: Schemas) -> Schema | None:
    """None if the schema does not allow this value for its tag."""
    shape = schemas.resolve(written)
    if field not in (shape.properties or ()) and shape.additional is False:
        return None
    declared = schemas.resolve((shape.properties or {}).get(field, ANYTHING))
    members: tuple[Any, ...] = declared.enum or (
        (int(tag),) if "integer" in declared.types and _is_int(tag) else (tag,)
    )
    value = next((member for member in members if text_of(member) == tag or len(members) == 1), UNSET)
    if value is UNSET:
        return None
    mark = Schema(properties={field: Schema(enum=(value,))}, required=(field,), discriminator=Discriminator(field))
    return Schema(all_of=(written, mark))


def _is_int(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < 20


def _as_union(shape: Schema, discriminator: Discriminator, subtypes: dict[str, Schema]) -> Schema:
    """The base's properties, with an alternative for each subtype that holds the properties it adds."""
    field, inherited = discriminator.property_name, shape.properties or {}
    if len(subtypes) < 2:
        only = next(iter(subtypes.values()), None)
        return replace(only, description=shape.description, examples=shape.examples or only.examples) if only else shape
    options = []
    for name, subtype in subtypes.items():
        fields = subtype.properties or {}
        own = {field: fields[field]} | {key: one for key, one in fields.items() if inherited.get(key) != one}
        required = tuple(key for key in subtype.required if key == field or key not in shape.required)
        options.append(replace(subtype, properties=own, required=required, title=name, discriminator=None))
    common = shape if inherited.keys() - {field} else replace(shape, properties=None, required=())
    return replace(common, any_of=tuple(options), discriminator=Discriminator(field))


def _with_tagged_options(union: Schema, discriminator: Discriminator, schemas: Schemas) -> Schema:
    field, tags = discriminator.property_name, {name: tag for tag, name in reversed(discriminator.mapping.items())}

    def tagged(option: Schema) -> Schema:
        shape = schemas.resolve(option)
        declared = schemas.resolve((shape.properties or {}).get(field, ANYTHING))
        if not (option.ref and shape.properties) or len(declared.enum or ()) == 1 or shape.one_of or shape.any_of:
            return option
        return _tagged(option, field, tags.get(option.ref) or option.ref.rpartition("/")[2], schemas) or option

    return replace(union, one_of=tuple(map(tagged, union.one_of)), any_of=tuple(map(tagged, union.any_of)))
