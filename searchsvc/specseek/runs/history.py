"""Reads past and waiting runs, and shows each caller only what they may see."""

import asyncio
from collections.abc import Container
from contextlib import closing
from itertools import islice
from typing import get_args

import msgspec
from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, select, tuple_

from specseek.access import Caller
from specseek.errors import DeniedError, Failure, InputError, NotFoundError
from specseek.gateway import Gateway
from specseek.runs import approvals, rows
from specseek.runs.records import Approval, RunDetail, RunOutcome, RunResult, RunSummary, Status
from specseek.runs.rows import RunRow
from specseek.store import audit, runs, tables, unpack

_OUTCOMES: dict[RunOutcome, ColumnElement[bool]] = {
    "ok": (runs.c.status == "ok") & runs.c.error_code.is_(None) & runs.c.approval_id.is_(None),
    "failed": runs.c.error_code.is_not(None),
    "waiting": runs.c.approval_id.is_not(None),
    "running": runs.c.status == "running",
}


class History:
    """Only a run's own caller can read its private columns. Reading does not create a database."""

    def __init__(self, gateway: Gateway, alive: Container[str]) -> None:
        self._apis, self._database, self._alive = gateway.apis, gateway.database, alive

    async def runs(
        self,
        caller: Caller,
        *,
        limit: int = 50,
        status: str | None = None,
        outcome: RunOutcome | None = None,
        by: str = "",
        with_id: str = "",
        before: str = "",
    ) -> list[RunSummary]:
        """The newest first, and only those older than the run `before`.

        `by` is a part of a caller's name. `with_id` is a part of a run's id, or the id of one of its approvals.
        """
        if status and status not in get_args(Status):
            raise InputError("usage", f"There is no status {status[:40]!r}.", f"Use {', '.join(get_args(Status))}.")
        conditions = [runs.c.status == status] if status else []
        conditions += [_OUTCOMES[outcome]] if outcome else []
        conditions += [runs.c.caller.icontains(by, autoescape=True)] if by else []
        if with_id:
            asking = select(tables.approvals.c.run_id).where(tables.approvals.c.id == with_id)
            conditions.append(runs.c.id.icontains(with_id, autoescape=True) | runs.c.id.in_(asking))
        if before:
            last = await self.visible_row(before, caller)
            conditions.append(tuple_(runs.c.started_at, runs.c.id) < (last.started_at, last.id))
        if not self._apis.permissions(caller).may_approve():
            conditions.append(runs.c.holder == caller.id)

        def read(connection: Connection) -> list[RunSummary]:
            with closing(rows.newest(connection, *conditions)) as found:
                return [_summary(row) for row in islice((row for row in found if self._may_see(caller, row)), limit)]

        return await self._database.read(read) if self._database.exists else []

    async def show(self, run_id: str, caller: Caller) -> RunDetail:
        await self.visible_row(run_id, caller)
        return await self._database.read(_detail, run_id)

    async def approvals(self, caller: Caller) -> list[Approval]:
        """The pending approvals that this caller may decide, oldest first."""
        found = await self._database.read(approvals.where, status="pending") if self._database.exists else []
        return [approval for approval in found if approval.status == "pending" and self._may_decide(caller, approval)]

    async def own_approval_ids(self, caller: Caller) -> list[str]:
        """The approvals that this caller's runs wait for. A name does not show that, since callers may share one."""
        if not self._database.exists:
            return []
        query = select(runs.c.approval_id).where(runs.c.holder == caller.id, runs.c.approval_id.is_not(None))
        return await self._database.read(lambda connection: list(connection.scalars(query)))

    async def approval(self, approval_id: str, caller: Caller) -> Approval:
        return (await self._visible_approval(approval_id, caller))[0]

    async def decidable(self, approval_id: str, caller: Caller, *, elicited: bool) -> tuple[Approval, RunRow]:
        """The open approval and its run, provided that this caller may decide it."""
        action = "A person decides, with `specseek approve` or with an approver's token in the console."
        if not (elicited or self._apis.permissions(caller).may_approve()):
            raise DeniedError("approval_forbidden", f"The role {caller.role} may not approve or deny.", action)
        approval, row = await self._visible_approval(approval_id, caller)
        if elicited and row.holder != caller.id:
            raise approvals.unknown_approval(approval_id)
        if row.holder == caller.id and not (elicited or caller.is_operator):
            raise DeniedError("approval_forbidden", "A token cannot approve or deny its own run.", action)
        approvals.require_pending(approval)
        return approval, row

    async def row(self, run_id: str, holder: Caller | None = None) -> RunRow:
        """The run's row.

        With `holder`, the run must be that caller's. An expired run that cannot resume is ended first.
        """
        row = await self._database.read(rows.load, run_id) if self._database.exists else None
        if row is None or (holder and row.holder != holder.id):
            raise rows.unknown_run(run_id)
        if row.is_due and run_id not in self._alive:
            return await self._database.write(rows.settle, run_id, self._apis.config.execute)
        return row

    async def visible_row(self, run_id: str, caller: Caller) -> RunRow:
        if not self._may_see(caller, row := await self.row(run_id)):
            raise rows.unknown_run(run_id)
        return row

    async def result(self, row: RunRow, caller: Caller) -> RunResult:
        """The full result for the run's own caller. Anyone else gets at most the redacted result from the audit log."""
        result = await asyncio.to_thread(_stored_result, row)
        if row.holder == caller.id:
            return result
        if not self._may_see(caller, row):
            return RunResult(row.id, result.status)
        shown = await self._database.read(_detail, row.id)
        return replace(result, result=shown.result, logs=shown.logs, error=shown.error)

    async def _visible_approval(self, approval_id: str, caller: Caller) -> tuple[Approval, RunRow]:
        if self._database.exists:
            approval = await self._database.read(approvals.load, approval_id)
            row = await self._database.read(rows.load, approval.run_id)
            if self._may_decide(caller, approval) or row.holder == caller.id:
                return approval, row
        raise approvals.unknown_approval(approval_id)

    def _may_see(self, caller: Caller, row: RunRow) -> bool:
        """A run is visible to its caller, and to anyone who may approve on every API that it has called."""
        return row.holder == caller.id or self._apis.permissions(caller).may_approve(*row.apis.splitlines() or ["*"])

    def _may_decide(self, caller: Caller, approval: Approval) -> bool:
        return self._apis.permissions(caller).may_approve(*(proposal.api for proposal in approval.requests))


