"""Picks the next pending approval to send to the webhook. Each approval goes to exactly one replica."""

import time

from sqlalchemy import Connection, select

from specseek.runs import approvals
from specseek.runs.records import Approval
from specseek.store import Database, tables

FIRST_RETRY_SECONDS = 15.0  # longer than an attempt takes

_LONGEST_RETRY_SECONDS = 3600

_table = tables.approvals


async def take_next(database: Database) -> Approval | None:
    """The approval is retried later unless `mark_done` is called, so it is not lost if a replica dies."""
    while database.exists and (approval_id := await database.read(_first_due)):
        if approval := await database.write(_take, approval_id):
            return approval
    return None


def mark_done(connection: Connection, approval_id: str) -> None:
    connection.execute(_table.update().where(_table.c.id == approval_id).values(announce_at=None))


def _first_due(connection: Connection) -> str | None:
    due = select(_table.c.id).where(_table.c.status == "pending", _table.c.announce_at <= time.time())
    first: str | None = connection.scalar(due.order_by(_table.c.announce_at, _table.c.asked_at).limit(1))
    return first


def _take(connection: Connection, approval_id: str) -> Approval | None:
    approval, now = approvals.load(connection, approval_id), time.time()
    if approval.status != "pending":
        mark_done(connection, approval_id)
        return None
    # The delay equals the approval's age, so it doubles with each attempt.
    retry_at = now + min(max(now - approval.asked_at, FIRST_RETRY_SECONDS), _LONGEST_RETRY_SECONDS)
    due = _table.update().where(_table.c.id == approval_id, _table.c.announce_at <= now)
    return approval if connection.execute(due.values(announce_at=retry_at)).rowcount else None
