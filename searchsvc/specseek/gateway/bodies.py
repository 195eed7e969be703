"""Serialises a request's body in the media type that the spec asks for."""

from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET

from specseek.access import Pinned, pinned_error
from specseek.gateway import multipart
from specseek.gateway.endpoints import Endpoint
from specseek.gateway.files import (
    OCTETS,
    data_of,
    field_items,
    is_bytes,
    is_file_value,
    is_named_file,
    type_of,
    with_base64,
)
from specseek.gateway.messages import BYTES
from specseek.gateway.parameters import refuse_method_override
from specseek.gateway.pinning import pins_in, with_pins
from specseek.gateway.validation import Problems, fields_of, nested, parsed_or_kept
from specseek.spec import ANYTHING, Body, Content, Schema, Schemas, is_file, is_json, is_xml, wire, xml_text

FORM, MULTIPART = wire.FORM, wire.MULTIPART


class EncodedBody(NamedTuple):
    media_type: str
    content: bytes
    value: Any  # as the script gave it, with pinned values
    schema: Schema


def encode_body(endpoint: Endpoint, value: Any, asked: str, pinned: Pinned, problems: Problems) -> EncodedBody | None:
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
    encoded = _BodyEncoder(schemas, content, media_type, pinned, problems).encode(value)
    if pinned and (isinstance(encoded.value, str) or is_file_value(encoded.value)):  # a pin cannot be enforced in text
        for offered in body.contents if body else ():
            for name, pin in pins_in(schemas, offered.schema, pinned).items():
                raise pinned_error(name, pin)
    return encoded


def _needs_fields(schemas: Schemas, body: Body, pinned: Pinned, problems: Problems) -> bool:
    """Whether to send an object although the caller gave no body. The object has only the pinned fields, if any."""
    schema = body.contents[0].schema
    if (body.required and "object" in schemas.types(schema)) or pins_in(schemas, schema, pinned):
        return True
    if body.required:
        problems.add("the body is required")
    return False


def _choose(endpoint: Endpoint, value: Any, asked: str, problems: Problems) -> tuple[Content, str]:
    schemas, body = endpoint.api.schemas, endpoint.operation.body
    contents = body.contents if body else (Content("*/*", ANYTHING),)
    fitting = [one for one in contents if asked and fnmatchcase(wire.bare_type(asked), wire.bare_type(one.media_type))]
    chosen = min(fitting, key=lambda one: one.media_type.count("*")) if fitting else None
    # Agents often set a JSON Content-Type out of habit, whatever the API accepts.
    is_habit = is_json(asked) and problems.enabled
    if chosen and not (is_habit and _holds_upload(schemas, chosen, value) and _offers_multipart(contents)):
        return chosen, asked
    content = min(contents, key=lambda content: _mismatch(schemas, content, value))
    # A URL-encoded form cannot contain a file, so the spec must have omitted multipart.
    is_form = wire.bare_type(content.media_type) == FORM
    if _holds_upload(schemas, content, value) and (is_form or wire.bare_type(asked) == MULTIPART):
        return content, MULTIPART
    takes_records = isinstance(value, list) and wire.is_json_lines(content.media_type)
    if asked and not (is_habit and (isinstance(value, dict) or takes_records)):
        problems.add(f"its body is {' or '.join(content.media_type for content in contents)}, not {asked[:100]}")
        return Content(asked, ANYTHING), asked
    if "*" not in content.media_type:
        return content, content.media_type
    if is_json(content.media_type) or not (is_file_value(value) or isinstance(value, str)):
        return content, MULTIPART if content.media_type.startswith("multipart") else "application/json"
    if isinstance(value, dict):
        return content, type_of(value) or OCTETS
    return content, "application/json" if "object" in schemas.types(content.schema) else "text/plain; charset=utf-8"


def _offers_multipart(contents: tuple[Content, ...]) -> bool:
    return any(wire.bare_type(content.media_type) == MULTIPART for content in contents)


def _holds_upload(schemas: Schemas, content: Content, value: Any) -> bool:
    items = field_items(value) if isinstance(value, dict) else ()
    return any(multipart.holds_named_file(schemas, content.schema, name, item) for name, item in items)


