"""Multipart bodies: from named fields, from a list of parts, or already serialised by the script."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import httpx2
import msgspec

from specseek.gateway.files import OCTETS, data_of, is_bytes, is_file_value, is_named_file, replacing_files, type_of
from specseek.gateway.validation import Problems
from specseek.spec import Content, Encoding, Schema, Schemas, is_file, is_json, text_of, wire

FormPart = tuple[str, tuple[str | None, bytes, str | None]]  # name, (file name, data, media type)

_BOUNDARY = re.compile(rb"^--([\w'()+,./:=?-]{1,70})\r?$", re.MULTILINE)
_BOUNDARY_PARAMETER = re.compile(r';\s*boundary=("[^"]*"|[^;]*)', re.IGNORECASE)
_PART_NAME = re.compile(rb"""(?:\bname[*\d]*\s*=|content-id:)\s*"?(?:[\w-]*'[\w-]*')?([^";\r\n]*)""", re.IGNORECASE)
_REQUEST_LINE = re.compile(rb"^[ \t]*([A-Za-z]+) \S.* HTTP/\d|^(GET|POST|PUT|PATCH|DELETE|MERGE) \S+\r?$", re.MULTILINE)
_OVERRIDDEN = re.compile(rb"method(?:-override)?:\s*(\w+)", re.IGNORECASE)


def is_serialised(data: bytes) -> bool:
    """Whether the data is already a multipart body, with boundaries."""
    found = _BOUNDARY.search(data, 0, 2000)
    return bool(found and b"--" + found[1] + b"--" in data[-2000:])


def with_own_boundary(media_type: str, data: bytes) -> str:
    """The media type with the boundary that an already serialised body uses."""
    found = _BOUNDARY.search(data)
    boundary = found[1].decode() if found else ""
    stated = _BOUNDARY_PARAMETER.search(media_type)
    return media_type if stated and stated[1].strip('" ') == boundary else _with_boundary(media_type, boundary)


def names_in(data: bytes) -> list[str]:
    """The part names in an already serialised body. It also returns other text that looks like a part name."""
    return [unquote(name.decode(errors="replace")).replace("\\", "").strip() for name in _PART_NAME.findall(data)]


def batched_methods(media_type: str, data: bytes) -> list[str]:
    """The methods of the requests inside a batch body, such as OData's `$batch`."""
    if not media_type.lower().startswith("multipart/") or wire.bare_type(media_type) == wire.MULTIPART:
        return []
    methods = [(first or second).decode() for first, second in _REQUEST_LINE.findall(data)]
    if methods or b"application/http" in data.lower():
        return [*methods, *(method.decode() for method in _OVERRIDDEN.findall(data))] or ["POST"]
    return []


def parts_of(schemas: Schemas, content: Content, fields: dict[str, Any], problems: Problems) -> list[FormPart]:
    return [part for name, value in fields.items() for part in _parts(schemas, content, name, value, problems)]


def encode_parts(media_type: str, parts: list[FormPart]) -> tuple[str, bytes]:
    """The media type with its boundary, and the body."""
    boundary = _boundary_for(parts)
    headers = {"content-type": f"multipart/form-data; boundary={boundary}"}
    data = httpx2.Request("POST", "/", files=parts, headers=headers).read() or f"--{boundary}--\r\n".encode()
    return _with_boundary(media_type, boundary), data


def encode_unnamed(media_type: str, items: list[Any], problems: Problems) -> tuple[str, bytes]:
    """Like `encode_parts`, for parts that have an order but no names."""
    parts = []
    for item in items:
        usual = "application/json" if isinstance(item, dict | list) else "text/plain; charset=utf-8"
        part_type = _checked_type("a part", type_of(item) or OCTETS, problems) if is_file_value(item) else usual
        parts.append(f"\r\nContent-Type: {part_type}\r\n\r\n".encode() + data_of(item, problems) + b"\r\n")
    boundary = _boundary_for(parts)
    return _with_boundary(media_type, boundary), f"--{boundary}".encode().join([b"", *parts, b"--\r\n"])


def with_placeholders(schemas: Schemas, schema: Schema | None, value: Any) -> Any:
    """Replaces each file with a string, so that the value can be validated against its schema."""
    wants_file, takes_object = is_file(schema, schemas), _describes_content(schemas, schema)
    return replacing_files(value, lambda file: "file" if _is_upload(file, wants_file, takes_object) else file)


def holds_named_file(schemas: Schemas, schema: Schema, name: str, value: Any) -> bool:
    """Whether this field of a body is `{filename, content}`, and the spec has no object of that shape there."""
    return is_named_file(value) and not _describes_content(schemas, schemas.properties(schema).get(name))


def _parts(schemas: Schemas, content: Content, name: str, value: Any, problems: Problems) -> Iterator[FormPart]:
    encoding = content.encoding.get(name, Encoding())
    stated = encoding.content_type.partition(",")[0].strip()
    stated = "" if "*" in stated else stated
    schema = schemas.properties(content.schema).get(name)
    wants_file, takes_object = is_file(schema, schemas), _describes_content(schemas, schema)
    items = value if isinstance(value, list) and not is_json(stated) else [value]
    uploads = [_is_upload(item, wants_file, takes_object) for item in items]
    if (styled := wire.styled_field(name, encoding)) and not wants_file and not any(uploads):
        for key, _, text in (pair.partition("=") for pair in wire.query_pairs(styled, value)):
            yield unquote(key), (None, unquote(text).encode(), None)
        return
    for item, is_upload in zip(items, uploads, strict=True):
        if is_upload:
            file = item if isinstance(item, dict) else {}
            media_type = _checked_type(f"the file {name[:100]!r}", type_of(file) or stated or OCTETS, problems)
            yield name, (text_of(file.get("filename")) or name, data_of(item, problems), media_type)
        elif item is not None:
            usual = "application/json" if isinstance(item, dict | list) else None
            yield name, (None, text_of(item).encode(), stated or usual)


def _is_upload(item: Any, wants_file: bool, takes_object: bool) -> bool:
    if not is_file_value(item):
        return wants_file and not isinstance(item, dict | None)
    return wants_file or is_bytes(item) or is_bytes(item["content"]) or ("filename" in item and not takes_object)


def _describes_content(schemas: Schemas, schema: Schema | None) -> bool:
    shapes = schemas.shapes(schema) if schema else []
    return any("content" in schemas.properties(shape.items or shape) for shape in shapes)


def _checked_type(what: str, media_type: str, problems: Problems) -> str:
    if not media_type.isprintable():
        raise problems.error(f"the type of {what} has a control character")
    return media_type


def _boundary_for(parts: object) -> str:
    """The same parts give the same boundary, so an approval still matches when its run is replayed."""
    return hashlib.sha256(msgspec.msgpack.encode(parts)).hexdigest()[:40]


def _with_boundary(media_type: str, boundary: str) -> str:
    quoted = boundary if re.fullmatch(r"[\w.+-]+", boundary) else f'"{boundary}"'
    is_form = wire.bare_type(media_type) == wire.MULTIPART
    return f"{wire.MULTIPART if is_form else _BOUNDARY_PARAMETER.sub('', media_type).strip()}; boundary={quoted}"
