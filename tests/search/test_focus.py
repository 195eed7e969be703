"""Snippets follow the field or the value that a query turns on."""

import pytest

from specseek.index import build_index
from specseek.search import Searcher
from specseek.snippets import Focus, leads_with, spells_out
from support import write_spec
from support.shops import body, crud, operation

FILLERS = {f"setting_{letter}{number}": {"type": "string"} for letter in "abcdefgh" for number in range(12)}


def nested(*names, leaf):
    return {"type": "object", "properties": {**FILLERS, names[0]: nested(*names[1:], leaf=leaf)}} if names else leaf


@pytest.fixture(scope="module")
def depot(tmp_path_factory):
    folder = tmp_path_factory.mktemp("depot")
    fuel = {"type": "string", "enum": [*(f"BLEND_{number}" for number in range(30)), "DIESEL", "ELECTRIC"]}
    changes = body(
        **FILLERS,
        colour={"type": "string"},
        archived={"type": "boolean"},
        cabin=nested("seats", "driver", "heating", "maxTemperature", leaf={"type": "integer"}),
    )
    paths = crud("boat") | {
        "/vans/search": {"post": operation("List vans", requestBody=body(**FILLERS, engine=nested("fuel", leaf=fuel)))},
        "/vans/{id}": {"patch": operation("Update a van", "id", requestBody=changes)},
    }
    build_index([write_spec(folder / "depot.json", paths)], folder / "index")
    return Searcher(folder / "index")


@pytest.mark.parametrize(
    ("query", "shown", "used"),
    [
        ("list diesel vans", '"DIESEL"', 'body: {engine: {fuel: "DIESEL"}}'),
        ("list the vans that run on batteries, only electric ones", '"ELECTRIC"', 'fuel: "ELECTRIC"'),
        ("set the van's maxTemperature", "maxTemperature?: integer", "{seats: {driver: {heating: {maxTemperature: "),
        ("change the color of a van", "{colour?: string", "body: {colour: "),
        ("修改货车的颜色", "{colour?: string", "body: {colour: "),
    ],
)
def test_the_field_is_shown_and_used(depot, query, shown, used):
    hit = depot.search(query).results[0]
    stored = depot.search(f"{hit.method} {hit.path}").results[0]
    assert shown in hit.signature and shown not in stored.signature
    assert used in hit.example and used not in stored.example


SIGNATURE = """query: {page?: integer, sort?}
body? (form): {engine: {fuel?: "DIESEL"|…3 more}, "x-tag"?: string, seats, subname: string}
returns: {name: string}"""


@pytest.mark.parametrize(
    ("focus", "is_spelt_out"),
    [
        (Focus("query", ("page",)), True),
        (Focus("body", ("x-tag",)), True),
        (Focus("body", ("engine", "fuel"), "DIESEL"), True),
        (Focus("body", ("engine", "fuel"), "ELECTRIC"), False),
        (Focus("body", ("fuel", "engine")), False),
        (Focus("query", ("sort",)), False),
        (Focus("body", ("seats",)), False),
        (Focus("body", ("name",)), False),
        (Focus("headers", ("page",)), False),
    ],
)
def test_a_stored_signature_will_do_only_with_the_fields_type_and_value(focus, is_spelt_out):
    assert spells_out(SIGNATURE, focus) == is_spelt_out


@pytest.mark.parametrize(
    ("path", "leads"),
    [("engine", True), ("engine.fuel", True), ("x-tag", False), ("fuel", False), ("engine.fuel.grade", False)],
)
def test_a_stored_signature_leads_only_with_the_first_field_of_each_object(path, leads):
    assert leads_with(SIGNATURE, Focus("body", tuple(path.split(".")))) == leads
    assert not leads_with("body: {engine: Engine, tank: {fuel: string}}", Focus("body", ("engine", "fuel")))


def test_a_query_that_turns_on_no_field_gets_the_plain_example(depot):
    assert depot.search("list vans").results[0].example == depot.search("POST /vans/search").results[0].example


@pytest.mark.parametrize(
    ("api", "query", "unasked"),
    [
        ("kubernetes", "create pvc", "dryRun"),
        ("kubernetes", "Das Dienstkonto „jenkins“ löschen", "orphanDependents"),
        (
            "stripe",
            "How much money do we have sitting in Stripe right now, and how much of it is still pending?",
            "expand",
        ),
        ("stripe", "void credit note", "expand"),
    ],
)
def test_an_example_sets_no_option_that_was_not_asked_for(vendors, api, query, unasked):
    hit = vendors.search(query, apis=api).results[0]
    assert unasked in hit.signature and unasked not in hit.example


def test_an_enum_that_is_named_without_a_value_is_used(depot):
    assert "body: {engine: {fuel: " in depot.search("list vans by fuel").results[0].example


@pytest.mark.parametrize(
    ("query", "operator"), [("list failed flow runs", "any_"), ("list the flow runs that have not failed", "not_any_")]
)
def test_a_filter_deep_in_a_real_spec(hard, query, operator):
    hit = next(hit for hit in hard.search(query, apis="prefect").results if hit.path == "/flow_runs/filter")
    assert "body?: {flow_runs?: {state?: {type?: {" + operator in hit.signature
    assert "body: {flow_runs: {state: {type: {" + operator + ': ["FAILED"]}}}}' in hit.example


def test_a_create_that_requires_nothing_keeps_its_main_fields_beside_the_focus(hard):
    hit = hard.search("create a registry with ca_certificate", apis="harbor").results[0]
    assert (hit.method, hit.path) == ("POST", "/registries")
    assert "ca_certificate: " in hit.example and "name: " in hit.example


def test_a_field_that_only_a_subtype_has_finds_its_operation_and_is_used(tmp_path):
    def subtype(field):
        return {"allOf": [{"$ref": "#/components/schemas/Pet"}, {"properties": {field: {"type": "integer"}}}]}

    pet = {"properties": {"kind": {"type": "string"}}, "required": ["kind"], "discriminator": {"propertyName": "kind"}}
    schemas = {"Pet": pet, "Cat": subtype("livesLeft"), "Dog": subtype("packSize")}
    taken = {"required": True, "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Pet"}}}}
    paths = crud("boat") | {"/pets": {"post": operation("Add a pet", requestBody=taken)}}
    build_index([write_spec(tmp_path / "pets.json", paths, components={"schemas": schemas})])
    hit = Searcher().search("set packSize").results[0]
    assert hit.path == "/pets" and 'kind: "Dog"' in hit.example and "packSize: " in hit.example


@pytest.mark.parametrize("field", ["name", "title"])
def test_renaming_sets_the_name(tmp_path, field):
    changes = body(**FILLERS, type={"enum": ["cash", "bank"]}, **{field: {"type": "string"}})
    paths = {"/accounts/{id}": {"put": operation("Update account", "id", requestBody=changes)}}
    build_index([write_spec(tmp_path / "bank.json", paths)])
    assert f"body: {{{field}: " in Searcher().search("rename my savings account").results[0].example
