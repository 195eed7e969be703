"""Approvals. Each is decided under its run's lock, so of two approvers at once only one gets through."""

import time

import msgspec
from sqlalchemy import ColumnElement, Connection, select

from specseek.errors import ConflictError, Failure, NotFoundError
from specseek.runs import rows
from specseek.runs.progress import Progress
from specseek.runs.records import Approval
from specseek.settings.execute import ExecuteSettings
from specseek.store import pack, tables, unpack


def unknown_approval(approval_id: str) -> NotFoundError:
    action = "`specseek runs list` shows what is waiting."
    return NotFoundError("unknown_approval", f"There is no approval {approval_id[:80]!r} for you.", action)


def load(connection: Connection, approval_id: str) -> Approval:
    found = _where(connection, tables.approvals.c.id == approval_id) if rows.is_id(approval_id) else []
    if not found:
        raise unknown_approval(approval_id)
    return found[0]


def pending(connection: Connection) -> list[Approval]:
    return [
        approval
        for approval in _where(connection, tables.approvals.c.status == "pending")
        if approval.status == "pending"
    ]


def of_run(connection: Connection, run_id: str) -> list[Approval]:
    return _where(connection, tables.approvals.c.run_id == run_id)


def _where(connection: Connection, condition: ColumnElement[bool]) -> list[Approval]:
    run = tables.runs
    query = (
        select(tables.approvals, run.c.code, run.c.cancelled)
        .join(run, run.c.id == tables.approvals.c.run_id)
        .where(condition)
    )
    found = []
    for row in connection.execute(query.order_by(tables.approvals.c.asked_at)):
        asked: Approval = unpack(row.record, Approval)
        status = row.status
        if status == "pending" and (row.cancelled or asked.expires_at <= time.time()):
            status = "withdrawn" if row.cancelled else "expired"
        found.append(msgspec.structs.replace(asked, status=status, approver=row.approver, code=unpack(row.code)))
    return found


def require_pending(approval: Approval) -> None:
    if approval.status != "pending":
        by = f" by {approval.approver}" if approval.approver else ""
        raise ConflictError(
            "approval_expired" if approval.status == "expired" else "approval_closed",
            f"{approval.approval_id} is no longer open: it was {approval.status}{by}.",
            f"`specseek runs show {approval.run_id}` tells where the run stands.",
        )


def _lock_pending(connection: Connection, approval: Approval) -> rows.RunRow:
    row = rows.load(connection, approval.run_id, lock=True)
    require_pending(load(connection, approval.approval_id))
    return row


def approve(connection: Connection, approval: Approval, approver: str, claim: str, limits: ExecuteSettings) -> None:
    """Turn what the run proposed into grants, and claim the run."""
    row, now = _lock_pending(connection, approval), time.time()
    progress: Progress = unpack(row.progress, Progress)
    signed = {"approval_id": approval.approval_id, "approver": approver, "expires_at": now + limits.approval_seconds}
    progress.grants += [msgspec.structs.replace(grant, **signed) for grant in progress.proposed]
    progress.proposed, progress.durable = [], True
    if approval.plan:
        progress.dry_run, progress.plan, progress.refused, progress.unsent_writes = False, [], [], 0
    claimed = {"status": "running", "owner": claim, "due_at": now + limits.lease_seconds, "dry_run": progress.dry_run}
    rows.update(connection, row.id, approval_id=None, ended_at=None, progress=pack(progress), **claimed)
    rows.close_approval(connection, row, "approved", approver)


def deny(connection: Connection, approval: Approval, approver: str, reason: str, limits: ExecuteSettings) -> None:
    row = _lock_pending(connection, approval)
    first = approval.requests[0]
    what = "the plan" if approval.plan else f"{first.method} {first.url}"
    why = f": {reason.rstrip('.')}" if reason else ""
    rows.close_approval(connection, row, "denied", approver, reason=reason)
    action = "It was not sent. Do not try it another way: ask the user what they want."
    rows.conclude(connection, row, Failure("approval_denied", f"{approver} denied {what}{why}.", action), limits)
