import json
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import yaml
from msgspec.structs import replace
from typer.testing import CliRunner

from specseek.cli.main import app
from specseek.errors import InputError, NotFoundError
from specseek.freshness import diff_specs, load_sides
from specseek.freshness.formats import as_markdown
from specseek.index import Index, build_index, changing
from specseek.settings import Config
from specseek.spec import load_spec
from support import ROOT, require, run_cli, write_spec
from support.diffs import answering, levels, record, spec_of
from support.spec_files import document, file_server, loaded, returning, write_files

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
ODD = "<b>`名`</b> @all\x1b[2J"


@pytest.fixture
def pair(tmp_path):
    old = {path: {"get": answering(record(id=INTEGER, **{ODD: STRING}))} for path in ("/a", "/b", "/c")}
    new = {path: {"get": answering(record(id=STRING))} for path in ("/a", "/b", "/d")}
    return [str(write_spec(tmp_path / name, paths)) for name, paths in (("old.json", old), ("new.json", new))]


def diff(*args):
    return CliRunner().invoke(app, ["diff", *map(str, args)], catch_exceptions=False)


def listed(*args):
    return [(each["id"], each["operations"]) for each in json.loads(diff(*args, "--json").stdout)["changes"]]


def test_the_real_command_exits_1_on_a_breaking_change_and_loads_no_model(pair):
    result = run_cli("diff", *pair, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.returncode == 1
    assert "response 200 body.id: type changed from integer to string" in result.stdout
    assert result.stdout.endswith("2 breaking, 1 warning, 1 info.\n")
    assert "\x1b" not in result.stdout
    assert "specseek.freshness" in result.stderr
    assert not any(library in result.stderr for library in ("numpy", "onnxruntime", "httpx2"))


def test_an_indexed_file_is_parsed_again_only_if_that_could_give_another_spec(tmp_path):
    write_files(tmp_path, {"pet.json": record(id=INTEGER)})
    spec = str(write_spec(tmp_path / "pets.json", {"/pets": {"get": answering({"$ref": "pet.json"})}}))
    build_index({"pets": spec})

    def is_reused(**options):
        old, new = load_sides(["pets", spec], Config(), **options)
        return old is new

    assert is_reused() and listed("pets", spec) == []
    assert not is_reused(allow_refs=[str(tmp_path.parent)])
    write_files(tmp_path, {"pet.json": record(id=STRING)})
    assert listed("pets", spec) == [("type-changed", ["GET /pets"])]

    build_index({"pets": spec})
    assert is_reused()
    with changing(Index.open().folder) as manifest:
        manifest.apis["pets"] = replace(manifest.apis["pets"], release="0.0.0")
    assert not is_reused()


def test_fail_on_and_the_ignore_list_decide_the_exit_status(pair):
    harmless = ("--ignore", "type-changed", "--ignore", "operation-* GET /c")
    assert diff(pair[0], pair[0], "--fail-on", "info").exit_code == 0
    assert diff(*pair, "--fail-on", "never").exit_code == 0
    assert diff(*pair, *harmless).exit_code == 0
    assert diff(*pair, *harmless, "--fail-on", "warning").exit_code == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_entry_may_name_a_fingerprint_a_place_or_one_of_the_operations(pair, tmp_path, encoding):
    removal = json.loads(diff(*pair, "--json").stdout)["changes"][0]
    lines = ["# agreed", "", f"{removal['fingerprint']}  # gone", "type-changed\tGET /a", "* response 200 body.<b>*"]
    (tmp_path / "ignore.txt").write_bytes("\r\n".join(lines).encode(encoding))
    left = listed(*pair, "--ignore-file", tmp_path / "ignore.txt")
    assert left == [("type-changed", ["GET /b"]), ("operation-added", ["GET /d"])]


def test_a_private_url_gets_its_header_and_no_other_origin_does(tmp_path, monkeypatch):
    monkeypatch.setenv("SPEC_TOKEN", "s3cret")
    local = write_files(tmp_path, {"api.json": document({})})
    with file_server() as server, file_server() as other:
        server.files["/api.json"] = document({})
        assert listed(f"{server.url}/api.json", local, "--auth-env", "SPEC_TOKEN") == []
        with pytest.raises(InputError, match="different origins"):
            diff(f"{server.url}/api.json", f"{other.url}/api.json", "--auth-env", "SPEC_TOKEN")
    assert [headers["Authorization"] for _, headers in server.seen + other.seen] == ["s3cret"]


def test_refs_may_be_allowed_outside_the_specs_folder(tmp_path):
    files = {"id.json": INTEGER, "old/api.json": document({"/a": returning({"$ref": "../id.json"})})}
    write_files(tmp_path, files | {"new.json": document({"/a": returning(INTEGER)})})
    sides = (tmp_path / "old/api.json", tmp_path / "new.json")
    assert "--allow-refs" in diff(*sides).stderr
    assert listed(*sides, "--allow-refs", tmp_path) == []


@pytest.mark.parametrize("ref", ["../id.json", "gone.json", "#/components/schemas/Idd", "#/info/title"])
def test_a_broken_ref_fails_the_gate_until_it_is_ignored(tmp_path, ref):
    item = {"/a": {"post": {"requestBody": {"$ref": ref}}}}
    for side, kind in (("old", INTEGER), ("new", STRING)):
        write_files(
            tmp_path / side, {"id.json": kind, "api/api.json": document(item, components={"schemas": {"Id": kind}})}
        )
    sides = (tmp_path / "old/api/api.json", tmp_path / "new/api/api.json")
    result = diff(*sides)
    assert (result.exit_code, f"breaking  $ref {ref}: " in result.stdout) == (1, True)
    assert diff(*sides, "--ignore", "ref-unresolved $ref other*").exit_code == 1
    assert diff(*sides, "--ignore", f"ref-unresolved $ref {ref}").stdout == "No changes (1 ignored).\n"
    # A spec that is the very same can only hide a change in a file that was not read.
    assert diff(sides[0], sides[0]).exit_code == (not ref.startswith("#"))


def test_a_ref_that_the_loader_mends_is_compared():
    old, new = (
        spec_of({"/a": {"get": answering({"$ref": "#/definitions/Id"})}}, {"Id": each}) for each in (INTEGER, STRING)
    )
    assert levels(diff_specs(old, new).changes) == {"type-changed": "breaking"}


def test_a_broken_ref_to_a_text_or_an_example_hides_no_change():
    gone = {"$ref": "gone.json"}
    body = {"description": gone, "content": {"application/json": {"examples": {"one": gone}}}}
    texts = loaded(document({"/a": {"post": {"requestBody": body}}}))
    assert texts.info.warnings and diff_specs(texts, texts).changes == []
    field = loaded(document({"/a": returning(record(description=gone))}))
    assert levels(diff_specs(field, field).changes) == {"ref-unresolved": "breaking"}


def test_a_misspelt_ignore_entry_is_refused(pair):
    with pytest.raises(InputError, match="type-changed"):
        diff(*pair, "--ignore", "type-chnged")


def test_junit_is_xml_with_a_failure_for_each_breaking_change(pair):
    suite = ElementTree.fromstring(diff(*pair, "--format", "junit", "--ignore", "operation-added").stdout)[0]
    assert [suite.get(name) for name in ("tests", "failures", "skipped")] == ["4", "2", "1"]
    assert [failure.text for failure in suite.iter("failure")] == ["GET /c", "GET /a\nGET /b"]


def test_markdown_keeps_a_specs_text_as_text_and_fits_a_comment(pair):
    assert "`` response 200 body.<b>`名`</b> @all[2J ``" in diff(*pair, "--format", "markdown").stdout
    many = spec_of({f"/{'long' * 10}/{number}": {"get": {}} for number in range(2000)})
    text = as_markdown(diff_specs(many, spec_of({})))
    assert len(text) < 65_536
    assert "more do not fit" in text


def test_swagger_2_and_the_same_api_in_openapi_3_as_yaml_do_not_differ(tmp_path):
    pet = record(["name"], name=STRING)
    swagger = {
        "swagger": "2.0",
        "info": {"title": "Pets", "version": "1"},
        "host": "pets.example",
        "basePath": "/v1",
        "schemes": ["https"],
        "security": [{"login": []}],
        "consumes": ["application/json"],
        "produces": ["application/json"],
        "securityDefinitions": {"login": {"type": "basic"}},
        "definitions": {"Pet": pet | {"x-nullable": True}},
        "paths": {
            "/pets": {
                "post": {
                    "parameters": [
                        {"name": "tags", "in": "query", "type": "array", "items": STRING},
                        {"name": "pet", "in": "body", "required": True, "schema": {"$ref": "#/definitions/Pet"}},
                    ],
                    "responses": {"200": {"description": "", "schema": pet, "headers": {"X-Left": INTEGER}}},
                },
                "put": {
                    "consumes": ["multipart/form-data"],
                    "parameters": [{"name": "photo", "in": "formData", "type": "file", "required": True}],
                    "responses": {"204": {"description": ""}},
                },
            }
        },
    }
    (tmp_path / "old.json").write_text(json.dumps(swagger))
    post = answering(pet, parameters=[{"name": "tags", "in": "query", "explode": False}])
    post["parameters"][0]["schema"] = {"type": "array", "items": STRING}
    post["responses"]["200"]["headers"] = {"x-left": {"schema": INTEGER}}
    post["requestBody"] = {"required": True, "content": {"application/json": {"schema": pet | {"nullable": True}}}}
    form = {"multipart/form-data": {"schema": record(["photo"], photo=STRING | {"format": "binary"})}}
    put = {"requestBody": {"required": True, "content": form}, "responses": {204: {"description": ""}}}
    openapi = {
        "openapi": "3.0.3",
        "info": swagger["info"],
        "servers": [{"url": "https://pets.example/v1/"}],
        "security": [{"basic": []}],
        "components": {"securitySchemes": {"basic": {"type": "http", "scheme": "Basic"}}},
        "paths": {"/pets": {"put": put, "post": post}},
    }
    (tmp_path / "new.yaml").write_text(yaml.safe_dump(openapi))
    assert listed(tmp_path / "old.json", tmp_path / "new.yaml") == []


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """A spec in two files: an integer in the last commit, a string in the staging area and a boolean on disk."""
    require(shutil.which("git"), "needs git")
    (tmp_path / "api").mkdir()
    write_spec(tmp_path / "api" / "我的 spec.json", {"/a": {"get": answering({"$ref": "../id.json"})}})
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.test", "-c", "commit.gpgsign=false"]
    for kind, commands in (("integer", ("init", "add .", "commit -m one")), ("string", ("add .",)), ("boolean", ())):
        (tmp_path / "id.json").write_text(json.dumps({"type": kind}))
        for command in commands:
            subprocess.run(["git", *identity, *command.split()], cwd=tmp_path, check=True, capture_output=True)
    monkeypatch.chdir(tmp_path / "api")


@pytest.mark.parametrize(
    ("side", "kind"),
    [
        ("git:HEAD:我的 spec.json", "integer"),
        ("git:HEAD:api/我的 spec.json", "integer"),
        ("git::我的 spec.json", "string"),
    ],
)
def test_every_file_of_a_side_comes_from_the_git_revision(repository, side, kind):
    (change,) = diff_specs(*load_sides([side, "我的 spec.json"], Config())).changes
    assert change.message == f"type changed from {kind} to boolean"


@pytest.mark.parametrize(
    ("side", "cause"),
    [
        ("git:nope:a.json", "no revision 'nope'"),
        ("git:HEAD:a 1.json", "no file a 1.json"),
        ("git:--help:a", "no revision"),
    ],
)
def test_what_git_lacks_is_named(repository, side, cause):
    with pytest.raises(NotFoundError, match=cause):
        load_sides([side], Config())


def test_the_pre_commit_hook_compares_the_last_commit_with_the_work_tree(repository):
    hooks = {hook["id"]: hook for hook in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())}
    hook = hooks["specseek-diff"]
    words = [word.replace("openapi.yaml", "我的 spec.json") for word in (*hook["entry"].split()[1:], *hook["args"])]
    assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 1


