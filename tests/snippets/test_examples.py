import asyncio
import json
import random
import re
import shutil
import subprocess
from urllib.parse import parse_qs

import jsonschema_rs
import pytest
import quickjs
from hypothesis import given, settings
from hypothesis import strategies as st

from specseek.access import local_operator
from specseek.cloudsim import SPEC_PATH, create_app, running
from specseek.execute import Executor
from specseek.index import build_index
from specseek.search import Searcher
from specseek.settings import Config
from specseek.settings.apis import ApiSettings
from specseek.snippets import describe, example_call, example_request, matching_text
from specseek.spec import load_spec
from support import require
from support.diffs import record, ref
from support.operations import load_operation, parameter, taking
from support.schemas import junk, schemas_of_all_kinds

TEXT = {"type": "string"}
HOSTILE = "'\"`$(echo x)${HOME}\\ @f;&=#</script>```汉"


@settings(max_examples=300)
@given(schemas_of_all_kinds, junk)
def test_a_body_fits_its_schema_whatever_the_specs_example_is(schema, example):
    body = example_request(*load_operation(taking(schema, example=example))).body
    jsonschema_rs.validate(schema, body, validate_formats=True)


def body_of(schema, schemas=None, **content):
    return example_request(*load_operation(taking(schema, **content), schemas=schemas)).body


def test_the_specs_example_is_kept_where_it_fits_and_mended_where_not():
    schema = record(
        ["id", "size", "state", "zone"],
        id={**TEXT, "readOnly": True},
        size={"type": "integer", "maximum": 9, "default": 4},
        state={"enum": ["open", "shut"]},
        zone=TEXT,
        name=TEXT,
        unused=TEXT,
    )
    example = {"id": "x", "size": 50, "state": "shut", "name": "Rex", "typo": 1}
    assert body_of(schema, example=example) == {"size": 4, "state": "shut", "zone": "ZONE", "name": "Rex"}


def test_a_body_without_required_fields_shows_a_few_that_tell():
    schema = record(
        **dict.fromkeys(("id", "etag", "created_at", "pet_id", "colour", "name"), TEXT),
        archived={"type": "boolean"},
        state={**TEXT, "description": "Output only. What it is doing."},
        kennel={**TEXT, "description": "Required. Where it lives."},
        owner=record(id=TEXT, email=TEXT),
    )
    operation = taking(schema) | {"summary": "Change a pet's owner", "parameters": [parameter("petId", "path")]}
    body = example_request(*load_operation(operation, path="/pets/{petId}", method="patch")).body
    assert body == {"kennel": "KENNEL", "owner": {"email": "user@example.com"}, "name": "NAME"}


@pytest.mark.parametrize(
    ("schema", "body"),
    [
        (record(data=record(a=TEXT, b=TEXT, c=TEXT, d=TEXT)), {"data": {"a": "A", "b": "B", "c": "C"}}),
        (record(etag=TEXT, enabled={"type": "boolean"}), {"enabled": False}),
        (record(a=TEXT, b=TEXT) | {"not": {"required": ["a", "b"]}}, {"a": "A"}),
        (record(tier={"enum": ["TIER_UNSPECIFIED", "GOLD"]}), {"tier": "GOLD"}),
        (record(code={**TEXT, "pattern": "/^sap[0-9]{2}$/i"}), {"code": "sap11"}),
    ],
)
def test_optional_fields(schema, body):
    assert body_of(schema) == body


def test_a_delete_without_parameters_shows_its_optional_body():
    operation = {"requestBody": taking(record(ids={"type": "array"}))["requestBody"] | {"required": False}}
    assert example_request(*load_operation(operation, method="delete")).body == {"ids": ["IDS"]}


def test_a_discriminator_names_the_chosen_alternative():
    schemas = {"Cat": record(["kind", "lives"], kind=TEXT, lives={"type": "integer"}), "Dog": record(["bark"])}
    discriminator = {"propertyName": "kind", "mapping": {"cat": "#/components/schemas/Cat"}}
    assert body_of({"oneOf": [ref("Cat"), ref("Dog")], "discriminator": discriminator}, schemas)["kind"] == "cat"


@pytest.mark.parametrize(
    "schema",
    [
        record(list("abcdef"), **dict.fromkeys("abcdef", ref("It"))),
        {"anyOf": [{"oneOf": [ref("It"), ref("It")]}, ref("It")]},
        {"type": "array", "minItems": 10**9, "items": ref("It")},
        {"type": "array", "minItems": 10**9, "items": {**TEXT, "minLength": 10**9}},
        {"type": "object", "minProperties": 10**9},
        {**TEXT, "pattern": "^((a{9999}){9999}){9999}$"},
        {**TEXT, "pattern": "^" + "(" * 5000 + "a" + ")" * 5000},
        {**TEXT, "pattern": "^(a+)+$", "example": "a" * 150 + "!"},
        {"type": "number", "minimum": 1e308, "multipleOf": 1e-308},
    ],
)
def test_schemas_without_an_end_give_a_small_example(schema):
    assert len(example_call("api", *load_operation(taking(ref("It")), schemas={"It": schema}))) < 20_000


