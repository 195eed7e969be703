"""The fields that a query is about, and where an operation has them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from specseek.snippets.sections import Section
from specseek.snippets.shapes import fields_at, shapes_of
from specseek.spec import Schema, Schemas, text_of

_MAX_FOCUS = 16
_MAX_PATH = 20


class Focus(NamedTuple):
    """One field. `path` has only property names: it skips lists, maps and alternatives."""

    section: str  # a line of the signature: "query", "body", "returns", "params", "headers" or "cookies"
    path: tuple[str, ...]
    value: str = ""  # one of the field's enum values, or of its items'


class Target(NamedTuple):
    """A focus that exists in the spec. `path` is relative to the current schema, and is empty at the field itself."""

    path: tuple[str, ...]
    member: Any = None  # the enum value, with the type that it has in the spec
    hint: Any = None  # a value that the example uses if it is valid


Targets = tuple[Target, ...]


class Found(NamedTuple):
    section: Section
    target: Target
    shapes: list[Schema]  # of the field
    description: str


def locate(focus: Sequence[Focus], sections: Sequence[Section], schemas: Schemas) -> list[Found]:
    """Those of `focus` that exist, in their order. A value that the field's enum lacks is dropped."""
    by_name = {section.name: section for section in sections}
    found: list[Found] = []
    for name, written_path, value in focus[:_MAX_FOCUS]:
        section, path = by_name.get(name), tuple(written_path)
        if name == "query" and (whole := by_name.get("querystring")):
            section, path = whole, (*whole.descriptions, *path)
        if section is None or not 0 < len(path) <= _MAX_PATH:
            continue
        # A parameter can be sent even if it reuses the schema of a read-only field.
        parameter = (section.schema.properties or {}).get(path[0]) if section.descriptions else None
        start, rest = (parameter, path[1:]) if parameter else (section.schema, path)
        if fields := fields_at(start, rest, schemas, is_input=section.is_input):
            shapes = shapes_of(fields, schemas)
            target = Target(path, _member(value, shapes) if value else None)
            # An alternative with one value describes that value, and not the field.
            described = [schemas.resolve(fields[0]), *(shape for shape in shapes if len(shape.enum or ()) != 1)]
            texts = ["" if rest else section.descriptions[path[0]], *(shape.description for shape in described)]
            if not any(each.section is section and each.target == target for each in found):
                found.append(Found(section, target, shapes, next(filter(None, texts), "")))
    return found


def _member(value: str, shapes: list[Schema]) -> Any:
    """The enum value whose text or title is `value`."""
    spelt = (member for shape in shapes for member in shape.enum or () if text_of(member) == value)
    titled = (shape.enum[0] for shape in shapes if shape.enum and len(shape.enum) == 1 and shape.title == value)
    return next(spelt, next(titled, None))


def within(targets: Targets, name: str) -> Targets:
    """The targets below the property `name`, with paths relative to it."""
    return tuple([Target(path[1:], member, hint) for path, member, hint in targets if path and path[0] == name])


def leads_to(written: Schema, target: Target, schemas: Schemas, *, is_input: bool) -> bool:
    fields = fields_at(written, target.path, schemas, is_input=is_input)
    if target.member is None:
        return bool(fields)
    return any(target.member in (shape.enum or ()) for shape in shapes_of(fields, schemas))
