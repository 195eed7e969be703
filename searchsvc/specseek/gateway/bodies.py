"""A request's body as bytes, in the media type that the spec asks for."""

import base64
import hashlib
import mimetypes
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple
from urllib.parse import unquote

import httpx2
import msgspec
from msgspec import UNSET

from specseek.access import Pinned, pinned_error
from specseek.gateway.endpoints import Endpoint
from specseek.gateway.messages import BYTES
from specseek.gateway.parameters import refuse_method_override
from specseek.gateway.validation import Problems, fields_of, nested, parsed_or_kept
from specseek.spec import Body, Content, Encoding, Schema, Schemas, is_json, text_of, wire

FORM = "application/x-www-form-urlencoded"
OCTETS = "application/octet-stream"
_ANYTHING = Schema()
_FILE_KEYS = {"filename", "content", "type"}

Part = tuple[str, tuple[str | None, bytes, str | None]]  # name, (file name, data, media type)


class Encoded(NamedTuple):
    media_type: str
    content: bytes
    value: Any  # as the script gave it, with pinned values
    schema: Schema


def encode_body(endpoint: Endpoint, value: Any, asked: str, pinned: Pinned, problems: Problems) -> Encoded | None:
    """`asked` is the request's own Content-Type, if it has one."""
    schemas, body = endpoint.api.schemas, endpoint.operation.body
    if value is None and not (body and "null" in schemas.types(body.contents[0].schema)):
        value = UNSET
    if body is None and value not in (UNSET, {}, ""):
        problems.add("it takes no body")
    elif body is None or (value is UNSET and not _needs_fields(schemas, body, pinned, problems)):
        return None
    value = {} if value is UNSET else value
    content, media_type = _choose(endpoint, value, asked, problems)
    essence = _essence(media_type)
    if is_json(essence):
        encoded = _as_json(schemas, content, media_type, value, pinned, problems)
    elif essence == FORM or essence.startswith("multipart/"):
        encoded = _as_fields(schemas, content, media_type, value, pinned, problems)
    elif isinstance(value, dict | list) and not _is_file(value):
        # JSON is YAML too, and is what a spec means by plain text with an object's schema.
        if "xml" in essence or not ("yaml" in essence or schemas.types(content.schema) & {"object", "array"}):
            raise problems.error(f"a body of type {essence} is given as a string or as bytes")
        encoded = _as_json(schemas, content, media_type, value, pinned, problems)
    else:
        encoded = Encoded(media_type, _data_of(value, problems), value, content.schema)
    if pinned and (isinstance(encoded.value, str) or _is_file(encoded.value)):  # a pin cannot be enforced inside text
        for offered in body.contents if body else ():
            for name, pin in _pins_in(schemas, offered.schema, pinned).items():
                raise pinned_error(name, pin)
    return encoded


def described(value: Any) -> Any:
    """With binary data as its size and hash, for a person to read."""

    def summary(file: dict[str, Any]) -> Any:
        try:
            data = base64.b64decode(file[BYTES], validate=True)
        except (KeyError, TypeError, ValueError):
            return file
        return file | {BYTES: f"{len(data)} bytes, SHA-256 {hashlib.sha256(data).hexdigest()}"}

    return _replacing_files(value, summary)


def _needs_fields(schemas: Schemas, body: Body, pinned: Pinned, problems: Problems) -> bool:
    """Whether a body that was left out is to be sent as an object without fields of the caller's."""
    schema = body.contents[0].schema
    if (body.required and "object" in schemas.types(schema)) or _pins_in(schemas, schema, pinned):
        return True
    if body.required:
        problems.add("the body is required")
    return False


def _choose(endpoint: Endpoint, value: Any, asked: str, problems: Problems) -> tuple[Content, str]:
    contents = endpoint.operation.body.contents if endpoint.operation.body else (Content("*/*", _ANYTHING),)
    if asked:
        fitting = [content for content in contents if fnmatchcase(_essence(asked), _essence(content.media_type))]
        if fitting:
            return min(fitting, key=lambda content: content.media_type.count("*")), asked
        # Agents add this header out of habit, whatever the API takes.
        if not (is_json(asked) and problems.enabled and isinstance(value, dict)):
            problems.add(f"its body is {' or '.join(content.media_type for content in contents)}, not {asked[:100]}")
            return Content(asked, _ANYTHING), asked
    content = min(contents, key=lambda content: _misfit(endpoint.api.schemas, content, value))
    if "*" not in content.media_type:
        return content, content.media_type
    if is_json(content.media_type) or not (_is_file(value) or isinstance(value, str)):
        return content, "multipart/form-data" if content.media_type.startswith("multipart") else "application/json"
    if isinstance(value, dict):
        return content, _type_of(value) or OCTETS
    is_object = "object" in endpoint.api.schemas.types(content.schema)
    return content, "application/json" if is_object else "text/plain; charset=utf-8"


