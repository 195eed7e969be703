import json

import pytest
import yaml

from specseek.spec import as_source
from specseek.spec.validation import validate_spec
from support import ROOT, run_cli
from support.spec_files import document, ref, returning, write_files

# Valid against the OAI's schema, which is all that their tests ask. docs/specs.md says why these are not valid here.
STRICTER = ("json_schema_dialect.yaml", "operation-object-example.yaml", "security-scheme-object-examples.yaml")
FLAWED = document(
    {
        "/a/{id}": returning(ref("Gone"), operationId="same"),
        "/b": returning({"type": "integer", "default": "x"}, operationId="same", summary=12),
    }
)


def test_the_oai_tests_agree(shared):
    files = sorted((shared / "oai-schema-tests").glob("*/[pf]*/*.yaml"))
    differing = [path for path in files if validate_spec(path).valid != (path.parent.name == "pass")]
    assert len(files) == 118
    assert [(path.parent.name, path.name) for path in differing] == [("pass", name) for name in STRICTER] * 2
    manual = (ROOT / "docs" / "specs.md").read_text(encoding="utf-8")
    assert all(name in manual for name in STRICTER)


@pytest.mark.parametrize("text", [json.dumps(FLAWED, indent=1), yaml.safe_dump(FLAWED)], ids=["json", "yaml"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_each_error_has_its_line_and_pointer(tmp_path, text, line_end):
    (tmp_path / "api").write_bytes(text.replace("\n", line_end).encode())
    errors = {error.pointer: error for error in validate_spec(tmp_path / "api").errors}
    schema = "get/responses/200/content/application~1json/schema"
    causes = {
        "/paths/~1a~1{id}/get": "Path parameter 'id'",
        f"/paths/~1a~1{{id}}/{schema}": "Gone",
        "/paths/~1b/get": "'same'",
        "/paths/~1b/get/summary": "12 is not of type",
        f"/paths/~1b/{schema}/default": "default does not fit",
    }
    assert errors.keys() == causes.keys()
    for pointer, error in errors.items():
        assert causes[pointer] in error.message
        assert text.splitlines()[error.line - 1].strip(' "').startswith(pointer.rpartition("/")[2])


def test_errors_in_other_files_are_placed_there(tmp_path):
    files = {
        "api.json": document({"/a": returning({"$ref": "pet.yaml"}), "/b": returning({"$ref": "./pet.yaml"})}),
        "pet.yaml": "properties:\n  friend: {$ref: '#'}\n  tag: {$ref: 'tag.yaml'}\n",
        "tag.yaml": "type: string\n",
    }
    root = write_files(tmp_path, files)
    assert validate_spec(root).valid
    write_files(tmp_path, {"tag.yaml": "type: string\ndefault: 1\n"})
    assert [(e.file, e.line, e.pointer) for e in validate_spec(root).errors] == [
        (str(tmp_path / "tag.yaml"), 2, "/default")
    ]


def test_nothing_is_fetched_unless_allowed(tmp_path, server):
    server.files["/pet.json"] = {"type": "string"}
    remote = {"$ref": f"{server.url}/pet.json"}
    schemas = {
        "A": {"default": 1, "$dynamicRef": remote["$ref"]},
        "B": {"$schema": remote["$ref"]},
        "C": {"default": remote},
    }
    paths = {"/a": returning(remote)}
    hidden = document(paths | {"x-other": remote}, "3.1.0", components={"schemas": schemas})
    verdict = validate_spec(write_files(tmp_path, {"api.json": hidden}))
    assert server.seen == []
    assert any("--allow-refs" in error.message for error in verdict.errors)
    assert validate_spec(as_source(write_files(tmp_path, {"api.json": document(paths)}), allow_refs=[server.url])).valid


def test_what_overflows_the_validator_alone_is_valid(tmp_path):
    chain = {f"S{n}": {"properties": {"next": ref(f"S{(n + 1) % 400}")}} for n in range(400)}
    others = {"List": {"items": ref("List")}, "Lists": {"allOf": [ref("List")]}, "Node": {"properties": {"$ref": {}}}}
    assert validate_spec(
        write_files(tmp_path, {"api.json": document({}, components={"schemas": chain | others})})
    ).valid


def test_the_command(tmp_path):
    good = write_files(tmp_path, {"good.json": document({}), "flawed.json": FLAWED})
    done = run_cli("validate", good)
    assert (done.returncode, done.stdout) == (0, f"{good} is valid OpenAPI 3.0.3.\n")
    done = run_cli("validate", tmp_path / "flawed.json", "--json")
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["valid"], set(answer["errors"][0])) == (
        1,
        False,
        {"message", "file", "line", "pointer"},
    )
    write_files(tmp_path, {"broken.yaml": "openapi: 3.0.0\npaths: {"})
    done = run_cli("validate", tmp_path)
    assert done.returncode == 2
    assert "broken.yaml is not valid YAML at line" in done.stderr
    assert "5 errors" in done.stdout
    assert "good.json is valid" in done.stdout


def test_a_swagger_response_may_be_a_file_but_not_hold_one(tmp_path):
    def is_valid(schema):
        paths = {"/a": {"get": {"responses": {"200": {"description": "", "schema": schema}}}}}
        return validate_spec(write_files(tmp_path, {"api.json": document(paths, "2.0")})).valid

    assert is_valid({"type": "file"})
    assert not is_valid({"type": "array", "items": {"type": "file"}})


@pytest.mark.parametrize(("required", "is_valid"), [("a#b", True), ("other", False)])
def test_what_an_all_of_requires_is_defined_in_one_of_its_parts(tmp_path, required, is_valid):
    base = {"properties": {"a#b": {"type": "integer", "default": 1}}, "oneOf": [ref("Pet")]}
    schemas = {"Pet": {"allOf": [ref("Base")], "required": [required]}, "Base": base}
    found = validate_spec(write_files(tmp_path, {"api.json": document({}, components={"schemas": schemas})}))
    assert [error.pointer for error in found.errors] == ["/components/schemas/Pet"] * (not is_valid)


@pytest.mark.parametrize("version", ["3.0.3", "3.1.0"])
def test_each_mistake_in_a_schema_is_reported_once_at_its_own_place(tmp_path, version):
    fields = {
        "size": {"type": "integer", "maximum": "50"},
        "page": {"type": "integer", "default": "1"},
        "tags": {"type": "array", "items": {"type": "string", "pattern": "("}},
    }
    spec = document({}, version, components={"schemas": {"Query": {"properties": fields}}})
    errors = validate_spec(write_files(tmp_path, {"api.json": spec})).errors
    places = sorted(error.pointer.removeprefix("/components/schemas/Query/properties/") for error in errors)
    assert places == ["page/default", "size/maximum", "tags/items/pattern"]


def test_an_extension_is_neither_a_path_nor_a_response(tmp_path):
    responses = {"200": {"description": "OK"}, "x-note": {"content": "text"}}
    spec = document({"x-context-root": "/v2", "/a": {"get": {"responses": responses}}})
    assert validate_spec(write_files(tmp_path, {"api.json": spec})).errors == ()
