"""Rate limits, counted in windows of one minute by every process on the database."""

import asyncio
import math
import time
from collections import Counter, defaultdict, deque

from sqlalchemy import Connection, text

from specseek.access import Caller
from specseek.errors import BusyError
from specseek.store.database import Database

# This SQL works on both databases. SQLAlchemy would compile its own upsert again for every request.
_COUNT = text(
    "INSERT INTO rates (name, minute, requests) VALUES (:name, :minute, :block) "
    "ON CONFLICT (name, minute) DO UPDATE SET requests = rates.requests + :block RETURNING requests"
)


class RateLimiter:
    """Each request gets a unique number, so the limit is never exceeded.

    To avoid a transaction for each request, a process reserves numbers in blocks. The unused rest of a block is lost:
    at most a tenth of what the process used, or 1/500 of the limit.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._window = 0
        self._used: Counter[str] = Counter()
        self._spare: defaultdict[str, deque[int]] = defaultdict(deque)
        self._fetching: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def take_turn(self, caller: Caller, api: str, per_minute: int) -> None:
        window, elapsed = divmod(time.time(), 60)
        if per_minute and await self.add(f"{api} {caller.id}", int(window), per_minute) > per_minute:
            wait = math.ceil(60 - elapsed)
            reason = f"{caller.name} has used the {per_minute} requests a minute that {api} allows each caller."
            action = f"Try again in {wait} s. The operator can raise requests_per_minute under [apis.{api}]."
            error = BusyError("rate_limited", reason, action)
            error.retry_after = wait
            raise error

    async def add(self, key: str, window: int, limit: int) -> int:
        """Counts one request for `key` in `window`, and returns its number in that window."""
        if window != self._window:
            self._window, self._used, self._spare = window, Counter(), defaultdict(deque)
        self._used[key] += 1
        spare, block = self._spare[key], max(self._used[key] // 10, limit // 500, 1)
        async with self._fetching[key]:
            if not spare:
                last = await self._database.write(_count, key, window, block)
                spare.extend(range(last - block + 1, last + 1))
            return spare.popleft()


def _count(connection: Connection, name: str, minute: int, block: int) -> int:
    return int(connection.execute(_COUNT, {"name": name, "minute": minute, "block": block}).scalar_one())
