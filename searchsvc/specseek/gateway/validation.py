"""Validates a request's values against the spec, and describes what is wrong."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import partial
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from specseek.errors import InputError, nearest
from specseek.gateway.endpoints import Endpoint, IndexedApi
from specseek.gateway.recent_responses import KnownResponses
from specseek.gateway.waivers import InvalidPart, came_in_links, is_given_cursor
from specseek.snippets import signature
from specseek.spec import Parameter, Schema, Schemas, decode_exact, is_json, text_of, wire, with_doubles

_MAX_PROBLEMS = 5
_MAX_GATHERED = 50
_SCALAR = re.compile(r"-?\d{1,100}(?:\.\d{1,100})?(?:[eE][-+]?\d{1,2})?|true|false")


class _Violation(NamedTuple):
    message: str
    is_excused: Callable[[KnownResponses], bool]


class Problems:
    """Gathers what is wrong with one request, so that an agent can fix it all at once."""

    def __init__(self, endpoint: Endpoint, *, enabled: bool) -> None:
        self.enabled = enabled
        self.query: list[tuple[str, str]] = []  # the pairs that the caller sends, decoded
        self._endpoint = endpoint
        self._found: list[_Violation] = []

    @property
    def messages(self) -> list[str]:
        return [found.message for found in self._found]

    def add(self, problem: str, is_excused: Callable[[KnownResponses], bool] = lambda _: False) -> None:
        if self.enabled:
            self._found.append(_Violation(problem[:300], is_excused))

    def unknown_in_query(self, name: str, known: Iterable[str]) -> None:
        if self.enabled and len(self._found) <= _MAX_GATHERED:
            guess = "".join(f" (nearest: {found})" for found in nearest(name, known, 1))
            pairs = self._pairs_of(name)
            self.add(
                f"there is no query parameter {name[:100]!r}{guess}",
                lambda responses: came_in_links(pairs, responses) or is_given_cursor(pairs, responses),
            )

    def check(self, place: str, schema: Schema, value: Any, *, as_text: bool, name: str = "") -> None:
        """Validates a value.

        With `as_text` it is sent as text, so 5 and "5" are equal. `name` is a parameter's name.
        """
        if not self.enabled or len(self._found) > _MAX_GATHERED:
            return
        api = self._endpoint.api
        found = api.checker.problems(schema, checked := with_doubles(value), side="request")
        if found and as_text:
            checked = with_doubles(_read_as(api.schemas, schema, value))
            found = api.checker.problems(schema, checked, side="request")
        linked = self._pairs_of(name) if found and place.startswith("query") else []
        for problem in found:
            part = InvalidPart(api.schemas, schema, checked, problem, name)
            is_left_out = (place, problem.pointer, problem.keyword) == ("body", "", "required")
            if not (part.is_long_id() or (is_left_out and self._endpoint.takes_partial_body)):
                self.add(
                    f"{place}{problem.pointer.replace('/', '.')}: {problem.message}",
                    partial(_is_echo, part, as_text, linked),
                )

    def check_parameter(self, parameter: Parameter, value: Any) -> None:
        place = f"{parameter.location} parameter {parameter.name}"
        if value is None or value == []:
            if parameter.required:  # a link to the next page may contain only its cursor
                pairs = self.query if parameter.location == "query" else []
                self.add(f"the {place} is required", partial(came_in_links, pairs))
        elif not (isinstance(value, str) and "," in value and fits_as_text(self._endpoint.api, parameter, value)):
            self.check(place, parameter.schema, value, as_text=True, name=parameter.name)

    def raise_any(self, responses: KnownResponses, of_example: Callable[[], Collection[str]]) -> None:
        """Leaves out problems that the API's own responses justify, or that the operation's example also has."""
        errors = (
            one.message for one in self._found if one.message not in of_example() and not one.is_excused(responses)
        )
        if shown := list(islice(errors, _MAX_PROBLEMS + 1)):
            shown[_MAX_PROBLEMS:] = ["and more"] * (len(shown) > _MAX_PROBLEMS)
            raise self.error("; ".join(shown), relaxable=True)

    def _pairs_of(self, name: str) -> list[tuple[str, str]]:
        return [pair for pair in self.query if not name or name in (pair[0], pair[0].partition("[")[0])]

    def error(self, problem: str, *, relaxable: bool = False) -> InputError:
        api, operation = self._endpoint.api, self._endpoint.operation
        action = f"Call it as:\n{signature(operation, api.spec)}"
        if relaxable:
            action += (
                f"\nIf the spec is wrong, the operator fixes it with `overlays` under [apis.{api.name}] and indexes it"
                f' again, or adds unchecked = ["{operation.route}"] there.'
            )
        return InputError("invalid_request", f"{operation.route} was not sent: {problem.rstrip('.')}.", action)


def _is_echo(part: InvalidPart, as_text: bool, pairs: list[tuple[str, str]], responses: KnownResponses) -> bool:
    return part.came_from(responses, as_text) or came_in_links(pairs, responses)


def fits_as_text(api: IndexedApi, parameter: Parameter, text: str) -> bool:
    """Whether the text is valid. A comma-separated list counts too: many servers want it, whatever their spec says."""
    is_list = "array" in api.schemas.types(parameter.schema)
    readings = [as_declared(api.schemas, parameter, text), *([text.split(",")] if is_list else [])]
    typed = (with_doubles(_read_as(api.schemas, parameter.schema, value)) for value in readings)
    return not all(api.checker.problems(parameter.schema, value) for value in typed)


def as_declared(schemas: Schemas, parameter: Parameter, value: Any) -> Any:
    """Converts a value that is already serialised, such as "1,2" for a list, to its declared type."""
    types = schemas.types(parameter.schema) if isinstance(value, str | list) else {"string"}
    if isinstance(value, list):
        is_joined = types - {"null"} == {"string"} and wire.says_comma_separated(parameter.description)
        return ",".join(map(text_of, value)) if is_joined and value else value
    if "string" in types:
        return value
    if is_json(parameter.media_type):
        return parsed_or_kept(value)
    repeats = parameter.explode and parameter.location in ("query", "cookie")
    return value.split(wire.DELIMITERS.get(parameter.style, ",")) if "array" in types and not repeats else value


def parsed_or_kept(text: str) -> Any:
    try:
        return decode_exact(text)
    except (ValueError, RecursionError):
        return text


def fields_of(encoded: str) -> dict[str, Any]:
    """A query string or form, with a repeated name as a list."""
    return grouped(parse_qsl(encoded, keep_blank_values=True))


def grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    fields: dict[str, list[str]] = {}
    for name, value in pairs:
        fields.setdefault(name, []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in fields.items()}


def nested(fields: dict[str, Any], literal: Iterable[str]) -> dict[str, Any]:
    """`a[b]=1` as `{a: {b: 1}}`, unless the spec has the name with its brackets."""
    literal = set(literal)
    whole = {name: value for name, value in fields.items() if name in literal or "[" not in name}
    groups: dict[str, dict[str, Any]] = {}
    for name in (name for name in fields if name not in whole):
        outer, _, rest = name.partition("[")
        if rest == "]":
            whole[outer] = fields[name]
        else:
            groups.setdefault(outer, {})[rest.replace("]", "", 1)] = fields[name]
    return whole | {outer: nested(inner, ()) for outer, inner in groups.items()}


def _read_as(schemas: Schemas, schema: Schema, value: Any) -> Any:
    """Converts text to the types in `schema`, as the server would."""
    types, shapes = schemas.types(schema), schemas.shapes(schema)
    if isinstance(value, str) and types and "string" not in types and value.startswith(("{", "[")):
        value = parsed_or_kept(value)
    if isinstance(value, dict) and not ("array" in types and all(key.isdecimal() for key in value)):
        properties = schemas.properties(schema)
        others = next((shape.additional for shape in shapes if isinstance(shape.additional, Schema)), None)
        pairs = ((name, item, properties.get(name, others)) for name, item in value.items() if item is not None)
        return {name: _read_as(schemas, inner, item) if inner else item for name, item, inner in pairs}
    if "array" in types and (isinstance(value, list | dict) or types <= {"array", "null"}):
        items = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else [value]
        inner = next((shape.items for shape in shapes if shape.items), None)
        return [_read_as(schemas, inner, item) if inner else item for item in items]
    return _scalar_as(types, value, [member for shape in shapes for member in shape.enum or ()])


def _scalar_as(types: set[str], value: Any, members: list[Any]) -> Any:
    if isinstance(value, list | dict):
        return value
    text = text_of(value)
    for member in members:
        if text_of(member) == text:
            return member
    if _SCALAR.fullmatch(text) and types & ({"boolean"} if text.isalpha() else {"integer", "number"}):
        return parsed_or_kept(re.sub(r"^(-?)0+(?=\d)", r"\1", text))
    return text if "string" in types else value
