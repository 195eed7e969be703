"""Serialises a value as the XML that its schema describes."""

import re
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, tostring

from specseek.spec.resolver import ANYTHING, Schemas
from specseek.spec.schema import Schema, Xml
from specseek.spec.wire import bare_type, text_of

_NOT_IN_A_NAME = re.compile(r"[^\w.:-]|^(?=[\d.-]|$)")
_PLAIN = Xml()


def is_xml(media_type: str) -> bool:
    return bare_type(media_type).endswith(("/xml", "+xml"))


def xml_text(value: Any, schema: Schema, schemas: Schemas) -> str:
    """The root element is named by the schema's `xml`, else after its component."""
    shape = schemas.resolve(schema)
    hints = shape.xml or _PLAIN
    root = _element(_component_name(schema) or "root", hints)
    if isinstance(value, list):
        root.extend(_items(value, _component_name(shape.items or ANYTHING) or "item", shape, schemas))
    else:
        _fill(root, value, schema, schemas)
    return tostring(root, encoding="unicode")


def _fill(element: Element, value: Any, schema: Schema, schemas: Schemas) -> None:
    if not isinstance(value, dict):
        element.text = text_of(value)
        return
    properties = schemas.properties(schema)
    for name, item in ((name, item) for name, item in value.items() if item is not None):
        field = properties.get(name, ANYTHING)
        shape = schemas.resolve(field)
        # A component's `xml.name` applies when it is the root or an array item, but not when it is a property.
        hints = (field.xml or _PLAIN) if field.ref and shape.properties else (shape.xml or _PLAIN)
        if hints.attribute:
            element.set(_name(name, hints), text_of(item))
        elif not isinstance(item, list):
            element.append(child := _element(name, hints))
            _fill(child, item, field, schemas)
        elif hints.wrapped:
            element.append(child := _element(name, hints))
            child.extend(_items(item, hints.name or name, shape, schemas))
        else:
            element.extend(_items(item, name, shape, schemas))


def _items(values: list[Any], name: str, array: Schema, schemas: Schemas) -> Iterator[Element]:
    items = array.items or ANYTHING
    for value in values:
        _fill(element := _element(name, schemas.resolve(items).xml or _PLAIN), value, items, schemas)
        yield element


def _element(name: str, hints: Xml) -> Element:
    declaration = _name(f"xmlns:{hints.prefix}".rstrip(":"), _PLAIN)
    return Element(_name(name, hints), {declaration: hints.namespace} if hints.namespace else {})


def _name(name: str, hints: Xml) -> str:
    return _NOT_IN_A_NAME.sub("_", ":".join(filter(None, [hints.prefix, hints.name or name])))


def _component_name(schema: Schema) -> str:
    return re.split("[/#]", schema.ref or "")[-1]
