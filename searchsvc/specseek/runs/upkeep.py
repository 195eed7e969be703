"""Deletes expired records, and ends runs whose lease or approval has expired. Safe to run in many processes."""

import time
from collections.abc import Container

from sqlalchemy import Connection, select

from specseek.runs import rows
from specseek.settings import ExecuteSettings
from specseek.store import Database, audit, runs, tables, usage


async def sweep(database: Database, limits: ExecuteSettings, alive: Container[str] = ()) -> list[rows.RunRow]:
    """Returns the stalled runs that any replica may resume. The operator's runs resume only when they are polled.

    `alive` are this process's own runs. Their leases may have expired only because the machine or database paused.
    """
    due = await database.write(_expire, limits) if database.exists else []
    settled = [await database.write(rows.settle, run_id, limits) for run_id in due if run_id not in alive]
    return [row for row in settled if row.is_due and not row.requester.is_operator]


def _expire(connection: Connection, limits: ExecuteSettings) -> list[str]:
    """Deletes expired records. Returns the runs whose lease or approval has expired."""
    now, approvals = time.time(), tables.approvals
    audit_before = now - limits.audit_days * 86_400
    is_open = (runs.c.status == "running") | runs.c.approval_id.is_not(None)
    is_old = ~is_open & (runs.c.started_at < audit_before) & (runs.c.ended_at < audit_before)
    for statement in (
        tables.rates.delete().where(tables.rates.c.minute < int(now // 60) - 1),
        runs.update().where(runs.c.due_at <= now, ~is_open).values(result=None, idempotency_key=None, due_at=None),
        approvals.delete().where(approvals.c.run_id.in_(select(runs.c.id).where(is_old))),
        runs.delete().where(is_old),
        tables.state.delete().where(tables.state.c.expires_at <= now),
    ):
        connection.execute(statement)
    usage.expire(connection, audit_before)
    audit.expire(connection, audit_before)
    return list(connection.scalars(select(runs.c.id).where(runs.c.due_at <= now, is_open)))
