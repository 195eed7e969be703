"""Searches on worker threads, behind a cache and a line of bounded length."""

import asyncio
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import msgspec

from specseek.errors import BusyError
from specseek.search import Answer, Searcher
from specseek.server.cache import GenerationCache
from specseek.settings.server import ServerSettings

Result = TypeVar("Result")

# The encoder runs without the interpreter's lock and the rest of a search with it, so more threads only contend.
_THREADS = min(os.cpu_count() or 1, 4)
_BYTES_HELD_PER_BYTE_OF_JSON = 3


class Searches:
    def __init__(self, settings: ServerSettings) -> None:
        self._max_waiting = settings.max_waiting
        self._cache: GenerationCache[Answer] = GenerationCache(settings.cache_mb << 20)
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="search")
        self.waiting = 0

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    @contextmanager
    def place_in_line(self, count: int = 1) -> Iterator[None]:
        if self.waiting and self.waiting + count > self._max_waiting:
            raise BusyError("overloaded", f"{self.waiting} searches are already waiting.", "Try again in a second.")
        self.waiting += count
        try:
            yield
        finally:
            self.waiting -= count

    async def in_thread(self, work: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    async def answers(
        self, searcher: Searcher, queries: Sequence[str], options: dict[str, Any]
    ) -> tuple[list[Answer], bool]:
        """The answers, and whether all came from the cache. `options` holds what the caller may see, so keys do too."""
        generation = searcher.index.generation
        asked = tuple(options.items())
        known = {query: answer for query in queries if (answer := self._cache.get(generation, (query, asked)))}
        missing = [query for query in dict.fromkeys(queries) if query not in known]
        if missing:
            found = await self.in_thread(partial(searcher.search_many, missing, **options))
            for query, answer in zip(missing, found, strict=True):
                known[query] = answer
                size = _BYTES_HELD_PER_BYTE_OF_JSON * len(msgspec.json.encode((query, asked, answer)))
                self._cache.put(generation, (query, asked), answer, size)
        return [known[query] for query in queries], not missing