def _mismatch(schemas: Schemas, content: Content, value: Any) -> int:
    essence, types = wire.bare_type(content.media_type), schemas.types(content.schema)
    structured = is_json(essence) or essence == FORM or essence.startswith("multipart/") or wire.is_json_lines(essence)
    if is_bytes(value):
        return 2 * structured + (not fnmatchcase(type_of(value), essence))
    if isinstance(value, dict) and any(is_file_value(item) for _, item in field_items(value)):
        return not essence.startswith("multipart/")
    if essence == "application/json-patch+json" and len(types) < 2:
        return -1 if isinstance(value, list) else 1
    if isinstance(value, str) and essence.startswith("text/plain") and parsed_or_kept(value) is value:
        return -1
    if isinstance(value, str) and wire.is_json_lines(essence):
        return 0
    if isinstance(value, str):
        return structured and not (is_json(essence) and (types <= {"string"} or parsed_or_kept(value) is not value))
    kind = "object" if isinstance(value, dict) else "array" if isinstance(value, list) else None
    is_other_kind = bool(kind and types and kind not in types) and not wire.is_json_lines(essence)
    return 2 * (not structured and "*" not in essence) + is_other_kind


class _BodyEncoder:
    def __init__(self, schemas: Schemas, content: Content, media_type: str, pinned: Pinned, problems: Problems) -> None:
        self._schemas, self._content, self._media_type = schemas, content, media_type
        self._pinned, self._problems = pinned, problems
        self._schema, self._types = content.schema, schemas.types(content.schema)

    def encode(self, value: Any) -> EncodedBody:
        essence = wire.bare_type(self._media_type)
        if wire.is_json_lines(essence):
            return self._as_lines(value)
        if is_json(essence):
            return self._as_json(value)
        if essence == FORM and not (isinstance(value, list) and "array" in self._types):
            return self._as_form(value)
        if essence.startswith("multipart/"):
            return self._as_multipart(value)
        if not isinstance(value, dict | list) or is_file_value(value):
            return self._encoded(data_of(value, self._problems), value)
        if is_xml(essence) and self._types != {"string"}:
            return self._as_xml(value)
        # JSON is valid YAML. A spec also means JSON if it gives plain text an object schema, or a form an array schema.
        if not ("yaml" in essence or self._types & {"object", "array"}):
            raise self._problems.error(f"a body of type {essence} must be a string or bytes")
        return self._as_json(value)

    def _encoded(self, data: bytes, value: Any, media_type: str = "") -> EncodedBody:
        return EncodedBody(media_type or self._media_type, data, value, self._schema)

    def _as_json(self, value: Any) -> EncodedBody:
        if is_bytes(value) and "string" not in self._types:
            value = data_of(value, self._problems).decode(errors="replace")
        if isinstance(value, str) and "string" not in self._types:  # the script has called JSON.stringify itself
            parsed = parsed_or_kept(value)
            value = parsed if self._types or isinstance(parsed, dict | list) else value
        plain = value = with_pins(self._schemas, self._schema, value, self._pinned)
        data = msgspec.json.encode(value)
        if BYTES.encode() in data:
            data = msgspec.json.encode(plain := with_base64(value))
        self._problems.check("body", self._schema, plain, as_text=False)
        return self._encoded(data, value)

    def _as_lines(self, value: Any) -> EncodedBody:
        """The schema may describe one record, the list of records, or the whole text."""
        record = self._schemas.resolve(self._schema).items or (ANYTHING if "string" in self._types else self._schema)
        record = ANYTHING if record is self._schema and self._types == {"array"} else record
        if isinstance(value, str) or is_bytes(value) or is_named_file(value):
            data = data_of(value, self._problems)
            if not self._pinned:
                return self._encoded(data, value)
            lines = (line.strip("\x1e \r") for line in data.decode(errors="replace").split("\n"))
            value = [parsed_or_kept(line) for line in lines if line]
        given = value if isinstance(value, list) else [value]
        records = [with_pins(self._schemas, record, one, self._pinned) for one in given]
        plain = with_base64(records)
        for number, one in enumerate(plain):
            self._problems.check(f"body.{number}", record, one, as_text=False)
        return self._encoded(wire.json_lines(self._media_type, plain), records)

    def _as_xml(self, value: Any) -> EncodedBody:
        value = with_pins(self._schemas, self._schema, value, self._pinned)
        self._problems.check("body", self._schema, plain := with_base64(value), as_text=True)
        return self._encoded(xml_text(plain, self._schema, self._schemas).encode(), value)

    def _as_form(self, value: Any) -> EncodedBody:
        is_serialised = isinstance(value, str)
        if is_serialised and self._types == {"string"} and not self._pinned:
            self._guard(list(fields_of(value).items()))
            return self._encoded(value.encode(), value)
        fields = self._fields(fields_of(value) if is_serialised else value)
        self._check_fields(fields)
        text = "&".join(
            wire.form_pairs(Content(FORM, ANYTHING) if is_serialised else self._content, with_base64(fields))
        )
        self._guard(list(fields_of(text).items()))
        return self._encoded(text.encode(), fields)

    def _as_multipart(self, value: Any) -> EncodedBody:
        properties = self._schemas.properties(self._schema)
        is_whole = not isinstance(value, dict) or (is_file_value(value) and "content" not in properties)
        if not is_whole or (isinstance(value, dict) and value.keys() == {"content"}):
            return self._as_named_parts(value)
        files = [name for name, field in properties.items() if is_file(field, self._schemas)]
        if len(files) == 1:
            return self._as_named_parts({files[0]: value})
        if not isinstance(value, list) and multipart.is_serialised(data := data_of(value, self._problems)):
            self._guard([(name, None) for name in multipart.names_in(data)])
            return self._encoded(data, value, multipart.with_own_boundary(self._media_type, data))
        if wire.bare_type(self._media_type) == MULTIPART:
            return self._as_named_parts(value) if properties else self._as_file(value)
        self._pinned.guard_within(value)
        items = value if isinstance(value, list) else [value]
        media_type, data = multipart.encode_unnamed(self._media_type, items, self._problems)
        return self._encoded(data, value, media_type)

    def _as_file(self, value: Any) -> EncodedBody:
        """If the spec names no part, the part is named `file`, which most servers expect."""
        self._pinned.guard_within(value)
        content = Content(MULTIPART, Schema(properties={"file": Schema(format="binary")}))
        parts = multipart.parts_of(self._schemas, content, {"file": value}, self._problems)
        media_type, data = multipart.encode_parts(self._media_type, parts)
        return self._encoded(data, value, media_type)

    def _as_named_parts(self, value: Any) -> EncodedBody:
        schemas, fields, properties = self._schemas, self._fields(value), self._schemas.properties(self._schema)
        placeholders = {
            name: multipart.with_placeholders(schemas, properties.get(name), item) for name, item in fields.items()
        }
        self._check_fields(placeholders)
        parts = multipart.parts_of(schemas, self._content, fields, self._problems)
        self._guard([(name, data[:1000].decode(errors="replace")) for name, (_, data, _) in parts])
        media_type, data = multipart.encode_parts(self._media_type, parts)
        return self._encoded(data, fields, media_type)

    def _fields(self, value: Any) -> dict[str, Any]:
        fields = with_pins(self._schemas, self._schema, value, self._pinned)
        if not isinstance(fields, dict) or is_bytes(fields):
            essence = wire.bare_type(self._media_type)
            raise self._problems.error(f"a body of type {essence} must be an object of its fields")
        return fields

    def _check_fields(self, fields: dict[str, Any]) -> None:
        if not self._types or "object" in self._types:  # any other type says nothing about a form's fields
            self._problems.check(
                "body", self._schema, nested(fields, self._schemas.properties(self._schema)), as_text=True
            )

    def _guard(self, fields: list[tuple[str, Any]]) -> None:
        for name, value in fields:
            refuse_method_override(name)
            self._pinned.guard(name, value)
