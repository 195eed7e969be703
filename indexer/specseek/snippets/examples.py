"""A call that is ready to run."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import UNSET

from specseek.snippets.bodies import sketch_of
from specseek.snippets.focus import Focus, Targets, locate, within
from specseek.snippets.inputs import own_parameters
from specseek.snippets.javascript import js_api, js_literal
from specseek.snippets.optional_fields import Topic
from specseek.snippets.patches import as_typed_patch, is_untyped_patch
from specseek.snippets.purposes import purpose_of
from specseek.snippets.record_ids import with_record_id
from specseek.snippets.sections import KEYS, sections_of
from specseek.snippets.strings import matches_whole, string_for
from specseek.snippets.values import Values
from specseek.snippets.wishes import wished_values
from specseek.spec import (
    TEMPLATE,
    Operation,
    Parameter,
    Schema,
    Spec,
    cookie_pairs,
    escaped_but,
    path_text,
    spans_segments,
    text_of,
)

_METHODS_WITH_BODY = ("PATCH", "POST", "PUT", "QUERY")
# Unusable path values: `.` or `..` would change the path, and `{id}` or `<id>` is the spec's own placeholder.
_NO_VALUE = re.compile(r"\.*|%7B[\w-]+%7D|%3C[\w-]+%3E")


class ExampleRequest(msgspec.Struct, frozen=True, omit_defaults=True):
    """The argument of the sandbox's `request()`. `body` is `UNSET` where there is none."""

    method: str
    path: str
    query: dict[str, Any] = msgspec.field(default_factory=dict)
    headers: dict[str, Any] = msgspec.field(default_factory=dict)
    body: Any = UNSET

    def literal(self) -> str:
        return js_literal(msgspec.to_builtins(self))


def example_call(
    api_name: str, operation: Operation, spec: Spec, *, focus: Sequence[Focus] = (), query: str = ""
) -> str:
    """One line of JavaScript for `execute`."""
    return call_source(api_name, example_request(operation, spec, focus=focus, query=query).literal())


def call_source(api_name: str, call_literal: str) -> str:
    return f"await {js_api(api_name)}.request({call_literal})"


def example_request(
    operation: Operation, spec: Spec, *, focus: Sequence[Focus] = (), query: str = ""
) -> ExampleRequest:
    """Sets all required inputs except credentials, with the spec's example values where they are valid.

    It also sets the inputs in `focus`, with values from the search's `query` where those are clear. It then sets no
    other optional field, unless the operation is a create with no required field.
    """
    purpose, record_id = purpose_of(operation), ""
    if purpose == "update":
        operation, record_id = with_record_id(operation, spec.schemas)
    topic = Topic.of(operation, creates=purpose == "create") if operation.body or focus else Topic()
    headers: dict[str, Any] = {}
    if focus and is_untyped_patch(operation, spec.schemas):
        operation, focus, headers = as_typed_patch(operation, focus, spec.schemas)
    targets = _targets(operation, spec, focus, query, topic) if focus else {}
    # Extra sample values would narrow a filter, or overwrite fields that the update should not change.
    is_lean = "body" in targets or (bool(targets) and purpose in ("read", "update"))
    values = Values(spec.schemas, topic, is_lean=is_lean, record_id=record_id)
    in_path: dict[str, str] = {}
    in_query: dict[str, Any] = {}
    cookies: list[str] = []
    for parameter, value in _parameter_values(operation, spec, values, targets):
        match parameter.location:
            case "path":
                in_path[parameter.name] = _path_value(parameter, value)
            case "query":
                in_query[parameter.name] = value
            case "querystring":
                in_query |= value if isinstance(value, dict) else {parameter.name: value}
            case "header":
                headers[parameter.name] = value
            case "cookie":
                cookies += cookie_pairs(parameter, value)
    if cookies:
        headers["Cookie"] = "; ".join(cookies)
    body = _body(operation, spec, values, targets.get("body", ()))
    if (
        purpose == "create"
        and "body" in targets
        and isinstance(body, dict)
        and _requires_nothing(operation, spec, topic)
    ):
        # The spec does not say what a new record needs, so keep the most informative optional fields.
        plain = _body(operation, spec, Values(spec.schemas, topic), ())
        body = (plain if isinstance(plain, dict) else {}) | body
    return ExampleRequest(operation.method, _concrete(operation.template, in_path), in_query, headers, body)


