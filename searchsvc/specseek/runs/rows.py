"""A run's row in the database, and the changes to it that need no sandbox.

Only the process whose lease is in `owner` may send a run's writes, and the transaction that records each write
verifies that lease. Locks are always taken in one order: the run, then the audit's head.
"""

import re
import time
from collections.abc import Generator
from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, bindparam, select

from specseek.access import Caller, token_holder
from specseek.errors import Failure, NotFoundError
from specseek.runs.journal import RunState, Step
from specseek.runs.records import RunResult, Status
from specseek.settings import ExecuteSettings
from specseek.store import AuditEntry, RequestRecord, audit, journal, pack, runs, tables, unpack, upsert

CANCELLED = Failure(
    "cancelled", "The run was cancelled.", "`writes` lists what it had sent. A new run would send them again."
)
INTERRUPTED = Failure(
    "interrupted",
    "The process that was executing this run stopped.",
    "`writes` lists what it had changed. Run the rest again.",
)
_EXPIRED = Failure(
    "approval_expired", "Nobody decided on the request in time.", "Run the script again to request a new approval."
)

_PACKED = ("code", "progress", "result")
_INSERT = runs.insert()
_IS_LEASED = (runs.c.id == bindparam("run_id")) & (runs.c.owner == bindparam("lease"))
_SAVE = runs.update().where(_IS_LEASED).returning(runs.c.cancelled)


class RunRow(msgspec.Struct, frozen=True, kw_only=True):
    """The columns are explained in `store.tables`."""

    id: str
    caller: str
    role: str | None
    holder: str | None
    idempotency_key: str | None
    code_hash: str
    status: Status = "running"
    dry_run: bool
    started_at: float
    ended_at: float | None = None
    error_code: str | None = None
    approval_id: str | None = None
    apis: str = ""
    owner: str | None
    due_at: float | None
    cancelled: bool = False
    code: bytes = b""
    progress: bytes | None = None
    result: bytes | None = None

    @property
    def requester(self) -> Caller:
        if self.holder is None:
            return token_holder(self.caller, self.role or "")  # the token has been revoked
        return Caller(*msgspec.json.decode(self.holder, type=tuple[str, str]), self.role, self.caller)

    @property
    def is_open(self) -> bool:
        return self.status == "running" or bool(self.approval_id)

    @property
    def is_due(self) -> bool:
        """Whether the run's lease or its approval has expired."""
        return self.is_open and (self.due_at or 0) <= time.time()

    def state(self) -> RunState:
        """Only a run that is running or waiting for approval has a state."""
        return unpack(self.progress or b"", RunState)


def outcome_unknown(request: RequestRecord) -> Failure:
    return Failure(
        "outcome_unknown",
        f"Outcome unknown: {request.method} {request.url} may have reached the API, but no response was recorded.",
        "It will not be sent again. A person must check in the API whether it took effect, before anyone repeats it.",
    )


def is_id(text: str) -> bool:
    return bool(re.fullmatch(r"[a-z]+_[0-9a-f]{1,40}", text))


def unknown_run(run_id: str) -> NotFoundError:
    return NotFoundError(
        "unknown_run", f"You have no run {run_id[:80]!r}.", "`specseek runs list` shows the existing runs."
    )


def load(connection: Connection, run_id: str, *, lock: bool = False) -> RunRow:
    query = select(runs).where(runs.c.id == run_id)
    row = connection.execute(query.with_for_update() if lock else query).first() if is_id(run_id) else None
    if row is None:
        raise unknown_run(run_id)
    return RunRow(**row._asdict())


def newest(connection: Connection, *conditions: ColumnElement[bool]) -> Generator[RunRow, None, None]:
    """The matching runs, newest first, without their compressed columns."""
    query = select(*(column for column in runs.c if column.name not in _PACKED)).where(*conditions)
    query = query.order_by(runs.c.started_at.desc(), runs.c.id.desc())
    with connection.execute(query, execution_options={"yield_per": 200}) as found:
        yield from (RunRow(**row._asdict()) for row in found)


def with_key(connection: Connection, caller: Caller, keys: list[str]) -> RunRow | None:
    found = list(newest(connection, runs.c.holder == caller.id, runs.c.idempotency_key.in_(keys)))
    return found[0] if found else None


def insert(connection: Connection, columns: dict[str, Any]) -> None:
    connection.execute(_INSERT, _packing(columns))


def update(connection: Connection, run_id: str, **columns: Any) -> None:
    connection.execute(runs.update().where(runs.c.id == run_id).values(_packing(columns)))


