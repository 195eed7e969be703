"""Converts schema objects of any OpenAPI version to `Schema`. Each ref's target is converted once, and named."""

import json
import os
import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from specseek.spec.documents import SCHEMA_SECTIONS, DocumentSet, RefTarget
from specseek.spec.inheritance import Inheritance
from specseek.spec.lifecycle import LIFECYCLE_KEYS, stability_of, sunset_of
from specseek.spec.pointers import keys_of, pointer_to
from specseek.spec.raw import Raw, flag, is_ref, sequence, table, text, texts
from specseek.spec.resolver import ANYTHING, NOTHING
from specseek.spec.schema import Discriminator, Schema, Xml
from specseek.spec.schema_repairs import (
    drop_false_object_type,
    move_enum_to_items,
    names_a_file,
    unrequire_computed_columns,
)
from specseek.spec.uploads import FILE
from specseek.spec.urls import is_url, origin_of

NULL = Schema(types=("null",))
_TYPES = {name: (name,) for name in ("string", "number", "integer", "boolean", "array", "object", "null")}
_TYPES |= {"file": ("string",), "__file": ("string",), "int": ("integer",), "long": ("integer",), "bool": ("boolean",)}
_TYPES |= {"float": ("number",), "double": ("number",)}
_FILE_TYPES = ("file", "File", "__file")
_UNQUOTED: dict[str, Any] = {"integer": int, "number": int | float, "boolean": bool}
_NAMED_NUMBER = re.compile(r"^(-?\d+)\s*[(=:：-]\s*[^\d\s].*")  # as in "1 (Active)" and "1 = Active"
_ANNOTATIONS = frozenset(
    ("title", "description", "default", "examples", "read_only", "write_only", "deprecated", "sunset", "stability")
)
# Keywords whose meaning depends on their sibling keywords.
_CONTEXTUAL = LIFECYCLE_KEYS | {"const", "discriminator"}
_CONTEXTUAL |= {"nullable", "x-nullable", "exclusiveMinimum", "exclusiveMaximum"}


def _types(value: Any) -> tuple[str, ...]:
    if type(value) is str:
        return _TYPES.get(value) or _TYPES.get(value.lower(), ())
    # In YAML, `[string, null]` contains a null value, and not the string "null".
    names = ("null" if name is None else text(name) for name in sequence(value))
    return tuple(dict.fromkeys(known for name in names for known in _types(name)))


def _number(value: Any) -> int | float | None:
    return value if type(value) in (int, float) else None


def _count(value: Any) -> int | None:
    return int(value) if type(value) in (int, float) and 0 <= value < 2**63 else None


