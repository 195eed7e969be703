"""Finds the examples that are not valid for their own schema. They matter because agents copy them."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from specseek.spec import Content, Operation, Schema, SchemaChecker, Side, Spec, is_json


class _Site(NamedTuple):
    place: str
    schema: Schema
    side: Side
    examples: tuple[Any, ...] = ()


def broken_examples(spec: Spec) -> dict[int, list[str]]:
    """Messages by the operation's position. A shared schema is reported for the first operation that uses it."""
    checker = SchemaChecker(spec.schemas)
    found: dict[int, list[str]] = defaultdict(list)
    seen: set[str] = set()
    for at, operation in enumerate(spec.operations):
        stack = list(_sites(operation))[::-1]
        while stack:
            place, schema, side, examples = stack.pop()
            # A schema's own example may be a request or a response, with or without its read-only fields.
            other: Side = "request" if side == "response" else "response"
            own = [each for each in schema.examples if checker.problems(schema, each, other)]
            for example in (*examples, *own):
                if problems := checker.problems(schema, example, side):
                    where = f" at {problems[0].pointer}" if problems[0].pointer else ""
                    found[at].append(f"The example of {place} breaks its schema{where}: {problems[0].message}")
                    break
            if schema.ref is not None and schema.ref not in seen:
                seen.add(schema.ref)
                stack.append(_Site(f"schema {schema.ref}", spec.schemas.named.get(schema.ref, Schema()), side))
            stack += (_Site(place + step, child, side) for step, child in _children(schema))
    return found


def _sites(operation: Operation) -> Iterator[_Site]:
    for parameter in operation.parameters:
        yield _Site(f"parameter {parameter.name}", parameter.schema, "request", parameter.examples)
    for content in operation.body.contents if operation.body else ():
        yield _Site("the request body", content.schema, "request", _values(content))
    for response in operation.responses:
        for content in response.contents:
            yield _Site(f"response {response.status}", content.schema, "response", _values(content))


def _values(content: Content) -> tuple[Any, ...]:
    """For a media type other than JSON, a string example is already serialised, so it is not validated."""
    return tuple(each for each in content.examples if is_json(content.media_type) or not isinstance(each, str))


def _children(schema: Schema) -> Iterator[tuple[str, Schema]]:
    yield from ((f".{name}", child) for name, child in (schema.properties or {}).items())
    yield from (("", child) for child in schema.all_of + schema.one_of + schema.any_of)
    if schema.items:
        yield "[]", schema.items
    if isinstance(schema.additional, Schema):
        yield ".*", schema.additional
