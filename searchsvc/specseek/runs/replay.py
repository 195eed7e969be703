"""Runs a script, from its start or from a pause, until it ends or must wait for a person.

The script gets all its events from the journal, and each new response is appended there. So a replay is the same loop,
with a journal that is not empty. Calls that have no response after the replay are then made for real.
"""

import asyncio
import functools
import hashlib
import logging
from collections.abc import Awaitable, Iterator
from itertools import compress
from typing import Any, Protocol

import msgspec

from specseek.access import Caller
from specseek.errors import ConflictError, Failure, InputError, LimitError, SpecseekError
from specseek.gateway import Gateway, PreparedRequest, response_text
from specseek.runs.journal import Grant, Step
from specseek.runs.outcomes import ended, paused
from specseek.runs.precision import Precision
from specseek.runs.requests import Requests, Respond
from specseek.runs.run import Run, Stop
from specseek.sandbox import Ending, HostCall, Sandbox, SandboxPool, unreadable
from specseek.spec import decode_exact

logger = logging.getLogger(__name__)

SUSPENDED = Failure("suspended", "The service is stopping.", "Poll the run: it resumes in another process.")


class Host(Protocol):
    """What a script can call, apart from `request`."""

    def names(self, caller: Caller, code: str) -> dict[str, Any]:
        """The APIs, globals and recipes that the sandbox is to define."""

    async def answer(self, caller: Caller, kind: str, arguments: bytes) -> Any:
        """A `SpecseekError` is thrown in the script."""


class _ApiArgument(msgspec.Struct):
    api: str


class _RequestArguments(_ApiArgument):
    call: dict[str, Any]


class _Reply(msgspec.Struct):
    status: int
    headers: dict[str, str]
    body: msgspec.Raw


class _Event(msgspec.Struct):
    value: _Reply | None = None


