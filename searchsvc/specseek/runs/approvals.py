"""Stored approvals. Each is decided under its run's lock, so only one of two concurrent decisions succeeds."""

import time

from msgspec.structs import replace
from sqlalchemy import Connection, select

from specseek.access import Caller
from specseek.errors import ConflictError, Failure, NotFoundError
from specseek.runs import rows
from specseek.runs.records import Approval
from specseek.settings import ExecuteSettings
from specseek.store import pack, runs, tables, unpack


def unknown_approval(approval_id: str) -> NotFoundError:
    action = "`specseek runs list` shows what is waiting."
    return NotFoundError("unknown_approval", f"There is no approval {approval_id[:80]!r} for you.", action)


def insert(connection: Connection, asked: Approval) -> None:
    row = {"id": asked.approval_id, "run_id": asked.run_id, "status": "pending", "asked_at": asked.asked_at}
    connection.execute(tables.approvals.insert(), {**row, "record": pack(asked)})


def load(connection: Connection, approval_id: str) -> Approval:
    if found := rows.is_id(approval_id) and where(connection, id=approval_id):
        return found[0]
    raise unknown_approval(approval_id)


def where(connection: Connection, /, **columns: str) -> list[Approval]:
    """The oldest first."""
    table, found = tables.approvals, []
    query = select(table, runs.c.code, runs.c.cancelled).join(runs, runs.c.id == table.c.run_id)
    query = query.where(*(table.c[name] == value for name, value in columns.items()))
    for row in connection.execute(query.order_by(table.c.asked_at)):
        asked, status = unpack(row.record, Approval), row.status
        if status == "pending" and (row.cancelled or asked.expires_at <= time.time()):
            status = "withdrawn" if row.cancelled else "expired"
        found.append(replace(asked, status=status, approver=row.approver, code=unpack(row.code, str)))
    return found


def require_pending(approval: Approval) -> None:
    if approval.status != "pending":
        by = f" by {approval.approver}" if approval.approver else ""
        raise ConflictError(
            "approval_expired" if approval.status == "expired" else "approval_closed",
            f"{approval.approval_id} is no longer open: it was {approval.status}{by}.",
            f"`specseek runs show {approval.run_id}` shows the run's status.",
        )


def _lock_pending(connection: Connection, approval: Approval) -> rows.RunRow:
    row = rows.load(connection, approval.run_id, lock=True)
    require_pending(load(connection, approval.approval_id))
    return row


def approve(connection: Connection, lease: str, approval: Approval, approver: Caller, limits: ExecuteSettings) -> None:
    """Turns the run's proposed requests into grants, and takes the run's lease."""
    row, now = _lock_pending(connection, approval), time.time()
    state = row.state()
    until = now + limits.approval_seconds
    signed = {"approval_id": approval.approval_id, "approver": approver.name, "expires_at": until}
    grants = [*state.grants, *(replace(grant, **signed) for grant in state.proposed)]
    state = replace(state, grants=grants, proposed=[], durable=True)
    if approval.plan:
        state = replace(state, dry_run=False, plan=[], refused=[], unsent_writes=0)
    leased = {"status": "running", "owner": lease, "due_at": now + limits.lease_seconds, "dry_run": state.dry_run}
    rows.update(connection, row.id, approval_id=None, ended_at=None, progress=state, **leased)
    rows.close_approval(connection, row, "approved", approver)


def deny(connection: Connection, approval: Approval, approver: Caller, reason: str, limits: ExecuteSettings) -> None:
    row = _lock_pending(connection, approval)
    first = approval.requests[0]
    what = "the plan" if approval.plan else f"{first.method} {first.url}"
    why = f": {reason.rstrip('.')}" if reason else ""
    rows.close_approval(connection, row, "denied", approver, reason=reason)
    action = "It was not sent. Do not try it another way: ask the user what they want."
    rows.conclude(connection, row, Failure("approval_denied", f"{approver.name} denied {what}{why}.", action), limits)
