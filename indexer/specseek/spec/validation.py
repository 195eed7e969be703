"""The full verdict on a spec: its structure, its refs, and the rules of openapi-spec-validator."""

import os
from collections import deque
from collections.abc import Iterator
from typing import Any

from jsonschema_path import SchemaPath
from jsonschema_path.accessors import SchemaAccessor
from openapi_spec_validator import validation
from openapi_spec_validator.validation.keywords import OpenAPIV2ResponseValidator, SchemaValidator
from openapi_spec_validator.validation.registries import KeywordValidatorRegistry
from referencing import Registry, Resource

from specseek.spec.bundling import Bundle
from specseek.spec.checker import shortened
from specseek.spec.documents import Note
from specseek.spec.flaws import distinct, placed
from specseek.spec.loader import dialect_of, opened
from specseek.spec.model import Flaw, Source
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


class Verdict(Record, frozen=True):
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


def validate_spec(source: Source | str | os.PathLike[str]) -> Verdict:
    """Raises where there is nothing to judge: the file cannot be had or parsed, or is no spec."""
    with opened(source) as documents:
        dialect = dialect_of(documents.root)
        bundle = Bundle(documents)
    notes = [*documents.notes, *structure_notes(documents.root.data, dialect, misplaced_refs=True)]
    if len(documents.loaded) > 1:
        notes += map(bundle.original, structure_notes(bundle.root, dialect, misplaced_refs=False))
    rules = _Rules(bundle, dialect)
    # The rules trip over what is malformed or missing. That needs no second report.
    notes += [*rules.broken, *([] if notes else rules.unchecked)]
    errors = sorted(placed(distinct(notes), documents), key=lambda flaw: (flaw.file, flaw.line or 0))
    return Verdict(shown_location(documents.source.location), not errors, dialect, tuple(errors))


def _is_file(response: SchemaPath) -> bool:
    """Swagger 2.0 allows `type: file` at the top of a response's schema, which the validator's rule does not know."""
    return table(table(response.read_value()).get("schema")).get("type") == "file"


class _Seen(set[Any]):
    """Stands in for the validator's lists, whose look-ups make it quadratic."""

    append = set.add


class _Rules:
    """Runs the validator's keyword rules. Each is wrapped, since their errors do not say where they arose."""

    def __init__(self, bundle: Bundle, dialect: str) -> None:
        self.broken: list[Note] = []
        self.unchecked: list[Note] = []
        self._bundle = bundle
        self._waiting: deque[tuple[Any, tuple[Any, ...], dict[str, Any]]] = deque()
        # This registry has no way to retrieve, so the validator cannot fetch.
        resolver = Registry().with_resource("", Resource.opaque(bundle.root)).resolver()
        self._root = SchemaPath(SchemaAccessor(bundle.root, resolver, resolved_cache_maxsize=128))
        rules = _VALIDATORS[schema_version(dialect)].keyword_validators
        registry = KeywordValidatorRegistry({name: self._wrapped(rule) for name, rule in rules.items()})
        root_rule: Any = registry["__root__"]
        root_rule(self._root)

    def _wrapped(self, rule: Any) -> Any:
        rules = self

        class Wrapped(rule):  # type: ignore[misc]
            def __init__(self, registry: KeywordValidatorRegistry) -> None:
                super().__init__(registry)
                self.visited_schema_ids, self.meta_checked_schema_ids = _Seen(), _Seen()
                self.operation_ids_registry = _Seen()

            def __call__(self, *args: Any, **options: Any) -> Iterator[Any]:
                if isinstance(self, OpenAPIV2ResponseValidator) and _is_file(args[-1]):
                    return iter(())
                run = rules._run_in_turn if isinstance(self, SchemaValidator) else rules._run
                run(super().__call__, args, options)
                return iter(())

            def _collect_properties(self, schema: SchemaPath) -> set[str]:
                return rules._property_names(schema)

        return Wrapped

    def _run_in_turn(self, check: Any, args: tuple[Any, ...], options: dict[str, Any]) -> None:
        """Schemas queue up, since a chain of refs can be longer than the stack is deep."""
        self._waiting.append((check, args, options))
        if len(self._waiting) == 1:
            while self._waiting:
                self._run(*self._waiting[0])
                self._waiting.popleft()

    def _run(self, check: Any, args: tuple[Any, ...], options: dict[str, Any]) -> None:
        position = next(index for index, arg in enumerate(args) if isinstance(arg, SchemaPath))
        node = self._bundle.root
        try:
            node = args[position].read_value()
            args = (*args[:position], self._shortest(args[position], node), *args[position + 1 :])
            for error in check(*args, **options):
                self.broken.append(self._note(error.message, node, args[position], check))
        except Exception as error:
            message = f"This part could not be checked ({type(error).__name__}: {error})"
            self.unchecked.append(self._bundle.original(Note(shortened(message), node)))

    def _shortest(self, path: SchemaPath, node: Any) -> SchemaPath:
        """The direct path to `node`: one that leads through many refs is walked again at each step."""
        keys = self._bundle.keys.get(id(node))
        return path if keys is None else self._root._clone_with_parts(keys)

    def _note(self, message: str, node: Any, path: SchemaPath, check: Any) -> Note:
        key = None
        if not isinstance(node, dict | list):
            node, key = path.parent.read_value(), path.parts[-1]
        elif hasattr(check.__self__, "value_validator_cls"):
            message, key = f"The default does not fit its schema: {message}", "default"
        return self._bundle.original(Note(shortened(message).rstrip(".") + ".", node, key))

    def _property_names(self, schema: SchemaPath) -> set[str]:
        """As the validator's own, which never ends on a cycle."""
        names: set[str] = set()
        seen = set()
        stack = [schema]
        while stack:
            path = stack.pop()
            node = table(path.read_value())
            if node and id(node) not in seen:
                seen.add(id(node))
                path = self._shortest(path, node)
                names.update(table(node.get("properties")))
                stack += [path / key for key in ("items", "not") if key in node]
                for key in ("allOf", "anyOf", "oneOf"):
                    stack += [path / key / index for index in range(len(sequence(node.get(key))))]
        return names
