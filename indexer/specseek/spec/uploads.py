"""Gives an operation that takes a file a multipart body, however its generator declared the file."""

from msgspec.structs import replace

from specseek.spec.model import Body, Content, Operation
from specseek.spec.resolver import Schemas
from specseek.spec.schema import Schema
from specseek.spec.wire import FORM, MULTIPART, bare_type, is_json

FILE = Schema(types=("string",), format="binary")
_OPEN_TYPES = (FORM, "application/octet-stream", "*/*")
_FORM_FILE_PROPERTIES = {"contentdisposition", "filename", "length"}


def is_file(schema: Schema | None, schemas: Schemas) -> bool:
    """Whether a field of a multipart body is a file, or a list of files."""
    shapes = schemas.shapes(schema) if schema else []
    shapes = shapes + [inner for shape in shapes if shape.items for inner in schemas.shapes(shape.items)]
    # OpenAPI 3.1 marks a file with `contentMediaType` alone.
    return any(
        shape.format == "binary"
        or (shape.content_media_type and not shape.content_encoding and not is_json(shape.content_media_type))
        for shape in shapes
    )


def with_uploads(operation: Operation, schemas: Schemas) -> Operation:
    if operation.method not in ("POST", "PUT", "PATCH"):
        return operation
    if operation.body and (contents := _contents(operation.body.contents, schemas)) != operation.body.contents:
        operation = replace(operation, body=replace(operation.body, contents=contents))
    return _with_files_from_query(operation, schemas)


def _contents(contents: tuple[Content, ...], schemas: Schemas) -> tuple[Content, ...]:
    if any(bare_type(content.media_type) == MULTIPART for content in contents):
        return tuple(_with_fields(one, schemas) if bare_type(one.media_type) == MULTIPART else one for one in contents)
    first = contents[0]
    fields = (schemas.resolve(first.schema).properties or {}).values()
    if not (is_json(first.media_type) or bare_type(first.media_type) in _OPEN_TYPES):
        return contents
    if not any(_is_binary(field, schemas) for field in fields):
        return contents
    # In a named model, or next to plain fields, the spec may mean base64. The multipart type then comes last, so that
    # it is used only when a call passes a file.
    lists_parts = not first.schema.ref and all(field.ref or _is_binary(field, schemas) for field in fields)
    may_mean_base64 = (is_json(first.media_type) or bare_type(first.media_type) == FORM) and not lists_parts
    added = replace(first, media_type=MULTIPART)
    return (*contents, added) if may_mean_base64 else (added, *contents)


def _with_fields(content: Content, schemas: Schemas) -> Content:
    """Gives a form the field `file`, if the spec describes it as one file or as ASP.NET's `IFormFile`."""
    shape = schemas.resolve(content.schema)
    properties = shape.properties or {}
    if {name.lower() for name in properties} >= _FORM_FILE_PROPERTIES:
        members = _FORM_FILE_PROPERTIES | {"contenttype", "headers", "name"}
        others = {name: field for name, field in properties.items() if name.lower() not in members}
        return replace(content, schema=replace(shape, properties={"file": FILE, **others}, required=("file",)))
    if not properties and _is_binary(content.schema, schemas) and "boundary" not in content.media_type:
        schema = Schema(types=("object",), properties={"file": content.schema})
        return replace(content, schema=schema, examples=())
    return content


def _with_files_from_query(operation: Operation, schemas: Schemas) -> Operation:
    files = [one for one in operation.parameters if one.location == "query" and _is_binary(one.schema, schemas)]
    if not files:
        return operation
    body = operation.body or Body((Content(MULTIPART, Schema(types=("object",))),))
    form = next((one for one in body.contents if bare_type(one.media_type) in (MULTIPART, FORM)), None)
    if form is None:
        return operation
    added = Schema(
        properties={one.name: replace(one.schema, description=one.description) for one in files},
        required=tuple(one.name for one in files if one.required),
    )
    content = replace(form, media_type=MULTIPART, schema=Schema(all_of=(form.schema, added)))
    return replace(
        operation,
        parameters=tuple(one for one in operation.parameters if one not in files),
        body=replace(body, contents=(content,), required=body.required or bool(added.required)),
    )


def _is_binary(written: Schema, schemas: Schemas) -> bool:
    """A faster check than `is_file`, because it runs for every field of every body."""
    target = schemas.named.get(written.ref, written) if written.ref else written
    inner = [each.items or each for each in (target, *target.any_of, *target.one_of)]
    return any((schemas.named.get(each.ref, each) if each.ref else each).format == "binary" for each in inner)
