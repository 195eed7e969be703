"""MCP over HTTP. The guard has already checked Host, Origin and the token."""

import secrets
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import msgspec
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from sse_starlette import EventSourceResponse
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import Message, Receive, Scope, Send

from specseek.access import Caller, Permissions
from specseek.errors import BusyError, SpecseekError
from specseek.runs import has_room
from specseek.server.authentication import ANONYMOUS
from specseek.server.service import Service
from specseek.server.tools.cancelling import CANCELLED, SESSION_HEADER, Cancellations, call_key
from specseek.server.tools.list_changes import ListChanges
from specseek.server.tools.server import create_server
from specseek.store import values

_MAX_SESSIONS = 1000
_LIST_CHANGED = '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}'


class _Target(msgspec.Struct, rename="camel"):
    request_id: int | str | None = None


class _Envelope(msgspec.Struct):
    method: str = ""
    params: _Target | None = None


class HttpTransports:
    """An agent needs no session, so any replica answers it, and a restart costs it nothing.

    The handshake protocols can ask a person only within a session, so callers who may approve get one.
    """

    def __init__(self, service: Service) -> None:
        self._service = service
        self._cancellations = Cancellations()
        self._changes = ListChanges(service)
        self._server = create_server(service, self._cancellations, self._changes)
        self._stateless = StreamableHTTPSessionManager(self._server, stateless=True)
        self._sessions = StreamableHTTPSessionManager(self._server, max_sessions=_MAX_SESSIONS)
        self._sse = SseServerTransport("/messages/")
        self._streams: Counter[str] = Counter()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._stateless.run(), self._sessions.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller = scope["caller"]
        # The SDK ties each session to the user who opened it.
        scope["user"] = AuthenticatedUser(AccessToken(token="", client_id=caller.id, scopes=[]))
        if scope["path"] == "/sse":
            await self._stream(scope, receive, send)
            return
        receive = self._listening(HTTPConnection(scope), receive)
        if scope["path"] == "/messages/":
            await self._sse.handle_post_message(scope, receive, send)
        elif Permissions(self._service.config, caller).may_approve():
            await self._sessions.handle_request(scope, receive, send)
        elif _asks_for_notifications(scope) and caller != ANONYMOUS and self._changes.has_room_for(caller):
            # The SDK offers this stream only within a session.
            changes = self._changes.watch(caller, may_be_stale=True)
            await EventSourceResponse(_LIST_CHANGED async for _ in changes)(scope, receive, send)
        else:
            await self._stateless.handle_request(scope, receive, _labelling(scope, send))

    def _listening(self, request: HTTPConnection, receive: Receive) -> Receive:
        """Hears a cancellation: a notification, or on 2026-07-28 the closing of the connection."""
        body = bytearray()

        async def listen() -> Message:
            message = await receive()
            body.extend(message.get("body", b""))
            if message["type"] == "http.disconnect":
                is_modern = request.headers.get("mcp-protocol-version") in MODERN_PROTOCOL_VERSIONS
                request.scope["hung_up_to_cancel"] = is_modern
            elif not message.get("more_body"):
                with suppress(ValueError, RecursionError):  # the SDK says what is wrong with it
                    sent = msgspec.json.decode(body, type=_Envelope)
                    request.scope["mcp_method"] = sent.method
                    if sent.method == CANCELLED and sent.params:
                        await self._cancel(request.scope["caller"], call_key(request, sent.params.request_id))
            return message

        return listen

    async def _cancel(self, caller: Caller, key: str) -> None:
        if not self._cancellations.cancel_here(key):
            with suppress(SpecseekError):  # without a token or the database, no run is sending anything
                await (await self._service.executor_for(caller)).database.write(values.record_cancellation, key)

    async def _stream(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "GET":
            raise HTTPException(405, headers={"Allow": "GET"})
        if not has_room(self._streams, caller := scope["caller"], _MAX_SESSIONS):
            raise BusyError("overloaded", "Too many SSE streams are open.", "Connect to /mcp instead.")
        self._streams[caller.id] += 1
        try:
            async with self._sse.connect_sse(scope, receive, send) as (incoming, outgoing):
                await self._server.run(incoming, outgoing, self._server.create_initialization_options())
        finally:
            self._streams[caller.id] -= 1


def _asks_for_notifications(scope: Scope) -> bool:
    headers = HTTPConnection(scope).headers
    is_modern = headers.get("mcp-protocol-version") in MODERN_PROTOCOL_VERSIONS
    return scope["method"] == "GET" and "text/event-stream" in headers.get("accept", "") and not is_modern


def _labelling(scope: Scope, send: Send) -> Send:
    """Gives a client a session id that nothing stores. It only tells apart the clients that share a token."""

    async def send_labelled(message: Message) -> None:
        if message["type"] == "http.response.start" and scope.get("mcp_method") == "initialize":
            label = SESSION_HEADER.encode(), secrets.token_hex(16).encode()
            message = {**message, "headers": [*message.get("headers", ()), label]}
        await send(message)

    return send_labelled
