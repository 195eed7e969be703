"""JSON in and out, and the HTTP status of each kind of error."""

import codecs
import math
from typing import TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from specseek import errors
from specseek.access import UnknownCallerError
from specseek.server.authentication import WrongHostError
from specseek.server.calls import ServiceCall

Body = TypeVar("Body")

# Read 5.0 as an integer, as JSON Schema does, and as clients with only one number type expect.
_DECODER = msgspec.json.Decoder(float_hook=lambda text: int(number) if (number := float(text)).is_integer() else number)
_RETRY_SECONDS = 2
_STATUSES: dict[type[errors.SpecseekError], int] = {
    UnknownCallerError: 401,
    WrongHostError: 421,
    errors.LimitError: 413,
    errors.InputError: 422,
    errors.NotFoundError: 404,
    errors.DeniedError: 403,
    errors.ConflictError: 409,
    errors.BusyError: 429,
    errors.UnavailableError: 503,
    errors.SpecseekError: 500,
}


def reply(document: object, call: ServiceCall | None = None, status: int = 200) -> Response:
    body = msgspec.json.encode(document)
    if call:
        call.size = len(body)
    return Response(body, status, media_type="application/json")


def error_reply(error: errors.SpecseekError, status: int | None = None) -> Response:
    status = status or next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)
    response = reply({"error": error.as_dict()}, status=status)
    if status in (429, 503):
        response.headers["Retry-After"] = str(math.ceil(getattr(error, "retry_after", _RETRY_SECONDS)))
    return response


def invalid_request(reason: str) -> errors.InputError:
    return errors.InputError("invalid_request", f"{reason}.", "/openapi.json has each field and its range.")


async def read_body(request: Request, shape: type[Body]) -> Body:
    """The body is JSON whatever its Content-Type says, so that a bare `curl -d` works."""
    try:
        return msgspec.convert(_DECODER.decode((await request.body()).removeprefix(codecs.BOM_UTF8) or b"{}"), shape)
    except msgspec.ValidationError as error:
        raise invalid_request(str(error).replace("$.", "")[:300]) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise errors.InputError("invalid_json", f"The body is not JSON: {error}.", "Send JSON in UTF-8.") from None
