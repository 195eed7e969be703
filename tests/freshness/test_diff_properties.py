"""What holds for any two specs."""

import copy
import random
from collections import Counter

import jsonschema_rs
from hypothesis import given, settings
from hypothesis import strategies as st

from specseek.freshness import RULES, diff_specs
from support.diffs import answering, json_content, operation_changes, ref, spec_of

NAMES = ("A", "B", "C")
KEYS = ("x", "y", "z")
VALUES = [None, True, -1, 0, 1, 2, 2.5, 6, "", "a", "b", "abc", [], [1], ["a", "a"], [1, "a", None], {}]
VALUES += [{key: value} for key in KEYS for value in (None, 1, "a", [])] + [dict.fromkeys(KEYS, 1)]

seeds = st.integers(0, 2**32).map(random.Random)


def some(rng, **choices):
    return {key: rng.choice(values) for key, values in choices.items() if rng.random() < 0.3}


def plain_schema(rng, child):
    match rng.choice(("string", "integer", "number", "array", "object", "object") if child else ("string", "number")):
        case "string":
            schema = {"type": "string", **some(rng, minLength=(1, 2), maxLength=(1, 3), enum=(["a"], ["a", "b"]))}
        case "array":
            schema = {"type": "array", "items": child(), **some(rng, minItems=(1, 2), uniqueItems=(True,))}
        case "object":
            keys = rng.sample(KEYS, rng.randint(1, 3))
            required = [key for key in keys if rng.random() < 0.4]
            schema = {"type": "object", "properties": {key: child() for key in keys}, "required": required}
            schema |= some(rng, additionalProperties=(False,))
        case kind:
            schema = {"type": kind, **some(rng, minimum=(0, 1), exclusiveMaximum=(2, 6), multipleOf=(2, 3))}
    return schema | ({"type": [schema["type"], "null"]} if rng.random() < 0.2 and "enum" not in schema else {})


def any_schema(rng, depth=2):
    kind = rng.random()
    if kind < 0.25:
        return ref(rng.choice(NAMES))
    if kind < 0.45 and depth:
        return {rng.choice(("oneOf", "anyOf", "allOf")): [any_schema(rng, depth - 1) for _ in range(rng.randint(1, 3))]}
    notes = some(rng, default=(1, 2), deprecated=(True,), readOnly=(True,), format=("int32", "int64", "uuid"))
    return plain_schema(rng, depth and (lambda: any_schema(rng, depth - 1))) | notes


def any_operation(rng):
    parameters = [
        {"name": name, "in": "query", "required": rng.random() < 0.5, "schema": any_schema(rng, 1)}
        for name in rng.sample(KEYS, 2)
    ]
    more = some(rng, deprecated=(True,), security=([{"key": []}], [{"key": ["read"]}, {}]), tags=(["a"], ["a", "b"]))
    return answering(any_schema(rng), parameters=parameters, requestBody=json_content(any_schema(rng)), **more)


def any_document(rng):
    paths = {path: {"post": any_operation(rng)} for path in rng.sample(("/a", "/b", "/c"), 2)}
    return {"paths": paths, "schemas": {name: any_schema(rng) for name in NAMES}}


def edited(document, rng):
    document, other = copy.deepcopy(document), any_document(rng)
    part = rng.choice(("paths", "schemas", "schemas"))
    key = rng.choice(sorted(other[part]))
    document[part][key] = other[part][key]
    return document


def shuffled(value, rng):
    if isinstance(value, dict):
        return {key: shuffled(value[key], rng) for key in rng.sample(sorted(value), len(value))}
    if isinstance(value, list):
        return [shuffled(item, rng) for item in rng.sample(value, len(value))]
    return value


def without_all_of(value):
    """Where the parts of an `allOf` contradict each other the last one wins, so there order counts."""
    if isinstance(value, dict):
        return {key.replace("allOf", "anyOf"): without_all_of(item) for key, item in value.items()}
    return list(map(without_all_of, value)) if isinstance(value, list) else value


@given(seeds)
def test_a_spec_against_itself_is_empty_in_any_order(rng):
    document = any_document(rng)
    assert diff_specs(spec_of(**document), spec_of(**document)).changes == []
    document = without_all_of(document)
    assert diff_specs(spec_of(**document), spec_of(**shuffled(document, rng))).changes == []


@given(seeds)
@settings(max_examples=150)
def test_swapping_the_sides_mirrors_it(rng):
    document = any_document(rng)
    old, new = spec_of(**document), spec_of(**edited(document, rng))

    def found(diff, name):
        return {(name(change.id), route) for change in diff.changes for route in change.operations}

    assert found(diff_specs(old, new), lambda rule: RULES[rule].mirror) == found(diff_specs(new, old), str)


@given(seeds)
@settings(max_examples=300)
def test_a_request_that_a_validator_now_refuses_is_never_passed_over(rng):
    def schema():
        return plain_schema(rng, lambda: plain_schema(rng, None))

    old = schema()
    new = rng.choice((schema(), {"anyOf": [schema(), schema()]}, old | schema()))
    was, now = map(jsonschema_rs.validator_for, (old, new))
    # Declaring a new optional property narrows a schema only for clients that sent it undeclared.
    declared = old.get("properties", {}).keys()
    sent = (value for value in VALUES if not isinstance(value, dict) or value.keys() <= declared)
    if any(was.is_valid(value) and not now.is_valid(value) for value in sent):
        changes = operation_changes({"requestBody": json_content(old)}, {"requestBody": json_content(new)})
        assert "breaking" in Counter(change.level for change in changes)


def test_each_rule_is_the_mirror_of_its_mirror():
    assert all(RULES[rule.mirror].mirror == name for name, rule in RULES.items())