@pytest.mark.parametrize(
    ("template", "value", "path"),
    [
        ("/files/{name}", "a b/汉?", "/files/a%20b%2F%E6%B1%89%3F"),
        ("/files/{name}", "..", "/files/NAME"),
        ("/files/{name}", "{file-name}", "/files/NAME"),
        ("/{name}.{undeclared}", 7, "/7.UNDECLARED"),
        ("/{name}#Action=Run", "a", "/a#Action=Run"),
    ],
)
def test_the_path_is_concrete(template, value, path):
    operation = {"parameters": [parameter("name", "path", example=value)]}
    assert example_request(*load_operation(operation, path=template)).path == path


def test_credentials_are_left_out():
    names = [("Authorization", "header"), ("key", "query"), ("X-Tenant", "header"), ("theme", "cookie")]
    schemes = {"key": {"type": "apiKey", "in": "query", "name": "key"}}
    loaded = load_operation({"parameters": [parameter(*each) for each in names]}, method="get", schemes=schemes)
    call = '{method: "GET", path: "/things", headers: {"X-Tenant": "X_TENANT", Cookie: "theme=THEME"}}'
    assert example_call("my-api", *loaded) == f'await apis["my-api"].request({call})'


@given(st.text(min_size=1, max_size=30) | st.sampled_from([HOSTILE, "__proto__", "\u2028\U000e0041"]))
def test_text_stays_text_in_javascript(text):
    code = example_call(text, *load_operation(taking(record([text], **{text: {"const": text}}))))
    source = re.sub(r"^await (\w+|apis\[.*?\"\])\.request", "JSON.stringify", code)
    assert len(code.splitlines()) == 1
    assert json.loads(quickjs.Context().eval(source))["body"] == {text: text}


def run_curl(command):
    require(shutil.which("curl") and shutil.which("sh"), "needs curl and a shell")
    subprocess.run(["sh", "-c", command], check=True, capture_output=True)


@pytest.mark.parametrize("language", ["curl", "python"])
@pytest.mark.parametrize("media_type", ["application/json", "application/x-www-form-urlencoded", "multipart/form-data"])
def test_text_stays_text_in_curl_and_python(language, media_type, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("API_TOKEN", "s3cret")
    (tmp_path / "FILE").write_text("uploaded")
    fixed, app = {"const": HOSTILE}, create_app()
    operation = taking(record(["text", "file"], text=fixed, file={**TEXT, "format": "binary"}), media_type)
    operation["security"] = [{"token": []}]
    operation["parameters"] = [
        parameter("id", "path", fixed),
        parameter(HOSTILE, "query", fixed),
        parameter("X-Note", "header", {"const": "$(echo x)'\r\nX-Evil: 1"}),
    ]
    with running(app) as url:
        schemes = {"token": {"type": "http", "scheme": "bearer"}}
        loaded = load_operation(operation, path="/things/{id}", schemes=schemes, servers=[{"url": url}])
        code = getattr(describe("api", *loaded, part=language), language)
        run_curl(code) if language == "curl" else exec(code, {})
    [sent] = app.state.requests
    assert (sent.method, sent.path, parse_qs(sent.query)) == ("POST", f"/things/{HOSTILE}", {HOSTILE: [HOSTILE]})
    assert (sent.headers["authorization"], sent.headers["x-note"]) == ("Bearer s3cret", "$(echo x)' X-Evil: 1")
    assert sent.headers["content-type"].startswith(media_type)
    if "json" in media_type:
        assert json.loads(sent.body)["text"] == HOSTILE
    elif "urlencoded" in media_type:
        assert parse_qs(sent.body.decode())["text"] == [HOSTILE]
    else:
        assert f"\r\n\r\n{HOSTILE}\r\n".encode() in sent.body
        assert b"\r\n\r\nuploaded\r\n" in sent.body


def test_every_example_for_cloudsim_runs_unchanged():
    build_index({"cloudsim": SPEC_PATH})
    spec, app = load_spec(SPEC_PATH), create_app()
    script = ";\n".join(example_call("cloudsim", operation, spec) for operation in spec.operations)

    async def execute(url):
        settings = ApiSettings(base_url=url, writes="allow", destructive="allow")
        async with Executor(Searcher(), Config(apis={"cloudsim": settings})) as executor:
            return await executor.execute(script, local_operator())

    with running(app) as url:
        assert asyncio.run(execute(url)).error is None
    assert len(app.state.requests) == len(spec.operations)


def test_matching_text_varies_with_its_generator():
    rng = random.Random(0)
    texts = {matching_text(r"^(cat|dog)-[a-z0-9]+$", rng) for _ in range(20)}
    assert len(texts) > 10
    assert all(re.fullmatch(r"(cat|dog)-[a-z0-9]+", text) for text in texts)