class SchemaReader:
    def __init__(self, documents: DocumentSet) -> None:
        self._documents = documents
        self._root = documents.root
        root = table(self._root.data)
        self._components = table(table(root.get("components")).get("schemas")) or table(root.get("definitions"))
        self._names: dict[tuple[str, str], str] = {}
        self._aliases = self._component_aliases()
        self._inheritance = Inheritance(documents, self._components)
        self._pending: list[tuple[str, Any]] = []
        self._taken: set[str] = set()
        self._keywords: dict[str, tuple[str, Callable[[Any], Any]]] = {
            "type": ("types", _types),
            "format": ("format", text),
            "title": ("title", text),
            "description": ("description", text),
            "enum": ("enum", self._values),
            "default": ("default", lambda value: value),
            "properties": ("properties", self._properties),
            "required": ("required", lambda names: texts(sequence(names))),
            "additionalProperties": ("additional", self._additional),
            "items": ("items", lambda items: self._any_of(items) if type(items) is list else self.read(items)),
            "allOf": ("all_of", self._each),
            "oneOf": ("one_of", self._each),
            "anyOf": ("any_of", self._each),
            "not": ("excluded", self._excluded),
            "minimum": ("minimum", _number),
            "maximum": ("maximum", _number),
            "multipleOf": ("multiple_of", lambda value: value if (_number(value) or 0) > 0 else None),
            "minLength": ("min_length", _count),
            "maxLength": ("max_length", _count),
            "pattern": ("pattern", _pattern),
            "minItems": ("min_items", _count),
            "maxItems": ("max_items", _count),
            "uniqueItems": ("unique_items", flag),
            "minProperties": ("min_properties", _count),
            "maxProperties": ("max_properties", _count),
            "readOnly": ("read_only", flag),
            "writeOnly": ("write_only", flag),
            "deprecated": ("deprecated", flag),
            "x-extensible-enum": ("extensible_enum", self._values),
            "prefixItems": ("prefix_items", self._each),
            "contains": ("contains", self.read),
            "minContains": ("min_contains", _count),
            "maxContains": ("max_contains", _count),
            "unevaluatedItems": ("unevaluated_items", self.read),
            "patternProperties": ("pattern_properties", self._properties),
            "propertyNames": ("property_names", self.read),
            "unevaluatedProperties": ("unevaluated_properties", self.read),
            "dependentRequired": ("dependent_required", lambda raw: {k: texts(v) for k, v in table(raw).items()}),
            "dependentSchemas": ("dependent_schemas", self._properties),
            "if": ("condition", self.read),
            "then": ("then", self.read),
            "else": ("otherwise", self.read),
            "contentMediaType": ("content_media_type", text),
            "contentEncoding": ("content_encoding", text),
            "contentSchema": ("content_schema", self.read),
            "xml": ("xml", _xml),
        }

    def read(self, raw: Any) -> Schema:
        if type(raw) is not dict:
            return NOTHING if raw is False else ANYTHING
        fields: dict[str, Any] = {}
        keywords = self._keywords
        for key, value in raw.items():
            if key in keywords:
                field, convert = keywords[key]
                fields[field] = convert(value)
            elif key in ("$ref", "$dynamicRef") and type(value) is str:
                if names_a_file(value):
                    return replace(FILE, description=text(raw.get("description")))
                fields["ref"] = self._name(self._documents.lookup(raw, value))
        if "properties" in fields or fields.get("types") in (("object",), ("array",)):
            self._repair(raw, fields)
        if fields.get("enum") and len(fields.get("types", ())) == 1:
            fields["enum"] = _enum_as_declared(fields["enum"], fields["types"][0])
        if "example" in raw or "examples" in raw:
            fields["examples"] = (*([raw["example"]] if "example" in raw else ()), *sequence(raw.get("examples")))
        if raw.get("type") in _FILE_TYPES or fields.get("content_media_type") == "application/octet-stream":
            fields["format"] = "byte" if "contentEncoding" in raw else "binary"
        if "properties" in raw and is_ref(raw["properties"]):
            fields["all_of"] = (*fields.get("all_of", ()), self._moved_properties(raw["properties"]))
        if not _CONTEXTUAL.isdisjoint(raw):
            self._add_contextual(raw, fields)
        return Schema(**fields)

    def named(self) -> dict[str, Schema]:
        """Every schema that the schemas read so far refer to, directly or indirectly."""
        named = {}
        while self._pending:
            name, raw = self._pending.pop()
            named[name] = self.read(raw)
        return dict(sorted(named.items()))

    def _repair(self, raw: Raw, fields: dict[str, Any]) -> None:
        if fields.get("properties"):
            unrequire_computed_columns(fields)
        elif fields.get("types") == ("object",) and len(fields) > 1:
            drop_false_object_type(raw, fields, self._documents)
        elif fields.get("enum") and fields.get("types") == ("array",):
            move_enum_to_items(fields)

    def _values(self, raw: Any) -> tuple[Any, ...] | None:
        return tuple(self._documents.listed(raw)) or None

    def _each(self, raws: Any) -> tuple[Schema, ...]:
        return tuple(map(self.read, sequence(raws)))

    def _any_of(self, raws: list[Any]) -> Schema:
        return self.read(raws[0]) if len(raws) == 1 else Schema(any_of=self._each(raws))

    def _properties(self, raws: Any) -> dict[str, Schema] | None:
        if not table(raws) or is_ref(raws):
            return None
        return dict(zip(raws, map(self.read, raws.values()), strict=True))

    def _moved_properties(self, holder: Raw) -> Schema:
        """Turns `properties: {$ref: ...}` into a base schema, so that it is converted once and may be recursive."""
        target = self._documents.lookup(holder, holder["$ref"])
        return Schema(ref=self._name(target and target._replace(node={"properties": target.node})))

    def _additional(self, raw: Any) -> Schema | bool:
        return self.read(raw) if type(raw) is dict else raw is not False

    def _excluded(self, raw: Any) -> Schema | None:
        """Ignores a `not` whose ref is broken, because it would reject every value."""
        schema = self.read(raw)
        return None if not isinstance(raw, dict | bool) or (is_ref(raw) and schema.ref is None) else schema

    def _add_contextual(self, raw: Raw, fields: dict[str, Any]) -> None:
        if "const" in raw:
            fields["enum"] = (raw["const"],)
        for key, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
            if key in raw:
                fields[f"exclusive_{bound}"] = fields.pop(bound, None) if raw[key] is True else _number(raw[key])
        if "discriminator" in raw:
            fields["discriminator"] = self._discriminator(raw)
        fields.update(sunset=sunset_of(raw), stability=stability_of(raw))
        if flag(raw.get("nullable", raw.get("x-nullable"))):
            _allow_null(fields)

    def _discriminator(self, raw: Raw) -> Discriminator | None:
        written = raw["discriminator"]
        property_name = text(written) or text(table(written).get("propertyName"))
        stated = table(table(written).get("mapping"))
        mapping = self._mapping(raw, stated)
        if property_name and not ("oneOf" in raw or "anyOf" in raw):
            # A subtype that `mapping` omits uses its own name as the tag, unless it is only a base for other subtypes.
            implied = self._mapping(raw, self._inheritance.subtypes(raw, property_name, only_leaves=bool(stated)))
            listed = set(mapping.values())
            mapping |= {tag: name for tag, name in implied.items() if tag not in mapping and name not in listed}
        return Discriminator(property_name, mapping) if property_name else None

    def _mapping(self, raw: Raw, stated: Raw) -> dict[str, str]:
        mapping = {}
        for value, ref in stated.items():
            ref = self._component_pointer(ref) if text(ref) in self._components else text(ref)
            target = self._documents.find(raw, ref) if ref else ""
            if isinstance(target, RefTarget) and (name := self._name(target)):
                mapping[value] = name
        return mapping

    def _component_pointer(self, name: str) -> str:
        return f"#{SCHEMA_SECTIONS['swagger' in self._root.data]}{quote(pointer_to([name])[1:])}"

    def _component_aliases(self) -> dict[tuple[str, str], str]:
        """If a component is only a ref to another file, the target gets the component's name, as in a bundled spec."""
        aliases: dict[tuple[str, str], str] = {}
        for name, raw in sorted(self._components.items()):
            if is_ref(raw) and len(raw) == 1 and not raw["$ref"].startswith("#"):
                target = self._documents.find(raw, raw["$ref"])
                if isinstance(target, RefTarget) and target.location != self._root.location:
                    aliases.setdefault(target[1:], name)
        return aliases

    def _name(self, target: RefTarget | None) -> str | None:
        if target is None:
            return None
        place = target[1:]
        if place not in self._names:
            name = self._aliases.get(place) or self._readable_name(target)
            raw = target.node
            if self._aliases and is_ref(raw):
                aliased = self._documents.find(raw, raw["$ref"])
                if isinstance(aliased, RefTarget) and self._aliases.get(aliased[1:]) == name:
                    return self._name(aliased)
            while name in self._taken:
                name += "'"
            self._taken.add(name)
            self._names[place] = name
            self._pending.append((name, raw))
        return self._names[place]

    def _readable_name(self, target: RefTarget) -> str:
        """`Pet` for a component, `Pet/properties/tag` inside one, `models/pet.yaml#Tag` in another file."""
        section = next((section for section in SCHEMA_SECTIONS if target.pointer.startswith(section)), None)
        inner = "/".join(keys_of(target.pointer)[section.count("/") - 1 if section else 0 :])
        if target.location == self._root.location:
            return inner if section else f"#{target.pointer}"
        file = target.location.partition("?")[0]
        if not is_url(file):
            same_drive = Path(file).drive == Path(self._root.base).drive
            file = Path(os.path.relpath(file, Path(self._root.base).parent) if same_drive else file).as_posix()
        elif origin_of(file) == origin_of(self._root.base):
            file = posixpath.relpath(file, posixpath.dirname(self._root.base.partition("?")[0]))
        return f"{file}#{inner}" if inner else file


