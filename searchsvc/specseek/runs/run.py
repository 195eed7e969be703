"""One stretch of a run: from its start, or from a pause, until it ends or must wait for a person.

The script is fed from the journal, and answers are only ever appended to it. A replay is therefore the same loop with
a journal that is not empty, and the calls that it leaves unanswered are the ones still to be made.
"""

import asyncio
import functools
import hashlib
import logging
import re
import secrets
import time
from collections.abc import Awaitable
from typing import Any

import msgspec
from msgspec.structs import replace

from specseek.errors import ConflictError, Failure, InputError, LimitError, SpecseekError
from specseek.runs.facilities import Facilities
from specseek.runs.ledger import Ledger, bounded
from specseek.runs.precision import Precision
from specseek.runs.progress import Grant
from specseek.runs.records import Approval, RunResult
from specseek.runs.traffic import Answer, Held, RequestCall, Traffic
from specseek.sandbox import Call, Child, Ending, unreadable
from specseek.snippets import js_global
from specseek.spec.exact_json import decode_exact
from specseek.store import truncation

logger = logging.getLogger(__name__)

SUSPENDED = Failure("suspended", "The service is stopping.", "Poll the run: it carries on in another process.")

_ERROR_BODY_TOKENS = 600
_LARGE_BYTES = 50_000
_CHANGED = "The resource changed after it was last shown, so this asks again."


def new_id(kind: str) -> str:
    return f"{kind}_{secrets.token_hex(8)}"


class Stop(msgspec.Struct, frozen=True):
    """Where a stretch has ended. `audited` is the redacted result, for a run that is over."""

    result: RunResult
    audited: RunResult | None = None
    approval: Approval | None = None