def _requires_nothing(operation: Operation, spec: Spec, topic: Topic) -> bool:
    schema = spec.schemas.resolve(operation.body.contents[0].schema) if operation.body else Schema()
    return not (schema.one_of or schema.any_of) and Values(spec.schemas, topic, is_lean=True).of(schema, "body") == {}


def _targets(operation: Operation, spec: Spec, focus: Sequence[Focus], query: str, topic: Topic) -> dict[str, Targets]:
    """The targets by section. Each input gets the value that the query gives for it."""
    found = locate(focus, sections_of(operation, spec), spec.schemas)
    inputs = [each for each in found if each.section.is_input]
    targets: dict[str, Targets] = {each.section.name: () for each in found}
    for each, value in zip(inputs, wished_values(query, inputs, topic.words), strict=True):
        targets[each.section.name] += (each.target._replace(hint=value),)
    return targets


def _parameter_values(
    operation: Operation, spec: Spec, values: Values, targets: dict[str, Targets]
) -> Iterator[tuple[Parameter, Any]]:
    for each in own_parameters(operation, spec):
        if targets and (inner := within(targets.get(KEYS[each.location], ()), each.name)):
            lean = Values(spec.schemas, is_lean=True)
            value = lean.focused(each.schema, each.name, each.examples, inner, is_optional=not each.required)
            if value is not UNSET:
                yield each, value
        elif each.required or each.location == "path":
            yield each, values.of(each.schema, each.name, each.examples)


def _path_value(parameter: Parameter, value: Any) -> str:
    """Writes a path value. A router matches the pattern with the whole text, even if the value is a number."""
    pattern, is_number = parameter.schema.pattern, isinstance(value, int)
    if pattern and (is_number or spans_segments(parameter)) and not matches_whole(pattern, text_of(value)):
        others = [str(10**count) for count in range(19) if is_number]
        others.append(string_for(Schema(pattern=f"^(?:{pattern})$"), parameter.name))
        value = next((text for text in others if matches_whole(pattern, text)), value)
    return path_text(parameter, value)


def _concrete(template: str, in_path: dict[str, str]) -> str:
    """Fills in the path's values. A `?query` or `#Action=` in the spec's path stays, as it identifies the operation."""
    pieces = TEMPLATE.split(template)
    pieces[::2] = [escaped_but(literal, "/:@!$&'()*+,;=?#") for literal in pieces[::2]]
    for position in range(1, len(pieces), 2):
        name = pieces[position]
        text = in_path.get(name) or in_path.get(name.strip("+*"), "")
        pieces[position] = escaped_but(string_for(Schema(), name), "") if _NO_VALUE.fullmatch(text) else text
    return "".join(pieces)


def _body(operation: Operation, spec: Spec, values: Values, targets: Targets) -> Any:
    body = operation.body
    if body is None:
        return UNSET
    content = body.contents[0]
    if targets:
        return values.focused(content.schema, "body", content.examples, targets, is_optional=False)
    if not body.required and operation.method in ("GET", "HEAD"):
        return UNSET
    # Omit an optional body, as of a DELETE, unless there are no parameters: then only the body says what to delete.
    if operation.parameters and not (body.required or content.examples or operation.method in _METHODS_WITH_BODY):
        return UNSET
    schema = spec.schemas.resolve(content.schema)
    has_fields = (
        schema.properties or schema.one_of or schema.any_of or spec.schemas.resolve(schema.items or schema).properties
    )
    name, hints = ("value", content.examples) if has_fields else sketch_of(operation, body, schema)
    if list(hints[:1]) == [""] and not body.required:  # Postman writes "" when there is no body
        return UNSET
    value = values.of(content.schema, name, hints)
    return UNSET if value == {} and not body.required else value