class Player:
    def __init__(self, run: Run, gateway: Gateway, sandboxes: SandboxPool, host: Host) -> None:
        self._run, self._gateway, self._sandboxes, self._host = run, gateway, sandboxes, host
        # In a journal of version 1, the numbers in the code were rounded, and the approval is for those rounded values.
        self._precision = Precision(run.state.code if run.state.version > 1 else "", run.steps)
        self._requests = Requests(run, gateway)
        self._why_stale: dict[str, str] = {}  # by fingerprint
        self._unanswered: dict[int, HostCall] = {}
        self._answered: list[tuple[str, Step]] = []  # each with its API
        self._new_calls: list[HostCall] = []  # made by the script, and not started yet
        self._held: dict[int, PreparedRequest] = {}  # waiting for approval
        self._tasks: set[asyncio.Task[None]] = set()
        self._calls = 0

    async def play(self) -> Stop:
        """When the script stops, this waits for the writes in progress and cancels all other work."""
        run = self._run
        seconds = run.limits.background_seconds if run.state.background else run.limits.wall_seconds
        script = asyncio.create_task(self._play())
        ends: list[asyncio.Future[Any]] = [script, run.halted]
        await asyncio.wait(ends, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        outcome: Ending | Grant
        if run.halted.done():
            outcome = Ending(error=run.halted.result())
        elif script.done():
            outcome = Ending(error=_failure_of(error)) if (error := script.exception()) else script.result()
        else:
            advice = "Do less in one run." if run.state.background else "Do less, or run it in the background."
            outcome = Ending(error=Failure("time_limit", f"The run passed its limit of {seconds:g} s.", advice))
        if isinstance(outcome, Ending) and outcome.error:
            run.halt(outcome.error)  # stops a write that is recorded but not yet sent
        unfinished = [task for task in (script, *self._tasks) if not task.done()]
        for task in set(unfinished) - self._requests.committed:
            task.cancel()
        await asyncio.gather(*unfinished, return_exceptions=True)
        if isinstance(outcome, Grant):
            why_again = self._why_stale.get(outcome.fingerprint, "")
            return paused(run, outcome, why_again=why_again, advice=self._held[min(self._held)].decision.advice)
        if outcome.error is SUSPENDED:
            return Stop(run.snapshot("running"))
        try:
            return await ended(run, outcome, self._precision)
        except (msgspec.DecodeError, RecursionError) as error:
            return await ended(run, Ending(error=Failure.of(unreadable(error))), self._precision)

    async def _play(self) -> Ending | Grant:
        run, state, reviewer = self._run, self._run.state, self._requests.reviewer
        if state.grants:  # check them before any write, or a plan's first write would invalidate its second
            reasons = await asyncio.gather(*map(reviewer.why_stale, state.grants))
            self._why_stale = {grant.fingerprint: why for grant, why in zip(state.grants, reasons, strict=True) if why}
            run.drop_grants(list(compress(state.grants, reasons)))
        if not run.steps:
            opening = {name: getattr(state, name) for name in ("version", "code", "seed", "dry_run")}
            opening |= {"log_chars": run.limits.max_log_chars, **self._host.names(run.caller, state.code)}
            run.journal({"run": opening})
        sandbox = await self._sandboxes.take(run.limits)
        try:
            if ending := await self._feed(sandbox):
                return ending
        finally:
            self._sandboxes.give_back(sandbox)
        number = min(self._held)
        await self._gateway.accounts.require(self._held[number])
        run.mark_pause(number, _digest(self._unanswered[number]))
        return await reviewer.propose(self._held[number], await reviewer.look(self._held[number]))

    async def _feed(self, sandbox: Sandbox) -> Ending | None:
        """Returns how the script ended, or None if it cannot continue without an approval."""
        steps, replayed, position, timer = self._run.steps, len(self._run.steps), 0, None
        while True:
            if position >= replayed and self._new_calls:
                await self._run.stored.wait()
                await self._gateway.apis.catch_up()
                self._start_calls()
            if position == len(steps):
                if self._held and not self._tasks:
                    return None
                await self._wait(timer)
                continue
            step, position = steps[position], position + 1
            if step.call and not ((call := self._unanswered.get(step.call)) and _digest(call) == step.digest):
                raise _diverged()
            if step.event == msgspec.Raw(b"null"):
                continue
            if (answered := self._unanswered.pop(step.call, None)) and answered.kind == "request":
                self._answered.append((decode_exact(answered.arguments, _ApiArgument).api, step))
            turn = await sandbox.turn(bytes(step.event))
            self._run.log(turn.logs)
            self._keep(turn.calls)
            if turn.end and position < replayed and not turn.end.error:
                raise _diverged()
            if turn.end:
                return turn.end
            timer = turn.timer

    def _keep(self, calls: list[HostCall]) -> None:
        for call in calls:
            self._calls += 1
            if call.id != self._calls:
                raise _diverged()
            self._unanswered[call.id] = call
        if self._calls > (most := self._run.limits.max_requests):
            reason = f"The script made more than {most} requests and other calls."
            raise LimitError(
                "request_limit", reason, "Ask for larger pages, or split the work into several runs with `state`."
            )
        self._new_calls += calls

    async def _wait(self, timer: float | None) -> None:
        self._run.signal.clear()
        try:
            async with asyncio.timeout(None if timer is None else max(timer - self._run.elapsed, 0) / 1000):
                await self._run.signal.wait()
        except TimeoutError:
            self._run.journal({})

    def _start_calls(self) -> None:
        calls, self._new_calls = self._new_calls, []
        for call in (call for call in calls if call.id in self._unanswered):  # the journal has answered the others
            answer = functools.partial(self._answer, call)
            work = self._request(call, answer) if call.kind == "request" else self._ask_host(call, answer)
            if isinstance(work, PreparedRequest):
                self._held[call.id] = work
            elif work:
                self._tasks.add(task := asyncio.ensure_future(work))
                task.add_done_callback(self._finished)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._run.signal.set()
        if not task.cancelled() and (error := task.exception()):
            self._run.halt(_failure_of(error))

    def _answer(self, call: HostCall, outcome: Any) -> None:
        self._run.journal({"error" if isinstance(outcome, Failure) else "value": outcome}, call.id, _digest(call))

    def _request(self, call: HostCall, answer: Respond) -> Awaitable[None] | PreparedRequest | None:
        asked = decode_exact(call.arguments, _RequestArguments)
        try:
            prepared = self._prepare(asked.api, self._precision.restored_call(asked.call))
        except SpecseekError as error:
            self._requests.refuse(asked.api, asked.call, Failure.of(error))
            answer(Failure.of(error))
            return None
        return self._requests.start(prepared, answer)

    def _prepare(self, api: str, call: dict[str, Any]) -> PreparedRequest:
        run, prepare = self._run, self._gateway.prepare
        try:
            return prepare(run.caller, api, call, self._responses_of(api))
        except InputError:
            # The process that asked for approval has validated this request, perhaps with responses that this one
            # lacks.
            again = prepare(run.caller, api, call, was_checked=True) if run.state.grants else None
            if again and any(grant.fingerprint == again.fingerprint for grant in run.state.grants):
                return again
            raise

    def _responses_of(self, api: str) -> Iterator[bytes]:
        for step in (step for source, step in reversed(self._answered) if source == api):
            if reply := msgspec.json.decode(step.event, type=_Event).value:
                yield response_text(reply.status, reply.headers, reply.body)

    async def _ask_host(self, call: HostCall, answer: Respond) -> None:
        arguments = bytes(call.arguments)
        try:
            if call.kind == "state":
                arguments = msgspec.json.encode(self._precision.restored_call(decode_exact(arguments, dict)))
            answer(await self._host.answer(self._run.caller, call.kind, arguments))
        except SpecseekError as error:
            answer(Failure.of(error))


def _digest(call: HostCall) -> str:
    return hashlib.sha256(call.kind.encode() + bytes(call.arguments)).hexdigest()[:32]


def _diverged() -> ConflictError:
    reason = "In replay, the script made different calls than before, so the run cannot resume."
    return ConflictError("replay_diverged", reason, "`writes` lists what it had changed. Run the rest as a new script.")


def _failure_of(error: BaseException) -> Failure:
    if isinstance(error, SpecseekError):
        return Failure.of(error)
    if isinstance(error, msgspec.DecodeError):
        return Failure.of(unreadable(error))
    logger.error("A run failed unexpectedly", exc_info=error)
    return Failure("internal_error", f"specseek failed with {type(error).__name__}.", "Please report this as a bug.")
