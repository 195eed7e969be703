"""All that a run in this process has to put on record, and the one place where it is saved."""

import asyncio
import hashlib
import re
import time
from typing import Any

import msgspec

from specseek.access import Caller, holder_of
from specseek.errors import Failure
from specseek.gateway import WITHHELD
from specseek.runs import rows
from specseek.runs.facilities import Facilities
from specseek.runs.precision import may_hold_long_number
from specseek.runs.progress import Progress, Step
from specseek.runs.records import Approval, Proposal, RunResult
from specseek.store import Request, audit, truncation

AUDIT_TOKENS = 2000  # of each request and result
AUDIT_ANSWER_TOKENS = 250  # an answer is the API's data, and only shows here how the request went

_LARGE_NUMBER = re.compile(rb"[:,\[]-?(?:\d{16}|[\d.]++[eE]\+?\d)")
_STEP_BYTES = 200  # what a step takes besides its event

_TOO_MANY_SECRETS = "[not kept: the run met more secrets than can be looked for]"

TAKEN_OVER = Failure("taken_over", "Another process has taken this run over.", "Poll it for its result.")


def bounded(redacted: Any, tokens: int = AUDIT_TOKENS) -> Any:
    """Cut only what is redacted already, since half of a secret would no longer be recognised."""
    shown, cuts = truncation.fit(redacted, tokens)
    return {"cut": True, "start": shown} if cuts else shown


