"""The gateway's rate counter, shared by every process on the database."""

from sqlalchemy import Connection, text

from specseek.execute.store.database import Database
from specseek.execute.store.tables import rates

# Both databases take this as it is. SQLAlchemy would compile its own upsert anew for every request.
_COUNT = text(
    "INSERT INTO rates (name, minute, requests) VALUES (:name, :minute, 1) "
    "ON CONFLICT (name, minute) DO UPDATE SET requests = rates.requests + 1 RETURNING requests"
)


class SharedCounter:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, key: str, window: int) -> int:
        return await self._database.write(_count, key, window)


def _count(connection: Connection, name: str, minute: int) -> int:
    return int(connection.execute(_COUNT, {"name": name, "minute": minute}).scalar_one())


def expire(connection: Connection, now: float) -> None:
    connection.execute(rates.delete().where(rates.c.minute < int(now // 60) - 1))
