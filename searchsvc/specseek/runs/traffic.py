"""The requests of one run: each is decided, put on record and sent, or held for a person, or planned."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from specseek.errors import Failure, SpecseekError
from specseek.gateway import Prepared, Reply, SentError
from specseek.runs import review, rows
from specseek.runs.facilities import Facilities
from specseek.runs.ledger import AUDIT_ANSWER_TOKENS, Ledger, bounded
from specseek.runs.precision import Precision
from specseek.runs.progress import Grant
from specseek.runs.records import Proposal, RequestEvent
from specseek.store import Request

_LARGE_BYTES = 50_000  # redacting more than this would hold up the event loop
_RESTLESS_SECONDS = 1.1  # a clock that counts seconds has moved by then

_ANSWER_LOST = "The API has received this write, and `status` is its verdict: do not repeat it."

FOR_A_DIFF = "Read by specseek, to compare with a proposed write."

Answer = Callable[[dict[str, Any]], None]


class RequestCall(msgspec.Struct, frozen=True):
    api: str
    call: dict[str, Any]


class Held(msgspec.Struct, frozen=True):
    prepared: Prepared
    call: dict[str, Any]


class Traffic:
    def __init__(self, ledger: Ledger, facilities: Facilities, precision: Precision) -> None:
        self._precision = precision
        self._ledger, self._gateway, self._observe = ledger, facilities.gateway, facilities.on_request
        self._facilities, self._limits = facilities, facilities.config.execute
        self._prepare = functools.partial(facilities.prepare, ledger.caller)
        self._turns = asyncio.Semaphore(self._limits.max_parallel_requests)
        self._reads: dict[str, asyncio.Future[Reply | Failure]] = {}
        self.committed: set[asyncio.Task[Any] | None] = set()  # tasks that must not be cancelled: a write is under way
        self.changed_resources: list[str] = []

    def route(self, asked: RequestCall, answer: Answer) -> Awaitable[None] | Held | None:
        """Decide at once, so that requests are judged in the order of their calls. Work that remains is returned."""
        ledger = self._ledger
        try:
            asked = replace(asked, call=self._precision.restored_call(asked.call))
            prepared = self._prepare(asked.api, asked.call)
        except SpecseekError as error:
            self._refuse_unmatched(asked, Failure.of(error))
            answer({"error": Failure.of(error)})
            return None
        if prepared.is_write and ledger.progress.dry_run:
            return self._plan(Held(prepared, asked.call), self._record(prepared, "planned"), answer)
        if prepared.decision.policy == "deny":
            failure = Failure.of(prepared.decision.error())
            ledger.audit_request("request", replace(self._record(prepared, "refused"), error=failure))
            answer({"error": failure})
            return None
        grant = self._take_grant(prepared) if prepared.decision.policy == "ask" else None
        if prepared.decision.policy == "ask" and not grant:
            ledger.apis.add(prepared.api)
            return Held(prepared, asked.call)
        record = self._record(prepared, "unknown")
        if grant:
            record = replace(record, approval_id=grant.approval_id, approver=grant.approver)
        if prepared.is_write:
            self._reads.clear()
            return self._write(prepared, record, answer)
        if leader := self._reads.get(prepared.fingerprint):
            return self._follow(leader, record, answer)
        self._reads[prepared.fingerprint] = shared = asyncio.get_running_loop().create_future()
        return self._lead(prepared, record, shared, answer)

    async def propose(self, held: Held) -> Grant:
        """The request as a person is to see it, against the resource as it is now."""
        return await self._proposal(held, await self._look(held.prepared))

    async def _proposal(self, held: Held, looked: tuple[Prepared, Reply] | None) -> Grant:
        prepared, redactor, seen, diff = held.prepared, self._ledger.redactor, None, ""
        redactor.request(prepared)  # so that its secrets are taken out of the code
        shown = redactor.proposal(prepared)

        def compare(reading: Prepared, reply: Reply) -> tuple[dict[str, str], str]:
            url = redactor.proposal(reading)["url"]
            comparable = reply.ok or prepared.method == "PUT"
            diff = review.diff(prepared.method, url, *redactor.compared(prepared, reading, reply)) if comparable else ""
            return review.fields_of(reply), diff

        if looked:
            seen, diff = await asyncio.to_thread(compare, *looked)
        path, reason, effect = prepared.operation.path, prepared.decision.reason, prepared.decision.policy
        proposal = Proposal(
            prepared.api, prepared.method, path, shown["url"], shown, reason, prepared.destructive, diff, effect
        )
        return Grant(prepared.fingerprint, prepared.api, held.call, proposal, seen)

    async def drop_stale_grants(self) -> None:
        """Before any write of this stretch, so that a plan's own first write does not void its second."""
        grants = self._ledger.progress.grants
        stale = await asyncio.gather(*map(self._is_stale, grants))
        self.changed_resources = [grant.fingerprint for grant, gone in zip(grants, stale, strict=True) if gone]
        self._ledger.progress.grants = [grant for grant, gone in zip(grants, stale, strict=True) if not gone]

    async def _is_stale(self, grant: Grant) -> bool:
        if grant.seen is None:
            return False
        prepared = self._prepare(grant.api, grant.call)
        if not (looked := await self._look(prepared)):
            return True
        now = review.fields_of(looked[1])
        changed = review.differing(grant.seen, now)
        if not changed or review.touched_by(prepared.body, changed):
            return bool(changed)
        # A field that moves all the time, such as a clock or a load, would otherwise make it ask for ever.
        await asyncio.sleep(_RESTLESS_SECONDS)
        looked = await self._look(prepared)
        return not looked or not looked[1].ok or changed != changed & review.differing(now, review.fields_of(looked[1]))

    async def _look(self, prepared: Prepared) -> tuple[Prepared, Reply] | None:
        """The resource behind a write, where a matching GET exists that the requester may send."""
        with contextlib.suppress(SpecseekError):
            if prepared.is_write and (call := self._gateway.current_state_call(prepared)):
                reading = self._prepare(prepared.api, call)
                if reading.decision.policy == "allow" and not reading.is_write:
                    record = replace(self._record(reading, "unknown"), reason=FOR_A_DIFF)
                    reply = await self._read(reading, record)
                    if isinstance(reply, Reply) and (reply.ok or reply.status in (404, 410)):
                        return reading, reply
        return None

    def _take_grant(self, prepared: Prepared) -> Grant | None:
        grants = self._ledger.progress.grants
        for at, grant in enumerate(grants):
            if grant.fingerprint == prepared.fingerprint and grant.expires_at > time.time():
                return grants.pop(at)
        return None

    async def _lead(
        self, prepared: Prepared, record: Request, shared: asyncio.Future[Reply | Failure], answer: Answer
    ) -> None:
        outcome = await self._read(prepared, record)
        if self._reads.get(prepared.fingerprint) is shared:
            del self._reads[prepared.fingerprint]
        shared.set_result(outcome)
        answer(_event(outcome))

    async def _follow(self, leader: asyncio.Future[Reply | Failure], record: Request, answer: Answer) -> None:
        outcome = await asyncio.shield(leader)
        self._ledger.audit_request("request", replace(record, outcome="shared", status=outcome.status))
        answer(_event(outcome))

    async def _read(self, prepared: Prepared, record: Request) -> Reply | Failure:
        async with self._turns:
            try:
                outcome, done = await self._send(prepared, record)
            except asyncio.CancelledError:
                failure = Failure("abandoned", "The run ended before the answer came.", "")
                self._ledger.audit_request("request", replace(record, outcome="failed", error=failure), sent=True)
                raise
        self._ledger.audit_request("request", done, sent=done.outcome != "refused")
        return outcome

    async def _write(self, prepared: Prepared, record: Request, answer: Answer) -> None:
        ledger = self._ledger
        async with self._turns:
            self.committed.add(asyncio.current_task())
            ledger.audit_request("sending", record)
            try:
                await ledger.save(durable=True)
            except SpecseekError as error:
                ledger.halt(Failure.of(error))
            if ledger.halted.done():
                ledger.audit_request("request", replace(record, outcome="refused", error=ledger.halted.result()))
                return
            outcome, done = await self._send(prepared, record)
        self._reads.clear()
        # The record and the journal change together, so a write with a known outcome is never replayed as unsent.
        ledger.audit_request("request", done, sent=done.outcome != "refused")
        if done.outcome == "unknown":
            # Not an error that the script may catch: its retry would send the write a second time.
            ledger.halt(rows.outcome_unknown(done))
            return
        answer(_event(outcome))
        with contextlib.suppress(SpecseekError):  # the next save tries again
            await ledger.save()

    async def _send(self, prepared: Prepared, record: Request) -> tuple[Reply | Failure, Request]:
        ledger, started = self._ledger, time.perf_counter()
        limit, approved = self._limits.max_response_mb << 20, bool(record.approval_id)
        try:
            reply = await self._facilities.send(prepared, ledger.caller, max_bytes=limit, approved=approved)
        except SentError as error:
            self._tell_observer(record, error.status, False, started)
            failure = replace(Failure.of(error), status=error.status)
            if prepared.is_write and error.status:
                failure = replace(failure, action=_ANSWER_LOST)
            outcome = "failed" if not prepared.is_write else "answered" if error.status else "unknown"
            return failure, replace(
                record, outcome=outcome, status=error.status, error=ledger.failure_for_audit(failure)
            )
        except SpecseekError as error:
            failure = Failure.of(error)
            return failure, replace(record, outcome="refused", error=ledger.failure_for_audit(failure))
        self._tell_observer(record, reply.status, bool(reply.drift), started)

        def audited() -> Any:
            return bounded(ledger.redactor.reply(prepared, reply), AUDIT_ANSWER_TOKENS)

        response = await asyncio.to_thread(audited) if reply.size > _LARGE_BYTES else audited()
        done = replace(record, outcome="answered", status=reply.status, response=response)
        if reply.scrubbed and record.reason != FOR_A_DIFF and prepared.operation.route not in ledger.progress.scrubbed:
            ledger.progress.scrubbed = [*ledger.progress.scrubbed, prepared.operation.route]
        return _malformed(prepared, reply) if reply.malformed and reply.ok else reply, done

    def _tell_observer(self, record: Request, status: int | None, drift: bool, started: float) -> None:
        if self._observe:
            operation = record.api, record.method, record.path
            self._observe(
                RequestEvent(self._ledger.caller.name, *operation, status, drift, time.perf_counter() - started)
            )

    async def _plan(self, held: Held, record: Request, answer: Answer) -> None:
        progress, current = self._ledger.progress, None
        if held.prepared.decision.policy != "deny":
            looked = await self._look(held.prepared) if held.prepared.decision.policy == "ask" else None
            grant = await self._proposal(held, looked)
            progress.staged.append((record.number, grant))
            current = looked[1].body if looked and looked[1].ok else None
        shown = self._ledger.redactor.proposal(held.prepared)
        progress.plan.append(replace(record, url=shown["url"], request=_content_of(shown)))
        self._ledger.audit_request("request", record)
        schemas = held.prepared.indexed.spec.schemas
        answer(_event(review.made_up_reply(held.prepared.operation, schemas, current, held.call.get("body"))))

    def _record(self, prepared: Prepared, outcome: Any) -> Request:
        ledger = self._ledger
        shown = ledger.redactor.request(prepared)
        return Request(
            ledger.next_number(),
            prepared.api,
            prepared.method,
            prepared.operation.path,
            outcome,
            url=shown["url"],
            write=prepared.is_write,
            destructive=prepared.destructive,
            decision=prepared.decision.policy,
            reason=prepared.decision.reason,
            request=_content_of(shown),
        )

    def _refuse_unmatched(self, asked: RequestCall, failure: Failure) -> None:
        ledger = self._ledger
        call = ledger.redactor.value(asked.call)
        method, path = str(call.get("method", ""))[:20], str(call.get("path", ""))[:500]
        record = Request(
            ledger.next_number(), asked.api[:100], method, path, "refused", error=ledger.failure_for_audit(failure)
        )
        ledger.progress.unsent_writes += method.upper() in ("POST", "PUT", "PATCH", "DELETE")
        ledger.audit_request("request", record, matched=False)


def _content_of(shown: dict[str, Any]) -> Any:
    return bounded({name: shown[name] for name in ("headers", "body") if shown.get(name) not in (None, {})})


def _malformed(prepared: Prepared, reply: Reply) -> Failure:
    reason = (
        f"The answer to {prepared.operation.route} is not valid JSON: it may be cut off, hold NaN, or be in another "
        "encoding than it says."
    )
    action = "`body` has it as it came. " + (_ANSWER_LOST if prepared.is_write else "Ask again, or for a smaller page.")
    return Failure("response_malformed", reason, action, status=reply.status, body=reply.body)


def _event(outcome: Reply | Failure) -> dict[str, Any]:
    if isinstance(outcome, Failure):
        return {"error": outcome}
    return {"value": {name: getattr(outcome, name) for name in ("status", "headers", "body", "note")}}
