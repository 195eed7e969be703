import gzip
import json

import pytest

from specseek.errors import InputError, LimitError, NotFoundError, SpecseekError, UnavailableError
from specseek.settings.auth import SpecAuth
from specseek.spec import Schema, as_source, discover, fetching, file_changed, load_spec
from specseek.spec.limits import MAX_BYTES, MAX_REDIRECTS, MAX_WARNINGS
from support.spec_files import answer_of, document, loaded, ref, returning, with_schemas, write_files

TEXT, COUNT = {"type": "string"}, {"type": "integer"}


def pointing_at(address):
    return document({"/a": returning({"$ref": address})})


def answer_types(spec):
    return spec.schemas.resolve(answer_of(spec)).types


def test_path_items_operations_and_parameter_lists_may_be_refs(tmp_path):
    paths = {"/a/{id}": {"$ref": "paths/a.yaml", "put": {"$ref": "paths/put.yaml", "summary": "Mine"}}}
    files = {
        "api.json": document(paths),
        "paths/a.yaml": "parameters: {$ref: '../common.yaml#/list'}\nget: {summary: Get}",
        "paths/put.yaml": "summary: Theirs\ndescription: {$ref: '../common.yaml#/words'}",
        "common.yaml": "list: [{$ref: '#/id'}]\nid: {name: id, in: path, schema: {type: integer}}\nwords: Put it",
    }
    get, put = load_spec(write_files(tmp_path, files)).operations
    assert (get.summary, put.summary, put.description) == ("Get", "Mine", "Put it")
    assert get.parameters == put.parameters
    assert get.parameters[0].schema.types == ("integer",)


def test_files_of_one_name_stay_apart_wherever_the_spec_lies(tmp_path):
    both = {"properties": {"a": {"$ref": "a/pet.json"}, "b": {"$ref": "b/pet.json"}, "c": {"$ref": "c.json#/Tag"}}}
    files = {
        "api.json": document({"/a": returning(both)}),
        "a/pet.json": TEXT,
        "b/pet.json": COUNT,
        "c.json": {"Tag": {}},
    }
    first, second = (load_spec(write_files(tmp_path / folder, files)) for folder in ("old", "new/er"))
    expected = {
        "a/pet.json": Schema(types=("string",)),
        "b/pet.json": Schema(types=("integer",)),
        "c.json#Tag": Schema(),
    }
    assert first.schemas.named == second.schemas.named == expected


def test_a_component_names_the_file_that_it_points_to(tmp_path):
    paths = {"/a": returning({"$ref": "pet.json"}), "/b": returning(ref("Pet"))}
    files = {"api.json": document(paths, components={"schemas": {"Pet": {"$ref": "pet.json"}}}), "pet.json": TEXT}
    spec = load_spec(write_files(tmp_path, files))
    assert spec.schemas.named == {"Pet": Schema(types=("string",))}
    assert answer_of(spec, 0) == answer_of(spec, 1) == Schema(ref="Pet")


@pytest.mark.parametrize(
    ("name", "written"),
    [("a/b~c", "a~1b~0c"), ("~1", "~01"), ("Page«宠物» {x}", "Page%C2%AB宠物%C2%BB%20%7Bx%7D"), ("50%25", "50%25")],
)
def test_escaped_pointers(name, written):
    schemas, schema = with_schemas(ref(written), **{name: TEXT})
    assert (schema.ref, schemas.resolve(schema).types) == (name, ("string",))


def test_a_ref_in_data_or_as_a_property_name_is_no_ref():
    schema = {"properties": {"$ref": TEXT}, "example": {"$ref": "nowhere.json"}}
    spec = loaded(document({"/a": returning(schema)}))
    assert answer_of(spec) == Schema(properties={"$ref": Schema(types=("string",))}, examples=(schema["example"],))
    assert not spec.info.warnings


def test_a_table_of_properties_may_be_a_ref_and_cycle():
    node = {"properties": {"next": {"properties": ref("Node/properties")}}}
    schemas, schema = with_schemas(ref("Node"), Node=node)
    for _ in range(3):
        schema = schemas.resolve(schema).properties["next"]
    assert list(schemas.resolve(schema).properties) == ["next"]


def test_ids_and_anchors():
    properties = {"own": {"$ref": "#/$defs/own"}, "tag": {"$ref": "tag"}, "marked": {"$ref": "#m"}, "root": ref("Tag")}
    pet = {
        "$id": "https://example.com/pet",
        "properties": properties,
        "$defs": {"own": TEXT, "m": {"$anchor": "m", **TEXT}},
    }
    schemas, schema = with_schemas(
        {"$ref": pet["$id"]}, "3.1.0", Pet=pet, Tag={"$id": "https://example.com/tag", **COUNT}
    )
    types = [schemas.resolve(field).types[0] for field in schemas.resolve(schema).properties.values()]
    assert types == ["string", "integer", "string", "integer"]


