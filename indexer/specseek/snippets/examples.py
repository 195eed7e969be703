"""A call that is ready to run."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import UNSET

from specseek.snippets.focus import Focus
from specseek.snippets.inputs import own_parameters
from specseek.snippets.javascript import js_api, js_literal
from specseek.snippets.strings import string_for
from specseek.snippets.telling import Topic
from specseek.snippets.values import Values
from specseek.spec import Operation, Parameter, Schema, Spec
from specseek.spec.urls import TEMPLATE
from specseek.spec.wire import cookie_pairs, escaped_but, path_text

_METHODS_WITH_BODY = ("PATCH", "POST", "PUT", "QUERY")
# In a path, dots alone would climb out of it, and `{id}` or `<id>` is the spec's own placeholder.
_NO_VALUE = re.compile(r"\.*|%7B[\w-]+%7D|%3C[\w-]+%3E")


class Call(msgspec.Struct, frozen=True, omit_defaults=True):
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
    return javascript(api_name, example_request(operation, spec, focus=focus, query=query).literal())


def javascript(api_name: str, call_literal: str) -> str:
    return f"await {js_api(api_name)}.request({call_literal})"


def example_request(operation: Operation, spec: Spec, *, focus: Sequence[Focus] = (), query: str = "") -> Call:
    """All that the operation requires but credentials, with the spec's own values where they fit."""
    values = Values(spec.schemas, Topic.of(operation) if operation.body else None)
    in_path: dict[str, str] = {}
    in_query: dict[str, Any] = {}
    headers: dict[str, Any] = {}
    cookies: list[str] = []
    for parameter, value in _parameter_values(operation, spec, values):
        match parameter.location:
            case "path":
                in_path[parameter.name] = path_text(parameter, value)
            case "query":
                in_query[parameter.name] = value
            case "querystring":
                in_query |= value if isinstance(value, dict) else {}
            case "header":
                headers[parameter.name] = value
            case "cookie":
                cookies += cookie_pairs(parameter, value)
    if cookies:
        headers["Cookie"] = "; ".join(cookies)
    return Call(operation.method, _concrete(operation.path, in_path), in_query, headers, _body(operation, values))


def _parameter_values(operation: Operation, spec: Spec, values: Values) -> list[tuple[Parameter, Any]]:
    return [
        (parameter, values.of(parameter.schema, parameter.name, parameter.examples))
        for parameter in own_parameters(operation, spec)
        if parameter.required
    ]


def _concrete(template: str, in_path: dict[str, str]) -> str:
    """The path with its values. A `?query` or `#Action=` in the spec's path stays, since it tells operations apart."""
    pieces = TEMPLATE.split(template)
    pieces[::2] = [escaped_but(literal, "/:@!$&'()*+,;=?#") for literal in pieces[::2]]
    for position in range(1, len(pieces), 2):
        name = pieces[position]
        text = in_path.get(name) or in_path.get(name.strip("+*"), "")
        pieces[position] = escaped_but(string_for(Schema(), name), "") if _NO_VALUE.fullmatch(text) else text
    return "".join(pieces)


def _body(operation: Operation, values: Values) -> Any:
    body = operation.body
    if body is None or (not body.required and operation.method in ("GET", "HEAD")):
        return UNSET
    content = body.contents[0]
    # Without parameters, only the body can say what to delete.
    if operation.parameters and not (body.required or content.examples or operation.method in _METHODS_WITH_BODY):
        return UNSET
    value = values.of(content.schema, "body", content.examples)
    return UNSET if value == {} and not body.required else value
