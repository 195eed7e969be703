"""Finds ids in the response of a singleton: a path without parameters that returns one resource, such as `/me`."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from specseek.gateway import json_schema_of
from specseek.health.identifiers import Nouns, collection_before, fields_of, is_identifier, listed_by, nouns_of
from specseek.snippets import words_of
from specseek.spec import TEMPLATE, Operation, Spec

_CALLER = frozenset({"me", "self", "myself", "whoami", "userinfo", "viewer"})
_NOT_A_KIND = _CALLER | {"my", "current", "info"}
_ENVELOPES = frozenset({"data", "result", "response", "payload"})
_IDENTIFYING = frozenset({"id", "uuid", "sid", "uid", "pk", "login", "username", "slug"})


class Singletons:
    def __init__(self, spec: Spec) -> None:
        self._collections: set[str] = set()  # the paths that an id can follow
        self._kinds_by_schema: dict[str | None, set[Nouns]] = defaultdict(set)
        for operation in spec.operations:
            names = TEMPLATE.findall(operation.template)
            self._collections |= {collection_before(operation.template, name) for name in filter(is_identifier, names)}
            if names and operation.template.rstrip("/").endswith("}") and (schema := _schema_name(operation)):
                self._kinds_by_schema[schema].add(nouns_of(collection_before(operation.template, names[-1]))[-1:])

    def resources(self, operation: Operation, body: Any) -> Iterator[tuple[Nouns, list[Any]]]:
        """The resource itself, and those that it refers to (`team`, `teams` or `team_id`), each with its kind."""
        path = operation.template.rstrip("/").removesuffix(".json")
        is_list = path.endswith("s") or listed_by(path)
        if is_list or TEMPLATE.search(path) or not isinstance(body, dict):
            return
        kind = self._kind(operation)
        record = _unwrapped(body, kind)
        ids = (value for key, value in record.items() if is_identifier(key) and nouns_of(key) == kind)
        if (own_id := next(ids, None)) is not None:
            record = {"id": own_id} | record
        if _IDENTIFYING.isdisjoint(fields_of(record)):
            return
        yield kind, [record]
        for key, value in record.items():
            values = value if isinstance(value, list) else [value]
            if is_identifier(key):
                yield nouns_of(key), [{"id": each} for each in values if each is not None]
            else:
                yield nouns_of(key), [each for each in values if isinstance(each, dict) and "id" in each]

    def _kind(self, operation: Operation) -> Nouns:
        # A schema that several collections return, such as a generic envelope, says nothing about the kind.
        if len(kinds := self._kinds_by_schema[_schema_name(operation)]) == 1:
            return next(iter(kinds))
        parent, _, last = operation.template.rstrip("/").rpartition("/")
        words = words_of(last)
        if nouns := nouns_of(" ".join(word for word in words if word not in _NOT_A_KIND)):
            return nouns
        is_collection = parent.endswith("s") or parent in self._collections
        return nouns_of(parent if is_collection or _CALLER.isdisjoint(words) else "user")


def _schema_name(operation: Operation) -> str | None:
    schema = json_schema_of(operation, 200)
    return schema.ref if schema else None


def _unwrapped(body: dict[str, Any], kind: Nouns) -> dict[str, Any]:
    """The resource without its envelope, such as `{"data": ...}` or `{"user": ...}`."""
    for key, value in body.items() if "id" not in body else ():
        if isinstance(value, dict) and (key.lower() in _ENVELOPES | _CALLER or nouns_of(key) == kind):
            return _unwrapped(value, kind)
    return body
