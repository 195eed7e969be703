"""`validate` takes shortcuts. Its verdicts must still be those of the plain libraries."""

import copy

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from jsonschema import SchemaError
from openapi_schema_validator import OAS30Validator, OAS31Validator, OAS32Validator
from openapi_spec_validator import OpenAPIV30SpecValidator

from specseek.spec.meta_schemas import schema_problems
from specseek.spec.validation import validate_spec
from support.spec_files import document, ref, write_files

KEYWORDS = """type required enum minimum exclusiveMinimum multipleOf minLength pattern items allOf not properties
    patternProperties additionalProperties discriminator xml externalDocs $anchor $id $ref""".split()  # noqa: SIM905
VALUES = ["string", "text", "a b", r"\p{L}", "(", "(?P<a>b)", 0, 1, -1, 1.0, True, None, [], ["a", "a"], ["string"]]
schemas = st.recursive(
    st.sampled_from(VALUES),
    lambda inner: st.dictionaries(st.sampled_from(KEYWORDS), inner | st.lists(inner, max_size=2), max_size=2),
    max_leaves=3,
).filter(lambda value: isinstance(value, dict))


def with_causes(error):
    return [error, *(each for cause in error.context for each in with_causes(cause))]


@pytest.mark.parametrize(
    ("version", "library"), [("3.0", OAS30Validator), ("3.1", OAS31Validator), ("3.2", OAS32Validator)]
)
@given(schemas)
@example({"properties": {"name": {"pattern": r"\p{L}"}}})  # only Rust compiles it
@example({"properties": {"pet": {"discriminator": "kind"}}})
@example({"items": {"minLength": 1.0}})
def test_a_schema_is_judged_as_the_library_does(version, library, schema):
    found = schema_problems(schema, version, None)
    try:
        library.check_schema(schema)
    except SchemaError as error:
        assert any((each.message, tuple(each.absolute_path)) in found for each in with_causes(error))
    else:
        assert found == []


COMPONENTS = {
    "parameters": {
        "id": {"name": "id", "in": "path", "required": True, "schema": ref("Count")},
        "alias": {"$ref": "#/components/parameters/id"},
        "page": {"name": "id", "in": "query", "schema": {"type": "integer", "default": "first"}},
    },
    "schemas": {"Count": {"type": "integer", "default": 1}},
}
parameters = st.lists(st.sampled_from(list(COMPONENTS["parameters"])), unique=True).map(
    lambda names: [{"$ref": f"#/components/parameters/{name}"} for name in names]
)
operations = st.fixed_dictionaries(
    {"responses": st.just({"200": {"description": "OK"}})},
    optional={"operationId": st.sampled_from("ab"), "parameters": parameters},
)
path_items = st.fixed_dictionaries({}, optional={"get": operations, "put": operations, "parameters": parameters})


@given(st.dictionaries(st.sampled_from(["/a", "/a/{id}", "/b/{key}"]), path_items))
def test_the_rules_find_what_they_find_in_the_library(tmp_path_factory, paths):
    spec = document(paths, components=COMPONENTS)
    expected = {f"{error.message}." for error in OpenAPIV30SpecValidator(copy.deepcopy(spec)).iter_errors()}
    found = validate_spec(write_files(tmp_path_factory.mktemp("spec"), {"api.json": spec})).errors
    assert {error.message.removeprefix("The default does not fit its schema: ") for error in found} == expected
