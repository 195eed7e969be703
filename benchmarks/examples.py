"""How many example calls are valid, over a seeded sample of the APIs.guru specs, and how long snippets take.

python benchmarks/examples.py [--seed N] [--specs N] [--failures]

The judge is openapi-schema-validator on the spec's own JSON, with formats and `readOnly` checked, so that it shares no
code with the loader. The path must also lead back to its operation.
"""

import argparse
import json
import random
import re
import statistics
import time
from urllib.parse import unquote

import jsonschema_rs
from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import UnknownType
from msgspec import UNSET
from openapi_schema_validator import OAS30WriteValidator, OAS31Validator, oas30_format_checker
from referencing.exceptions import Unresolvable

from plain import GURU, SPECS
from specseek.errors import SpecseekError
from specseek.snippets import example_call, example_request, own_parameters, signature
from specseek.spec import PathMatcher, load_spec


def ecma_pattern(validator, pattern, instance, schema):
    """Python's `re` lacks much of what specs use, such as Unicode classes. What nothing can compile asks nothing."""
    if not isinstance(instance, str):
        return
    try:
        matches = jsonschema_rs.is_valid({"pattern": pattern}, instance)
    except ValueError:
        try:
            matches = re.search(pattern, instance)
        except re.error:
            return
    if not matches:
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


class Judge:
    def __init__(self, file, spec):
        self.document = json.loads(file.read_bytes())
        self.spec = spec
        self.matcher = PathMatcher([(operation.method, operation.path) for operation in spec.operations])
        base = OAS31Validator if self.document["openapi"].startswith("3.1") else OAS30WriteValidator
        # A discriminator only helps to choose: the alternatives are judged as JSON Schema has it.
        choices = {name: Draft202012Validator.VALIDATORS[name] for name in ("allOf", "anyOf", "oneOf")}
        judge = validators.extend(base, {"pattern": ecma_pattern, **choices})
        self.root = judge(self.document, format_checker=oas30_format_checker)

    def follow(self, node):
        while "$ref" in node:
            pointer, node = unquote(node["$ref"]), self.document
            for key in pointer.split("/")[1:]:
                node = node[int(key) if isinstance(node, list) else key.replace("~1", "/").replace("~0", "~")]
        return node

    def faults(self, position):
        operation = self.spec.operations[position]
        call = example_request(operation, self.spec)
        match = self.matcher.match(call.method, call.path)
        if match is None or match.position != position:
            yield f"{call.path} does not lead to this operation"
            return
        item = self.follow(self.document["paths"][operation.path])
        raw = item[operation.method.lower()]
        declared = map(self.follow, [*item.get("parameters", []), *raw.get("parameters", [])])
        schemas = {(each["in"], each["name"]): each.get("schema", {}) for each in declared}
        given = {"path": match.values, "query": call.query, "header": call.headers}
        for parameter in own_parameters(operation, self.spec):
            values, schema = given.get(parameter.location, {}), schemas.get((parameter.location, parameter.name), {})
            if parameter.name in values:
                value = values[parameter.name]
                readings = readings_of(value) if parameter.location == "path" else [value]
                # A parameter has to be sent, even where it borrows the schema of a read-only field.
                yield from min((self.errors(schema, reading, but="readOnly") for reading in readings), key=len)
            elif parameter.required and parameter.location in ("query", "header"):
                yield f"{parameter.name} is missing"
        if operation.body and call.body is not UNSET:
            content = self.follow(raw["requestBody"]).get("content", {})
            yield from self.errors(content.get(operation.body.contents[0].media_type, {}).get("schema", {}), call.body)
        elif operation.body and operation.body.required:
            yield "the body is missing"

    def errors(self, schema, value, but=""):
        try:
            errors = [error for error in self.root.descend(value, schema) if error.validator != but]
        except (UnknownType, Unresolvable, RecursionError, TypeError, re.error) as error:
            return [f"the schema cannot be applied: {type(error).__name__}"]
        return [f"{error.json_path}: {error.message}" for error in errors]


def readings_of(text):
    """A path holds only text, which a server reads by the parameter's type."""

    def parsed(piece):
        try:
            return json.loads(piece)
        except ValueError:
            return piece

    return [text, parsed(text), text.split(","), [parsed(piece) for piece in text.split(",")]]


def milliseconds(spec):
    """Signature and example of each operation, the first time that it is asked for."""
    times = []
    for operation in spec.operations:
        started = time.perf_counter()
        signature(operation, spec)
        example_call("api", operation, spec)
        times.append((time.perf_counter() - started) * 1000)
    return times


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--specs", type=int, default=200)
    parser.add_argument("--failures", action="store_true", help="print each invalid example")
    arguments = parser.parse_args()
    files = sorted(file for file in GURU.rglob("*.json") if file.name != "_index.json")
    verdicts, times = [], {f"the {arguments.specs} specs": []}
    for file in random.Random(arguments.seed).sample(files, arguments.specs):
        try:
            spec = load_spec(file, validate=False)
        except SpecseekError as error:
            print(f"Not loaded: {error.reason}")
            continue
        next(iter(times.values())).extend(milliseconds(spec))
        judge = Judge(file, spec)
        faults = [next(judge.faults(position), None) for position in range(len(spec.operations))]
        verdicts += [[fault is None for fault in faults]] if faults else []
        for operation, fault in zip(spec.operations, faults, strict=True):
            if fault and arguments.failures:
                print(file.relative_to(GURU), operation.route, fault[:100], fault[100:][-100:], sep=" | ")
    times |= {name: milliseconds(load_spec(file, validate=False)) for name, file in SPECS.items()}

    valid, count = sum(map(sum, verdicts)), sum(map(len, verdicts))
    print("| specs with operations | examples | valid | mean of the specs' shares | target |\n|---|---|---|---|---|")
    mean = statistics.mean(map(statistics.mean, verdicts))
    print(f"| {len(verdicts)} | {count} | {valid / count:.2%} | {mean:.2%} | 99% |")
    print("\n| signature and example | operations | median ms | p99 ms |\n|---|---|---|---|")
    for name, each in times.items():
        slow = statistics.quantiles(each, n=100)[-1]
        print(f"| {name} | {len(each)} | {statistics.median(each):.2f} | {slow:.2f} |")


if __name__ == "__main__":
    main()
