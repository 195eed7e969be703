"""What the gateway sends, openapi-core parses back to the same values."""

import base64
from http.cookies import SimpleCookie
from urllib.parse import unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openapi_core import OpenAPI
from openapi_core.testing import MockRequest
from werkzeug.datastructures import ImmutableMultiDict

from specseek.index import Index, build_index
from support import write_spec
from support.gateway import Desk, recording

OBJECT = {"type": "object", "properties": {"a": {"type": "string"}, "n": {"type": "integer"}}}
SCHEMAS = {
    "text": {"type": "string"},
    "integer": {"type": "integer"},
    "flag": {"type": "boolean"},
    "list": {"type": "array", "items": {"type": "string"}},
    "object": OBJECT,
}
STYLES = [
    *(
        ("path", style, explode, kind)
        for style in ("simple", "label", "matrix")
        for explode in (False, True)
        for kind in ("text", "integer", "list", "object")
    ),
    *(("query", "form", explode, kind) for explode in (False, True) for kind in ("text", "integer", "flag", "list")),
    ("query", "form", False, "object"),
    *(("query", style, False, kind) for style in ("pipeDelimited", "spaceDelimited") for kind in ("list", "object")),
    ("query", "deepObject", True, "object"),
    *(("header", "simple", explode, kind) for explode in (False, True) for kind in SCHEMAS),
    *(("cookie", "form", False, kind) for kind in ("text", "integer", "list")),
]
FIELDS = {"text": SCHEMAS["text"], "integer": SCHEMAS["integer"], "flag": SCHEMAS["flag"], "list": SCHEMAS["list"]}
BODIES = {
    "application/json": {"type": "object"},
    "application/x-www-form-urlencoded": {"type": "object", "properties": FIELDS},
    "multipart/form-data": {
        "type": "object",
        "properties": {"text": FIELDS["text"], "object": OBJECT, "file": {"type": "string", "format": "binary"}},
    },
    "application/octet-stream": {"type": "string", "format": "binary"},
}
DONE = {"200": {"description": "ok"}}


@pytest.fixture(scope="module")
def both_sides(tmp_path_factory):
    folder = tmp_path_factory.mktemp("round-trip")
    paths = {}
    for at, (location, style, explode, kind) in enumerate(STYLES):
        parameter = {"name": "p", "in": location, "style": style, "explode": explode, "required": True}
        operation = {"parameters": [parameter | {"schema": SCHEMAS[kind]}], "responses": DONE}
        paths[f"/p{at}" + "/{p}" * (location == "path")] = {"get": operation}
    for at, (media_type, schema) in enumerate(BODIES.items()):
        paths[f"/b{at}"] = {"post": {"requestBody": {"content": {media_type: {"schema": schema}}}, "responses": DONE}}
    with recording() as api:
        spec = write_spec(folder / "styles.json", paths, servers=[{"url": api.url}])
        build_index({"styles": spec}, folder / "index")
        desk = Desk(
            Index.open(folder / "index"), "styles", 'apis.styles = { writes = "allow", requests_per_minute = 0 }'
        )
        yield desk, api, OpenAPI.from_file_path(str(spec))
        desk.close()


def parsed(both_sides, pattern, path_name="p"):
    _, api, reference = both_sides
    seen = api.seen.pop()
    # openapi-core splits spaceDelimited on the three characters %20, where a framework has already decoded them.
    spaced = "spaceDelimited" in str(reference.spec.read_value()["paths"][pattern])
    request = MockRequest(
        api.url,
        seen.method,
        seen.path,
        path_pattern=pattern,
        view_args={path_name: unquote(seen.path.rpartition("/")[2])},
        args=ImmutableMultiDict([(name, text.replace(" ", "%20") if spaced else text) for name, text in seen.pairs]),
        headers=seen.headers,
        cookies={name: unquote(one.value) for name, one in SimpleCookie(seen.headers.get("cookie", "")).items()},
        data=seen.body,
        content_type=seen.headers.get("content-type", ""),
    )
    result = reference.unmarshal_request(request)
    result.raise_for_errors()
    return result


def texts(without=""):
    return st.text(st.characters(exclude_categories=["C"], exclude_characters=without), min_size=1, max_size=12)


def values(location, kind):
    # The reference splits after it decodes, so it cannot tell a delimiter from one that was encoded.
    without = ",;=|. %" * (kind in ("list", "object")) + "." * (location == "path")
    text = texts(without).filter(lambda text: text == text.strip() or location != "header")
    integer = st.integers(-(2**70), 2**70)
    return {
        "text": text,
        "integer": integer,
        "flag": st.booleans(),
        "list": st.lists(text, min_size=1, max_size=4),
        "object": st.fixed_dictionaries({"a": text, "n": integer}),
    }[kind]


@pytest.mark.parametrize("at", range(len(STYLES)), ids=["-".join(map(str, style)) for style in STYLES])
@settings(max_examples=12)
@given(data=st.data())
def test_parameters(both_sides, at, data):
    location, style, explode, kind = STYLES[at]
    value = data.draw(values(location, kind))
    pattern = f"/p{at}" + "/{p}" * (location == "path")
    key = {"path": "params", "query": "query", "header": "headers", "cookie": "cookies"}[location]
    items = value if kind == "list" else [value] if kind == "text" else []
    # After the dot of a label, these would make a `.` segment.
    if style == "label" and any(text.startswith(("/", "\\", ";")) for text in items[:1]):
        assert "a . or .. segment" in both_sides[0].error("GET", pattern, params={"p": value}).reason
        return
    both_sides[0].send("GET", pattern, **{key: {"p": value}})
    # The reference finds a path parameter under the name that RFC 6570 would give it.
    prefix = {"label": ".", "matrix": ";"}.get(style, "")
    name = f"{prefix}p{'*' * (explode and bool(prefix))}"
    assert getattr(parsed(both_sides, pattern, name).parameters, location)["p"] == value


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**80), 2**80)
    | st.floats(allow_nan=False, allow_infinity=False)
    | texts(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts("$"), inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(texts("$"), JSON, max_size=4))
def test_json(both_sides, body):
    both_sides[0].send("POST", "/b0", body=body)
    assert parsed(both_sides, "/b0").body == body


@given(
    st.fixed_dictionaries(
        {"text": texts(), "integer": st.integers(), "flag": st.booleans(), "list": st.lists(texts(), min_size=1)}
    )
)
def test_forms(both_sides, body):
    both_sides[0].send("POST", "/b1", body=body)
    assert parsed(both_sides, "/b1").body == body


@given(st.fixed_dictionaries({"text": texts(), "object": values("body", "object"), "file": st.binary(min_size=1)}))
def test_multipart(both_sides, body):
    both_sides[0].send("POST", "/b2", body=body | {"file": {"$bytes": base64.b64encode(body["file"]).decode()}})
    assert parsed(both_sides, "/b2").body == body


@given(st.binary(min_size=1))
def test_octets(both_sides, data):
    both_sides[0].send("POST", "/b3", body={"$bytes": base64.b64encode(data).decode()})
    assert parsed(both_sides, "/b3").body == data