def _summary(row: RunRow) -> RunSummary:
    when = row.started_at, row.ended_at
    # The column `error_code` holds a warning's code if the run ended "ok".
    error, warning = (None, row.error_code) if row.status == "ok" else (row.error_code, None)
    return RunSummary(row.id, row.status, row.caller, row.role, *when, row.dry_run, error, row.approval_id, warning)


def _detail(connection: Connection, run_id: str) -> RunDetail:
    row = rows.load(connection, run_id)
    endings = list(audit.export(connection, audit.AuditFilter(run_id, event="run"))) if row.ended_at else []
    ending = endings[-1] if endings else {}
    return RunDetail(
        **msgspec.structs.asdict(_summary(row)),
        code=unpack(row.code, str),
        result=ending.get("result"),
        logs=ending.get("logs", []),
        error=msgspec.convert(ending.get("error"), Failure | None),
        requests=audit.requests_of(connection, run_id),
        approvals=approvals.where(connection, run_id=run_id),
    )


def _stored_result(row: RunRow) -> RunResult:
    if row.result is None and row.status == "running":
        return RunResult(row.id, "running")
    if row.result is None:
        action = f"`specseek runs show {row.id}` has its redacted record."
        raise NotFoundError("result_expired", f"The result of {row.id} is no longer kept.", action)
    result = unpack(row.result, RunResult)
    if (result.status, result.approval_id) == (row.status, row.approval_id):
        return result
    # Its approval has been decided, or has expired, since this was stored.
    if row.status == "running":
        return RunResult(row.id, "running", logs=result.logs, writes=result.writes)
    return replace(result, approval_id=None, note="The plan is no longer open.")
