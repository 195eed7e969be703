import json
import os

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from specseek.errors import InputError, LimitError
from specseek.spec import documents, fetching, load_spec
from specseek.spec.limits import MAX_ALIAS_BYTES, MAX_BYTES, MAX_DEPTH
from specseek.spec.parsing import parse
from support.spec_files import answer_of, document, loaded, returning, write_files

PETS = document({"/pets": returning({"type": "string"}, summary="列出宠物", description="One.\nTwo.\n")})
TEXTS = {
    "spec.json": json.dumps(PETS, indent=2, ensure_ascii=False),
    "spec.yaml": yaml.safe_dump(PETS, allow_unicode=True),
}
HEAD = "openapi: 3.0.3\ninfo: {title: t, version: '1'}\n"


def from_yaml(text):
    return parse(text.encode(), "a.yaml").data


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_files_as_editors_save_them(name, line_end, encoding):
    content = f"\n{TEXTS[name]}\n\n".replace("\n", line_end).encode(encoding)
    assert loaded(content, name).operations == loaded(PETS).operations


@pytest.mark.parametrize(("text", "name"), [(TEXTS["spec.json"], "spec.yaml"), (TEXTS["spec.yaml"], "spec.json")])
def test_the_content_decides_the_format(text, name):
    assert loaded(text, name).operations == loaded(PETS).operations


def test_yaml_scalars_mean_what_they_do_in_json():
    data = from_yaml("200: [on, no, =, 2024-01-02, 012, 1:30, 1_000, 1e3, -7, 0.5, True, ~, '1', !!str 2, .inf]")
    words = ["on", "no", "=", "2024-01-02", "012", "1:30", "1_000"]
    assert data == {"200": [*words, 1000.0, -7, 0.5, True, None, "1", "2", None]}


def test_anchors_may_be_defined_twice_and_merged():
    data = from_yaml("a: &x {p: 1, q: 1}\nb: *x\nc: &x {p: 2}\nd: &y {p: 3, r: 3}\ne: {r: 4, <<: [*x, *y]}")
    assert (data["b"], data["e"]) == ({"p": 1, "q": 1}, {"p": 2, "r": 4})


def test_yaml_that_libyaml_refuses():
    assert from_yaml('a: "\\uD83D\\uDE00 \\uD83D"') == {"a": "😀 \ufffd"}
    assert from_yaml("a: |-\n  \tcode\nb: x\x92") == {"a": "\tcode", "b": "x\ufffd"}


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("x-sdk: {version: 2.5}\ninfo: {title: t, version: 1.0.0}", "1.0.0"),
        ("x-sdk: {version: 2.5}\ninfo: {title: t, version: 1.10}", "1.10"),
        ("info: {title: t, version: '3'}\nx-sdk: {version: 2.5}", "3"),
        ("info: {title: t}\nx-sdk: {version: 2.5}", ""),
        ("x-sdk: {version: 2.5}\nx-base: &base {version: 1.10}\ninfo: {<<: *base, title: t}", "1.10"),
    ],
)
def test_the_version_comes_from_info_and_from_no_other_section(text, version):
    assert loaded(f"openapi: 3.0.3\n{text}\npaths: {{}}", "a.yaml").info.version == version


def test_a_file_whose_name_starts_with_a_tilde(tmp_path, monkeypatch):
    (tmp_path / "~draft.yaml").write_text(HEAD + "paths: {}")
    monkeypatch.chdir(tmp_path)
    assert load_spec("~draft.yaml").info.title == "t"


def test_a_spec_loads_for_a_user_without_a_home_folder(tmp_path, monkeypatch):
    (tmp_path / "a.yaml").write_text(HEAD + "paths: {}")
    monkeypatch.delenv("HOME")
    monkeypatch.setattr(os, "getuid", lambda: 54_321)  # as in a container that runs under any user id
    assert load_spec(tmp_path / "a.yaml").info.title == "t"


def test_versions_keep_their_spelling():
    info = loaded("swagger: 2.0\ninfo:\n  version: 1.10\n  title: 12\npaths: {}", "a.yaml").info
    assert (info.dialect, info.version, info.title) == ("2.0", "1.10", "12")


def test_json_as_generators_write_it():
    data = parse(rb'{"a": [NaN, -Infinity, 1e999], "b": "\ud800 \\ud800 \ud83d\ude00", "c": "' + b'\t"}', "a.json").data
    assert data == {"a": [None] * 3, "b": "\ufffd \\ud800 😀", "c": "\t"}


@pytest.mark.parametrize(
    "text",
    [
        HEAD + "paths:\n  /a: {get: {}}\n  /a: {put: {}}\n",
        '{"openapi": "3.0.3",\n"info": {},\n"paths": {\n"/a": {"get": {}},\n"/a": {"put": {}}}}',
    ],
)
def test_a_path_written_twice_keeps_both_operations(text):
    spec = loaded(text, validate=False)
    assert [operation.route for operation in spec.operations] == ["GET /a", "PUT /a"]
    assert [(flaw.pointer, flaw.line) for flaw in spec.info.warnings] == [("/paths/~1a", 5)]