def test_a_broken_ref_costs_only_its_part(tmp_path):
    text = """openapi: 3.0.3
paths:
  /a:
    get: {$ref: gone.yaml}
    put:
      parameters:
        - $ref: '#/loop'
        - {name: kept, in: query}
      requestBody: {$ref: 'bad.yaml#/body'}
loop: {$ref: '#/loop'}
"""
    spec = load_spec(write_files(tmp_path, {"api.yaml": text, "bad.yaml": "a: [1"}), validate=False)
    assert [operation.route for operation in spec.operations] == ["GET /a", "PUT /a"]
    assert [parameter.name for parameter in spec.operations[1].parameters] == ["kept"]
    missing, loop, malformed = spec.info.warnings
    assert (missing.file, missing.line, missing.pointer) == (str(tmp_path / "api.yaml"), 4, "/paths/~1a/get")
    assert "gone.yaml does not exist" in missing.message
    assert "is part of a cycle of refs" in loop.message
    assert "bad.yaml is not valid YAML at line" in malformed.message


def test_warnings_are_capped_and_the_rest_counted():
    paths = {f"/{n}": returning(ref("Gone")) for n in range(MAX_WARNINGS + 1)}
    assert loaded(document(paths)).info.warnings[MAX_WARNINGS].message.startswith("1 more")


def test_chains_longer_than_the_stack_is_deep():
    length = 3000
    schemas = {f"S{n}": {"allOf": [ref(f"S{n + 1}")]} for n in range(length)} | {f"S{length}": TEXT}
    items = {f"/{n}": {"$ref": f"#/paths/~1{n + 1}"} for n in range(length)} | {f"/{length}": returning(ref("S0"))}
    spec = loaded(document(items, components={"schemas": schemas}))
    assert (len(spec.operations), answer_types(spec)) == (length + 1, ("string",))


@pytest.mark.parametrize(
    "address", ["../private.json", "%2e%2e/private.json", "..\\private.json", "{path}", "{uri}", "link.json"]
)
def test_local_refs_stay_in_the_folder_unless_allowed(tmp_path, address):
    private = write_files(tmp_path, {"private.json": TEXT})
    root = write_files(tmp_path, {"spec/api.json": pointing_at(address.format(path=private, uri=private.as_uri()))})
    (tmp_path / "spec/link.json").symlink_to(private)
    spec = load_spec(root)
    assert answer_types(spec) == ()
    assert "--allow-refs" in spec.info.warnings[0].message
    assert answer_types(load_spec(as_source(root, allow_refs=[str(tmp_path)]))) == ("string",)


def test_local_refs_reach_the_project_but_not_a_home_folder(tmp_path, monkeypatch):
    root = write_files(tmp_path, {"api/v1/api.json": pointing_at("../../pet.json"), "pet.json": TEXT, ".git/HEAD": ""})
    assert answer_types(load_spec(root)) == ("string",)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    assert answer_types(load_spec(root)) == ()


def test_a_local_spec_fetches_nothing_unless_allowed(tmp_path, server):
    server.files["/pet.json"] = TEXT
    root = write_files(tmp_path, {"api.json": pointing_at(f"{server.url}/pet.json")})
    assert (answer_types(load_spec(root)), server.seen) == ((), [])
    assert answer_types(load_spec(as_source(root, allow_refs=[server.url]))) == ("string",)


def test_a_remote_spec_keeps_to_its_origin_and_reads_no_file(tmp_path, server, other_server):
    private = write_files(tmp_path, {"private.json": TEXT})
    other_server.files["/pet.json"] = TEXT
    server.files |= {"/pet.json": COUNT, "/away.json": (302, {"Location": f"{other_server.url}/pet.json"}, b"")}
    source = as_source(f"{server.url}/v1/api.json", allow_refs=[str(tmp_path)])
    for address in (f"{other_server.url}/pet.json", "/away.json", private.as_uri(), f"file:{private}", str(private)):
        server.files["/v1/api.json"] = pointing_at(address)
        spec = load_spec(source)
        assert (answer_types(spec), len(spec.info.warnings), other_server.seen) == ((), 1, [])
    server.files["/v1/api.json"] = pointing_at("../pet.json")
    assert load_spec(source).schemas.named == {"../pet.json": Schema(types=("integer",))}


