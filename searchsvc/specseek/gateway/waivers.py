"""Decides which validation problems are the spec's fault, and not the agent's."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from specseek.gateway.recent_responses import KnownResponses
from specseek.spec import ANYTHING, Problem, Schema, Schemas, descend, keys_of

_MAX_SAFE_INTEGER = 2**53 - 1
_LONG_INTEGER = re.compile(r"-?[0-9]{16,20}")
_PAGING = re.compile(
    r"(?:next|prev(?:ious)?)?(?:page|skip|delta|continuation|next|pagination|paging|scroll)(?:token|id|key|size|num\w*)?"
    r"|\w*cursor|after|before|offset|marker|start|top|limit|perpage"
)


class InvalidPart:
    """The part of a value that fails validation. `name` is the whole value's name, if it has one."""

    def __init__(self, schemas: Schemas, schema: Schema, value: Any, problem: Problem, name: str) -> None:
        self._schemas, self._schema, self._whole, self._problem = schemas, schema, value, problem
        self._keys = keys_of(problem.pointer)
        self._name = next((key for key in reversed(self._keys) if not key.isdecimal()), name)

    def is_long_id(self) -> bool:
        """JavaScript would round such an integer, so APIs send and accept it as a string, whatever their spec says."""
        value = descend(self._whole, self._keys)
        if self._problem.keyword != "type" or not (isinstance(value, str) and _LONG_INTEGER.fullmatch(value)):
            return False
        shapes = self._schemas.shapes(self._declared())
        is_wide = any("integer" in shape.types and shape.format != "int32" for shape in shapes)
        return is_wide and abs(int(value)) > _MAX_SAFE_INTEGER

    def came_from(self, responses: KnownResponses, as_text: bool) -> bool:
        """Whether the API itself has sent this value.

        A common value such as null must have come under the same name. So must a value with the wrong structure.
        """
        value, keyword = descend(self._whole, self._keys), self._problem.keyword
        if responses.has_field(self._name, value):
            return True
        if isinstance(holder := descend(self._whole, self._keys[:-1]), list) and responses.has_field(
            self._name, holder
        ):
            return True
        if isinstance(value, dict) and keyword == "required":
            is_copy = any(not self._names_any(original) for original in responses.originals_of(value))
            return is_copy or (not self._keys and bool(value) and responses.has_value(value, as_text=False))
        if isinstance(value, dict) and keyword in ("additionalProperties", "unevaluatedProperties", "falseSchema"):
            undeclared = value.keys() - self._schemas.properties(self._declared()).keys()
            return bool(undeclared) and all(map(responses.has_name, undeclared))
        if value in (None, "", [], {}) or isinstance(value, bool):
            return False
        if keyword == "type" and (self._keys or self._name):
            wants_scalar = bool(self._schemas.types(self._declared()) - {"object", "array", "null"})
            if isinstance(value, dict | list) or not wants_scalar:
                return False
        return responses.has_value(value, as_text=as_text)

    def _names_any(self, record: dict[str, Any]) -> bool:
        return any(self._problem.message.startswith(msgspec.json.encode(name).decode()) for name in record)

    def _declared(self) -> Schema:
        schema, value = self._schema, self._whole
        for key in self._keys:
            shapes = self._schemas.shapes(schema)
            inner = (shape.items if isinstance(value, list) else shape.additional for shape in shapes)
            others = next((one for one in inner if isinstance(one, Schema)), ANYTHING)
            schema, value = self._schemas.properties(schema).get(key, others), descend(value, [key])
        return schema


def is_paging(name: str) -> bool:
    return bool(_PAGING.fullmatch("".join(filter(str.isalnum, name.lower()))))


def came_in_links(pairs: Sequence[tuple[str, str]], responses: KnownResponses) -> bool:
    return bool(pairs) and all(responses.has_linked(name, text) for name, text in pairs)


def is_given_cursor(pairs: Sequence[tuple[str, str]], responses: KnownResponses) -> bool:
    """Only for paging. An API ignores an unknown filter, so a typo there would go unnoticed."""
    return bool(pairs) and all(is_paging(name) and responses.has_value(text, as_text=True) for name, text in pairs)