def _misfit(schemas: Schemas, content: Content, value: Any) -> int:
    essence, types = _essence(content.media_type), schemas.types(content.schema)
    structured = is_json(essence) or essence == FORM or essence.startswith("multipart/")
    if _is_bytes(value):
        return 2 * structured + (not fnmatchcase(_type_of(value), essence))
    if isinstance(value, dict) and any(_is_bytes(item) or _is_file(item) for item in _field_items(value)):
        return not essence.startswith("multipart/")
    if essence == "application/json-patch+json" and len(types) < 2:
        return -1 if isinstance(value, list) else 1
    if isinstance(value, str) and essence.startswith("text/plain") and parsed_or_kept(value) is value:
        return -1
    if isinstance(value, str):
        return structured and not (is_json(essence) and (types <= {"string"} or parsed_or_kept(value) is not value))
    kind = "object" if isinstance(value, dict) else "array" if isinstance(value, list) else None
    return 2 * (not structured and "*" not in essence) + bool(kind and types and kind not in types)


def _as_json(
    schemas: Schemas, content: Content, media_type: str, value: Any, pinned: Pinned, problems: Problems
) -> Encoded:
    types = schemas.types(content.schema)
    if _is_bytes(value) and "string" not in types:
        value = _data_of(value, problems).decode(errors="replace")
    if isinstance(value, str) and "string" not in types:  # the script has called JSON.stringify itself
        parsed = parsed_or_kept(value)
        value = parsed if types or isinstance(parsed, dict | list) else value
    value = _with_pins(schemas, content.schema, value, pinned)
    data = msgspec.json.encode(value)
    plain = value
    if BYTES.encode() in data:  # JSON carries bytes as base64
        plain = _replacing_files(value, lambda file: file.get(BYTES, file))
        data = msgspec.json.encode(plain)
    problems.check("body", content.schema, plain, as_text=False)
    return Encoded(media_type, data, value, content.schema)


def _as_fields(
    schemas: Schemas, content: Content, media_type: str, value: Any, pinned: Pinned, problems: Problems
) -> Encoded:
    is_form = _essence(media_type) == FORM
    spelt = is_form and isinstance(value, str)
    fields = _with_pins(schemas, content.schema, fields_of(value) if spelt else value, pinned)
    if not isinstance(fields, dict) or _is_bytes(fields):
        raise problems.error(f"a body of type {_essence(media_type)} is given as an object of its fields")
    properties = schemas.properties(content.schema)
    checked = {
        name: item if is_form else _stand_in(schemas, properties.get(name), item) for name, item in fields.items()
    }
    problems.check("body", content.schema, nested(checked, properties), as_text=True)
    if is_form:
        plain = _replacing_files(fields, lambda file: file.get(BYTES, file))
        text = "&".join(wire.form_pairs(Content(FORM, _ANYTHING) if spelt else content, plain))
        _guard_fields(list(fields_of(text).items()), pinned)
        return Encoded(media_type, text.encode(), fields, content.schema)
    parts = [part for name, item in fields.items() for part in _parts(schemas, content, name, item, problems)]
    _guard_fields([(name, data[:1000].decode(errors="replace")) for name, (_, data, _) in parts], pinned)
    # The same parts give the same bytes, so an approval still fits when its run is replayed.
    boundary = hashlib.sha256(msgspec.msgpack.encode(parts)).hexdigest()[:40]
    media_type = f"{_essence(media_type)}; boundary={boundary}"
    headers = {"content-type": f"multipart/form-data; boundary={boundary}"}
    data = httpx2.Request("POST", "/", files=parts, headers=headers).read() or f"--{boundary}--\r\n".encode()
    return Encoded(media_type, data, fields, content.schema)


