"""Past and waiting runs, as each caller may see them. Nothing here comes from a run's private columns."""

from itertools import islice

import msgspec
from sqlalchemy import Connection, select

from specseek.access import Caller, Permissions, holder_of
from specseek.errors import DeniedError, Failure
from specseek.runs import approvals, rows
from specseek.runs.records import Approval, RunDetail, RunSummary
from specseek.settings import Config
from specseek.store import audit, tables

_PRIVATE = ("code", "progress", "result")


def is_own(row: rows.RunRow, caller: Caller) -> bool:
    return bool(row.holder == holder_of(caller))


def may_see(config: Config, caller: Caller, row: rows.RunRow) -> bool:
    """A run is seen by its caller, and by those who may approve on every API that it has called."""
    apis = row.apis.splitlines() or ["*"]
    return is_own(row, caller) or all(Permissions(config, caller).may_approve(api) for api in apis)


def may_decide(config: Config, caller: Caller, approval: Approval) -> bool:
    return all(Permissions(config, caller).may_approve(proposal.api) for proposal in approval.requests)


def visible_run(connection: Connection, config: Config, caller: Caller, run_id: str) -> rows.RunRow:
    if not may_see(config, caller, row := rows.load(connection, run_id)):
        raise rows.unknown_run(run_id)
    return row


def list_runs(
    connection: Connection, config: Config, caller: Caller, limit: int, status: str | None
) -> list[RunSummary]:
    table = tables.runs
    query = select(*(column for column in table.c if column.name not in _PRIVATE)).order_by(table.c.started_at.desc())
    if status:
        query = query.where(table.c.status == status)
    if not Permissions(config, caller).may_approve():
        query = query.where(table.c.holder == holder_of(caller))
    with connection.execute(query, execution_options={"yield_per": 200}) as rows:
        return [_summary(row) for row in islice((row for row in rows if may_see(config, caller, row)), limit)]


def _summary(row: rows.RunRow) -> RunSummary:
    when = row.started_at, row.ended_at
    # One column has the code of an error, or of a warning where the run ended well.
    error, warning = (None, row.error_code) if row.status == "ok" else (row.error_code, None)
    return RunSummary(row.id, row.status, row.caller, row.role, *when, row.dry_run, error, row.approval_id, warning)


def show_run(connection: Connection, config: Config, caller: Caller, run_id: str) -> RunDetail:
    row = visible_run(connection, config, caller, run_id)
    ending = audit.ending_of(connection, run_id) if row.ended_at else {}
    return RunDetail(
        **msgspec.structs.asdict(_summary(row)),
        code=tables.unpack(row.code),
        result=ending.get("result"),
        logs=ending.get("logs", []),
        error=msgspec.convert(ending.get("error"), Failure | None),
        requests=audit.requests_of(connection, run_id),
        approvals=approvals.of_run(connection, run_id),
    )


def pending_approvals(connection: Connection, config: Config, caller: Caller) -> list[Approval]:
    return [approval for approval in approvals.pending(connection) if may_decide(config, caller, approval)]


def visible_approval(connection: Connection, config: Config, caller: Caller, approval_id: str) -> Approval:
    approval = approvals.load(connection, approval_id)
    if not (may_decide(config, caller, approval) or is_own(rows.load(connection, approval.run_id), caller)):
        raise approvals.unknown_approval(approval_id)
    return approval


def decidable(
    connection: Connection, config: Config, caller: Caller, approval_id: str, elicited: bool
) -> tuple[Approval, rows.RunRow]:
    """The open approval and its run, provided that this caller may decide it."""
    action = "A person decides, with `specseek approve` or with an approver's token in the console."
    if not (elicited or Permissions(config, caller).may_approve()):
        raise DeniedError("approval_forbidden", f"The role {caller.role} may not approve or deny.", action)
    approval = visible_approval(connection, config, caller, approval_id)
    row = rows.load(connection, approval.run_id)
    if elicited and not is_own(row, caller):
        raise approvals.unknown_approval(approval_id)
    if not elicited and not caller.is_operator and is_own(row, caller):
        raise DeniedError("approval_forbidden", "A token cannot decide on a run of its own.", action)
    approvals.require_pending(approval)
    return approval, row
