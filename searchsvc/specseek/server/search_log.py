"""Stores searches if `from_use` is set. It works in the background, so that no search waits or fails."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING

from specseek import store
from specseek.access import Caller
from specseek.search import Answer, Question
from specseek.server.logs import explained, log

if TYPE_CHECKING:
    from specseek.execute import Executor

_SAVE_SECONDS = 0.5
_MOST_UNSAVED = 2000


class SearchLog:
    def __init__(self, executor: Callable[[], Awaitable["Executor"]]) -> None:
        self._executor = executor
        self._unsaved: deque[store.usage.StoredSearch] = deque(maxlen=_MOST_UNSAVED)
        self._saving: asyncio.Task[None] | None = None

    def add(self, caller: Caller, question: Question, scope: Sequence[str], answer: Answer) -> None:
        self._unsaved.extend(store.usage.to_store(caller.name, question, scope, answer))
        if not self._saving or self._saving.done():
            self._saving = asyncio.create_task(self._save())

    async def finish(self) -> None:
        if self._saving:
            await self._saving

    async def _save(self) -> None:
        from specseek.gateway import store_searches  # a service that only searches never loads the gateway

        while self._unsaved:
            await asyncio.sleep(_SAVE_SECONDS)
            searches = [self._unsaved.popleft() for _ in range(len(self._unsaved))]
            try:
                await store_searches((await self._executor()).gateway, searches)
            except Exception as error:
                log("searches_not_stored", logging.WARNING, count=len(searches), **explained(error).as_dict())