@pytest.mark.parametrize("worktree", [True, False])
def test_in_a_real_hook_each_side_is_the_right_file(tmp_path, worktree):
    require(shutil.which("git"), "needs git")

    def git(folder, *words):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.test", "-c", "commit.gpgsign=false"]
        return subprocess.run(["git", *identity, *words], cwd=folder, capture_output=True, text=True)

    def answers(kind):
        return document({"/a": returning(kind)})

    top = tmp_path / "main"
    write_files(top, {"api/spec.json": answers(INTEGER), "spec.json": answers(STRING)})
    for words in (["init"], ["add", "."], ["commit", "-m", "one"], ["worktree", "add", "../linked"]):
        assert git(top, *words).returncode == 0
    hook = top / ".git/hooks/pre-commit"
    hook.write_text(
        f"#!/bin/sh\nexec '{sys.executable}' -m specseek.cli diff git:HEAD:api/spec.json git::api/spec.json\n"
    )
    hook.chmod(0o755)
    top = tmp_path / "linked" if worktree else top
    write_files(top, {"api/spec.json": answers(STRING)})
    refused = git(top, "commit", "--all", "-m", "two")
    assert (refused.returncode, "type changed from integer to string" in refused.stderr) == (1, True)


@pytest.mark.parametrize("breaking", [True, False])
def test_it_agrees_with_oasdiff(shared, breaking):
    folder = shared / "breaking-changes"
    cases = map(json.loads, (folder / "cases.jsonl").read_text(encoding="utf-8").splitlines())
    verdicts = {
        case["base"]: bool(
            diff_specs(*(load_spec(folder / case[side]) for side in ("base", "revision"))).at_least("breaking")
        )
        for case in cases
        if case["breaking"] is breaking
    }
    assert verdicts == dict.fromkeys(verdicts, breaking) != {}


