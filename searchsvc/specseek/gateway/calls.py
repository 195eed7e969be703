"""The argument of `request()`, as a script gives it."""

from typing import Any

import msgspec
from msgspec import UNSET

from specseek.errors import InputError


class Call(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    path: str
    method: str = "GET"
    params: dict[str, Any] | None = None
    query: dict[str, Any] | str | None = None
    headers: dict[str, Any] | None = None
    cookies: dict[str, Any] | None = None
    body: Any = UNSET
    full: bool = False


def read_call(given: object) -> Call:
    try:
        call = msgspec.convert(given, Call)
    except msgspec.ValidationError as error:
        raise InputError(
            "invalid_request",
            f"request() cannot take this argument: {str(error).replace('$.', '')[:300]}.",
            "Give one object: {method, path, query, headers, body}, and if needed params, cookies and full.",
        ) from None
    return msgspec.structs.replace(call, method=call.method.strip().upper())
