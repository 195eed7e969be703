"""A run's row, and the changes of state that need no sandbox.

Only the process whose claim is in `owner` may send a run's writes, and it proves that in the transaction that records
each one. Locks are always taken in one order: the run, then the audit's head.
"""

import re
import time
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, bindparam, select

from specseek.access import Caller, local_operator, token_holder
from specseek.errors import Failure, NotFoundError
from specseek.runs.progress import Progress, Step
from specseek.runs.records import Approval, RunResult
from specseek.settings.execute import ExecuteSettings
from specseek.store import Request, audit, journal, pack, runs, tables, unpack, upsert

RunRow = Row[Any]

CANCELLED = Failure(
    "cancelled", "The run was cancelled.", "`writes` lists what it had sent. A new run would send them again."
)
INTERRUPTED = Failure(
    "interrupted", "The process that drove this run stopped.", "`writes` lists what it had changed. Run the rest again."
)
_EXPIRED = Failure("approval_expired", "Nobody decided on the request in time.", "Run the script again, to ask anew.")

_INSERT = runs.insert()
_SAVE = (
    runs.update()
    .where(runs.c.id == bindparam("run_id"), runs.c.owner == bindparam("claim"))
    .returning(runs.c.cancelled)
)


class Checkpoint(msgspec.Struct, frozen=True):
    run_id: str
    claim: str
    columns: dict[str, Any]
    packed: dict[str, Any]  # columns that are still to be packed
    steps: dict[int, Step]
    entries: list[audit.Entry]
    approval: Approval | None
    drop_journal: bool


def outcome_unknown(request: Request) -> Failure:
    return Failure(
        "outcome_unknown",
        f"Outcome unknown: {request.method} {request.url} may have reached the API, but no answer was recorded.",
        "It will not be sent again. A person must check at the API whether it took effect, before anyone repeats it.",
    )


def caller_of(row: RunRow) -> Caller:
    return local_operator(row.caller) if row.role is None else token_holder(row.caller, row.role)


def is_id(text: str) -> bool:
    return bool(re.fullmatch(r"[a-z]+_[0-9a-f]{1,40}", text))


def unknown_run(run_id: str) -> NotFoundError:
    return NotFoundError(
        "unknown_run", f"You have no run {run_id[:80]!r}.", "`specseek runs list` shows those there are."
    )


def load(connection: Connection, run_id: str, *, lock: bool = False) -> RunRow:
    query = select(runs).where(runs.c.id == run_id)
    row = connection.execute(query.with_for_update() if lock else query).first() if is_id(run_id) else None
    if row is None:
        raise unknown_run(run_id)
    return row


def with_key(connection: Connection, idempotency_key: str) -> RunRow | None:
    return connection.execute(select(runs).where(runs.c.idempotency_key == idempotency_key)).first()


def insert(connection: Connection, columns: dict[str, Any], packed: dict[str, Any]) -> None:
    connection.execute(_INSERT, {"apis": "", "cancelled": False, **columns, **_packing(packed)})


def _packing(values: dict[str, Any]) -> dict[str, bytes]:
    return {name: pack(value) for name, value in values.items()}


def update(connection: Connection, run_id: str, **columns: Any) -> None:
    connection.execute(runs.update().where(runs.c.id == run_id).values(**columns))


def steps_of(connection: Connection, run_id: str) -> list[Step]:
    query = select(journal.c.entry).where(journal.c.run_id == run_id).order_by(journal.c.position)
    return [unpack(entry, Step) for entry in connection.scalars(query)]


def writes_of(connection: Connection, run_id: str) -> list[Request]:
    requests = audit.requests_of(connection, run_id)
    return [brief(request) for request in requests if request.write and request.outcome in ("answered", "unknown")]


def brief(request: Request) -> Request:
    return msgspec.structs.replace(request, request=None, response=None, reason="")


def save(connection: Connection, point: Checkpoint) -> bool | None:
    """Whether the run has been cancelled, or None where another process has taken it over."""
    columns = {**point.columns, **_packing(point.packed)}
    cancelled: bool | None = connection.scalar(_SAVE, {"run_id": point.run_id, "claim": point.claim, **columns})
    if cancelled is None:
        # What was really sent and answered belongs in the audit, whoever has the run now.
        audit.append(connection, [entry for entry in point.entries if entry.sent])
        return None
    if point.steps:
        rows = [{"run_id": point.run_id, "position": at, "entry": pack(step)} for at, step in point.steps.items()]
        connection.execute(upsert(connection, journal).on_conflict_do_nothing(), rows)
    if point.drop_journal:
        connection.execute(journal.delete().where(journal.c.run_id == point.run_id))
    if asked := point.approval:
        row = {"id": asked.approval_id, "run_id": asked.run_id, "status": "pending", "asked_at": asked.asked_at}
        connection.execute(tables.approvals.insert(), {**row, "record": pack(asked)})
        if cancelled:
            update(connection, point.run_id, due_at=0)
    audit.append(connection, point.entries)
    return cancelled


