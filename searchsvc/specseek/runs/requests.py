"""The requests of one run: each is refused, sent, held for a person, or planned."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Any

from msgspec.structs import replace

from specseek.access import read_advice
from specseek.errors import Failure, SpecseekError
from specseek.gateway import WRITE_RECEIVED, ApiResponse, Gateway, PreparedRequest, SentError, content_of
from specseek.runs import rows
from specseek.runs.diffs import placeholder_response
from specseek.runs.review import Resource, Reviewer
from specseek.runs.run import Run
from specseek.store import RequestRecord

Respond = Callable[[Any], None]  # gives the script a value, or a `Failure` to throw


class Requests:
    def __init__(self, run: Run, gateway: Gateway) -> None:
        self._run, self._gateway = run, gateway
        self._turns = asyncio.Semaphore(run.limits.max_parallel_requests)
        self._reads: dict[str, asyncio.Future[Any]] = {}  # those in progress, by fingerprint
        self.reviewer = Reviewer(run, gateway, self._turns)
        self.committed: set[asyncio.Task[Any] | None] = set()  # tasks that must not be cancelled: a write is under way

    def start(self, prepared: PreparedRequest, answer: Respond) -> Awaitable[None] | PreparedRequest | None:
        """Applies the policy in call order. Returns the remaining work, or the request if it needs approval."""
        run, policy = self._run, prepared.decision.policy
        is_barred = prepared.is_write and run.state.read_only
        if prepared.is_write and run.state.dry_run and not is_barred:
            if advice := read_advice(prepared.indexed, prepared.operation):
                # The script must not catch this error: it would continue as if the read had found nothing.
                run.halt(failure := _dry_run_incomplete(prepared, advice))
                run.add(replace(run.describe(prepared, "refused"), error=failure))
                return None
            return self._plan(prepared, run.describe(prepared, "planned"), answer)
        if policy == "deny" or is_barred:
            answer(failure := Failure.of(prepared.decision.error()) if policy == "deny" else _read_only(prepared))
            run.add(replace(run.describe(prepared, "refused"), error=failure))
            return None
        grant = run.take_grant(prepared.fingerprint) if policy == "ask" else None
        if policy == "ask" and not grant:
            return prepared
        record = run.describe(prepared)
        if grant:
            record = replace(record, approval_id=grant.approval_id, approver=grant.approver)
        if prepared.is_write:
            self._reads.clear()
            return self._write(prepared, record, answer)
        if first := self._reads.get(prepared.fingerprint):
            return self._share(first, record, answer)
        self._reads[prepared.fingerprint] = shared = asyncio.get_running_loop().create_future()
        return self._read(prepared, record, shared, answer)

    def refuse(self, api: str, options: dict[str, Any], failure: Failure) -> None:
        """For a request that could not be prepared."""
        run = self._run
        options = run.redactor.value(options)
        operation = api[:100], str(options.get("method", ""))[:20], str(options.get("path", ""))[:500]
        run.add(RequestRecord(run.next_number(), *operation, "refused", error=run.redactor.failure(failure)))

    async def _read(
        self, prepared: PreparedRequest, record: RequestRecord, shared: asyncio.Future[Any], answer: Respond
    ) -> None:
        async with self._turns:
            try:
                outcome = await self._send(prepared, record)
            except SpecseekError as error:
                outcome = Failure.of(error)
        if self._reads.get(prepared.fingerprint) is shared:
            del self._reads[prepared.fingerprint]
        shared.set_result(outcome)
        answer(outcome)

    async def _share(self, first: asyncio.Future[Any], record: RequestRecord, answer: Respond) -> None:
        outcome = await asyncio.shield(first)
        status = outcome.status if isinstance(outcome, Failure) else outcome["status"]
        self._run.add(replace(record, outcome="shared", status=status))
        answer(outcome)

    async def _write(self, prepared: PreparedRequest, record: RequestRecord, answer: Respond) -> None:
        run = self._run
        async with self._turns:
            self.committed.add(asyncio.current_task())
            try:
                outcome = await self._send(prepared, record)
            except SpecseekError as error:
                outcome = Failure.of(error)
                if isinstance(error, SentError) and not error.status:
                    # The script must not catch this error: its retry would send the write a second time.
                    run.halt(rows.outcome_unknown(record))
                if run.halted.done() and not outcome.status:
                    return
        self._reads.clear()
        # Nothing is awaited between the record and the journal, so a write that was sent is never replayed as unsent.
        answer(outcome)
        with contextlib.suppress(SpecseekError):  # the next save tries again
            await run.save()

    async def _send(self, prepared: PreparedRequest, record: RequestRecord) -> dict[str, Any] | Failure:
        response = await self._gateway.send(prepared, self._run, record, max_mb=self._run.limits.max_response_mb)
        if response.scrubbed:
            self._run.note_scrubbed(prepared.operation.route)
        return _malformed(prepared, response) if response.malformed and response.ok else _for_script(response)

    async def _plan(self, prepared: PreparedRequest, record: RequestRecord, answer: Respond) -> None:
        policy = prepared.decision.policy
        current = await self.reviewer.look(prepared) if policy == "ask" else None
        grant = await self.reviewer.propose(prepared, current) if policy != "deny" else None
        shown = self._run.redactor.proposal(prepared)
        self._run.plan(replace(record, url=shown["url"], request=content_of(shown)), grant)
        self._run.add(record)
        known = current.response.body if isinstance(current, Resource) and current.response.ok else None
        answer(_for_script(placeholder_response(prepared, known)))


def _read_only(write: PreparedRequest) -> Failure:
    reason = f"{write.operation.route} is a write, and this run may only read."
    action = f"Run the script with `execute`, and without `read_only`. {read_advice(write.indexed, write.operation)}"
    return Failure("read_only", reason, action.strip())


def _dry_run_incomplete(prepared: PreparedRequest, advice: str) -> Failure:
    reason = (
        f"The dry run stopped at {prepared.operation.route}. That counts as a write, so it was not sent, and a plan "
        "based on a placeholder response to it would be wrong."
    )
    return Failure("dry_run_incomplete", reason, f"{advice} Until then, it can be sent only outside a dry run.")


def _malformed(prepared: PreparedRequest, response: ApiResponse) -> Failure:
    reason = (
        f"The response to {prepared.operation.route} is not valid JSON: it may be truncated, contain NaN, or name "
        "the wrong encoding."
    )
    advice = WRITE_RECEIVED if prepared.is_write else "Try again, or ask for a smaller page."
    action = f"`body` has the raw response. {advice}"
    return Failure("response_malformed", reason, action, status=response.status, body=response.body)


def _for_script(response: ApiResponse) -> dict[str, Any]:
    return {name: getattr(response, name) for name in ("status", "headers", "body", "note")}