@pytest.mark.parametrize("case", ["diff-base-path", "diff-implicit-subtype"])
def test_breaks_that_generators_hide(shared, case):
    assert diff(*(shared / "generator-quirks" / case / side for side in ("old.json", "new.json"))).exit_code == 1


def test_real_releases(shared):
    twilio, alertmanager = (
        diff_specs(*(load_spec(shared / "version-pairs" / name / side) for side in ("old.yaml", "new.yaml")))
        for name in ("twilio-events", "alertmanager")
    )
    (change,) = twilio.changes
    assert (change.level, change.place) == ("breaking", "request body.SinkSid")
    assert change.operations == ("POST /v1/Subscriptions/{Sid}",)
    assert set(levels(alertmanager.changes).values()) == {"info"}
    assert {"query parameter muted", "schema alertStatus.mutedBy"} < {change.place for change in alertmanager.changes}


def test_a_change_in_stripes_cycle_is_listed_once(guru, tmp_path):
    document = json.loads((guru / "stripe.com.json").read_bytes())
    document["components"]["schemas"]["address"]["properties"]["postal_code"]["type"] = "integer"
    (tmp_path / "stripe.json").write_text(json.dumps(document))
    (change,) = diff_specs(load_spec(guru / "stripe.com.json"), load_spec(tmp_path / "stripe.json")).changes
    assert change.place == "schema address.postal_code"
    assert len(change.operations) == len(set(change.operations)) > 300
