"""Searches on worker threads, behind a cache and a line of bounded length."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeVar

import msgspec

from specseek.errors import BusyError
from specseek.index.arrays import file_stamp
from specseek.search import Answer, Searcher
from specseek.server.cache import GenerationCache
from specseek.settings import Config

Result = TypeVar("Result")
Options = tuple[tuple[str, Any], ...]

# One batch is encoded, on all processors and without the interpreter's lock, while the other is ranked with it.
_BATCHES_AT_ONCE = 2
_BATCH_SIZE = 16
_BYTES_HELD_PER_BYTE_OF_JSON = 3


class _Waiting(NamedTuple):
    query: str
    options: Options
    answer: asyncio.Future[Answer]


class Searches:
    """A search on an idle service starts at once. Those that had to wait go together, which takes less CPU each."""

    def __init__(self, config: Config) -> None:
        self._max_waiting = config.server.max_waiting
        self._phrases = config.locate(config.phrases)
        self._cache: GenerationCache[Answer] = GenerationCache(config.server.cache_mb << 20)
        self._threads = ThreadPoolExecutor(_BATCHES_AT_ONCE + 1, thread_name_prefix="search")
        self._line: list[_Waiting] = []
        self._batches = 0
        self.waiting = 0

    def close(self) -> None:
        self._line.clear()
        self._threads.shutdown(wait=False)

    @contextmanager
    def place_in_line(self, count: int = 1) -> Iterator[None]:
        if self.waiting and self.waiting + count > self._max_waiting:
            raise BusyError("overloaded", f"{self.waiting} searches are already waiting.", "Try again in a second.")
        self.waiting += count
        try:
            yield
        finally:
            self.waiting -= count

    def in_thread(self, work: Callable[[], Result]) -> asyncio.Future[Result]:
        return asyncio.get_running_loop().run_in_executor(self._threads, work)

    async def answers(self, searcher: Searcher, queries: Sequence[str], options: Options) -> tuple[list[Answer], bool]:
        """The answers, and whether all came from the cache. `options` holds what the caller may see, so keys do too."""
        generation = searcher.index.generation, file_stamp(self._phrases)  # the searcher follows both
        loop = asyncio.get_running_loop()
        known = {query: answer for query in queries if (answer := self._cache.get(generation, (query, options)))}
        missing = [_Waiting(query, options, loop.create_future()) for query in {*queries} - known.keys()]
        self._line += missing
        self._start_batches(searcher)
        try:
            for waiting in missing:
                known[waiting.query] = answer = await waiting.answer
                size = _BYTES_HELD_PER_BYTE_OF_JSON * len(msgspec.json.encode((waiting.query, options, answer)))
                self._cache.put(generation, (waiting.query, options), answer, size)
        finally:
            for waiting in missing:
                waiting.answer.cancel()
        return [known[query] for query in queries], not missing

    def _start_batches(self, searcher: Searcher) -> None:
        while self._batches < _BATCHES_AT_ONCE and (line := [each for each in self._line if not each.answer.done()]):
            batch: list[_Waiting] = []
            self._line = []
            for each in line:
                (batch if each.options == line[0].options and len(batch) < _BATCH_SIZE else self._line).append(each)
            self._batches += 1
            work = partial(_search_each, searcher, [each.query for each in batch], dict(batch[0].options))
            self.in_thread(work).add_done_callback(partial(self._deliver, searcher, batch))

    def _deliver(
        self, searcher: Searcher, batch: list[_Waiting], work: asyncio.Future[Sequence[Answer | Exception]]
    ) -> None:
        self._batches -= 1
        for waiting, outcome in zip(batch, work.result(), strict=True):
            if waiting.answer.done():
                continue
            if isinstance(outcome, Exception):
                waiting.answer.set_exception(outcome)
            else:
                waiting.answer.set_result(outcome)
        self._start_batches(searcher)


def _search_each(searcher: Searcher, queries: list[str], options: dict[str, Any]) -> Sequence[Answer | Exception]:
    """One caller's bad query must not fail those of others."""
    try:
        return searcher.search_many(queries, **options)
    except Exception as error:
        return [error] if len(queries) == 1 else [_search_each(searcher, [query], options)[0] for query in queries]
