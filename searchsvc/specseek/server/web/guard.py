"""The checks for every request: its id, Host and Origin, the token and the body's size. Also errors and the log."""

import re
import time
from collections.abc import Awaitable, Callable, Mapping

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from specseek.errors import LimitError, SpecseekError
from specseek.server.authentication import Authentication
from specseek.server.logs import explained, log, new_request_id, request_id
from specseek.server.service import Service
from specseek.server.web.replies import error_reply
from specseek.server.web.sign_in_routes import METADATA_PATH, SIGN_IN_PATHS, challenge

Endpoint = Callable[[Request], Awaitable[Response]]

MAX_BODY_BYTES = 2 << 20

_PROBES = ("/healthz", "/readyz")
_PUBLIC = ("/", "/openapi.json", *SIGN_IN_PATHS, *_PROBES)
_PUBLIC_FOLDERS = ("/console/", "/connected/", METADATA_PATH)
_USABLE_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")
_HEADERS = [(b"x-content-type-options", b"nosniff")]


class Guard:
    """Puts `caller` and `request_id` into the ASGI scope. A route may add its `call`, for the log.

    A POST to one of the `direct` paths skips FastAPI's router and middleware, which are slow compared with a search.
    """

    def __init__(
        self, app: ASGIApp, service: Service, authentication: Authentication, direct: Mapping[str, Endpoint]
    ) -> None:
        self._app = app
        self._direct = direct
        self._authentication = authentication
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        given_id = headers.get("x-request-id", "")
        scope["request_id"] = given_id if _USABLE_ID.fullmatch(given_id) else new_request_id()
        request_id.set(scope["request_id"])
        outcome: dict[str, object] = {}

        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                outcome["status"] = message["status"]
                marks = [(b"x-request-id", scope["request_id"].encode()), *_HEADERS]
                message = {**message, "headers": [*message.get("headers", ()), *marks]}
            await send(message)

        try:
            await self._admit(scope, headers)
            if scope["method"] == "POST" and (endpoint := self._direct.get(scope["path"])):
                response = await endpoint(Request(scope, _bounded(receive)))
                await response(scope, receive, send_marked)
            else:
                await self._app(scope, _bounded(receive), send_marked)
        except ClientDisconnect:
            outcome["code"] = "client_left"
        except Exception as error:
            failure = explained(error)
            outcome["code"] = failure.code
            if "status" not in outcome:
                await self._refusal(failure)(scope, receive, send_marked)
        if self._service.config.server.log_requests and scope["path"] not in _PROBES:
            _log_request(scope, outcome, time.perf_counter() - started)

    def _refusal(self, failure: SpecseekError) -> Response:
        response = error_reply(failure)
        if response.status_code == 401:
            response.headers["WWW-Authenticate"] = challenge(self._service, failure)
        return response

    async def _admit(self, scope: Scope, headers: dict[str, str]) -> None:
        if scope["path"] not in _PROBES:
            await self._service.follow_config()
        if self._authentication.config is not self._service.config:
            self._authentication.follow(self._service.config)
        is_scrape = scope["path"] == "/metrics"
        self._authentication.check_address(headers.get("host", ""), headers.get("origin"), is_scrape=is_scrape)
        if scope["path"] not in _PUBLIC and not scope["path"].startswith(_PUBLIC_FOLDERS):
            scope["caller"] = await self._authentication.identify(headers.get("authorization"))
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            raise _too_large()


def _bounded(receive: Receive) -> Receive:
    """Enforces the size limit while the body is read, since a chunked body has no Content-Length."""
    size = 0

    async def receive_counted() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > MAX_BODY_BYTES:
            raise _too_large()
        return message

    return receive_counted


def _too_large() -> LimitError:
    return LimitError("body_too_large", f"The body is over {MAX_BODY_BYTES >> 20} MiB.", "Send less at a time.")


def _log_request(scope: Scope, outcome: dict[str, object], seconds: float) -> None:
    fields: dict[str, object] = {"method": scope["method"], "path": scope["path"][:200], "ms": round(seconds * 1e3, 2)}
    if call := scope.get("call"):
        fields |= call.log_fields()
    elif caller := scope.get("caller"):
        fields["caller"] = caller.name
    log("request", **(fields | outcome))
