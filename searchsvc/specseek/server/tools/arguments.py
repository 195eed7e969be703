"""A tool's arguments, as models really send them."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import msgspec

from specseek.errors import InputError
from specseek.server.shapes import Budget, SearchRequest, Shape

Arguments = TypeVar("Arguments", bound=Shape)

_LISTS = ("apis", "methods", "tags")


class SearchArguments(SearchRequest, frozen=True, kw_only=True):
    detail: bool = False
    part: Annotated[str, msgspec.Meta(max_length=1000)] | None = None


class FollowUp(Shape, frozen=True, kw_only=True):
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
    if not isinstance(value, str):
        return value
    return msgspec.json.decode(value) if value.startswith("[") else [value]