@pytest.mark.parametrize(
    ("content", "code", "cause"),
    [
        ("", "not_a_spec", "empty"),
        ("\n<!DOCTYPE html><title>Swagger UI</title>", "not_a_spec", "HTML"),
        ("[1, 2]", "not_a_spec", "no `openapi` or `swagger`"),
        ("asyncapi: 3.0.0", "not_a_spec", "AsyncAPI"),
        ('{"info": {"_postman_id": "1"}}', "not_a_spec", "Postman"),
        ("openapi: 4.0.0", "unsupported_version", "4.0.0"),
        ('{"openapi": "3.0.0",\n "paths": {', "spec_syntax", "JSON at line 2, column 12"),
        ("openapi: 3.0.0\npaths:\n\t/a: {}", "spec_syntax", "YAML at line 3, column 1"),
        ("openapi: 3.0.0\n---\nopenapi: 3.0.0", "spec_syntax", "a second one"),
        ("a: &a [*a]", "spec_syntax", "alias *a"),
        ("host: {{host}}", "spec_syntax", "placeholder"),
        ("a: 1\nb: 宠物".encode("gbk"), "spec_unreadable", "not UTF-8 text (line 2)"),
    ],
)
def test_what_is_no_spec_is_named(content, code, cause):
    with pytest.raises(InputError) as raised:
        loaded(content)
    assert raised.value.code == code
    assert cause in raised.value.reason
    assert "spec.json" in raised.value.reason


@pytest.mark.parametrize(
    ("text", "line", "remedy"),
    [
        ('{\r\n"汉": 1,\r\n}', "line [23]", "comma"),
        ('// The pets API\n{"a": 1}', "JSON at line 1", "comments"),
        ('{"a": 1, /* why */ "b": 2}', "line 1", "comments"),
        ("{\n“a”: 1}", "line 2", "straight"),
        ('{\n<<<<<<< HEAD\n"a": 1}', "line 2", "merge conflict"),
        ("a: 1\n<<<<<<< HEAD\nb: 2\n=======\n", "line 3", "merge conflict"),
        ("```yaml\na: 1\n```", "line 1", "fence"),
        ("a:\n  b: 1\n  c：2\nd: 3", "line 4", "full-width colon"),
        ("a:\xa01\nb: 2", "line 2", "no-break"),
        ("汉: 字\r\na:\r\n\tb: 1", "line 3", "tabs"),
        ('{"a": 1 "b": 2}', "line 1", "Fix the file"),
    ],
)
def test_a_common_slip_is_named_with_its_remedy(text, line, remedy):
    with pytest.raises(InputError, match=line) as raised:
        loaded(text)
    assert remedy in raised.value.action


def test_a_ref_that_yaml_takes_for_a_comment_is_named():
    spec = loaded("openapi: 3.1.0\npaths:\n  /a:\n    $ref: #/components/pathItems/A\n", "a.yaml", validate=False)
    assert [(flaw.line, "in quotes" in flaw.message) for flaw in spec.info.warnings] == [(4, True)]


def test_a_git_lfs_pointer_is_named():
    with pytest.raises(InputError, match="git lfs pull"):
        loaded("version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 47000000\n")


@pytest.mark.parametrize("template", ['{{"a": {}}}', '{{"b": NaN, "a": {}}}', "a: {}"])
def test_depth_limit(template):
    def nested(depth):
        return template.format("[" * (depth - 1) + "]" * (depth - 1)).encode()

    assert parse(nested(MAX_DEPTH), "a").data["a"]
    for depth in (MAX_DEPTH + 1, 100_000):
        with pytest.raises(LimitError, match="200 levels"):
            parse(nested(depth), "a")


def test_aliases_count_towards_depth():
    text = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, MAX_DEPTH))
    with pytest.raises(LimitError, match="200 levels"):
        from_yaml(text)


def test_the_deepest_allowed_schema_loads():
    schema = {"type": "strin"}
    for _ in range(MAX_DEPTH - 9):
        schema = {"items": schema}
    spec = loaded(yaml.dump(document({"/a": returning(schema)}), Dumper=yaml.CSafeDumper))
    assert answer_of(spec).items.items
    assert spec.info.warnings[0].pointer.endswith("/items/type")


def test_alias_limit():
    def aliased(count):
        return f"a: &a {'x' * (2**20 - 16)}\nb: [{'*a, ' * count}]"

    assert len(from_yaml(aliased(MAX_ALIAS_BYTES // 2**20))["b"]) == 64
    laughs = "a0: &a0 lol\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 30))
    for text in (aliased(65), laughs):
        with pytest.raises(LimitError, match="aliases expand"):
            from_yaml(text)


def test_size_limit(tmp_path):
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(LimitError, match="256 MB"):
        load_spec(tmp_path / "big.json")


def test_limits_on_all_files_together(tmp_path, monkeypatch):
    files = {"api.json": document({"/a": returning({"$ref": "0.json"})}), "0.json": {"$ref": "1.json"}, "1.json": {}}
    root = write_files(tmp_path, files)
    size = sum((tmp_path / name).stat().st_size for name in files)
    for module, limit, enough in ((fetching, "MAX_BYTES", size), (documents, "MAX_FILES", 3)):
        with monkeypatch.context() as patch:
            patch.setattr(module, limit, enough)
            assert len(load_spec(root).info.files) == 3
            patch.setattr(module, limit, enough - 1)
            with pytest.raises(LimitError):
                load_spec(root)


SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False, allow_infinity=False)
WORDS = st.text(max_size=8).filter(lambda word: word != "<<")
DATA = st.recursive(SCALARS | WORDS, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner), max_leaves=12)


@given(st.dictionaries(WORDS, DATA, min_size=1))
def test_json_and_yaml_give_back_what_was_written(data):
    assert parse(json.dumps(data).encode(), "a.json").data == data
    assert from_yaml(yaml.safe_dump(data, default_style='"')) == data
