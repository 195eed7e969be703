"""An operation's inputs and its response, each as one schema."""

from typing import NamedTuple

from msgspec.structs import replace

from specseek.snippets.inputs import own_parameters
from specseek.snippets.text import plain_text
from specseek.spec import Content, Operation, Response, Schema, Spec, is_json

# A parameter's location -> the key of `request()` that takes it.
KEYS = {"path": "params", "query": "query", "querystring": "querystring", "header": "headers", "cookie": "cookies"}


class Section(NamedTuple):
    """One line of a signature."""

    name: str  # of the part in `describe`
    schema: Schema
    label: str
    is_input: bool
    descriptions: dict[str, str]  # each parameter's description, if the properties are parameters
    description: str = ""


def sections_of(operation: Operation, spec: Spec) -> list[Section]:
    sections = []
    parameters = own_parameters(operation, spec)
    for location, key in KEYS.items():
        if here := [parameter for parameter in parameters if parameter.location == location]:
            properties = {p.name: replace(p.schema, deprecated=True) if p.deprecated else p.schema for p in here}
            schema = Schema(properties=properties, required=tuple([p.name for p in here if p.required]))
            sections.append(Section(key, schema, key, True, {p.name: p.description for p in here}))
    if body := operation.body:
        content = body.contents[0]
        shape = spec.schemas.resolve(content.schema)
        takes_nothing = operation.method == "GET" or (shape.additional is False and not (shape.one_of or shape.any_of))
        if body.required or shape.properties or shape.items or shape.pattern_properties or not takes_nothing:
            label = ("body" if body.required else "body?") + _media_label(content)
            sections.append(Section("body", content.schema, label, True, {}, body.description))
    if (success := operation.success) and success.contents:
        sections.append(response_section("returns", success))
    return sections


def response_section(name: str, response: Response) -> Section:
    content = response.contents[0]
    return Section(name, content.schema, name + _media_label(content), False, {})


def _media_label(content: Content) -> str:
    media_type = content.media_type.partition(";")[0]
    if is_json(media_type) or media_type == "*/*":
        return ""
    short = {"application/x-www-form-urlencoded": "form", "multipart/form-data": "multipart"}.get(media_type)
    return f" ({short or plain_text(media_type, 50)})"
