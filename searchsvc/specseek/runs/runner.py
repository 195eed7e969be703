"""The runs that this process executes: starting them, renewing their leases, waiting for them and releasing them."""

import asyncio
import contextlib
import hashlib
import logging
import math
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, exc

from specseek.access import Caller
from specseek.errors import BusyError, ConflictError, Failure, SpecseekError
from specseek.gateway import Gateway
from specseek.runs import approvals, rows
from specseek.runs.history import History
from specseek.runs.journal import RunState, Step
from specseek.runs.records import Approval, RunResult
from specseek.runs.replay import SUSPENDED, Host, Player
from specseek.runs.rows import RunRow
from specseek.runs.run import Run, Stop
from specseek.runs.slots import Slots
from specseek.runs.upkeep import sweep
from specseek.sandbox import SandboxPool
from specseek.settings import ExecuteSettings
from specseek.store import RequestRecord, new_id

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.2

_SPARE_SANDBOXES = 4
_QUEUE_SECONDS = 10
_RETRY_SECONDS = 600  # how long to keep retrying to save a run's end while the database is down


class Runner:
    def __init__(self, gateway: Gateway, host: Host) -> None:
        self._gateway, self._database, self._host = gateway, gateway.database, host
        self._sandboxes = SandboxPool(self._limits)
        self._slots = Slots(lambda: self._limits.max_runs)
        self._tasks: set[asyncio.Task[None]] = set()
        self._sweeper: asyncio.Task[None] | None = None
        self._running: dict[str, Run] = {}
        self.is_closing = False
        self.history = History(gateway, self._running)

    @property
    def _limits(self) -> ExecuteSettings:
        return self._gateway.apis.config.execute

    def serve(self) -> None:
        """For a service: keep sandboxes ready, expire old records, and resume the runs of replicas that died."""
        self._sandboxes.keep_ready(_SPARE_SANDBOXES)
        self._sweeper = asyncio.create_task(self._keep_sweeping())

    async def begin(
        self, caller: Caller, state: RunState, key: str | None, on_start: Callable[[str], None]
    ) -> Run | RunRow:
        """Starts a run. If the idempotency key was used before, it returns the earlier run's row instead."""
        # Before the database's revision 0002, a key was hashed with the caller's name and role.
        owners = caller.id, msgspec.json.encode([caller.name, caller.role]).decode()
        keys = [_digest(owner, key) for owner in owners] if key else []
        code_hash = _digest(state.code, str(state.dry_run), *["read-only"] * state.read_only) if key else ""
        while not (first := await self._database.read(rows.with_key, caller, keys) if key else None):
            async with self._lease(caller) as lease:
                row = RunRow(
                    id=new_id("run"),
                    caller=caller.name,
                    role=caller.role,
                    holder=caller.id,
                    idempotency_key=keys[0] if key else None,
                    code_hash=code_hash,
                    dry_run=state.dry_run,
                    started_at=time.time(),
                    owner=lease,
                    due_at=time.time() + self._limits.lease_seconds,
                )
                run = self._launch(Run(self._gateway, row, state, [], []))  # it compiles while it is being stored
            on_start(run.id)
            with contextlib.suppress(exc.IntegrityError):  # another process was quicker with this key
                await run.insert()
                return run
        if first.code_hash != code_hash:
            reason = "This idempotency key was used for another script."
            raise ConflictError("idempotency_conflict", reason, "Use a new key for each new script.")
        on_start(first.id)
        return first

    async def approve(self, approval: Approval, row: RunRow, approver: Caller) -> Run | None:
        """Resume the run in this process, as its requester."""
        # A process with the wrong index, config or secrets must not consume the approval.
        for grant in row.state().proposed:
            prepared = self._gateway.prepare(row.requester, grant.api, grant.options, was_checked=True)
            self._gateway.check_sendable(prepared)
            await self._gateway.accounts.require(prepared)
        grant_all = partial(approvals.approve, approval=approval, approver=approver, limits=self._limits)
        return await self._resume(row, grant_all)

    async def deny(self, approval: Approval, approver: Caller, reason: str) -> None:
        await self._database.write(approvals.deny, approval, approver, reason, self._limits)

    async def cancel(self, run_id: str) -> None:
        await self._database.write(rows.cancel, run_id, self._limits)
        if run := self._running.get(run_id):
            run.halt(rows.CANCELLED)

    async def wait(self, run_id: str, caller: Caller, deadline: float, run: Run | None = None) -> RunResult:
        """The run's result once it stops, here or in another process, or its status at `deadline`."""
        while True:
            if run:
                left = deadline - time.monotonic()
                await asyncio.wait([run.stopped], timeout=None if math.isinf(left) else max(left, 0))
                result = run.stopped.result() if run.stopped.done() else run.snapshot("running")
                if result and run.caller.id == caller.id:
                    return result
                if result and result.error and result.error.code == "database_unavailable":
                    return replace(result, logs=[])
            row = await self.history.row(run_id)
            if row.is_due and row.holder == caller.id and run_id not in self._running:
                await self._take_over(row)
            if row.status != "running" or time.monotonic() >= deadline or self.is_closing:
                return await self.history.result(row, caller)
            if not (run := self._running.get(run_id)):
                await asyncio.sleep(POLL_SECONDS)

    def interrupt(self) -> list[RunResult]:
        """For a command that got a signal: cancel each run here, and end each wait.

        Returns the runs' current status.
        """
        self.is_closing = True
        for run in self._running.values():
            run.halt(rows.CANCELLED)
        return [run.snapshot("running") for run in self._running.values()]

    async def stop_runs(self) -> None:
        """A service leaves resumable runs for another process to resume. All other runs end."""
        self.is_closing = True
        for run in self._running.values():
            run.halt(SUSPENDED if self._sweeper and run.state.durable else rows.INTERRUPTED)
        await asyncio.gather(*self._tasks)

    async def aclose(self) -> None:
        if self._sweeper:
            self._sweeper.cancel()
            await asyncio.gather(self._sweeper, return_exceptions=True)
        await self.stop_runs()
        await self._sandboxes.aclose()

    @contextlib.asynccontextmanager
    async def _lease(self, caller: Caller) -> AsyncIterator[str]:
        """Takes a slot for a run, and yields a new lease id. The slot is released unless the run is launched."""
        try:
            async with asyncio.timeout(_QUEUE_SECONDS):
                await self._slots.take(caller)
        except TimeoutError:
            held, most = self._slots.held[caller.id], self._limits.max_runs
            reason = f"{caller.name} has {held} runs in progress, and all callers share {most} slots."
            raise BusyError("too_many_runs", reason, "Try again in a moment, or cancel a run.") from None
        lease = new_id("lease")
        try:
            yield lease
        finally:
            if not any(run.row.owner == lease for run in self._running.values()):
                self._slots.give_back(caller)

    async def _resume(self, row: RunRow, take_lease: Callable[[Connection, str], None]) -> Run | None:
        def load(connection: Connection, lease: str) -> tuple[RunRow, RunState, list[Step], list[RequestRecord]] | None:
            take_lease(connection, lease)
            if (leased := rows.load(connection, row.id)).owner != lease:
                return None
            return leased, leased.state(), rows.steps_of(connection, row.id), rows.writes_of(connection, row.id)

        async with self._lease(row.requester) as lease:
            if not (saved := await self._database.write(load, lease)):
                return None
            run = Run(self._gateway, *saved)
            run.stored.set()
            return self._launch(run)

    async def _take_over(self, row: RunRow) -> None:
        """Resume a run whose lease has expired, unless another process takes it first."""

        def take_if_due(connection: Connection, lease: str) -> None:
            if rows.settle(connection, row.id, self._limits).is_due:
                rows.update(connection, row.id, owner=lease, due_at=time.time() + self._limits.lease_seconds)

        if self._slots.has_room_for(row.requester) and not (self.is_closing or self._gateway.apis.config_error):
            await self._resume(row, take_if_due)

    async def _keep_sweeping(self) -> None:
        while True:
            try:
                await self._gateway.apis.catch_up()
                for row in await sweep(self._database, self._limits, self._running):
                    await self._take_over(row)
            except SpecseekError as error:
                logger.debug("Sweep skipped: %s", error.reason)
            except Exception:
                logger.exception("The sweep of runs failed")
            await asyncio.sleep(self._limits.lease_seconds / 3)

    def _launch(self, run: Run) -> Run:
        self._running[run.id] = run
        if self.is_closing:
            run.halt(rows.INTERRUPTED)
        self._spawn(self._drive(run))
        return run

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _drive(self, run: Run) -> None:
        heartbeat, result = asyncio.create_task(self._keep_lease(run)), None
        try:
            stop = await Player(run, self._gateway, self._sandboxes, self._host).play()
            try:
                result = stop.result if await run.release(stop) else None
            except SpecseekError as error:
                failure = Failure.of(error)
                if run.state.durable:
                    failure = replace(failure, action="Poll this run when the database is back, before you repeat it.")
                result = run.snapshot("error", error=stop.result.error or failure)
                # The caller never learns the id of an approval that was not stored, so the run must not wait for it.
                self._spawn(self._release_later(run, Stop(result, replace(result, logs=[])) if stop.approval else stop))
        finally:
            if self._running.get(run.id) is run:
                del self._running[run.id]
            self._slots.give_back(run.caller)
            run.stopped.set_result(result)
            await heartbeat

    async def _release_later(self, run: Run, stop: Stop) -> None:
        """Only this process knows the outcomes of the run's writes, so saving them is retried several times."""
        deadline = time.monotonic() + _RETRY_SECONDS
        while time.monotonic() < deadline and not self.is_closing:
            await asyncio.sleep(0.5)
            with contextlib.suppress(SpecseekError):
                await run.release(stop)
                return

    async def _keep_lease(self, run: Run) -> None:
        """Each save also shows whether the run was cancelled from another process."""
        while not (await asyncio.wait([run.stopped], timeout=min(1, self._limits.lease_seconds / 5)))[0]:
            with contextlib.suppress(SpecseekError):  # safe to ignore: each write does its own save first
                await run.save()


def _digest(*parts: str) -> str:
    return hashlib.sha256(msgspec.json.encode([part.encode(errors="replace").decode() for part in parts])).hexdigest()