def close_approval(connection: Connection, row: RunRow, status: str, approver: str | None = None, **more: Any) -> None:
    connection.execute(
        tables.approvals.update()
        .where(tables.approvals.c.id == row.approval_id)
        .values(status=status, approver=approver)
    )
    record = {"approval_id": row.approval_id, "status": status, "approver": approver, **more}
    audit.append(connection, [audit.Entry("approval", row.id, row.caller, record)])


def ending_entry(caller: Caller, result: RunResult, code: str, started_at: float, dry_run: bool) -> audit.Entry:
    """`result` and `code` are redacted already."""
    outcome = {name: getattr(result, name) for name in ("status", "result", "logs", "error")}
    record = {"role": caller.role, "started_at": started_at, "dry_run": dry_run, "code": code, **outcome}
    return audit.Entry("run", result.run_id, caller.name, record)


def conclude(connection: Connection, row: RunRow, failure: Failure, limits: ExecuteSettings) -> None:
    """End a run that no process is driving. The caller holds its row's lock."""
    now = time.time()
    logs = unpack(row.result, RunResult).logs if row.result else []
    result = RunResult(row.id, "error", error=failure, writes=writes_of(connection, row.id))
    ended = {"status": "error", "error_code": failure.code, "ended_at": now, "due_at": now + limits.result_hours * 3600}
    cleared = {"owner": None, "approval_id": None, "progress": None}
    update(connection, row.id, result=pack(msgspec.structs.replace(result, logs=logs)), **ended, **cleared)
    connection.execute(journal.delete().where(journal.c.run_id == row.id))
    entry = ending_entry(caller_of(row), result, unpack(row.code), row.started_at, row.dry_run)
    audit.append(connection, [entry])


def is_due(row: RunRow) -> bool:
    """Whether the run's process has gone silent, or its approval has run out."""
    return bool((row.status == "running" or row.approval_id) and row.due_at <= time.time())


def settle(connection: Connection, run_id: str, limits: ExecuteSettings) -> RunRow:
    """Lock the run, and end it if it is due and cannot carry on. A row that is still due may be taken over."""
    row = load(connection, run_id, lock=True)
    if not is_due(row):
        return row
    if row.approval_id:
        close_approval(connection, row, "withdrawn" if row.cancelled else "expired")
        if row.status == "ok":  # a dry run stays a success when its plan lapses
            update(connection, row.id, approval_id=None, progress=None, due_at=time.time() + limits.result_hours * 3600)
        else:
            conclude(connection, row, CANCELLED if row.cancelled else _EXPIRED, limits)
    elif unknown := [write for write in writes_of(connection, row.id) if write.outcome == "unknown"]:
        conclude(connection, row, outcome_unknown(unknown[0]), limits)
    elif row.cancelled:
        conclude(connection, row, CANCELLED, limits)
    elif (
        not (row.progress and unpack(row.progress, Progress).durable)
        or row.due_at < time.time() - limits.result_hours * 3600
    ):
        conclude(connection, row, INTERRUPTED, limits)
    return load(connection, run_id)


def request_cancel(connection: Connection, row: RunRow) -> None:
    """A run that waits falls due at once. One that is running stops when its process next looks."""
    if row.status == "running" or row.approval_id:
        update(connection, row.id, cancelled=True, due_at=0 if row.approval_id else row.due_at)


def due_ids(connection: Connection) -> list[str]:
    unfinished = (runs.c.status == "running") | runs.c.approval_id.is_not(None)
    return list(connection.scalars(select(runs.c.id).where(runs.c.due_at <= time.time(), unfinished)))


def expire(connection: Connection, now: float, audit_before: float) -> None:
    finished = runs.c.status.in_(("ok", "error")) & runs.c.approval_id.is_(None)
    forget = runs.update().where(runs.c.due_at <= now, finished)
    connection.execute(forget.values(result=None, idempotency_key=None, due_at=None))
    old = (runs.c.started_at < audit_before) & (runs.c.ended_at < audit_before) & finished
    connection.execute(tables.approvals.delete().where(tables.approvals.c.run_id.in_(select(runs.c.id).where(old))))
    connection.execute(runs.delete().where(old))
