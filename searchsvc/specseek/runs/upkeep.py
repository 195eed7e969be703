"""Expiry, and the end of runs whose process or approval has gone. Any number of processes may do this at once."""

import time
from collections.abc import Container

from sqlalchemy import Connection

from specseek.runs import rows
from specseek.settings.execute import ExecuteSettings
from specseek.store import Database, audit, rates, state


async def sweep(database: Database, limits: ExecuteSettings, alive: Container[str] = ()) -> list[str]:
    """The stalled runs that any replica may carry on. The operator's own wait for the operator to poll them.

    `alive` are this process's own, whose claims may have lapsed only because the machine or the database was away.
    """
    stalled = []
    for run_id in await database.write(_expire, limits):
        if run_id in alive:
            continue
        row = await database.write(rows.settle, run_id, limits)
        if rows.is_due(row) and row.role is not None:
            stalled.append(run_id)
    return stalled


def _expire(connection: Connection, limits: ExecuteSettings) -> list[str]:
    now = time.time()
    audit_before = now - limits.audit_days * 86_400
    rates.expire(connection, now)
    rows.expire(connection, now, audit_before)
    state.expire(connection, now)
    audit.expire(connection, audit_before)
    return rows.due_ids(connection)
