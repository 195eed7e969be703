"""The gateway's rate counter, shared by every process on the database."""

import asyncio
from collections import Counter, defaultdict, deque

from sqlalchemy import Connection, text

from specseek.store.database import Database
from specseek.store.tables import rates

# Both databases take this as it is. SQLAlchemy would compile its own upsert anew for every request.
_COUNT = text(
    "INSERT INTO rates (name, minute, requests) VALUES (:name, :minute, :block) "
    "ON CONFLICT (name, minute) DO UPDATE SET requests = rates.requests + :block RETURNING requests"
)


class SharedCounter:
    """Each request gets a number of its own, so no limit is ever passed. To spare most requests a transaction, a
    process takes its numbers in blocks, whose rest goes to waste: a tenth of its use, or 1/500 of the limit."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._window = 0
        self._used: Counter[str] = Counter()
        self._spare: defaultdict[str, deque[int]] = defaultdict(deque)
        self._fetching: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def add(self, key: str, window: int, limit: int) -> int:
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


def expire(connection: Connection, now: float) -> None:
    connection.execute(rates.delete().where(rates.c.minute < int(now // 60) - 1))
