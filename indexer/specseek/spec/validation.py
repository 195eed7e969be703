"""The full check of a spec: its structure, its refs, and the rules of openapi-spec-validator."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from openapi_spec_validator import validation
from openapi_spec_validator.validation.registries import KeywordValidatorRegistry

from specseek.spec.bundling import Bundle
from specseek.spec.checker import shortened
from specseek.spec.documents import Note
from specseek.spec.flaws import distinct, placed
from specseek.spec.loader import dialect_of, opened
from specseek.spec.meta_schemas import schema_problems
from specseek.spec.model import Flaw, Source
from specseek.spec.nodes import Node
from specseek.spec.pointers import Keys, descend
from specseek.spec.raw import sequence, table
from specseek.spec.schema import Record
from specseek.spec.structure import schema_version, structure_notes
from specseek.spec.urls import shown_location

_VALIDATORS = {
    "2.0": validation.OpenAPIV2SpecValidator,
    "3.0": validation.OpenAPIV30SpecValidator,
    "3.1": validation.OpenAPIV31SpecValidator,
    "3.2": validation.OpenAPIV32SpecValidator,
}
_SUBSCHEMAS = ("allOf", "anyOf", "oneOf", "not", "items")


class Validation(Record, frozen=True):
    source: str
    valid: bool
    dialect: str
    errors: tuple[Flaw, ...]

    def summary(self) -> str:
        standard = f"{'Swagger' if self.dialect.startswith('2') else 'OpenAPI'} {self.dialect}"
        count = f"{len(self.errors):,} error{'' if len(self.errors) == 1 else 's'}"
        return (
            f"{self.source} is valid {standard}." if self.valid else f"{self.source} is not valid {standard}: {count}."
        )


def validate_spec(source: Source | str | os.PathLike[str]) -> Validation:
    """Raises if there is nothing to validate: the file cannot be read or parsed, or is not a spec."""
    with opened(source) as documents:
        dialect = dialect_of(documents.root)
        bundle = Bundle(documents)
        notes = [*documents.notes, *documents.misspelt]
        notes += structure_notes(documents.root.data, dialect, misplaced_refs=True)
        if len(documents.loaded) > 1:
            notes += map(bundle.original, structure_notes(bundle.root, dialect, misplaced_refs=False))
        rules = _Rules(bundle, dialect)
    reported = {(id(note.node), note.key) for note in notes}
    notes += [note for note in rules.malformed if (id(note.node), note.key) not in reported]
    # The rules crash on malformed or missing parts, which have already been reported.
    notes += [*rules.broken, *([] if notes else rules.unchecked)]
    errors = sorted(placed(distinct(notes), documents), key=lambda flaw: (flaw.file, flaw.line or 0))
    errors[:0] = documents.idle_actions
    return Validation(shown_location(documents.source.location), not errors, dialect, tuple(errors))


class _OperationIds(set[Any]):
    """Stands in for the validator's list, whose look-ups take quadratic time."""

    append = set.add


class _Rules:
    """Runs the validator's keyword rules one by one, since their errors do not say where they arose.

    The rule for schemas is our own. The validator's overflows the stack on a long chain of refs, and on a cycle.
    """

    def __init__(self, bundle: Bundle, dialect: str) -> None:
        self.broken: list[Note] = []
        self.malformed: list[Note] = []  # errors in how a schema is written, which the structure check may also find
        self.unchecked: list[Note] = []
        self._bundle, self._version = bundle, schema_version(dialect)
        self._seen: set[int] = set()
        self._meta_checked: set[int] = set()
        rules: Any = {**_VALIDATORS[self._version].keyword_validators, "schema": lambda _: self._check_schema}
        wrapped: Any = {name: partial(self._wrapped, name, rule) for name, rule in rules.items()}
        self._rules: dict[str, Any] = KeywordValidatorRegistry(wrapped)
        root_rule: Any = self._rules["__root__"]
        root_rule(Node.root_of(bundle.root))

    def _wrapped(self, name: str, make_rule: Any, registry: KeywordValidatorRegistry) -> Callable[..., Iterable[Any]]:
        rule = make_rule(registry)
        if name == "operation":
            rule.operation_ids_registry = _OperationIds()
        return partial(self._run, name, rule)

    def _run(self, name: str, rule: Callable[..., Iterable[Any]], *args: Any) -> Iterable[Any]:
        """Notes the rule's errors, and so leaves none to the rule that called it."""
        node = next(arg for arg in args if type(arg) is Node)
        if name in ("path", "response") and args[0].startswith("x-"):  # an extension, which may hold anything
            return ()
        value = self._bundle.root
        try:
            value = node.read_value()
            # Swagger 2.0 allows `type: file` at the top of a response's schema, which the validator does not know.
            if (
                name == "response"
                and self._version == "2.0"
                and table(table(value).get("schema")).get("type") == "file"
            ):
                return ()
            for error in rule(*args):
                if name == "default":
                    note = self._note(f"The default does not fit its schema: {error.message}", node)
                    self.broken.append(note._replace(key="default"))
                else:
                    self.broken.append(self._note(error.message, node))
        except Exception as error:
            message = f"This part could not be checked ({type(error).__name__}: {error})"
            self.unchecked.append(self._bundle.original(Note(shortened(message), value)))
        return ()

    def _check_schema(self, top: Node) -> Iterable[Any]:
        schema = top.read_value()
        if id(schema) not in self._meta_checked:
            self._meta_checked.add(id(schema))
            problems = schema_problems(schema, self._version, self._bundle.root.get("jsonSchemaDialect"))
            self.malformed += [self._note(message, top, keys) for message, keys in problems]
        if not isinstance(schema, dict) or id(schema) in self._seen:
            return ()
        if "allOf" in top and (required := sequence(schema.get("required"))):
            parts = _reachable(top, _SUBSCHEMAS, set())
            defined = {name for _, part in parts for name in table(part.get("properties"))}
            if missing := [name for name in required if name not in defined]:
                self.broken.append(self._note(f"Required list has not defined properties: {missing}", top))
        for node, part in _reachable(top, (*_SUBSCHEMAS, "properties"), self._seen):
            if "default" in part and not (part["default"] is None and part.get("nullable") is True):
                self._rules["default"](node, part["default"])
        return ()

    def _note(self, message: str, node: Node, keys: Keys = ()) -> Note:
        """`keys` lead from `node` to the place of the error. A scalar is located by its parent and its key."""
        value, key = descend(node.read_value(), keys), None
        if not isinstance(value, dict | list):
            if keys:
                value, key = descend(node.read_value(), keys[:-1]), keys[-1]
            elif node.parent:
                value, key = node.parent.read_value(), node.key
        return self._bundle.original(Note(shortened(message).rstrip(".") + ".", value, key))


def _reachable(top: Node, keywords: Iterable[str], seen: set[int]) -> Iterator[tuple[Node, Any]]:
    """Each schema once, but for those in `seen`. A broken ref is skipped, as it is reported elsewhere."""
    waiting = deque([top])
    while waiting:
        node = waiting.popleft()
        try:
            schema = node.read_value()
        except Exception:
            continue
        if isinstance(schema, dict) and id(schema) not in seen:
            seen.add(id(schema))
            yield node, schema
            for keyword in keywords:
                if isinstance(inner := schema.get(keyword), dict | list):
                    is_several = isinstance(inner, list) or keyword == "properties"
                    waiting += _parts(node / keyword) if is_several else [node / keyword]


def _parts(node: Node) -> list[Node]:
    """Empty for a table of properties that is itself a broken ref."""
    try:
        return list(node)
    except Exception:
        return []