class Ledger:
    """`signal` is set whenever the run has something new to look at, and `halted` once it must stop."""

    def __init__(
        self, facilities: Facilities, run_id: str, caller: Caller, progress: Progress, claim: str, started_at: float
    ) -> None:
        self.run_id, self.caller, self.progress = run_id, caller, progress
        self.claim, self.started_at = claim, started_at
        self.redactor = facilities.gateway.redactor(progress.secrets)
        self.redactor.follow(progress.code, progress.issued)
        self.steps: list[Step] = []
        self.apis: set[str] = set()
        self.logs: list[str] = []
        self.signal = asyncio.Event()
        self.stored = asyncio.Event()  # until then the script may compute, but not call
        self.halted: asyncio.Future[Failure] = asyncio.get_running_loop().create_future()
        self._database, self._limits = facilities.database, facilities.config.execute
        self._writes: dict[int, Request] = {}
        self._entries: list[audit.Entry] = []
        self._saving = asyncio.Lock()
        self._saved_steps = self._journal_bytes = 0
        self._origin = time.monotonic()

    async def open(self, identity: dict[str, Any]) -> None:
        """Store a new run. The database refuses an idempotency key that it has already."""
        caller, progress, now = self.caller, self.progress, self.started_at
        who = {"caller": caller.name, "role": caller.role, "holder": holder_of(caller)}
        claimed = {"status": "running", "owner": self.claim, "due_at": now + self._limits.lease_seconds}
        row = {"id": self.run_id, "started_at": now, "dry_run": progress.dry_run, **who, **claimed, **identity}
        async with self._saving:
            try:
                await self._database.write(rows.insert, row, self._resumable())
            except BaseException:
                self.halt(rows.INTERRUPTED)
                raise
            self.stored.set()

    def restore(self, steps: list[Step], writes: list[Request], apis: list[str]) -> None:
        self.steps, self.apis, self._writes = steps, set(apis), {write.number: write for write in writes}
        self.stored.set()
        self._saved_steps = len(steps)
        self._journal_bytes = sum(len(step.event) + _STEP_BYTES for step in steps)
        self._origin -= steps[-1].elapsed / 1000 if steps else 0

    @property
    def elapsed(self) -> float:
        """Milliseconds on the run's own clock, which stands still while no process drives it."""
        return (time.monotonic() - self._origin) * 1000

    def halt(self, failure: Failure) -> None:
        if not self.halted.done():
            self.halted.set_result(failure)

    def journal(self, fields: dict[str, Any], call: int = 0, digest: str = "") -> None:
        """Add an event. The script gets events from the journal alone, in its order, live or in replay."""
        elapsed, most = self.elapsed, self._limits.max_journal_mb << 20
        head = {"call": call, "now": int(time.time() * 1000), "elapsed": round(elapsed, 2)}
        event = msgspec.json.encode(head | fields) if self._journal_bytes <= most else b""
        self._journal_bytes += len(event) + _STEP_BYTES
        if self._journal_bytes > most:
            reason = f"The answers to this run pass {self._limits.max_journal_mb} MB in all."
            self.halt(failure := Failure("journal_limit", reason, "Ask for less, or split the work over runs."))
            event = msgspec.json.encode(head | {"error": failure})  # a write must still count as answered
        if may_hold_long_number(event) and _LARGE_NUMBER.search(event):
            event = b'{"exact":true,' + event[1:]
        self.steps.append(Step(msgspec.Raw(event), elapsed, call, digest))
        self.signal.set()

    def mark(self, call: int, digest: str) -> None:
        self.steps.append(Step(msgspec.Raw(b"null"), self.elapsed, call, digest))

    def next_number(self) -> int:
        self.progress.requests += 1
        return self.progress.requests

    def audit_request(self, event: audit.Event, request: Request, *, matched: bool = True, sent: bool = False) -> None:
        operation = (request.api, request.method, request.path) if matched else ("", "", "")
        self._entries.append(audit.Entry(event, self.run_id, self.caller.name, request, *operation, sent))
        if request.outcome == "refused" and request.error and request.error.code not in self.progress.refused:
            self.progress.refused = [*self.progress.refused, request.error.code]
        self.progress.unsent_writes += request.write and request.outcome == "refused"
        if matched:
            self.apis.add(request.api)
        if request.write and request.outcome in ("answered", "unknown"):
            self._writes[request.number] = rows.brief(request)
        else:
            self._writes.pop(request.number, None)

    def for_audit(self, value: Any) -> Any:
        """A result or logs. Where they may hold a secret that would not be recognised, they are not kept."""
        redacted = self.redactor.value(value)
        if self.redactor.is_full and value:
            return [_TOO_MANY_SECRETS] if isinstance(value, list) else _TOO_MANY_SECRETS
        return redacted

    def failure_for_audit(self, failure: Failure) -> Failure:
        body = bounded(self.for_audit(failure.body), AUDIT_ANSWER_TOKENS)
        return msgspec.structs.replace(failure, reason=self.redactor.value(failure.reason), body=body)

    def snapshot(self, status: Any, **fields: Any) -> RunResult:
        writes = sorted(self._writes.values(), key=lambda write: write.number)
        if routes := ", ".join(self.progress.scrubbed[:5]):
            changed = f"Answers to {routes} held the API's credential. The script got {WITHHELD} in its place."
            fields["note"] = f"{fields.get('note', '')} {changed}".strip()
        return RunResult(self.run_id, status, logs=list(self.logs), writes=writes, **fields)

    async def save(self, *, durable: bool = False) -> None:
        """Commit what is new, and renew the claim. The run is halted if it is no longer ours to drive."""
        async with self._saving:
            packed: dict[str, Any] = {"result": self.snapshot("running")}
            if self._entries or self.progress.durable:
                packed |= self._resumable()
            columns = {"due_at": time.time() + self._limits.lease_seconds}
            await self._commit(columns, packed, steps=self.progress.durable, durable=durable)

    async def release(self) -> None:
        """Leave the run for another process to carry on."""
        async with self._saving:
            packed = {"result": self.snapshot("running"), **self._resumable()}
            await self._commit({"owner": None, "due_at": time.time()}, packed, steps=True)

    async def close(self, result: RunResult, audited: RunResult | None, approval: Approval | None) -> bool:
        """Record where the run has stopped, and give it up. False where it was no longer ours."""
        async with self._saving:
            now, paused = time.time(), result.status == "pending_approval"
            packed = {"result": result, **self._resumable()}
            columns = {
                "status": result.status,
                "owner": None,
                "ended_at": None if paused else now,
                "error_code": result.error.code if result.error else self._warning(result),
                "approval_id": result.approval_id,
                "due_at": approval.expires_at if approval else now + self._limits.result_hours * 3600,
            }
            last = []
            if audited:
                last.append(
                    rows.ending_entry(self.caller, audited, packed["code"], self.started_at, self.progress.dry_run)
                )
            if approval:
                record: dict[str, Any] = {"approval_id": approval.approval_id, "status": "asked"}
                record["requests"] = [self._proposal_for_audit(proposal) for proposal in approval.requests]
                record["code_sha256"] = hashlib.sha256(packed["code"].encode()).hexdigest()
                # So that a filter by API or method also finds a request that was asked for and never sent.
                first = approval.requests[0]
                names = () if approval.requests[1:] else ("api", "method", "path")
                operation = {name: getattr(first, name) for name in names}
                last.append(audit.Entry("approval", self.run_id, self.caller.name, record | operation, **operation))
            else:
                del packed["progress"]
                columns["progress"] = None
            drop = not paused and self._saved_steps > 0
            return await self._commit(columns, packed, steps=paused, last=last, approval=approval, drop_journal=drop)

    def _warning(self, result: RunResult) -> str | None:
        """For the history, where "ok" alone would say that the writes were made."""
        made = [write for write in result.writes if not write.has_failed]
        if result.status == "ok" and (self.progress.unsent_writes or made != result.writes):
            return "some_writes_failed" if made else "writes_failed"
        return None

    def _proposal_for_audit(self, proposal: Proposal) -> Any:
        request = self.redactor.for_audit(proposal.request)
        redacted = {"url": request["url"], "request": request, "diff": self.redactor.value(proposal.diff)}
        return bounded(msgspec.structs.asdict(proposal) | redacted)

    def _resumable(self) -> dict[str, Any]:
        code = self.redactor.code(self.progress.code)
        progress = self.progress
        # A copy, since the run goes on while a thread packs it.
        lists = {name: list(getattr(progress, name)) for name in ("plan", "staged", "proposed", "grants")}
        lists |= {"secrets": list(self.redactor.secrets), "issued": list(self.redactor.issued)}
        return {"code": code, "progress": msgspec.structs.replace(progress, **lists)}

    async def _commit(
        self,
        columns: dict[str, Any],
        packed: dict[str, Any],
        *,
        steps: bool,
        durable: bool = False,
        last: list[audit.Entry] | None = None,
        approval: Approval | None = None,
        drop_journal: bool = False,
    ) -> bool:
        if not self.stored.is_set():
            return False
        new_steps = dict(enumerate(self.steps[self._saved_steps :], self._saved_steps)) if steps else {}
        entries = list(self._entries)
        columns["apis"] = "\n".join(sorted(self.apis))
        point = rows.Checkpoint(
            self.run_id, self.claim, columns, packed, new_steps, entries + (last or []), approval, drop_journal
        )
        cancelled = await self._database.commit(lambda connection: rows.save(connection, point), durable=durable)
        self._saved_steps += len(new_steps)
        del self._entries[: len(entries)]
        if cancelled is not False:
            self.halt(rows.CANCELLED if cancelled else TAKEN_OVER)
        return cancelled is not None
