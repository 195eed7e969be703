"""Specs as vendors publish them."""

import shutil
from pathlib import Path

import orjson
import pytest
from prance.util.resolver import RefResolver

from specseek.spec import Schema, discover, load_spec
from specseek.spec.parsing import parse
from support.spec_files import loaded

OPERATIONS = {
    "alertmanager.yaml": 9,
    "gitea.json": 467,
    "go-admin-zh.json": 76,
    "meilisearch.json": 142,
    "ollama.yaml": 12,
    "openai-2024-05-anchors.yaml": 64,
    "prometheus-3.2.yaml": 50,
    "sevalla.json": 206,
    "twilio-messaging.yaml": 58,
}
METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")


@pytest.mark.parametrize(("name", "count"), OPERATIONS.items())
def test_all_operations_load(shared, name, count):
    spec = load_spec(shared / "specs" / name)
    assert len(spec.operations) == count
    assert bool(spec.info.warnings) == (name == "go-admin-zh.json")


def test_a_spec_of_thousands_of_files(shared, tmp_path):
    shutil.unpack_archive(shared / "specs" / "digitalocean.tar.gz", tmp_path, filter="data")
    spec = load_spec(tmp_path)
    assert (len(spec.operations), spec.info.warnings) == (659, ())
    assert all(operation.summary and operation.responses for operation in spec.operations)


def test_apis_guru_loses_no_operation(guru):
    """Every sixteenth spec. benchmarks/loading.py loads them all."""
    sources = discover(guru)
    assert len(sources) == 2639
    for source in sources[::16]:
        paths = orjson.loads(Path(source.location).read_bytes()).get("paths", {})
        written = {
            f"{key.upper()} {path}" for path in paths if path[:2] != "x-" for key in paths[path] if key in METHODS
        }
        assert written <= {operation.route for operation in load_spec(source).operations}, source.location


def inlined(value, schemas):
    """Any part of the model as plain data, with each schema resolved."""
    if isinstance(value, Schema):
        value = schemas.resolve(value)
    if hasattr(value, "__struct_fields__"):
        # A discriminator's mapping holds names, which inlining has no use for.
        return {name: inlined(getattr(value, name), schemas) for name in value.__struct_fields__ if name != "mapping"}
    if isinstance(value, dict):
        return {key: inlined(item, schemas) for key, item in value.items()}
    return [inlined(item, schemas) for item in value] if isinstance(value, tuple | list) else value


def without_ref_siblings(node):
    """prance drops them, as OpenAPI 3.0 says to."""
    if isinstance(node, dict):
        return {"$ref": node["$ref"]} if "$ref" in node else {key: without_ref_siblings(v) for key, v in node.items()}
    return list(map(without_ref_siblings, node)) if isinstance(node, list) else node


@pytest.mark.parametrize(
    "name",
    ["alertmanager.yaml", "ollama.yaml", "openai-2024-05-anchors.yaml", "twilio-messaging.yaml"],
)
def test_refs_resolve_as_in_prance(shared, name):
    path = shared / "specs" / name
    data = without_ref_siblings(parse(path.read_bytes(), name).data)
    prance = RefResolver(data, path.as_uri())
    prance.resolve_references()
    ours, theirs = loaded(data), loaded(prance.specs)
    assert len(ours.schemas.named) > len(theirs.schemas.named)
    assert inlined(ours.operations, ours.schemas) == inlined(theirs.operations, theirs.schemas)