def _guard_fields(fields: list[tuple[str, Any]], pinned: Pinned) -> None:
    for name, value in fields:
        refuse_method_override(name)
        pinned.guard(name, value)


def _parts(schemas: Schemas, content: Content, name: str, value: Any, problems: Problems) -> Iterator[Part]:
    encoding = content.encoding.get(name, Encoding())
    stated = encoding.content_type.partition(",")[0].strip()
    stated = "" if "*" in stated else stated
    wants_file = _wants_file(schemas, schemas.properties(content.schema).get(name))
    items = value if isinstance(value, list) and not is_json(stated) else [value]
    if (styled := wire.styled_field(name, encoding)) and not wants_file and not any(map(_is_bytes, items)):
        for key, _, text in (pair.partition("=") for pair in wire.query_pairs(styled, value)):
            yield unquote(key), (None, unquote(text).encode(), None)
        return
    for item in (item for item in items if item is not None):
        if (
            _is_bytes(item)
            or (wants_file and not isinstance(item, dict))
            or (_is_file(item) and (wants_file or _is_bytes(item["content"])))
        ):
            file = item if isinstance(item, dict) else {}
            media_type = _type_of(file) or stated or OCTETS
            if not media_type.isprintable():
                raise problems.error(f"the type of the file {name[:100]!r} has a control character")
            yield name, (text_of(file.get("filename")) or name, _data_of(item, problems), media_type)
        else:
            usual = "application/json" if isinstance(item, dict | list) else None
            yield name, (None, text_of(item).encode(), stated or usual)


def _wants_file(schemas: Schemas, schema: Schema | None) -> bool:
    shapes = schemas.shapes(schema) if schema else []
    shapes = shapes + [inner for shape in shapes if shape.items for inner in schemas.shapes(shape.items)]
    # OpenAPI 3.1 says it with `contentMediaType` alone.
    return any(
        shape.format == "binary"
        or (shape.content_media_type and not shape.content_encoding and not is_json(shape.content_media_type))
        for shape in shapes
    )


def _stand_in(schemas: Schemas, schema: Schema | None, value: Any) -> Any:
    """A file as the string that its schema describes."""
    wants_file = _wants_file(schemas, schema)
    return _replacing_files(value, lambda file: "file" if wants_file or _is_bytes(file.get("content", file)) else file)


def _replacing_files(value: Any, replace: Callable[[dict[str, Any]], Any]) -> Any:
    if _is_file(value) and (replaced := replace(value)) is not value:
        return replaced
    if isinstance(value, dict):
        return {name: _replacing_files(item, replace) for name, item in value.items()}
    return [_replacing_files(item, replace) for item in value] if isinstance(value, list) else value


def _with_pins(schemas: Schemas, schema: Schema, value: Any, pinned: Pinned) -> Any:
    pinned.guard_within(value)
    return value | _pins_in(schemas, schema, pinned) if pinned and isinstance(value, dict) else value


def _pins_in(schemas: Schemas, schema: Schema, pinned: Pinned) -> dict[str, Any]:
    """The pinned values of the schema's own properties, each in the property's type."""
    pins = {}
    for name, inner in schemas.properties(schema).items() if pinned else ():
        if (pin := pinned.get(name)) is not None and not schemas.shapes(inner)[0].read_only:
            types = schemas.types(inner)
            pins[name] = pin if not types else text_of(pin) if "string" in types else parsed_or_kept(text_of(pin))
    return pins


def _field_items(fields: dict[str, Any]) -> Iterator[Any]:
    for value in fields.values():
        yield from value if isinstance(value, list) else [value]


def _is_bytes(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get(BYTES), str)


def _is_file(value: Any) -> bool:
    return _is_bytes(value) or (isinstance(value, dict) and "content" in value and value.keys() <= _FILE_KEYS)


def _data_of(value: Any, problems: Problems) -> bytes:
    if _is_bytes(value):
        try:
            return base64.b64decode(value[BYTES], validate=True)
        except ValueError:
            raise problems.error(f"{BYTES} holds something other than base64") from None
    return _data_of(value["content"], problems) if _is_file(value) else text_of(value).encode()


def _type_of(file: dict[str, Any]) -> str:
    return text_of(file.get("type")) or mimetypes.guess_type(text_of(file.get("filename")))[0] or ""


def _essence(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()
