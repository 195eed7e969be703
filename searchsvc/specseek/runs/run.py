"""A run in this process. Only this class changes and saves the run's state and journal."""

import asyncio
import hashlib
import re
import time
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec.structs import asdict, replace
from sqlalchemy import Connection

from specseek.errors import Failure, SpecseekError
from specseek.gateway import WITHHELD, AuditTrail, Gateway, bounded
from specseek.runs import approvals, rows
from specseek.runs.journal import Grant, RunState, Step
from specseek.runs.precision import may_hold_long_number
from specseek.runs.records import Approval, Proposal, RunResult, Status
from specseek.store import AuditEntry, RequestRecord, audit, new_id

_LARGE_NUMBER = re.compile(rb"[:,\[]-?(?:\d{16}|[\d.]++[eE]\+?\d)")
_STEP_BYTES = 200  # the bytes that a step uses in addition to its event
_TAKEN_OVER = Failure("taken_over", "Another process has taken this run over.", "Poll it for its result.")


class Stop(msgspec.Struct, frozen=True):
    """Where a run has stopped. `audited` is the redacted result, if the run has ended."""

    result: RunResult
    audited: RunResult | None = None
    approval: Approval | None = None


class Run(AuditTrail):
    """Audit entries are saved together with the run's state, under its lease.

    A run keeps the limits it started with.
    """

    def __init__(
        self, gateway: Gateway, row: rows.RunRow, state: RunState, steps: list[Step], writes: Sequence[RequestRecord]
    ) -> None:
        redactor = gateway.redactor(state.secrets, state.issued, state.code)
        super().__init__(gateway.database, row.id, row.requester, redactor, state.requests)
        self.row, self.steps, self.limits = row, steps, gateway.apis.config.execute
        self.logs: list[str] = []
        loop = asyncio.get_running_loop()
        self.signal = asyncio.Event()  # set when the journal has a new event
        self.stored = asyncio.Event()  # until this is set, the script may compute but not make calls
        self.halted: asyncio.Future[Failure] = loop.create_future()  # set when the run must stop
        # None: another process has taken over the run.
        self.stopped: asyncio.Future[RunResult | None] = loop.create_future()
        self._state, self._apis = state, set(row.apis.splitlines())
        self._writes = {write.number: write for write in writes}
        self._saving, self._saved_steps = asyncio.Lock(), len(steps)
        self._journal_bytes = sum(len(step.event) + _STEP_BYTES for step in steps)
        self._origin = time.monotonic() - (steps[-1].elapsed / 1000 if steps else 0)

    @property
    def state(self) -> RunState:
        return self._state

    @property
    def elapsed(self) -> float:
        """Milliseconds on the run's own clock, which pauses while no process executes the run."""
        return (time.monotonic() - self._origin) * 1000

    def halt(self, failure: Failure) -> None:
        if not self.halted.done():
            self.halted.set_result(failure)

    def snapshot(self, status: Status, note: str = "", **fields: Any) -> RunResult:
        writes = sorted(self._writes.values(), key=lambda write: write.number)
        if routes := ", ".join(self._state.scrubbed[:5]):
            note += f" Responses to {routes} contained the API's credential. The script got {WITHHELD} in its place."
        return RunResult(self.id, status, logs=list(self.logs), writes=writes, note=note.strip(), **fields)

    # Events and state

    def journal(self, fields: dict[str, Any], call: int = 0, digest: str = "") -> None:
        """Adds an event. The script gets events only from the journal, in order, both live and in replay."""
        elapsed, most = self.elapsed, self.limits.max_journal_mb << 20
        head = {"call": call, "now": int(time.time() * 1000), "elapsed": round(elapsed, 2)}
        event = msgspec.json.encode(head | fields) if self._journal_bytes <= most else b""
        self._journal_bytes += len(event) + _STEP_BYTES
        if self._journal_bytes > most:
            reason = f"The responses in this run exceed {self.limits.max_journal_mb} MB in total."
            self.halt(failure := Failure("journal_limit", reason, "Ask for less, or split the work into several runs."))
            event = msgspec.json.encode(head | {"error": failure})  # a write must still count as answered
        if may_hold_long_number(event) and _LARGE_NUMBER.search(event):
            event = b'{"exact":true,' + event[1:]
        self.steps.append(Step(msgspec.Raw(event), elapsed, call, digest))
        self.signal.set()

    def mark_pause(self, call: int, digest: str) -> None:
        self.steps.append(Step(msgspec.Raw(b"null"), self.elapsed, call, digest))

    def log(self, lines: list[str]) -> None:
        room = self.limits.max_log_chars + 200 - sum(len(line) + 1 for line in self.logs) if lines else 0
        for line in lines:
            if room > 0:
                self.logs.append(line[:room])
            room -= len(line) + 1

    def add(self, record: RequestRecord, event: audit.Event = "request", *, sent: bool = False) -> None:
        super().add(record, event, sent=sent)
        if record.decision:
            self._apis.add(record.api)
        if record.outcome == "refused" and record.error:
            is_write = record.write if record.decision else record.method.upper() in ("POST", "PUT", "PATCH", "DELETE")
            refused = list(dict.fromkeys([*self._state.refused, record.error.code]))
            self._change(refused=refused, unsent_writes=self._state.unsent_writes + is_write)
        if record.is_sent_write:
            self._writes[record.number] = record.brief()
        else:
            self._writes.pop(record.number, None)

    def note_scrubbed(self, route: str) -> None:
        self._change(scrubbed=list(dict.fromkeys([*self._state.scrubbed, route])))

    def plan(self, record: RequestRecord, grant: Grant | None) -> None:
        staged = [(record.number, grant)] if grant else []
        self._change(plan=[*self._state.plan, record], staged=self._state.staged + staged)

    def take_grant(self, fingerprint: str) -> Grant | None:
        now = time.time()
        fitting = [grant for grant in self._state.grants if grant.fingerprint == fingerprint and grant.expires_at > now]
        self.drop_grants(fitting[:1])
        return fitting[0] if fitting else None

    def drop_grants(self, gone: list[Grant]) -> None:
        self._change(grants=[grant for grant in self._state.grants if not any(grant is one for one in gone)])

    def ask(self, grants: list[Grant], *, plan: bool, note: str = "") -> Approval:
        self._change(proposed=[grant for grant in grants if grant.proposal.decision == "ask"])
        if plan:
            self._change(staged=[])
        self._apis.update(grant.api for grant in grants)
        row, proposals, now = self.row, [grant.proposal for grant in grants], time.time()
        times = now, now + self.limits.approval_seconds
        return Approval(new_id("approval"), row.id, "pending", row.caller, row.role, "", proposals, plan, *times, note)

    def _change(self, **fields: Any) -> None:
        self._state = replace(self._state, **fields)

    # Saving

    async def insert(self) -> None:
        """Stores a new run. The database refuses a duplicate idempotency key."""
        async with self._saving:
            try:
                await self.database.write(rows.insert, asdict(self.row) | self._resumable())
            except BaseException:
                self.halt(rows.INTERRUPTED)
                raise
            self.stored.set()

    async def before_sending(self, record: RequestRecord) -> None:
        """A read needs only the stored run. A write is sent only if we hold the lease and the run is not cancelled."""
        if record.write:
            try:
                await super().before_sending(record)
            except SpecseekError as error:
                self.halt(Failure.of(error))
            if self.halted.done():
                failure = self.halted.result()
                raise SpecseekError(failure.code, failure.reason, failure.action)

    async def save(self, *, durable: bool = False) -> None:
        """Commit what is new, and renew the lease. The run is halted if we have lost the lease."""
        async with self._saving:
            columns = {"result": self.snapshot("running"), "due_at": time.time() + self.limits.lease_seconds}
            columns |= self._resumable() if self.unsaved or self._state.durable else {}
            await self._commit(columns, with_journal=self._state.durable, durable=durable)

    async def release(self, stop: Stop) -> bool:
        """Record where the run has stopped, and release its lease. Returns False if we had lost the lease."""
        async with self._saving:
            now, result, approval = time.time(), stop.result, stop.approval
            columns = {"status": result.status, "result": result, "owner": None, "due_at": now, **self._resumable()}
            if result.status == "running":  # for another process to resume
                await self._commit(columns, with_journal=True)
                return True
            is_paused = result.status == "pending_approval"
            columns |= {
                "ended_at": None if is_paused else now,
                "error_code": result.error.code if result.error else self._warning(result),
                "approval_id": result.approval_id,
                "due_at": approval.expires_at if approval else now + self.limits.result_hours * 3600,
                "progress": approval and columns["progress"],
            }
            entries = [rows.ending_entry(self.row, stop.audited, columns["code"])] if stop.audited else []
            entries += [self._asking_entry(approval, columns["code"])] if approval else []

            def finish(connection: Connection, is_cancelled: bool) -> list[AuditEntry]:
                if self._saved_steps and not is_paused:
                    rows.drop_journal(connection, self.id)
                if approval:
                    approvals.insert(connection, approval)
                if approval and is_cancelled:
                    rows.update(connection, self.id, due_at=0)
                return entries

            return await self._commit(columns, with_journal=is_paused, finish=finish)

    def _warning(self, result: RunResult) -> str | None:
        """A warning for the history, where "ok" alone would suggest that all writes succeeded."""
        made = [write for write in result.writes if not write.has_failed]
        if result.status == "ok" and (self._state.unsent_writes or made != result.writes):
            return "some_writes_failed" if made else "writes_failed"
        return None

    def _asking_entry(self, approval: Approval, code: str) -> AuditEntry:
        def audited(proposal: Proposal) -> Any:
            request, diff = self.redactor.for_audit(proposal.request), self.redactor.value(proposal.diff)
            return bounded(asdict(replace(proposal, url=request["url"], request=request, diff=diff)))

        requests, digest = list(map(audited, approval.requests)), hashlib.sha256(code.encode()).hexdigest()
        record = {"approval_id": approval.approval_id, "status": "asked", "requests": requests, "code_sha256": digest}
        # So that a filter by API or method also finds a request that was asked for and never sent.
        first, *others = approval.requests
        operation: dict[str, Any] = {} if others else {"api": first.api, "method": first.method, "path": first.path}
        return AuditEntry("approval", self.id, self.caller.name, record | operation, **operation)

    def _resumable(self) -> dict[str, Any]:
        code, redactor = self.redactor.code(self._state.code), self.redactor
        learnt = {"requests": self.numbered, "secrets": list(redactor.secrets), "issued": list(redactor.issued)}
        return {"code": code, "progress": replace(self._state, **learnt)}

    async def _commit(
        self,
        columns: dict[str, Any],
        *,
        with_journal: bool,
        durable: bool = False,
        finish: Callable[[Connection, bool], list[AuditEntry]] = lambda *_: [],
    ) -> bool:
        if not self.stored.is_set():
            return False
        steps = dict(enumerate(self.steps[self._saved_steps :], self._saved_steps)) if with_journal else {}
        entries, columns["apis"] = list(self.unsaved), "\n".join(sorted(self._apis))

        def commit(connection: Connection) -> bool | None:
            if (cancelled := rows.update_leased(connection, self.row, columns, steps)) is None:
                # What was really sent and received belongs in the audit log, whichever process has the run now.
                audit.append(connection, [entry for entry in entries if entry.sent])
            else:
                audit.append(connection, entries + finish(connection, cancelled))
            return cancelled

        cancelled = await self.database.transact(commit, durable=durable)
        self._saved_steps += len(steps)
        del self.unsaved[: len(entries)]
        if cancelled is not False:
            self.halt(rows.CANCELLED if cancelled else _TAKEN_OVER)
        return cancelled is not None
