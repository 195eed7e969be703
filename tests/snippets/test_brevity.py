"""What a signature leaves out because it tells nothing."""

import json

import pytest

from specseek.snippets import Focus, describe, signature
from specseek.spec import load_spec
from support.diffs import json_content, record
from support.operations import load_operation, parameter, taking

TEXT = {"type": "string"}
MAYBE_TEXT = {"type": ["string", "null"]}
SNOWFLAKE = {**TEXT, "format": "snowflake", "pattern": "^(0|[1-9][0-9]*)$"}


def first_line(operation, **options):
    return signature(*load_operation(operation, **options)).splitlines()[0]


def answering(schema):
    return {"responses": {"200": {"description": "OK", **json_content(schema)}}}


@pytest.mark.parametrize(
    ("field", "shown"),
    [
        ({"type": "integer", "minimum": -(2**63), "maximum": 2**63 - 1}, "integer"),
        ({"type": "integer", "format": "uint32", "minimum": 1, "maximum": 2**31 - 1}, "integer(>=1)"),
        ({"type": "integer", "format": "unix-time", "maximum": 10**6}, "integer(unix-time, <=1000000)"),
        ({**TEXT, "pattern": r"[\s\S]*"}, "string"),
        ({**TEXT, "minLength": 4, "maxLength": 4}, "string(len 4)"),
        ({**TEXT, "minLength": 4, "maxLength": 4, "pattern": r"^AC\d{2}$"}, r"string(/^AC\d{2}$/)"),
        (SNOWFLAKE, "string(snowflake)"),
        ({"anyOf": [{"type": "null"}, TEXT]}, "string"),
        ({"oneOf": [{"const": n} for n in range(6)]}, "0|1|2|3|4|5"),
        ({"enum": ["a", "b"], "description": "The pool state, must be one of `a` or `b`."}, '"a"|"b"'),
        (
            {"enum": ["a", "b"], "description": "With a, it is never billed."},
            '"a"|"b" /* With a, it is never billed */',
        ),
        ({**TEXT, "description": "The state of this work pool."}, "string"),
        ({**TEXT, "description": "Optional. Shown to the owner."}, "string /* Shown to the owner */"),
        ({**TEXT, "description": "Required. Shown to the owner."}, "string /* Required. Shown to the owner */"),
    ],
)
def test_a_field(field, shown):
    assert first_line(taking(record(state=field)), path="/work_pools") == f"body: {{state?: {shown}}}"


def test_a_pattern_a_note_and_the_format_of_an_answers_ids_come_once():
    field = {**TEXT, "pattern": "^[a-f]+$", "description": "Case matters."}
    assert (
        first_line(taking(record(a=field, b=field))) == "body: {a?: string(/^[a-f]+$/) /* Case matters */, b?: string}"
    )
    answer = answering(record(id=SNOWFLAKE, user_id=SNOWFLAKE))
    assert first_line(answer) == "returns: {id?: string(snowflake), user_id?: string}"


def test_null_shows_where_it_says_something():
    body = record(["a"], a=MAYBE_TEXT, b=MAYBE_TEXT, c=TEXT, d=TEXT)
    assert first_line(answering(body)) == "returns: {a: string|null, b?: string, c?: string, d?: string}"
    assert "b?: string," in first_line(taking(body))
    assert "b?: string|null" in first_line(taking(body), method="patch")
    generated = load_operation(taking(record(a=MAYBE_TEXT, b=MAYBE_TEXT)), method="patch")
    assert signature(*generated, focus=[Focus("body", ("b",))]).startswith("body: {b?: string|null, a?: string}")
    assert "a?: string|null" in describe("api", *generated).signature


def test_fields_that_all_alternatives_have_come_once():
    options = [record(a=TEXT, b=TEXT, c=TEXT, **{own: TEXT}) for own in "xy"]
    line = "body: {a?: string, b?: string, c?: string} & ({x?: string}|{y?: string})"
    assert first_line(taking({"oneOf": options})) == line


def test_a_parameter_that_the_path_fixes_and_an_empty_body_are_left_out():
    body = {"content": {"application/json": {"schema": {"type": "object", "additionalProperties": False}}}}
    operation = {"parameters": [parameter("Action", "query", {"const": "Run"})], "requestBody": body}
    assert first_line(operation, path="/#Action=Run") == "returns: nothing"


@pytest.mark.parametrize(
    ("count", "line"), [(1, "query: {own?: string, p0?: string}"), (5, "query: {own?: string, …5 more}")]
)
def test_parameters_that_the_whole_api_has_come_last(count, line):
    common = [parameter(f"p{n}", "query", required=False, description="For tracing.") for n in range(count)]
    paths = {f"/things{n}": {"parameters": common, "get": {}, "post": {}} for n in range(4)}
    paths["/things0"]["get"] = {"parameters": [parameter("own", "query", required=False)]}
    spec = load_spec("a.json", validate=False, read=lambda _: json.dumps({"openapi": "3.1.0", "paths": paths}).encode())
    assert signature(spec.operations[0], spec).splitlines()[0] == line
    focused = signature(spec.operations[0], spec, focus=[Focus("query", ("p0",))])
    assert focused.startswith("query: {p0?: string /* For tracing */, own?")
