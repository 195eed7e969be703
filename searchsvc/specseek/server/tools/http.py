"""MCP over HTTP. The guard in front has checked Host, Origin and the token."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from specseek.errors import BusyError
from specseek.execute.gateway import may_approve
from specseek.server.service import Service
from specseek.server.tools.server import create_server

_MAX_SESSIONS = 1000


class HttpTransports:
    """An agent needs no session, so any replica answers it, and a restart costs it nothing.

    The handshake protocols can ask a person only within a session, so callers who may approve get one.
    """

    def __init__(self, service: Service) -> None:
        self._config = service.config
        self._server = create_server(service)
        self._stateless = StreamableHTTPSessionManager(self._server, stateless=True)
        self._sessions = StreamableHTTPSessionManager(self._server, max_sessions=_MAX_SESSIONS)
        self._sse = SseServerTransport("/messages/")
        self._streams = 0

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._stateless.run(), self._sessions.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller = scope["caller"]
        # The SDK ties each session to the user who opened it.
        scope["user"] = AuthenticatedUser(AccessToken(token="", client_id=caller.name, scopes=[]))
        if scope["path"] == "/sse":
            await self._stream(scope, receive, send)
        elif scope["path"] == "/messages/":
            await self._sse.handle_post_message(scope, receive, send)
        else:
            manager = self._sessions if may_approve(self._config, caller) else self._stateless
            await manager.handle_request(scope, receive, send)

    async def _stream(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "GET":
            raise HTTPException(405, headers={"Allow": "GET"})
        if self._streams >= _MAX_SESSIONS:
            raise BusyError("overloaded", f"{self._streams} SSE streams are already open.", "Connect to /mcp instead.")
        self._streams += 1
        try:
            async with self._sse.connect_sse(scope, receive, send) as (incoming, outgoing):
                await self._server.run(incoming, outgoing, self._server.create_initialization_options())
        finally:
            self._streams -= 1
