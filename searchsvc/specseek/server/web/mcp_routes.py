"""The routes of the MCP transports. The SDK is imported later, so that it does not delay the first search."""

import asyncio
import importlib
from typing import TYPE_CHECKING

from starlette.types import Receive, Scope, Send

from specseek.server.service import Service

if TYPE_CHECKING:
    from specseek.server.tools.http import HttpTransports

MCP_PATHS = ("/mcp", "/mcp/", "/sse", "/messages/")


class LazyMcp:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._transports: HttpTransports | None = None
        self._loaded = asyncio.Event()
        self._wanted = asyncio.Event()

    async def run(self) -> None:
        """Serves from the first `load` until it is cancelled."""
        await self._wanted.wait()
        await asyncio.to_thread(importlib.import_module, "specseek.server.tools.http")
        from specseek.server.tools.http import HttpTransports

        self._transports = HttpTransports(self._service)
        async with self._transports.running():
            self._loaded.set()
            await asyncio.Future()

    async def load(self) -> None:
        self._wanted.set()
        await self._loaded.wait()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.load()
        assert self._transports
        await self._transports(scope, receive, send)
