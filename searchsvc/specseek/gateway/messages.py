"""A request on its way through the gateway, and its response on the way back.

RequestOptions -> PreparedRequest -> HttpRequest -> the API -> HttpResponse -> ApiResponse
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import httpx2
import msgspec
from msgspec import UNSET

from specseek.access import Caller, Decision
from specseek.errors import InputError, UnavailableError
from specseek.gateway.endpoints import IndexedApi
from specseek.settings import Auth
from specseek.spec import Operation, Schema

if TYPE_CHECKING:
    from specseek.gateway.aws.calls import AwsCall

BYTES = "$bytes"  # binary data crosses JSON as {"$bytes": "<base64>"}


class RequestOptions(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The argument of `request()`, as a script gives it."""

    path: str
    method: str = "GET"
    params: dict[str, Any] | None = None
    query: dict[str, Any] | str | None = None
    headers: dict[str, Any] | None = None
    cookies: dict[str, Any] | None = None
    body: Any = UNSET
    full: bool = False


def read_options(given: object) -> RequestOptions:
    if isinstance(given, dict) and "querystring" in given and "query" not in given:  # the name that signatures show
        given = {"query" if key == "querystring" else key: value for key, value in given.items()}
    try:
        options = given if isinstance(given, RequestOptions) else msgspec.convert(given, RequestOptions)
    except msgspec.ValidationError as error:
        raise InputError(
            "invalid_request",
            f"request() cannot take this argument: {str(error).replace('$.', '')[:300]}.",
            "Give one object: {method, path, query, headers, body}, and if needed params, cookies and full.",
        ) from None
    return msgspec.structs.replace(options, method=options.method.strip().upper())


class PreparedRequest(msgspec.Struct, frozen=True, kw_only=True):
    """A request that is matched, validated, serialised and authorised. It contains no credential's secret."""

    caller: Caller
    # These come from the same config as the address, so that a newer config's credential is never sent to an old
    # address.
    credentials: tuple[Auth, ...]
    api: str
    operation: Operation
    decision: Decision
    fingerprint: str
    shown: dict[str, Any]  # for an approver and the audit, without secret fields
    secret_values: frozenset[str]  # the values that `shown` hides
    body: Any  # before serialising. It includes secrets, and has a size and hash in place of bytes
    body_schema: Schema | None
    base_url: str
    public_only: bool  # the host must not resolve to a private address
    path: str
    query: str
    headers: dict[str, str]
    content: bytes | None
    indexed: IndexedApi
    options: RequestOptions
    waived: tuple[str, ...] = ()  # validation problems that were accepted, since they are the spec's fault
    aws: "AwsCall | None" = None  # set if botocore serialised the request

    @property
    def method(self) -> str:
        return self.operation.method

    @property
    def is_write(self) -> bool:
        return self.decision.effect != "read"

    @property
    def destructive(self) -> bool:
        return self.decision.effect == "destructive"

    @property
    def url(self) -> str:
        """Includes secret parameters. Records must use `shown["url"]` instead."""
        return self.base_url + self.path + (self.query and f"?{self.query}")


class HttpRequest(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    content: bytes | None

    def with_header(self, name: str, value: str) -> "HttpRequest":
        return self._replace(headers=self.headers | {name.lower(): value})


class HttpResponse(NamedTuple):
    status: int
    headers: httpx2.Headers
    content: bytes


class ApiResponse(msgspec.Struct, frozen=True):
    status: int
    headers: dict[str, str]
    body: Any  # parsed JSON, text, {"$bytes", "type"} or None
    note: str = ""  # a remark from the gateway, such as why it did not follow a redirect
    drift: tuple[str, ...] = ()  # how the response contradicts the spec
    size: int = 0
    malformed: bool = False  # the body should be JSON but is invalid, so `body` is its text or bytes
    scrubbed: bool = False  # the gateway removed the credential from it

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


class SentError(UnavailableError):
    """The request may have reached the API, but no usable response came. After any other error, nothing was sent."""

    def __init__(self, code: str, reason: str, action: str, status: int | None = None) -> None:
        super().__init__(code, reason, action)
        self.status = status