def _enum_as_declared(members: tuple[Any, ...], kind: str) -> tuple[Any, ...]:
    """Converts the members to the declared type. `type: string` with `enum: [1, 2]` would reject every value."""
    written = {type(member) for member in members if member is not None}
    if kind == "string" and written <= {int, float, bool}:
        return tuple(None if member is None else json.dumps(member) for member in members)
    if kind in _UNQUOTED and written == {str}:
        with suppress(msgspec.ValidationError):
            bare = (member and _NAMED_NUMBER.sub(r"\1", member) for member in members)
            return tuple(msgspec.convert(member, _UNQUOTED[kind] | None, strict=False) for member in bare)
    return members


def _xml(written: Any) -> Xml | None:
    raw = table(written)
    name, namespace, prefix = (text(raw.get(key)) for key in ("name", "namespace", "prefix"))
    attribute = flag(raw.get("attribute")) or raw.get("nodeType") == "attribute"
    wrapped = flag(raw.get("wrapped")) or raw.get("nodeType") == "element"
    return Xml(name, namespace, prefix, attribute, wrapped) if raw else None


def _pattern(raw: Any) -> str:
    """Unwraps a JavaScript literal such as `/^[a-z]+$/i`. As a plain pattern, it would reject every value."""
    literal = re.fullmatch(r"/(\^.*)/([gimsu]*)", text(raw))
    return "(?i)" * ("i" in literal[2]) + literal[1] if literal else text(raw)


def _allow_null(fields: dict[str, Any]) -> None:
    """By `nullable`, vendors mean that null is allowed, even if the enum or the referenced schema lacks it."""
    if fields.get("ref") or fields.get("all_of"):
        inner = Schema(**{field: fields.pop(field) for field in list(fields) if field not in _ANNOTATIONS})
        fields["any_of"] = (inner, NULL)
        return
    for field, null in (("types", "null"), ("enum", None), ("one_of", NULL), ("any_of", NULL)):
        if fields.get(field) and null not in fields[field]:
            fields[field] = (*fields[field], null)