def update_leased(connection: Connection, row: RunRow, columns: dict[str, Any], steps: dict[int, Step]) -> bool | None:
    """Returns whether the run was cancelled. If another process has the lease, it changes nothing and returns None."""
    cancelled: bool | None = connection.scalar(_SAVE, {"run_id": row.id, "lease": row.owner, **_packing(columns)})
    if cancelled is not None and steps:
        entries = [{"run_id": row.id, "position": at, "entry": pack(step)} for at, step in steps.items()]
        connection.execute(upsert(connection, journal).on_conflict_do_nothing(), entries)
    return cancelled


def _packing(columns: dict[str, Any]) -> dict[str, Any]:
    return {name: pack(value) if name in _PACKED and value is not None else value for name, value in columns.items()}


def steps_of(connection: Connection, run_id: str) -> list[Step]:
    query = select(journal.c.entry).where(journal.c.run_id == run_id).order_by(journal.c.position)
    return [unpack(entry, Step) for entry in connection.scalars(query)]


def drop_journal(connection: Connection, run_id: str) -> None:
    connection.execute(journal.delete().where(journal.c.run_id == run_id))


def writes_of(connection: Connection, run_id: str) -> list[RequestRecord]:
    return [record.brief() for record in audit.requests_of(connection, run_id) if record.is_sent_write]


def close_approval(connection: Connection, row: RunRow, status: str, by: Caller | None = None, **more: Any) -> None:
    approver = by.name if by else None
    more |= {f"approver_{name}": value for name, value in ((by.identity if by else None) or {}).items()}
    closing = tables.approvals.update().where(tables.approvals.c.id == row.approval_id)
    connection.execute(closing.values(status=status, approver=approver))
    record = {"approval_id": row.approval_id, "status": status, "approver": approver, **more}
    audit.append(connection, [AuditEntry("approval", row.id, row.caller, record)])


def ending_entry(row: RunRow, result: RunResult, code: str) -> AuditEntry:
    """`result` and `code` must already be redacted."""
    outcome = {name: getattr(result, name) for name in ("status", "result", "logs", "error")}
    record = {"role": row.role, "started_at": row.started_at, "dry_run": row.dry_run, "code": code, **outcome}
    return AuditEntry("run", row.id, row.caller, record | (row.requester.identity or {}))


def conclude(connection: Connection, row: RunRow, failure: Failure, limits: ExecuteSettings) -> None:
    """End a run that no process is executing. The caller must hold the lock on its row."""
    now = time.time()
    logs = unpack(row.result, RunResult).logs if row.result else []
    result = RunResult(row.id, "error", error=failure, writes=writes_of(connection, row.id))
    ended = {"status": "error", "error_code": failure.code, "ended_at": now, "due_at": now + limits.result_hours * 3600}
    update(connection, row.id, result=replace(result, logs=logs), owner=None, approval_id=None, progress=None, **ended)
    drop_journal(connection, row.id)
    audit.append(connection, [ending_entry(row, result, unpack(row.code, str))])


def settle(connection: Connection, run_id: str, limits: ExecuteSettings) -> RunRow:
    """Lock the run, and end it if it has expired and cannot resume.

    An expired run that can resume may be taken over.
    """
    row, kept_seconds = load(connection, run_id, lock=True), limits.result_hours * 3600
    if not row.is_due:
        return row
    if row.approval_id:
        close_approval(connection, row, "withdrawn" if row.cancelled else "expired")
        if row.status == "ok":  # a dry run stays a success when its plan expires
            update(connection, row.id, approval_id=None, progress=None, due_at=time.time() + kept_seconds)
        else:
            conclude(connection, row, CANCELLED if row.cancelled else _EXPIRED, limits)
    elif unknown := [write for write in writes_of(connection, row.id) if write.outcome == "unknown"]:
        conclude(connection, row, outcome_unknown(unknown[0]), limits)
    elif row.cancelled:
        conclude(connection, row, CANCELLED, limits)
    elif not row.state().durable or (row.due_at or 0) < time.time() - kept_seconds:
        conclude(connection, row, INTERRUPTED, limits)
    return load(connection, run_id)


def cancel(connection: Connection, run_id: str, limits: ExecuteSettings) -> None:
    """A waiting run ends at once. A running one stops when its process next checks."""
    if (row := load(connection, run_id, lock=True)).is_open:
        update(connection, run_id, cancelled=True, due_at=0 if row.approval_id else row.due_at)
        settle(connection, run_id, limits)
