"""A merge patch whose schema names no fields. It has the shape of the record that the operation returns."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from specseek.snippets.focus import Focus
from specseek.snippets.shapes import fields_at
from specseek.spec import Content, Operation, Schema, Schemas


def is_untyped_patch(operation: Operation, schemas: Schemas) -> bool:
    content = _merge_patch(operation)
    if content is None or not (operation.success and operation.success.contents):
        return False
    shape = schemas.resolve(content.schema)
    return shape.additional is True and not (shape.properties or shape.one_of or shape.any_of)


def as_typed_patch(
    operation: Operation, focus: Sequence[Focus], schemas: Schemas
) -> tuple[Operation, list[Focus], dict[str, Any]]:
    """Gives the body the record's fields in `focus`. Returns the operation, the new focus and the headers to send."""
    content = _merge_patch(operation)
    assert content and operation.body and operation.success
    record = operation.success.contents[0].schema
    moved = [each._replace(section="body") if each.section == "returns" else each for each in focus]
    paths = [each.path for each in moved if each.section == "body" and each.path]
    if not (paths := [path for path in paths if fields_at(record, path, schemas, is_input=True)]):
        return operation, list(focus), {}
    typed = replace(content, schema=_partial(record, paths, schemas))
    return (
        replace(operation, body=replace(operation.body, contents=(typed,))),
        moved,
        {"Content-Type": content.media_type},
    )


def _merge_patch(operation: Operation) -> Content | None:
    """A strategic merge patch is preferred: it changes one item of a list, where a plain one replaces the list."""
    contents = operation.body.contents if operation.body and operation.method == "PATCH" else ()
    merging = [content for content in contents if "merge-patch+json" in content.media_type]
    return max(merging, key=lambda content: "strategic" in content.media_type, default=None)


def _partial(written: Schema, paths: Sequence[tuple[str, ...]], schemas: Schemas, *, is_item: bool = False) -> Schema:
    """Makes the fields along `paths` optional. List items keep their required fields, which identify them."""
    shape = schemas.resolve(written)
    if shape.items and not is_item:
        return replace(shape, items=_partial(shape.items, paths, schemas, is_item=True))
    properties = dict(shape.properties or {})
    for name in {path[0] for path in paths if path} & properties.keys():
        properties[name] = _partial(properties[name], [path[1:] for path in paths if path[:1] == (name,)], schemas)
    return replace(shape, properties=properties or None, required=shape.required if is_item else (), examples=())
