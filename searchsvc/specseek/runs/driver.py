"""The runs that this process is driving: their number, their claims, and how they are handed back."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable

from msgspec.structs import replace
from sqlalchemy import Connection

from specseek.access import Caller
from specseek.errors import BusyError, Failure, SpecseekError
from specseek.runs import rows
from specseek.runs.facilities import Facilities
from specseek.runs.ledger import Ledger
from specseek.runs.places import Places
from specseek.runs.progress import Progress, Step
from specseek.runs.records import RunResult
from specseek.runs.run import SUSPENDED, Run, Stop, new_id
from specseek.settings.execute import ExecuteSettings
from specseek.store import Request, unpack

_QUEUE_SECONDS = 10
_RETRY_SECONDS = 600  # for how long the end of a run is kept, while the database is down

Saved = tuple[rows.RunRow, list[Step], list[Request]]


class Driven:
    """`stopped` gives None where the database has the answer, since the run is no longer this process's."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.stopped: asyncio.Future[RunResult | None] = asyncio.get_running_loop().create_future()


def load_saved(connection: Connection, run_id: str) -> Saved:
    return rows.load(connection, run_id), rows.steps_of(connection, run_id), rows.writes_of(connection, run_id)


class Driver:
    def __init__(self, facilities: Facilities, on_run: Callable[[RunResult], None] | None) -> None:
        self._facilities, self._on_run = facilities, on_run
        self._places = Places(lambda: self._limits.max_runs)
        self._tasks: set[asyncio.Task[None]] = set()
        self._closing = asyncio.Event()
        self.running: dict[str, Driven] = {}

    @property
    def _limits(self) -> ExecuteSettings:
        return self._facilities.config.execute

    @property
    def is_closing(self) -> bool:
        return self._closing.is_set()

    @contextlib.asynccontextmanager
    async def place(self, caller: Caller) -> AsyncIterator[str]:
        """Reserve room for a run, and give the claim under which to store it. Launching it keeps the room."""
        try:
            async with asyncio.timeout(_QUEUE_SECONDS):
                await self._places.take(caller)
        except TimeoutError:
            held, most = self._places.held[caller], self._limits.max_runs
            reason = f"{caller.name} has {held} runs under way, and all callers share {most} places."
            raise BusyError("too_many_runs", reason, "Try again in a moment, or cancel a run.") from None
        claim = new_id("claim")
        try:
            yield claim
        finally:
            if not any(driven.ledger.claim == claim for driven in self.running.values()):
                self._places.give_back(caller)

    def launch(self, ledger: Ledger) -> Driven:
        self.running[ledger.run_id] = driven = Driven(ledger)
        if self.is_closing:
            ledger.halt(rows.INTERRUPTED)
        self._tasks.add(task := asyncio.create_task(self._drive(driven)))
        task.add_done_callback(self._tasks.discard)
        return driven

    def resume(self, saved: Saved) -> Driven:
        """Carry on as the requester, whoever it was that approved."""
        row, steps, writes = saved
        progress: Progress = unpack(row.progress, Progress)
        ledger = Ledger(self._facilities, row.id, rows.caller_of(row), progress, row.owner, row.started_at)
        ledger.restore(steps, writes, row.apis.splitlines())
        return self.launch(ledger)

    async def take_over(self, run_id: str) -> None:
        """Carry on a run whose process has gone silent, unless another process is quicker."""

        def claim_if_due(connection: Connection, claim: str) -> Saved | None:
            if not rows.is_due(rows.settle(connection, run_id, self._limits)):
                return None
            rows.update(connection, run_id, owner=claim, due_at=time.time() + self._limits.lease_seconds)
            return load_saved(connection, run_id)

        row = await self._facilities.database.read(rows.load, run_id)
        caller = rows.caller_of(row)
        if self._places.has_room_for(caller) and not (self.is_closing or self._facilities.config_error):
            async with self.place(caller) as claim:
                if saved := await self._facilities.database.write(claim_if_due, claim):
                    self.resume(saved)

    def interrupt(self) -> list[RunResult]:
        """Cancel each run, and let no other start. Gives them as they stand, with the writes that are under way."""
        self._closing.set()
        for driven in self.running.values():
            driven.ledger.halt(rows.CANCELLED)
        return [driven.ledger.snapshot("running") for driven in self.running.values()]

    async def aclose(self, *, suspend: bool) -> None:
        """With `suspend`, runs that can carry on elsewhere are left for that. The others end."""
        self._closing.set()
        for driven in self.running.values():
            driven.ledger.halt(SUSPENDED if suspend and driven.ledger.progress.durable else rows.INTERRUPTED)
        await asyncio.gather(*self._tasks)

    async def _drive(self, driven: Driven) -> None:
        ledger, result = driven.ledger, None
        heartbeat = asyncio.create_task(self._keep_claim(driven))
        try:
            stop = await Run(ledger, self._facilities).drive()
            try:
                result = await self._store(ledger, stop)
            except SpecseekError as error:
                failure = Failure.of(error)
                if ledger.progress.durable:
                    failure = replace(failure, action="Poll this run when the database is back, before you repeat it.")
                result = ledger.snapshot("error", error=stop.result.error or failure)
                self._tasks.add(retry := asyncio.create_task(self._store_later(ledger, stop, result)))
                retry.add_done_callback(self._tasks.discard)
        finally:
            if self.running.get(ledger.run_id) is driven:
                del self.running[ledger.run_id]
            self._places.give_back(ledger.caller)
            driven.stopped.set_result(result)
            await heartbeat
        if result and result.status != "running" and self._on_run:
            self._on_run(result)

    async def _store(self, ledger: Ledger, stop: Stop) -> RunResult | None:
        if stop.result.status == "running":
            await ledger.release()
            return stop.result
        return stop.result if await ledger.close(stop.result, stop.audited, stop.approval) else None

    async def _store_later(self, ledger: Ledger, stop: Stop, told: RunResult) -> None:
        """The outcomes of its writes are known here alone, so they are worth several tries."""
        if stop.approval:  # its caller never learnt the id
            stop = Stop(told, replace(told, logs=[]))
        deadline = time.monotonic() + _RETRY_SECONDS
        while time.monotonic() < deadline and not self._closing.is_set():
            await asyncio.sleep(0.5)
            with contextlib.suppress(SpecseekError):
                await self._store(ledger, stop)
                return

    async def _keep_claim(self, driven: Driven) -> None:
        """Each save also shows whether the run was cancelled from another process."""
        while not (await asyncio.wait([driven.stopped], timeout=min(1, self._limits.lease_seconds / 5)))[0]:
            with contextlib.suppress(SpecseekError):  # a write would be refused by its own save
                await driven.ledger.save()