def test_credentials_go_to_the_sources_origin_alone(server, other_server, monkeypatch):
    monkeypatch.setenv("SPEC_TOKEN", "s3cret\n")
    server.files["/api.json"] = (302, {"Location": f"{other_server.url}/v2/api.json"}, b"")
    other_server.files |= {"/v2/api.json": pointing_at("pet.json"), "/v2/pet.json": TEXT}
    url = server.url.replace("//", "//me:p%40ss@") + "/api.json"
    spec = load_spec(as_source(url, auth=SpecAuth(env="SPEC_TOKEN", header="X-Key", prefix="token ")))
    assert answer_types(spec) == ("string",)
    assert [(sent["X-Key"], sent["Authorization"]) for _, sent in server.seen] == [
        ("token s3cret", "Basic bWU6cEBzcw==")
    ]
    assert [(sent["X-Key"], sent["Authorization"]) for _, sent in other_server.seen] == [(None, None)] * 2
    assert "%40ss" not in repr(spec.info)


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        ((404, {}, b""), "spec_not_found"),
        ((401, {}, b""), "spec_unauthorized"),
        ((503, {}, b""), "spec_unreachable"),
        ((200, {"Content-Length": 99}, b"{"), "spec_unreachable"),
        ((200, {}, b"<html>Log in</html>"), "not_a_spec"),
        ((200, {"Content-Length": MAX_BYTES + 1}, b""), "spec_too_large"),
        ((302, {"Location": "file:///api.json"}, b""), "ref_not_allowed"),
    ],
)
def test_failures_of_a_url_are_named_without_its_secrets(server, answer, code):
    server.files["/api.json"] = answer
    with pytest.raises(SpecseekError) as raised:
        load_spec(server.url.replace("//", "//me:s3cret@") + "/api.json?token=s3cret")
    assert raised.value.code == code
    assert f"{server.url}/api.json" in raised.value.reason
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("url", ["ftp://me:s3cret@127.0.0.1/a", "http://me:s3cret?a=b@127.0.0.1/a", "http://[s3cret@/"])
def test_a_malformed_url_is_refused_without_its_secrets(url):
    with pytest.raises(InputError) as raised:
        as_source(url)
    assert "s3cret" not in str(raised.value)


def test_an_unusable_auth_variable_is_named_and_not_shown(server, monkeypatch):
    monkeypatch.setenv("SPEC_TOKEN", "s3cret\nmore")
    with pytest.raises(UnavailableError, match="SPEC_TOKEN") as raised:
        load_spec(as_source(server.url, auth=SpecAuth(env="SPEC_TOKEN")))
    assert ("s3cret" in str(raised.value), server.seen) == (False, [])


def test_limits_of_a_download(server, monkeypatch):
    server.files = {f"/{n}": (302, {"Location": f"/{n - 1}"}, b"") for n in range(1, MAX_REDIRECTS + 2)}
    server.files["/0"] = (
        200,
        {"Content-Encoding": "gzip"},
        gzip.compress(json.dumps(document({})).encode() + b" " * 9000),
    )
    assert load_spec(f"{server.url}/{MAX_REDIRECTS}").info.title == "Pets"
    with pytest.raises(UnavailableError, match="redirects"):
        load_spec(f"{server.url}/{MAX_REDIRECTS + 1}")
    monkeypatch.setattr(fetching, "MAX_FETCH_SECONDS", -1)
    with pytest.raises(UnavailableError, match="took longer"):
        load_spec(f"{server.url}/0")
    monkeypatch.setattr(fetching, "MAX_BYTES", 9000)
    with pytest.raises(LimitError):
        load_spec(f"{server.url}/0")


def test_a_part_that_is_down_fails_the_load(server):
    server.files |= {"/api.json": document({"/a": {"$ref": "a.json"}}), "/a.json": (503, {}, b"")}
    with pytest.raises(UnavailableError, match=r"a\.json: HTTP 503"):
        load_spec(f"{server.url}/api.json")


def test_a_folder_holds_the_files_that_declare_themselves(tmp_path):
    late = {"paths": {"/" + "a" * 5000: {}}, "swagger": "2.0"}
    specs = {"a/API.YML": "# ours\nopenapi: '3.1.0'", "b.json": late, "broken.json": '{"openapi": "3.0.0", '}
    others = {
        "pet.yaml": "type: object",
        "package.json": {"dependencies": {"swagger": "2.0.1"}},
        "notes.txt": "openapi: 3",
    }
    write_files(tmp_path, specs | others | {"node_modules/x.json": late, ".cache/x.json": late})
    (tmp_path / "c.yaml").write_text("openapi: 3.0.0", encoding="utf-16")
    assert [source.location for source in discover(tmp_path)] == [str(tmp_path / name) for name in (*specs, "c.yaml")]
    with pytest.raises(InputError, match="holds 4 specs"):
        load_spec(tmp_path)
    (tmp_path / "empty").mkdir()
    with pytest.raises(NotFoundError, match="declares"):
        discover(tmp_path / "empty")


def test_file_changed_goes_by_content_and_sees_a_part_appear(tmp_path):
    files = {"api.json": pointing_at("pet.json")}
    info = load_spec(write_files(tmp_path, files)).info

    def changed():
        return [file_changed(file, info.source) for file in info.files]

    write_files(tmp_path, files)
    assert changed() == [False, False]
    write_files(tmp_path, {"pet.json": TEXT, "api.json": document({})})
    assert changed() == [True, True]
    (tmp_path / "api.json").unlink()
    with pytest.raises(UnavailableError, match="does not exist"):
        changed()


def test_file_changed_asks_a_server_conditionally(server):
    server.files["/a"] = (200, {"ETag": '"1"'}, json.dumps(document({})).encode())
    info = load_spec(f"{server.url}/a").info
    assert not file_changed(info.files[0], info.source)
    assert server.seen[-1][1]["If-None-Match"] == '"1"'
    server.files["/a"] = (200, {"ETag": '"2"'}, b"{}")
    assert file_changed(info.files[0], info.source)
