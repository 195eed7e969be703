"""Parses a tool's arguments in the forms in which models really send them."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import msgspec

from specseek.errors import InputError
from specseek.search import Budget, SearchRequest
from specseek.server.shapes import StrictRequest

Arguments = TypeVar("Arguments", bound=msgspec.Struct)

_LISTS = ("apis", "methods", "tags", "guesses")


class SearchArguments(SearchRequest, frozen=True, kw_only=True):
    detail: Annotated[bool, msgspec.Meta(description="Open one operation. The query is then API METHOD PATH.")] = False
    part: Annotated[str, msgspec.Meta(max_length=1000, description="Open what a hit calls `describe part`.")] = ""


class FollowUp(StrictRequest, frozen=True, kw_only=True):
    """`execute` without code."""

    run_id: str = ""
    cancel: bool = False
    handle: str = ""
    max_tokens: Budget | None = None


def given(arguments: Mapping[str, Any] | None) -> dict[str, Any]:
    """Models fill the fields that they do not need with null, "" or false."""
    return {name: value for name, value in (arguments or {}).items() if not (value in (None, "") or value is False)}


def parse(arguments: Mapping[str, Any], shape: type[Arguments]) -> Arguments:
    """A number may come as a string, and a list as its one item, or as its JSON."""
    try:
        values = {name: _as_list(value) if name in _LISTS else value for name, value in arguments.items()}
        return msgspec.convert(values, shape, strict=False)
    except msgspec.DecodeError as error:
        reason = f"{str(error).replace('$.', '')[:300]}."
        raise InputError(
            "invalid_arguments", reason, f"The fields are: {', '.join(shape.__struct_fields__)}."
        ) from None


def _as_list(value: object) -> object:
    if isinstance(value, list):  # guesses may come as a list for each step
        return [item for each in value for item in (each if isinstance(each, list) else [each])]
    if not isinstance(value, str):
        return value
    return msgspec.json.decode(value) if re.match(r'\[\s*["\]]', value) else [value]
