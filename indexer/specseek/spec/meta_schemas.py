"""Checks that a schema is itself written correctly: against the meta-schema of its dialect."""

from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import jsonschema_rs
import orjson
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from openapi_schema_validator import OAS30Validator, OAS31Validator, OAS32Validator
from referencing import Registry

from specseek.spec.pointers import Keys
from specseek.spec.raw import table

_USUAL: dict[str, Any] = {"3.1": OAS31Validator, "3.2": OAS32Validator}
_FORMATS = ("regex", "uri", "uri-reference", "iri")  # all that the meta-schemas use


def schema_problems(schema: Any, version: str, default_dialect: Any) -> list[tuple[str, Keys]]:
    """Each error's message, and its place in the schema. `default_dialect` is the spec's `jsonSchemaDialect`."""
    if not isinstance(schema, dict | bool):
        return [(f"{schema!r} is not of type 'object', 'boolean'", ())]
    usual = _USUAL.get(version, OAS30Validator)
    dialect = table(schema).get("$schema", default_dialect) if version in _USUAL else None
    checker = (
        usual if dialect is None else isinstance(dialect, str) and validator_for({"$schema": dialect}, default=None)
    )
    if not checker:
        return [(f"Unknown JSON Schema dialect: {dialect!r}", ())]
    if checker is usual and _compiled(usual).is_valid(schema):
        return []
    errors = (best_match([error]) for error in _meta_validator(checker, usual).iter_errors(schema))
    return sorted(((error.message, tuple(error.absolute_path)) for error in errors), key=str)


@cache
def _meta_validator(checker: Any, usual: Any) -> Any:
    """What `checker.check_schema` uses. That method gives only one error, and not the same one in each run."""
    registry = Registry().with_contents(_shipped_schemas())
    validator = validator_for(checker.META_SCHEMA, default=checker)
    return validator(checker.META_SCHEMA, format_checker=usual.FORMAT_CHECKER, registry=registry)


@cache
def _compiled(checker: Any) -> jsonschema_rs.Validator:
    """The same check in Rust, which accepts correct schemas much faster. Python checks the others again."""
    return jsonschema_rs.validator_for(
        checker.META_SCHEMA,
        formats={name: partial(checker.FORMAT_CHECKER.conforms, format=name) for name in _FORMATS},
        validate_formats=True,
        registry=jsonschema_rs.Registry(_shipped_schemas()),
        offline=True,
    )


def _shipped_schemas() -> list[tuple[str, Any]]:
    folder = Path(str(files("openapi_schema_validator") / "schemas"))
    parts = (orjson.loads(file.read_bytes()) for file in folder.rglob("*") if file.is_file())
    return [(part["$id"], part) for part in parts]
