"""Tells clients to list the tools again when their caller gains or loses the permission to write.

A client keeps the list. Without this, it would treat `execute` as read-only after writes are allowed.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from typing import Any

from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp_types import INTERNAL_ERROR, SubscriptionsListenRequestParams, SubscriptionsListenResult
from sse_starlette.sse import AppStatus

from specseek.access import Caller
from specseek.runs import has_room
from specseek.server.service import Service

_MAX_WATCHERS = 4000
_POLL_SECONDS = 1.0


class ListChanges:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._watchers: Counter[str] = Counter()

    def has_room_for(self, caller: Caller) -> bool:
        return has_room(self._watchers, caller, _MAX_WATCHERS)

    async def watch(self, caller: Caller, *, may_be_stale: bool) -> AsyncIterator[None]:
        """Yields at each change, until the service stops.

        `may_be_stale` is for a client that may have its list from before a restart, or from another replica.
        If its caller can write, it is notified at once.
        """
        service, seen = self._service, None
        self._watchers[caller.id] += 1
        try:
            await service.served.named(patience=5)
            could_write = not may_be_stale and await self._may_write(caller)
            while not AppStatus.should_exit:
                searcher = await service.served.current()
                if seen != (state := (service.config, searcher and searcher.index.generation, service.absent(caller))):
                    seen = state
                    if await self._may_write(caller) != could_write:
                        could_write = not could_write
                        yield
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            self._watchers -= Counter([caller.id])

    async def listen(
        self, context: ServerRequestContext[Any], params: SubscriptionsListenRequestParams, caller: Caller
    ) -> SubscriptionsListenResult:
        """Serves `subscriptions/listen`. Each stream has its own bus, since a change concerns only some callers."""
        if not self.has_room_for(caller):
            raise MCPError(INTERNAL_ERROR, "Too many subscriptions are open.")
        bus = InMemorySubscriptionBus()
        handler = ListenHandler(bus)

        async def publish() -> None:
            async for _ in self.watch(caller, may_be_stale=True):
                await bus.publish(ToolsListChanged())

        watching = asyncio.create_task(publish())
        watching.add_done_callback(lambda _: handler.close())
        try:
            return await handler(context, params)
        finally:
            watching.cancel()

    async def _may_write(self, caller: Caller) -> bool:
        return self._service.config.server.execute and await self._service.may_write(caller)