class Run:
    def __init__(self, ledger: Ledger, facilities: Facilities) -> None:
        self.ledger, self._facilities, self._limits = ledger, facilities, facilities.config.execute
        # A run of version 1 was approved with the numbers of its code rounded.
        self._precision = Precision(ledger.progress.code if ledger.progress.version > 1 else "", ledger.steps)
        self._traffic = Traffic(ledger, facilities, self._precision)
        self._unanswered: dict[int, Call] = {}
        self._fresh: list[Call] = []  # made by the script, and not yet taken up
        self._held: dict[int, Held] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._calls = 0

    async def drive(self) -> Stop:
        """Play the script until it stops. Writes that are under way are then waited for, and all else is dropped."""
        ledger, limits = self.ledger, self._limits
        seconds = limits.background_seconds if ledger.progress.background else limits.wall_seconds
        script = asyncio.create_task(self._play())
        ends: list[asyncio.Future[Any]] = [script, ledger.halted]
        await asyncio.wait(ends, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        outcome: Ending | Grant
        if ledger.halted.done():
            outcome = Ending(error=ledger.halted.result())
        elif script.done():
            outcome = Ending(error=_failure_of(error)) if (error := script.exception()) else script.result()
        else:
            advice = "Do less in one run." if ledger.progress.background else "Do less, or run it in the background."
            outcome = Ending(error=Failure("time_limit", f"The run passed its limit of {seconds:g} s.", advice))
        if isinstance(outcome, Ending) and outcome.error:
            ledger.halt(outcome.error)  # keeps a write that is on record, but not yet sent, from leaving
        unfinished = [task for task in (script, *self._tasks) if not task.done()]
        for task in set(unfinished) - self._traffic.committed:
            task.cancel()
        await asyncio.gather(*unfinished, return_exceptions=True)
        if isinstance(outcome, Grant):
            return self._paused(outcome)
        try:
            return await self._ended(outcome)
        except (msgspec.DecodeError, RecursionError) as error:
            return await self._ended(Ending(error=Failure.of(unreadable(error))))

    async def _play(self) -> Ending | Grant:
        if self.ledger.progress.grants:
            await self._traffic.drop_stale_grants()
        if not self.ledger.steps:
            self.ledger.journal({"run": self._opening()})
        child = await self._facilities.children.take()
        try:
            ending = await self._feed(child)
        finally:
            self._facilities.children.give_back(child)
        if ending:
            return ending
        number = min(self._held)
        self.ledger.mark(number, _digest(self._unanswered[number]))
        return await self._traffic.propose(self._held[number])

    def _opening(self) -> dict[str, Any]:
        progress, caller = self.ledger.progress, self.ledger.caller
        names = self._facilities.api_names(caller)
        # Thousands of globals would cost milliseconds, so a large index defines only those that the code mentions.
        recipes = self._facilities.recipes_for(caller)
        sources = " ".join([progress.code, *(recipe.code for recipe in recipes.values())])
        mentioned = names if len(names) <= 100 else sorted(set(re.findall(r"[\w$]+", sources)).intersection(names))
        return {
            "version": progress.version,
            "code": progress.code,
            "seed": progress.seed,
            "dry_run": progress.dry_run,
            "log_chars": self._limits.max_log_chars,
            "apis": "\n".join(names),
            "globals": [name for name in mentioned if js_global(name)],
            "recipes": "\n".join(recipes),
        }

    async def _feed(self, child: Child) -> Ending | None:
        """How the script ended, or None once only a person can take it further."""
        steps, replayed, position, timer = self.ledger.steps, len(self.ledger.steps), 0, None
        while True:
            if position >= replayed and self._fresh:
                await self.ledger.stored.wait()
                await self._facilities.catch_up()
                self._take_up_calls()
            if position == len(steps):
                if self._held and not self._tasks:
                    return None
                await self._wait(timer)
                continue
            step, position = steps[position], position + 1
            if step.call and not (
                step.call in self._unanswered and _digest(self._unanswered[step.call]) == step.digest
            ):
                raise _diverged()
            if step.event == msgspec.Raw(b"null"):
                continue
            self._unanswered.pop(step.call, None)
            turn = await child.turn(bytes(step.event))
            self._keep(turn.calls, turn.logs)
            if turn.end and position < replayed and not turn.end.error:
                raise _diverged()
            if turn.end:
                return turn.end
            timer = turn.timer

    def _keep(self, calls: list[Call], logs: list[str]) -> None:
        room = self._limits.max_log_chars + 200 - sum(len(line) + 1 for line in self.ledger.logs) if logs else 0
        for line in logs:
            if room > 0:
                self.ledger.logs.append(line[:room])
            room -= len(line) + 1
        for call in calls:
            self._calls += 1
            if call.id != self._calls:
                raise _diverged()
            self._unanswered[call.id] = call
        if self._calls > self._limits.max_requests:
            reason = f"The script made more than {self._limits.max_requests} requests and other calls."
            raise LimitError("request_limit", reason, "Ask for larger pages, or split the work over runs with `state`.")
        self._fresh += calls

    async def _wait(self, timer: float | None) -> None:
        self.ledger.signal.clear()
        try:
            async with asyncio.timeout(None if timer is None else max(timer - self.ledger.elapsed, 0) / 1000):
                await self.ledger.signal.wait()
        except TimeoutError:
            self.ledger.journal({})

    def _take_up_calls(self) -> None:
        calls, self._fresh = self._fresh, []
        for call in calls:
            if call.id not in self._unanswered:  # the journal had its answer
                continue
            answer = functools.partial(self.ledger.journal, call=call.id, digest=_digest(call))
            if call.kind == "request":
                work = self._traffic.route(decode_exact(call.arguments, RequestCall), answer)
            else:
                work = self._serve(call, answer)
            if isinstance(work, Held):
                self._held[call.id] = work
            elif work:
                self._start(work)

    def _start(self, work: Awaitable[None]) -> None:
        def finished(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            self.ledger.signal.set()
            if not task.cancelled() and (error := task.exception()):
                self.ledger.halt(_failure_of(error))

        self._tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(finished)

    async def _serve(self, call: Call, answer: Answer) -> None:
        try:
            if call.kind == "state":
                change = self._precision.restored_call(decode_exact(call.arguments, dict))
                call = replace(call, arguments=msgspec.Raw(msgspec.json.encode(change)))
            answer({"value": await self._facilities.answer(call, self.ledger.caller)})
        except msgspec.ValidationError as error:
            reason = f"{call.kind}: {str(error).replace('$.', '')}."
            answer({"error": Failure.of(InputError("invalid_call", reason, "See docs/execute.md for the arguments."))})
        except SpecseekError as error:
            answer({"error": Failure.of(error)})

    def _paused(self, grant: Grant) -> Stop:
        changed = grant.fingerprint in self._traffic.changed_resources
        approval = self._ask([grant], plan=False, note=_CHANGED if changed else "")
        note = (
            f"{approval.note} {grant.proposal.method} {grant.proposal.url} waits for a person, who decides with "
            f"`specseek approve {approval.approval_id}` or in the console. Do not run the script again: poll this run."
        )
        return Stop(
            self.ledger.snapshot("pending_approval", approval_id=approval.approval_id, note=note.strip()),
            None,
            approval,
        )

    def _ask(self, grants: list[Grant], *, plan: bool, note: str = "") -> Approval:
        ledger, now = self.ledger, time.time()
        ledger.progress.proposed = [grant for grant in grants if grant.proposal.decision == "ask"]
        who, proposals = (ledger.caller.name, ledger.caller.role), [grant.proposal for grant in grants]
        until = now + self._limits.approval_seconds
        return Approval(new_id("approval"), ledger.run_id, "pending", *who, "", proposals, plan, now, until, note)

    async def _ended(self, ending: Ending) -> Stop:
        ledger, progress = self.ledger, self.ledger.progress
        if ending.error is SUSPENDED:
            return Stop(ledger.snapshot("running"))

        def results() -> tuple[RunResult, RunResult]:
            value, error = self._precision.restored(decode_exact(ending.value), strict=False), ending.error
            result = ledger.snapshot("error" if error else "ok", result=value, error=error)
            redacted = {"result": bounded(ledger.for_audit(value)), "error": error and ledger.failure_for_audit(error)}
            if error:
                result = replace(result, error=replace(error, body=truncation.fit(error.body, _ERROR_BODY_TOKENS)[0]))
            return result, replace(result, logs=ledger.for_audit(result.logs), **redacted)

        large = len(ending.value) > _LARGE_BYTES or (ending.error and ending.error.body)
        result, audited = await asyncio.to_thread(results) if large else results()
        if progress.dry_run:
            return self._planned(result, audited)
        return Stop(result if ending.error else replace(result, note=self._caveats(result)), audited)

    def _caveats(self, result: RunResult) -> str:
        """What the status "ok" would hide."""
        progress, notes = self.ledger.progress, []
        if progress.refused:
            codes = ", ".join(progress.refused)
            notes.append(f"Some requests were refused and not sent ({codes}), and the script went on.")
        if failed := sum(write.has_failed for write in result.writes):
            notes.append(f"The API answered {failed} write(s) with an error, and the script went on: see `writes`.")
        if progress.requests and result.result is None and not (notes or result.logs or result.writes):
            notes.append("The result is null. To get a value out of a script, `return` it.")
        return " ".join([*notes, result.note]).strip()

    def _planned(self, result: RunResult, audited: RunResult) -> Stop:
        progress = self.ledger.progress
        plan = sorted(progress.plan, key=lambda request: request.number)
        note = f"Dry run: {len(plan)} write(s) were not sent, and the script got made-up answers to them."
        approval = None
        if any(request.decision == "deny" for request in plan):
            note += " The policy denies some of them, so the real run would be refused."
        elif any(grant.proposal.decision == "ask" for _, grant in progress.staged) and not result.error:
            staged = sorted(progress.staged, key=lambda numbered: numbered[0])
            approval = self._ask([grant for _, grant in staged], plan=True)
            command = f"`specseek approve {approval.approval_id}`"
            note += f" To run it for real, a person approves the plan: {command}."
        progress.staged, note = [], f"{note} {result.note}".strip()
        return Stop(
            replace(result, plan=plan, note=note, approval_id=approval and approval.approval_id), audited, approval
        )


def _digest(call: Call) -> str:
    return hashlib.sha256(call.kind.encode() + bytes(call.arguments)).hexdigest()[:32]


def _diverged() -> ConflictError:
    reason = "The script did not repeat what its journal says it did, so it cannot carry on."
    return ConflictError("replay_diverged", reason, "`writes` lists what it had changed. Run the rest as a new script.")


def _failure_of(error: BaseException) -> Failure:
    if isinstance(error, SpecseekError):
        return Failure.of(error)
    if isinstance(error, msgspec.DecodeError):
        return Failure.of(unreadable(error))
    logger.error("A run failed unexpectedly", exc_info=error)
    return Failure("internal_error", f"specseek failed with {type(error).__name__}.", "Please report this as a bug.")
