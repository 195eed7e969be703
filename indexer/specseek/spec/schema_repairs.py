"""Corrects the mistakes that generators make in schemas, where the intent is unambiguous."""

import re
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from specseek.spec.documents import DocumentSet
from specseek.spec.raw import Raw, sequence, text
from specseek.spec.schema import Schema

_COMPUTED = re.compile(
    r"[\w.]+\(\)|current_(?:timestamp|date|time|user)|localtimestamp|(?:nextval|timezone|current_setting)\(.*"
    r"|\(.*\w\(\).*\)|.*[')]::[\w \[\]]+",
    re.IGNORECASE,
)
_FILE_CLASS = re.compile(r"[/.](?:\w*MultipartFile|IFormFile|multipart\.File(?:Header|Part)|HttpPostedFileBase)$")
_NOT_OBJECTS = ("string", "number", "integer", "boolean", "array")


def names_a_file(ref: str) -> bool:
    """Whether the ref names a framework's class for uploaded files, which generators describe as a JSON object."""
    return bool(_FILE_CLASS.search(ref))


def drop_false_object_type(raw: Raw, fields: dict[str, Any], documents: DocumentSet) -> None:
    """Generators add `type: object` when reflection cannot tell the type, as for a union or an enum."""
    listed = (*sequence(raw.get("oneOf")), *sequence(raw.get("anyOf")), *sequence(raw.get("allOf")))
    parts = (documents.peek(part) for part in (*listed, *([raw] if "$ref" in raw else ())))
    members = [member for member in fields.get("enum") or () if member is not None]
    if (members and not any(isinstance(member, dict) for member in members)) or any(
        text(part.get("type")) in _NOT_OBJECTS for part in parts
    ):
        del fields["types"]


def move_enum_to_items(fields: dict[str, Any]) -> None:
    """An enum of plain values on an array must describe its items."""
    if not any(isinstance(member, list) for member in fields["enum"]):
        items, members = fields.get("items") or Schema(), fields.pop("enum")
        fields["items"] = items if items.enum or items.ref else replace(items, enum=members)


def unrequire_computed_columns(fields: dict[str, Any]) -> None:
    """Makes a column optional if the database fills it. Specs list it as required, with SQL as its default."""
    for name, field in fields["properties"].items():
        is_computed = type(field.default) is str and _COMPUTED.fullmatch(field.default[:200])
        if is_computed or (
            field.types == ("integer",) and "<pk/>" in field.description and "<fk " not in field.description
        ):
            fields["properties"][name] = replace(field, default=UNSET)
            fields["required"] = tuple(other for other in fields.get("required", ()) if other != name)
