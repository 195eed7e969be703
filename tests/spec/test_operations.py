import copy
from random import Random

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from specseek.errors import InputError
from specseek.spec import (
    CodeSample,
    Operation,
    Schema,
    SecurityScheme,
    Server,
    ServerVariable,
    Source,
    SpecInfo,
    load_spec,
    origin_of,
    server_origins,
    server_urls,
)
from specseek.spec.pointers import containers, descend
from support.spec_files import answer_of, document, loaded, ref, returning

TEXT = {"type": "string"}
RICH = document(
    {
        "/pets/{id}": {
            "servers": [
                {"url": "https://{zone}.example.com", "variables": {"zone": {"default": "eu", "enum": ["eu", "us"]}}}
            ],
            "parameters": [
                {"name": "id", "in": "path", "required": True, "schema": TEXT},
                {"name": "X-Trace", "in": "header", "schema": TEXT},
                {"name": "Accept", "in": "header", "schema": TEXT},
            ],
            "query": {
                "parameters": [
                    {
                        "name": "x-trace",
                        "in": "header",
                        "required": True,
                        "schema": TEXT,
                        "examples": {"a": {"dataValue": "t"}},
                    },
                    {"name": "q", "in": "querystring", "content": {"application/json": {"schema": ref("Pet")}}},
                ],
                "responses": {"200": {"content": {"application/jsonl": {"itemSchema": ref("Pet")}}}},
                "x-codeSamples": [{"lang": "Go", "label": "SDK", "source": "pets.Query()"}],
                "x-sunset": "Sat, 31 Dec 2033 23:59:59 GMT",
                "security": [],
            },
            "additionalOperations": {
                "COPY": {
                    "requestBody": {
                        "content": {
                            "text/xml": {},
                            "multipart/form-data": {"encoding": {"a": {"explode": False}}},
                            "application/json": {},
                        }
                    },
                    "callbacks": {"done": {"{$request.body#/url}": {"post": {}}}},
                    "x-sunset": "2030-01-02T00:00:00Z",
                }
            },
        }
    },
    "3.2.0",
    webhooks={"born": {"post": {"summary": "A pet was born"}}},
    security=[{"aws": []}],
    tags=[{"name": "pets", "description": "Pets"}],
    components={
        "schemas": {
            "Pet": {
                "properties": {"tags": {"items": TEXT, "maxItems": 3}},
                "discriminator": {"propertyName": "a", "mapping": {"p": "Pet"}},
            }
        },
        "securitySchemes": {
            "aws": {
                "type": "apiKey",
                "in": "header",
                "name": "Authorization",
                "x-amazon-apigateway-authtype": "awsSigv4",
            },
            "machine": {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token", "scopes": {}}}},
        },
    },
)


def test_an_openapi_32_document():
    spec = loaded(RICH)
    query, copying = spec.operations
    assert (query.route, copying.route, spec.info.warnings) == ("QUERY /pets/{id}", "COPY /pets/{id}", ())
    assert [(p.name, p.location, p.required, p.media_type, p.examples) for p in query.parameters] == [
        ("id", "path", True, "", ()),
        ("x-trace", "header", True, "", ("t",)),
        ("q", "querystring", False, "application/json", ()),
    ]
    assert answer_of(spec) == Schema(types=("array",), items=Schema(ref="Pet"))
    assert query.code_samples == (CodeSample("Go", "pets.Query()", "SDK"),)
    assert (query.sunset, copying.sunset) == ("2033-12-31", "2030-01-02")
    assert (query.security, copying.security) == ((), ({"aws": ()},))
    assert [content.media_type for content in copying.body.contents] == [
        "application/json",
        "multipart/form-data",
        "text/xml",
    ]
    assert [webhook.route for webhook in spec.info.webhooks] == ["POST born"]
    assert spec.info.security_schemes["aws"].signed
    assert spec.info.security_schemes["machine"] == SecurityScheme("oauth2", token_url="/token")
    assert server_origins(spec) == ("https://eu.example.com", "https://us.example.com")


def test_slips_cost_a_warning_and_nothing_else():
    parameters = [
        {"name": "q", "in": "Query", "required": "true", "type": "Integer"},
        {"name": "old", "in": "path"},
        {"in": "query"},
    ]
    spec = loaded(document({"/a/{id}": {"GET": {"summary": 12, "tags": "pets", "parameters": parameters}}}))
    (operation,) = spec.operations
    assert (operation.route, operation.summary, operation.tags) == ("GET /a/{id}", "12", ("pets",))
    assert [(p.name, p.required, p.schema.types) for p in operation.parameters] == [
        ("q", True, ("integer",)),
        ("id", True, ("string",)),
    ]
    assert [parameter.name for parameter in operation.stray_parameters] == ["old"]
    assert len(spec.info.warnings) == 4


def test_quick_validation_points_at_the_slip():
    paths = {"/a": returning({"properties": {"n": {"type": "int"}}})}
    (flaw,) = loaded(document(paths)).info.warnings
    assert flaw.pointer == "/paths/~1a/get/responses/200/content/application~1json/schema/properties/n/type"
    assert not loaded(document(paths), validate=False).info.warnings


def test_azure_paths_are_operations():
    spec = loaded(document({"/a": {"get": {}}}, "2.0", **{"x-ms-paths": {"/a?comp=list": {"get": {}}}}))
    assert [operation.path for operation in spec.operations] == ["/a", "/a?comp=list"]


@pytest.mark.parametrize(
    ("url", "source", "expected"),
    [
        ("https://{zone}.example.com/v1/", "/api.json", "https://eu.example.com/v1"),
        ("/v1", "/api.json", "/v1"),
        ("/v1", "http://example.com:81/docs/api.json?a=b", "http://example.com:81/v1"),
        ("v1", "http://example.com/docs/api.json", "http://example.com/docs/v1"),
        ("//example.org/v1", "http://example.com/api.json", "http://example.org/v1"),
        ("api.example.com/v1", "/api.json", "https://api.example.com/v1"),
    ],
)
def test_server_urls(url, source, expected):
    assert server_urls([Server(url, {"zone": ServerVariable("eu")})], Source(source)) == [expected]


def test_origins_are_normalised():
    assert origin_of("HTTPS://me@Example.COM:443/a") == "https://example.com"
    assert origin_of("http://[::1]:81") == "http://[::1]:81"
    unusable = ("/v1", "ftp://example.com", "http://{host}", "http://a:b", "http://a.example\\@b.example")
    assert [origin_of(url) for url in unusable] == [""] * 5


def test_swagger_servers_prefer_the_way_that_the_spec_came(server):
    host = server.url.removeprefix("http://")
    swagger = document({}, "2.0", host=host, basePath="/v1/", schemes=["http", "wss", "https"])
    assert [entry.url for entry in loaded(swagger).info.servers] == [f"https://{host}/v1", f"http://{host}/v1"]
    server.files |= {"/a": swagger, "/b": document({}, "2.0")}
    assert load_spec(f"{server.url}/a").info.servers[0].url == f"{server.url}/v1"
    assert server_origins(load_spec(f"{server.url}/b")) == (server.url,)


STYLES = {"csv": "form", "multi": "form", "ssv": "spaceDelimited", "pipes": "pipeDelimited"}
SIMPLE = st.sampled_from([TEXT, {"type": "integer", "minimum": 1, "default": 2}, {**TEXT, "enum": ["a", "b"]}])
FIELDS = st.dictionaries(st.sampled_from("abcd"), st.tuples(SIMPLE, st.sampled_from([None, *STYLES]), st.booleans()))
MEDIA = st.lists(st.sampled_from(["application/json", "application/xml", "text/plain"]), min_size=1, unique=True)


def field_in_both(name, location, schema, spelling, required):
    """A Swagger parameter, and the schema and style that OpenAPI 3 has for it."""
    schema = {"type": "array", "items": schema} if spelling else schema
    old = {
        "name": name,
        "in": location,
        "required": required,
        **schema,
        **({"collectionFormat": spelling} if spelling else {}),
    }
    return old, schema, {"style": STYLES[spelling], "explode": False} if spelling not in (None, "multi") else {}


def api_in_both(query, form, consumes, produces):
    """One API, written by hand in each version."""
    old_ref, form_type = {"$ref": "#/definitions/Pet"}, "application/x-www-form-urlencoded"
    old_parameters, new_parameters, properties, encoding = [], [], {}, {}
    for name, field in query.items():
        old, schema, style = field_in_both(name, "query", *field)
        old_parameters.append(old)
        new_parameters.append({"name": name, "in": "query", "required": field[2], "schema": schema, **style})
    for name, field in form.items():
        old, properties[name], style = field_in_both(name, "formData", *field)
        old_parameters.append(old)
        encoding |= {name: style} if style else {}
    if form:
        required = [name for name, field in form.items() if field[2]]
        schema = {"type": "object", "properties": properties, "required": required}
        body = {"required": bool(required), "content": {form_type: {"schema": schema, "encoding": encoding}}}
    else:
        old_parameters.append({"name": "pet", "in": "body", "description": "A pet", "schema": old_ref})
        body = {"description": "A pet", "content": {name: {"schema": ref("Pet")} for name in consumes}}
    old_answer = {"description": "", "schema": old_ref, "headers": {"X-Left": {"type": "integer"}}}
    new_answer = {
        "description": "",
        "content": {name: {"schema": ref("Pet")} for name in produces},
        "headers": {"X-Left": {"schema": {"type": "integer"}}},
    }
    swagger = document(
        {
            "/pets": {
                "post": {
                    "parameters": old_parameters,
                    "produces": produces,
                    "responses": {"200": {"$ref": "#/responses/Pet"}},
                }
            }
        },
        "2.0",
        host="example.com",
        basePath="/v1",
        consumes=consumes,
        responses={"Pet": old_answer},
        definitions={"Pet": {"properties": {"friend": old_ref, "name": {**TEXT, "x-nullable": True}}}},
        securityDefinitions={
            "user": {"type": "basic"},
            "app": {"type": "oauth2", "flow": "application", "tokenUrl": "/t"},
        },
    )
    openapi = document(
        {"/pets": {"post": {"parameters": new_parameters, "requestBody": body, "responses": {"200": new_answer}}}},
        servers=[{"url": "https://example.com/v1"}],
        components={
            "schemas": {"Pet": {"properties": {"friend": ref("Pet"), "name": {**TEXT, "nullable": True}}}},
            "securitySchemes": {
                "user": {"type": "http", "scheme": "Basic"},
                "app": {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/t"}}},
            },
        },
    )
    return swagger, openapi


@given(FIELDS, FIELDS, MEDIA, MEDIA)
def test_one_api_in_swagger_and_openapi_3_is_equal(query, form, consumes, produces):
    old, new = map(loaded, api_in_both(query, form, consumes, produces))
    assert old.operations == new.operations
    assert old.schemas.named == new.schemas.named
    assert old.info.security_schemes == new.info.security_schemes


def test_a_swagger_upload_is_multipart():
    parameters = [{"name": "photo", "in": "formData", "type": "file", "description": "A photo"}]
    spec = loaded(document({"/a": {"post": {"consumes": ["application/json"], "parameters": parameters}}}, "2.0"))
    (content,) = spec.operations[0].body.contents
    assert content.media_type == "multipart/form-data"
    assert content.schema.properties == {"photo": Schema(types=("string",), format="binary", description="A photo")}


FIELD = {"a": (TEXT, "ssv", True)}
SAMPLES = [RICH, *api_in_both(FIELD, FIELD, ["text/xml"], ["text/xml"]), api_in_both({}, {}, ["a/b"], ["a/b"])[0]]
JUNK = [
    None,
    True,
    -1.5,
    1e300,
    "",
    "{",
    [],
    [[]],
    [None, {}],
    {},
    {"a": []},
    {"$ref": "#"},
    {"$ref": "#/paths"},
    {"$ref": "\0"},
    {"$ref": 1},
]


def places_in(sample):
    return [
        (keys, key)
        for node, keys in containers(sample)
        for key in (node if isinstance(node, dict) else range(len(node)))
    ]


def test_junk_anywhere_gives_a_storable_spec_or_a_refusal():
    random = Random(1)
    for sample in SAMPLES * 300:
        keys, key = random.choice(places_in(sample))
        damaged = copy.deepcopy(sample)
        descend(damaged, keys)[key] = random.choice(JUNK)
        try:
            spec = loaded(damaged)
        except InputError:
            assert key in ("openapi", "swagger")
            continue
        server_origins(spec)
        stored = (spec.info, spec.operations, spec.schemas.named)
        assert (
            msgspec.json.decode(msgspec.json.encode(stored), type=tuple[SpecInfo, list[Operation], dict[str, Schema]])
            == stored
        )
