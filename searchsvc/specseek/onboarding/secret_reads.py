"""Finds the operations that return secrets, from their text and the fields of their responses."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import msgspec

from specseek.gateway import is_secret_name
from specseek.snippets import title_of, words_of
from specseek.spec import TEMPLATE, Operation, Schema, Schemas

_ENVELOPE = re.compile("data|items|results?|values?|records|entries|list|rows|content|response|payload|body|obj")
# In an object that describes a secret, these fields contain the secret itself.
_PAYLOAD = re.compile("key|value|data|plain ?text|content")
_LISTING = re.compile(r"^(?:get|list)\b|\b(?:list|page|get|json|filter|search)$")
# These names end like the names of secrets, but are not secrets.
_NO_SECRET = re.compile(
    r"(?:primary|secondary) key$|(?:[cx]srf|public|masked) \w+$|\b(?:pass|cookie|authorization|ssn)$"
)
# Any other token may be a cursor, a coin or a word.
_KIND_OF_TOKEN = re.compile(r"\b(?:access|refresh|auth|api|bearer|session|secret|registration|oauth) token")
_REVEALS = re.compile(
    r"(?:include|show|with|reveal|return|expose) (?:secret|password|credential|decrypt)\w*|reveal|decrypt"
)
_ENVELOPES_DEEP = 3


class SecretRead(NamedTuple):
    why: str  # a clause, such as: its answer has "password"
    is_its_purpose: bool  # False: the secret is one field of an ordinary record, or is sent only on request


class _Answer(NamedTuple):
    """The fields of a response schema that may hold a secret."""

    named: list[str]  # text fields that are named like a secret
    payloads: list[str]  # text fields with a general name, such as `value`
    passwords: list[str]  # text fields with `format: password`
    is_opaque: bool  # the schema lists no fields, so the whole response may be a secret


class SecretFinder:
    """Examines the operations of one spec. Many share a response schema, so each schema is examined once."""

    def __init__(self, schemas: Schemas) -> None:
        self._schemas = schemas
        self._answers: dict[bytes, _Answer] = {}

    def find(self, operation: Operation) -> SecretRead | None:
        answer = self._answer_of(operation)
        if subject := _secret_subject(operation):
            if held := [*answer.named, *answer.payloads]:
                return SecretRead(f'it is about "{subject}", and its answer has "{held[0]}"', is_its_purpose=True)
            if answer.is_opaque and _is_unambiguous(subject):
                return SecretRead(f'it is about "{subject}"', is_its_purpose=True)
        if held := [*answer.passwords, *(name for name in answer.named if _is_unambiguous(_spaced(name)))]:
            return SecretRead(f'its answer has "{held[0]}"', is_its_purpose=False)
        inputs = [parameter.name for parameter in operation.parameters]
        inputs += self._schemas.properties(operation.body.contents[0].schema) if operation.body else ()
        if switches := [name for name in inputs if _REVEALS.fullmatch(_spaced(name))]:
            return SecretRead(f'it gives them when asked with "{switches[0]}"', is_its_purpose=False)
        return None

    def _answer_of(self, operation: Operation) -> _Answer:
        schemas, success = self._schemas, operation.success
        answer = success.contents[0].schema if success and success.contents else Schema()
        if (key := msgspec.json.encode(answer)) not in self._answers:
            fields = dict(_fields(answer, schemas, _ENVELOPES_DEEP))
            texts = [name for name, schema in fields.items() if _is_free_text(schema, schemas)]
            self._answers[key] = _Answer(
                named=[name for name in texts if _names_secret(_spaced(name))],
                payloads=[name for name in texts if _PAYLOAD.fullmatch(_spaced(name))],
                passwords=[name for name in texts if schemas.resolve(fields[name]).format == "password"],
                is_opaque=not fields and schemas.types(answer) <= {"string", "object", "array"},
            )
        return self._answers[key]


def _secret_subject(operation: Operation) -> str:
    """The kind of secret that the path ends in. For a plain `/keys`, the summary has to say what keys they are."""
    segments = map(_spaced, reversed(TEMPLATE.sub("", operation.template).split("/")))
    ending = next((name for segment in segments if (name := _LISTING.sub("", segment).strip())), "")
    if not ending.endswith(("key", "keys")):
        return ending if _names_secret(ending) else ""
    pairs = map(" ".join, pairwise(words_of(title_of(operation))))
    return next((name for name in (ending, *pairs) if name.endswith(("key", "keys")) and _names_secret(name)), "")


@lru_cache(maxsize=8192)
def _names_secret(words: str) -> bool:
    return is_secret_name(single := words.removesuffix("s")) and not _NO_SECRET.search(single)


def _is_unambiguous(secret: str) -> bool:
    return "token" not in secret or bool(_KIND_OF_TOKEN.search(secret))


def _fields(schema: Schema, schemas: Schemas, depth: int) -> Iterator[tuple[str, Schema]]:
    """The fields of the records in a response, also inside lists and envelopes, but not of related records."""
    for shape in schemas.shapes(schema):
        if shape.items and depth:
            yield from _fields(shape.items, schemas, depth - 1)
        properties = shape.properties or {}
        is_record = not {"id", "uid", "name"}.isdisjoint(properties)
        for name, inner in properties.items():
            may_wrap = depth and (not is_record or _ENVELOPE.fullmatch(name.lower()))
            if may_wrap and _holds_records(name, schemas.types(inner), properties):
                yield from _fields(inner, schemas, depth - 1)
            yield name, inner


def _holds_records(name: str, types: set[str], beside: dict[str, Schema]) -> bool:
    return "array" in types or ("object" in types and (len(beside) == 1 or bool(_ENVELOPE.fullmatch(name.lower()))))


def _is_free_text(schema: Schema, schemas: Schemas) -> bool:
    resolved = schemas.resolve(schema)
    return "string" in schemas.types(schema) and not (resolved.write_only or resolved.enum or "date" in resolved.format)


@lru_cache(maxsize=8192)
def _spaced(name: str) -> str:
    return " ".join(words_of(name))
