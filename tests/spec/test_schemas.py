"""The resolver and the checker, held to an independent JSON Schema validator."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from specseek.spec import Discriminator, Schema, SchemaChecker
from support.spec_files import ref, with_schemas

TEXT, COUNT = {"type": "string"}, {"type": "integer"}


def problems(schema, value, side="request", strict=False, version="3.1.0", **named):
    schemas, read = with_schemas(schema, version, **named)
    return [problem[:2] for problem in SchemaChecker(schemas, strict=strict).problems(read, value, side)]


def test_all_of_merges_and_siblings_of_a_ref_win():
    base = {
        "type": "object",
        "description": "Base",
        "required": ["a"],
        "properties": {"a": {"type": "number", "maximum": 9}},
    }
    more = {"required": ["b"], "properties": {"a": {**COUNT, "maximum": 20, "minimum": 1}, "b": TEXT}}
    schemas, schema = with_schemas({**ref("Pet"), "description": "Mine"}, Base=base, Pet={"allOf": [ref("Base"), more]})
    pet = schemas.resolve(schema)
    assert (pet.types, pet.description, pet.required, list(pet.properties)) == (
        ("object",),
        "Mine",
        ("a", "b"),
        ["a", "b"],
    )
    assert schemas.resolve(pet.properties["a"]) == Schema(types=("integer",), minimum=1, maximum=9)


def test_alternatives_stay_alternatives():
    schemas, schema = with_schemas({"allOf": [ref("A")], "anyOf": [COUNT]}, A={"oneOf": [ref("B"), TEXT]}, B=COUNT)
    resolved = schemas.resolve(schema)
    assert (resolved.one_of, resolved.any_of) == (
        (Schema(ref="B"), Schema(types=("string",))),
        (Schema(types=("integer",)),),
    )


def test_merged_cycles_come_back_to_the_same_object():
    named = {name: {"properties": {"next": ref(name)}, "allOf": [ref(name)]} for name in "AB"}
    schemas, schema = with_schemas({"allOf": [ref("A"), ref("B")]}, **named)
    merged = schemas.resolve(schema)
    assert schemas.resolve(merged.properties["next"]) is merged


def test_a_subtype_has_no_choice_left():
    pet = {
        "oneOf": [ref("Cat"), ref("Dog")],
        "discriminator": {"propertyName": "kind", "mapping": {"c": "Cat", "d": ref("Dog")["$ref"]}},
    }
    named = {
        "Pet": pet,
        "Cat": {"allOf": [ref("Pet")], "required": ["purr"]},
        "Dog": {"allOf": [ref("Pet")], "required": ["bark"]},
    }
    schemas, schema = with_schemas(ref("Pet"), **named)
    assert schemas.resolve(schema).discriminator == Discriminator("kind", {"c": "Cat", "d": "Dog"})
    assert schemas.resolve(Schema(ref="Cat")).one_of == ()
    assert problems(ref("Pet"), {"bark": 1}, strict=True, **named) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({**TEXT, "nullable": True}, {"type": ["string", "null"]}),
        ({**TEXT, "x-nullable": True, "enum": ["a"]}, {"type": ["string", None], "enum": ["a", None]}),
        ({**ref("A"), "nullable": True}, {"anyOf": [ref("A"), {"type": "null"}]}),
        (
            {"minimum": 1, "exclusiveMinimum": True, "maximum": 2, "exclusiveMaximum": False},
            {"exclusiveMinimum": 1, "maximum": 2},
        ),
        ({"enum": [1], "example": 1}, {"const": 1, "examples": [1]}),
        ({"type": "file"}, {**TEXT, "format": "binary"}),
        ({"not": {}}, False),
    ],
)
def test_versions_meet_in_one_form(old, new):
    assert with_schemas(old, A=TEXT)[1] == with_schemas(new, "3.1.0", A=TEXT)[1]


def test_each_side_may_leave_out_the_others_fields():
    schema = {"required": ["id", "password"], "properties": {"id": ref("Id"), "password": {"writeOnly": True}}}
    for side, enough in (("request", {"password": ""}), ("response", {"id": 1})):
        assert problems(schema, enough, side, Id={"readOnly": True}) == []
        assert problems(schema, {}, side, Id={"readOnly": True}) == [("", "required")]


def test_a_problem_is_reported_in_the_nearest_alternative():
    named = {name: {"type": "object", "properties": {"kind": {"const": name}, name: ref("N")}} for name in ("a", "b")}
    schema = {"items": {"oneOf": [TEXT, ref("a"), ref("b")]}}
    assert problems(schema, ["", {"kind": "b", "b": "x"}, 5], N=COUNT, **named) == [("/1/b", "type"), ("/2", "type")]
    assert problems({"additionalProperties": ref("N")}, {"200": "", "a/b": ""}, N=COUNT) == [
        ("/200", "type"),
        ("/a~1b", "type"),
    ]


def test_overlapping_alternatives_pass_unless_strict():
    schema = {"oneOf": [COUNT, {"type": "number"}]}
    assert (problems(schema, 1), problems(schema, 1, strict=True)) == ([], [("", "oneOf")])


def test_a_foreign_pattern_refuses_nothing():
    assert (problems({"pattern": "(?<a"}, "x"), problems({"pattern": "^a"}, "x")) == ([], [("", "pattern")])


def test_cycles_and_deep_values_end():
    assert problems(ref("A"), 1, A={"anyOf": [ref("A"), TEXT]}) == []
    tree = {"oneOf": [{"properties": {"child": ref("Tree"), "kind": {"const": n}}} for n in range(5)]}

    def nested(depth):
        value = {"kind": "none"}
        for _ in range(depth):
            value = {"child": value, "kind": 4}
        return value

    assert problems(ref("Tree"), nested(40), Tree=tree) == [("/child" * 40 + "/kind", "enum")]
    assert problems(ref("Tree"), nested(2000), Tree=tree)[0][1] == "depth"


KEYS = st.sampled_from("ab")
VALUES = st.recursive(
    st.none() | st.integers(0, 4) | st.text("xy", max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
    max_leaves=5,
)
BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "minLength", "maxLength", "minItems", "maxProperties")
PLAIN = st.dictionaries(st.sampled_from(BOUNDS), st.integers(0, 3), max_size=2) | st.builds(
    dict, required=st.lists(KEYS, unique=True)
)
# Only a step into the value may lead back to a named schema, as JSON Schema requires.
INNER = PLAIN | st.sampled_from([ref("A"), ref("B"), True, False])
LEAVES = PLAIN | st.builds(dict, properties=st.dictionaries(KEYS, INNER)) | st.builds(dict, items=INNER)
SCHEMAS = st.recursive(
    LEAVES,
    lambda inner: (
        st.dictionaries(
            st.sampled_from(("allOf", "anyOf", "oneOf")), st.lists(inner, min_size=1, max_size=3), min_size=1
        )
        | st.fixed_dictionaries({"not": inner})
    ),
    max_leaves=6,
)


@settings(max_examples=150)
@given(SCHEMAS, SCHEMAS, st.lists(VALUES, min_size=4, max_size=4))
def test_resolving_keeps_the_meaning_of_a_schema(a, b, values):
    both = {"allOf": [ref("A"), ref("B")]}
    schemas, schema = with_schemas(both, "3.1.0", A=a, B=b)
    resolved = schemas.resolve(schema)
    assert (resolved.ref, resolved.all_of, schemas.resolve(resolved)) == (None, (), resolved)
    reference = Draft202012Validator({**both, "components": {"schemas": {"A": a, "B": b}}})
    checker = SchemaChecker(schemas, strict=True)
    assert [not checker.problems(schema, value) for value in values] == list(map(reference.is_valid, values))


@pytest.mark.parametrize(
    ("kind", "written", "meant"),
    [
        ("string", [1, 2.5, True, None], ("1", "2.5", "true", None)),
        ("integer", ["1", "20"], (1, 20)),
        ("boolean", ["true"], (True,)),
        ("integer", ["one"], ("one",)),
        ("string", ["a", 1], ("a", 1)),
    ],
)
def test_an_enum_that_only_lacks_or_has_quotes_takes_its_declared_type(kind, written, meant):
    assert with_schemas({"type": kind, "enum": written})[1].enum == meant


def when(kind, needed):
    return {"if": {"properties": {"kind": {"const": kind}}}, "then": {"required": [needed]}}


@pytest.mark.parametrize(
    ("parts", "values"),
    [
        ([when("a", "x"), when("b", "y"), when("c", "x")], [{"kind": k, f: 1} for k in "abc" for f in "xy"]),
        ([{"pattern": "^a"}, {"pattern": "z$"}], ["az", "a", "z"]),
        ([{"multipleOf": 2}, {"multipleOf": 3}], [6, 2, 3]),
        ([{"contains": TEXT, "minContains": 2}, {"contains": COUNT}], [["a", "b", 1], ["a", 1, 2], ["a", "b"]]),
        (
            [{"dependentRequired": {"a": [name]}} for name in "bc"],
            [dict.fromkeys(keys) for keys in ("abc", "ab", "ac")],
        ),
    ],
)
def test_each_part_of_an_all_of_applies(parts, values):
    expected = [Draft202012Validator({"allOf": parts}).is_valid(value) for value in values]
    assert set(expected) == {True, False}
    for schema in ({"allOf": parts}, {"allOf": parts[::-1]}, {"allOf": [ref("Rest")], **parts[0]}):
        assert [not problems(schema, value, Rest={"allOf": parts[1:]}) for value in values] == expected
