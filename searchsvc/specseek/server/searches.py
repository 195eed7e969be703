"""Runs searches on worker threads, behind a cache and a bounded queue that callers share fairly."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeVar

import msgspec

from specseek.access import Caller
from specseek.errors import BusyError
from specseek.search import Answer, Question, Searcher
from specseek.server.cache import GenerationCache
from specseek.settings import Config

Result = TypeVar("Result")
Options = tuple[tuple[str, Any], ...]

# One batch is encoded, on all processors and without the GIL, while the other holds the GIL for ranking.
_BATCHES_AT_ONCE = 2
_BATCH_SIZE = 16
# Work is counted in characters. A batch cannot be interrupted, so it is limited to the work of about 16 typical
# queries. A larger query runs alone.
_WORK_PER_QUERY = 50
_BATCH_WORK = 2000
_BYTES_HELD_PER_BYTE_OF_JSON = 3


class _Waiting(NamedTuple):
    turn: int
    query: Question
    options: Options
    answer: asyncio.Future[Answer]


class Searches:
    """A search on an idle service starts at once. Queued searches run as a batch, which uses less CPU for each.

    The order is start-time fair queueing: a query runs after the work that its own caller has already queued.
    """

    def __init__(self, config: Config) -> None:
        self._cache: GenerationCache[Answer] = GenerationCache(0)
        self._threads = ThreadPoolExecutor(_BATCHES_AT_ONCE + 1, thread_name_prefix="search")
        self._line: list[_Waiting] = []
        self._batches = 0
        self._turn = 0  # the turn of the latest batch that started
        self._next_turns: dict[Caller, int] = {}
        self._describing: defaultdict[Caller, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.waiting: Counter[Caller] = Counter()
        self.follow(config)

    def follow(self, config: Config) -> None:
        self._max_waiting = config.server.max_waiting
        self._cache.max_bytes = config.server.cache_mb << 20

    def close(self) -> None:
        self._line.clear()
        self._threads.shutdown(wait=False)

    @contextmanager
    def place_in_line(self, caller: Caller, count: int = 1) -> Iterator[None]:
        """Reserves places in the queue. A full queue rejects only callers who would exceed their share of it."""
        held, total = self.waiting[caller], self.waiting.total()
        if held and total + count > self._max_waiting and held + count > self._max_waiting / len(self.waiting):
            raise BusyError("overloaded", f"{held} of your searches are already waiting.", "Try again in a second.")
        self.waiting[caller] += count
        try:
            yield
        finally:
            self.waiting -= Counter({caller: count})

    async def in_turn(self, caller: Caller, work: Callable[[], Result]) -> Result:
        """Runs one job at a time for each caller, so that no caller fills the thread pool's queue."""
        async with self._describing[caller]:
            return await self._in_thread(work)

    def _in_thread(self, work: Callable[[], Result]) -> asyncio.Future[Result]:
        return asyncio.get_running_loop().run_in_executor(self._threads, work)

    async def answers(
        self, searcher: Searcher, caller: Caller, queries: Sequence[Question], options: Options
    ) -> tuple[list[Answer], bool]:
        """The answers, and whether all came from the cache. The caller's permissions are among `options`."""
        generation = searcher.index.generation, searcher.phrases
        loop = asyncio.get_running_loop()
        known = {query: answer for query in queries if (answer := self._cache.get(generation, (query, options)))}
        missing, turn = [], max(self._turn, self._next_turns.get(caller, 0))
        for query in {*queries} - known.keys():
            missing.append(_Waiting(turn, query, options, loop.create_future()))
            turn += _work_of(query)
        self._next_turns[caller] = turn
        self._line += missing
        self._start_batches(searcher)
        try:
            for waiting in missing:
                known[waiting.query] = answer = await waiting.answer
                size = _BYTES_HELD_PER_BYTE_OF_JSON * len(
                    msgspec.json.encode((waiting.query, dict(options)["apis"], answer))
                )
                self._cache.put(generation, (waiting.query, options), answer, size)
        finally:
            for waiting in missing:
                waiting.answer.cancel()
        return [known[query] for query in queries], not missing

    def _start_batches(self, searcher: Searcher) -> None:
        while self._batches < _BATCHES_AT_ONCE and (line := [each for each in self._line if not each.answer.done()]):
            batch: list[_Waiting] = []
            self._line, room = [], _BATCH_WORK
            for each in sorted(line, key=lambda waiting: waiting.turn):
                fits = not batch or (each.options == batch[0].options and _work_of(each.query) <= room)
                if fits and len(batch) < _BATCH_SIZE:
                    batch.append(each)
                    room -= _work_of(each.query)
                else:
                    self._line.append(each)
            self._turn = max(self._turn, batch[0].turn)
            self._batches += 1
            work = partial(_search_each, searcher, [each.query for each in batch], dict(batch[0].options))
            self._in_thread(work).add_done_callback(partial(self._deliver, searcher, batch))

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
        if not self._batches:
            self._next_turns.clear()


def _work_of(question: Question) -> int:
    return sum(_WORK_PER_QUERY + len(text) for text in (question.query, *question.guesses))


def _search_each(searcher: Searcher, queries: list[Question], options: dict[str, Any]) -> Sequence[Answer | Exception]:
    """Retries a failed batch one query at a time, so that one bad query does not fail the others."""
    try:
        return searcher.search_many(queries, **options)
    except Exception as error:
        return [error] if len(queries) == 1 else [_search_each(searcher, [query], options)[0] for query in queries]
