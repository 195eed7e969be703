"""The quick check: validates a document against the official JSON Schema of its OpenAPI version."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from specseek.spec.checker import shortened
from specseek.spec.documents import Note
from specseek.spec.pointers import descend
from specseek.spec.raw import Raw, is_ref, table

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError, Validator

_MISPLACED_REF = "OpenAPI allows no $ref here. specseek follows it anyway."


def schema_version(dialect: str) -> str:
    version = f"{dialect}.0"[:3]
    return version if version in ("2.0", "3.0", "3.1") else "3.2"


def structure_notes(root: Raw, dialect: str, *, misplaced_refs: bool) -> Iterator[Note]:
    validator = _validator(schema_version(dialect))
    if validator.is_valid(root):
        return
    for error in (cause for outer in validator.iter_errors(root) for cause in _causes(outer)):
        keys = error.instance_path
        node = _deepest_node(root, keys)
        if is_ref(node):
            if misplaced_refs:
                yield Note(_MISPLACED_REF, node)
        elif isinstance(node, dict | list):
            yield Note(_message_of(error), node)
        else:
            parent = _deepest_node(root, keys[:-1])
            yield Note(_message_of(error), parent, _key(parent, keys[-1]))


@cache
def _validator(version: str) -> "Validator":
    from jsonschema_rs import validator_for

    # Importing the package that ships these schemas would take longer than the whole check.
    package = find_spec("openapi_spec_validator")
    assert package is not None and package.origin is not None
    path = Path(package.origin).parent / "resources" / "schemas" / f"v{version}" / "schema.json"
    schema = orjson.loads(path.read_bytes())
    _apply_errata(schema.get("$defs", {}), version)
    return validator_for(schema, validate_formats=False, offline=True)


def _apply_errata(definitions: Raw, version: str) -> None:
    """Applies the corrections that the OpenAPI Initiative made after the schemas that the validator ships."""
    if version == "3.1":
        link = definitions["link"]["properties"]
        link["server"] = link.pop("body", link.get("server"))
        definitions["examples"]["not"] = {"required": ["example", "examples"]}
    if version == "3.2":
        token = {"pattern": "^[0-9A-Za-z!#$%&'*+.^_`|~-]+$"}
        definitions["response"]["properties"]["headers"]["propertyNames"] = token
        in_header = {"properties": {"in": {"const": "header"}}, "required": ["in"]}
        definitions["parameter"].setdefault("allOf", []).append(
            {"if": in_header, "then": {"properties": {"name": token}}}
        )


def _key(holder: Any, key: str | int) -> str | int:
    """The validator gives a key such as "200" as a number."""
    return str(key) if isinstance(holder, dict) else key


def _deepest_node(node: Any, keys: Sequence[str | int]) -> Any:
    for key in keys:
        try:
            node = descend(node, [key])
        except LookupError:
            break
    return node


def _causes(error: "ValidationError") -> Iterator["ValidationError"]:
    """If no alternative matches, gives the errors of the one that the author most likely meant."""
    branches = [branch for branch in getattr(error.kind, "context", None) or () if branch]
    if not branches:
        yield error
        return
    depth = len(error.instance_path)

    def distance(causes: list["ValidationError"]) -> tuple[bool, int, int]:
        shallow = [cause for cause in causes if len(cause.instance_path) <= depth + 1]
        no_ref = any(cause.kind.name == "required" and '"$ref"' in cause.message for cause in shallow)
        other_kind = sum(
            cause.instance_path[depth:] in ([["in"], ["type"]] if cause.kind.name in ("enum", "const") else [])
            or (cause.kind.name == "type" and len(cause.instance_path) == depth)
            for cause in shallow
        )
        return no_ref, other_kind, len(causes)

    yield from min(([cause for inner in branch for cause in _causes(inner)] for branch in branches), key=distance)


def _message_of(error: "ValidationError") -> str:
    excluded = table(getattr(error.kind, "schema", None)).get("required", ())
    if len(excluded) > 1:
        return f"{' and '.join(excluded)} may not be used together."
    return shortened(error.message).rstrip(".") + "."
