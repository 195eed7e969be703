"""The one facade that the command line, HTTP and MCP call."""

import asyncio
import contextlib
import hashlib
import logging
import math
import secrets
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, get_args

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, exc

from specseek.access import Caller, Permissions, holder_of
from specseek.errors import ConflictError, InputError, LimitError, NotFoundError, SpecseekError
from specseek.execute.recipes import load_recipes
from specseek.gateway import Gateway
from specseek.runs import (
    Approval,
    Driven,
    Driver,
    Facilities,
    Ledger,
    Progress,
    Recipe,
    RequestEvent,
    RunDetail,
    RunResult,
    RunSummary,
    Saved,
    Status,
    approvals,
    history,
    load_saved,
    new_id,
    rows,
    sweep,
)
from specseek.sandbox import ChildPool
from specseek.settings import Config
from specseek.settings.execute import MIN_RESULT_TOKENS, ExecuteSettings
from specseek.settings.watch import ConfigWatch
from specseek.store import Database, SharedCounter, Tokens, truncation, unpack

if TYPE_CHECKING:
    from specseek.search import Answer, Searcher

logger = logging.getLogger(__name__)

_SPARE_CHILDREN = 4
_POLL_SECONDS = 0.2
_CANCEL_SECONDS = 5


class Executor:
    """A script's failure is a result with the status "error". What is refused before a run exists is raised.

    Given a `ConfigWatch`, it follows the config's file.
    """

    def __init__(
        self,
        searcher: "Searcher",
        config: Config | ConfigWatch,
        *,
        on_request: Callable[[RequestEvent], None] | None = None,
        on_run: Callable[[RunResult], None] | None = None,
        on_search: "Callable[[str, Answer], None] | None" = None,
    ) -> None:
        watch, config = (config, config.config) if isinstance(config, ConfigWatch) else (None, config)
        self.database = Database(config)
        self.tokens = Tokens(self.database)
        gateway = Gateway(config, rate_counter=SharedCounter(self.database))
        parts = self.database, gateway, ChildPool(config.execute), load_recipes(config)
        self._facilities = Facilities(config, searcher, *parts, on_request, on_search, watch)
        self._driver = Driver(self._facilities, on_run)
        self._sweeper: asyncio.Task[None] | None = None
        self._sandbox_limits = config.execute
        self._retiring: set[asyncio.Task[None]] = set()

    @property
    def _config(self) -> Config:
        return self._facilities.config

    @property
    def _limits(self) -> ExecuteSettings:
        return self._config.execute

    async def start(self) -> None:
        """For a service: keep sandboxes ready, expire old records, and carry on the runs of replicas that died."""
        with contextlib.suppress(SpecseekError):
            self._facilities.children.keep_ready(_SPARE_CHILDREN)
        self._sweeper = asyncio.create_task(self._keep_sweeping())

    async def aclose(self) -> None:
        if self._sweeper:
            self._sweeper.cancel()
            await asyncio.gather(self._sweeper, return_exceptions=True)
        await self._driver.aclose(suspend=self._sweeper is not None)
        await asyncio.gather(self._facilities.children.aclose(), *self._retiring)
        await self._facilities.gateway.aclose()
        self.database.close()

    async def hand_over(self) -> None:
        """For a service that is stopping: end or suspend each run, while its caller can still be told."""
        await self._driver.aclose(suspend=True)

    def interrupt(self) -> list[RunResult]:
        """For a command that got a signal: cancel the runs of this process, and end each wait for one elsewhere."""
        return self._driver.interrupt()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def catch_up(self) -> None:
        """Take up a changed config. New runs then get new sandboxes, since those start with their limits."""
        await self._facilities.catch_up()
        if self._limits == self._sandbox_limits:
            return
        old, using = self._facilities.children, [driven.stopped for driven in self._driver.running.values()]

        async def retire() -> None:
            if using:
                await asyncio.wait(using)
            await old.aclose()

        self._retiring.add(task := asyncio.create_task(retire()))
        task.add_done_callback(self._retiring.discard)
        self._sandbox_limits, self._facilities.children = self._limits, ChildPool(self._limits)
        self._facilities.children.keep_ready(_SPARE_CHILDREN)

    async def execute(
        self,
        code: str,
        caller: Caller,
        *,
        dry_run: bool = False,
        background: bool = False,
        idempotency_key: str | None = None,
        max_tokens: int | None = None,
        wait: float = math.inf,
        on_start: Callable[[str], None] = lambda _: None,
    ) -> RunResult:
        """A run that outlasts `wait` seconds goes on, and is answered as `running`. `on_start` is told its id."""
        deadline = time.monotonic() + (0 if background else wait)
        await self._get_ready(caller)
        source, tokens = self._checked(code), self._budget(max_tokens)
        key = _digest(holder_of(caller), idempotency_key) if idempotency_key else None
        progress = Progress(source, secrets.token_hex(16), dry_run, background, durable=background or bool(key))
        identity = {"idempotency_key": key, "code_hash": _digest(source, str(dry_run)) if key else ""}
        try:
            async with self._driver.place(caller) as claim:
                ledger = Ledger(self._facilities, new_id("run"), caller, progress, claim, time.time())
                driven = self._driver.launch(ledger)  # the script compiles while its run is being stored
            on_start(ledger.run_id)
            await ledger.open(identity)
        except exc.IntegrityError:
            first = await self.database.read(rows.with_key, key or "")
            if not first or first.code_hash != identity["code_hash"]:
                reason = "This idempotency key was used for another script."
                raise ConflictError("idempotency_conflict", reason, "Use a new key for each new script.") from None
            on_start(first.id)
            return await self.poll(first.id, caller, wait=deadline - time.monotonic(), max_tokens=tokens)
        try:
            return await self._follow(ledger.run_id, caller, deadline - time.monotonic(), tokens, driven)
        except asyncio.CancelledError:
            if not progress.durable:  # its caller has left, and has no id to come back with
                ledger.halt(rows.CANCELLED)
            raise

    async def poll(self, run_id: str, caller: Caller, *, wait: float = 0, max_tokens: int | None = None) -> RunResult:
        """One's own run as it stands, after waiting up to `wait` seconds for it to stop."""
        return await self._follow(run_id, caller, wait, self._budget(max_tokens), own_only=True)

    async def wait_for_news(self, run_id: str, caller: Caller, wait: float, max_tokens: int | None = None) -> RunResult:
        """As `poll`, but a run that waits for a person already is waited for too, until it next stops."""
        deadline = time.monotonic() + wait
        asked = (await self._row(run_id, caller, own_only=True)).approval_id if wait > 0 else None
        while asked and time.monotonic() < deadline and not self._driver.is_closing:
            await asyncio.sleep(_POLL_SECONDS)
            if (await self._row(run_id, caller, own_only=True)).approval_id != asked:
                break
        return await self.poll(run_id, caller, wait=deadline - time.monotonic(), max_tokens=max_tokens)

    async def read(self, handle: str, caller: Caller, *, max_tokens: int | None = None) -> RunResult:
        """The part of a result that a cut's handle names. Nothing runs again."""
        tokens, run_id = self._budget(max_tokens), truncation.run_of(handle)
        row = await self._row(run_id, caller, own_only=True)

        def read_on() -> RunResult:
            whole = _stored_result(row)
            value, cuts = truncation.read_on(whole.result, handle, tokens)
            return _noting_cuts(RunResult(run_id, whole.status, value, cut=cuts))

        return await asyncio.to_thread(read_on)

    async def cancel(self, run_id: str, caller: Caller) -> RunResult:
        """Stop a run, or withdraw what it has asked for. A write that is under way still finishes."""

        def request(connection: Connection) -> None:
            history.visible_run(connection, self._config, caller, run_id)
            rows.request_cancel(connection, rows.load(connection, run_id, lock=True))
            rows.settle(connection, run_id, self._limits)

        self._require_database(rows.unknown_run(run_id))
        await self.database.write(request)
        if driven := self._driver.running.get(run_id):
            driven.ledger.halt(rows.CANCELLED)
        return await self._follow(run_id, caller, _CANCEL_SECONDS, self._limits.result_tokens)

    async def runs(self, caller: Caller, *, limit: int = 50, status: str | None = None) -> list[RunSummary]:
        """The newest first."""
        if status and status not in get_args(Status):
            raise InputError("usage", f"There is no status {status[:40]!r}.", f"Use {', '.join(get_args(Status))}.")
        if not self.database.exists:
            return []
        return await self.database.read(history.list_runs, self._config, caller, limit, status)

    async def show(self, run_id: str, caller: Caller) -> RunDetail:
        await self._row(run_id, caller)
        return await self.database.read(history.show_run, self._config, caller, run_id)

    async def approvals(self, caller: Caller) -> list[Approval]:
        """The open ones that this caller may decide, oldest first."""
        return await self.database.read(history.pending_approvals, self._config, caller) if self.database.exists else []

    async def approval(self, approval_id: str, caller: Caller) -> Approval:
        self._require_database(approvals.unknown_approval(approval_id))
        return await self.database.read(history.visible_approval, self._config, caller, approval_id)

    async def approve(
        self, approval_id: str, approver: Caller, *, elicited: bool = False, wait: float | None = None
    ) -> RunResult:
        """Carry the run on. With `elicited`, `approver` is the requester, and the person at its client has decided."""
        deadline = time.monotonic() + (math.inf if wait is None else wait)
        await self._get_ready(approver)
        approval, row, name = await self._decidable(approval_id, approver, elicited)
        self._check_sendable(row)

        def grant(connection: Connection, claim: str) -> Saved:
            approvals.approve(connection, approval, name, claim, self._limits)
            return load_saved(connection, row.id)

        async with self._driver.place(rows.caller_of(row)) as claim:
            driven = self._driver.resume(await self.database.write(grant, claim))
        return await self._follow(row.id, approver, deadline - time.monotonic(), self._limits.result_tokens, driven)

    async def deny(self, approval_id: str, approver: Caller, *, reason: str = "", elicited: bool = False) -> RunResult:
        """End the run. The script cannot catch this, so it cannot try another way."""
        approval, row, name = await self._decidable(approval_id, approver, elicited)
        await self.database.write(approvals.deny, approval, name, _clean(reason[:1000]), self._limits)
        return await self._follow(row.id, approver, 0, self._limits.result_tokens)

    def recipes(self, caller: Caller) -> list[Recipe]:
        self._load_recipes(caller)
        return list(self._facilities.recipes_for(caller).values())

    async def tidy(self) -> list[str]:
        """Expire what is old, and end runs that cannot carry on. Gives the stalled runs of tokens, which can."""
        return await sweep(self.database, self._limits, self._driver.running) if self.database.exists else []

    async def _get_ready(self, caller: Caller) -> None:
        await self._facilities.current_index()
        await self.catch_up()
        self._facilities.require_config(caller)
        self._load_recipes(caller)

    def _load_recipes(self, caller: Caller) -> None:
        try:
            if self._facilities.watch:
                self._facilities.recipes = load_recipes(self._config)
        except SpecseekError as error:
            logger.warning("%s", error)
            raise Permissions(self._config, caller).told(error) from None

    async def _keep_sweeping(self) -> None:
        while True:
            try:
                await self.catch_up()
                for run_id in await self.tidy():
                    await self._driver.take_over(run_id)
            except SpecseekError as error:
                logger.debug("Sweep skipped: %s", error.reason)
            except Exception:
                logger.exception("The sweep of runs failed")
            await asyncio.sleep(self._limits.lease_seconds / 3)

    async def _follow(
        self,
        run_id: str,
        caller: Caller,
        wait: float,
        tokens: int,
        driven: Driven | None = None,
        *,
        own_only: bool = False,
    ) -> RunResult:
        """The run's result once it stops, here or in another process, or its state after `wait` seconds."""
        deadline = time.monotonic() + wait
        while True:
            if driven:
                left = deadline - time.monotonic()
                await asyncio.wait([driven.stopped], timeout=None if math.isinf(left) else max(left, 0))
                result = driven.stopped.result() if driven.stopped.done() else driven.ledger.snapshot("running")
                if result and driven.ledger.caller == caller:
                    return await _within(result, tokens)
                if result and result.error and result.error.code == "database_unavailable":
                    return replace(result, logs=[])
            row = await self._row(run_id, caller, own_only=own_only)
            if rows.is_due(row) and history.is_own(row, caller) and run_id not in self._driver.running:
                await self._driver.take_over(run_id)
            if row.status != "running" or time.monotonic() >= deadline or self._driver.is_closing:
                return await _within(await self._result_for(caller, row), tokens)
            if not (driven := self._driver.running.get(run_id)):
                await asyncio.sleep(_POLL_SECONDS)

    async def _row(self, run_id: str, caller: Caller, *, own_only: bool = False) -> Any:
        self._require_database(rows.unknown_run(run_id))
        row = await self.database.read(rows.load, run_id)
        if own_only and not history.is_own(row, caller):
            raise rows.unknown_run(run_id)
        if rows.is_due(row) and run_id not in self._driver.running:
            return await self.database.write(rows.settle, run_id, self._limits)
        return row

    async def _result_for(self, caller: Caller, row: Any) -> RunResult:
        """The caller's own result, or else what the audit lets another person see of it."""
        result = await asyncio.to_thread(_stored_result, row)
        if history.is_own(row, caller):
            return result
        if not history.may_see(self._config, caller, row):
            return RunResult(row.id, result.status)
        shown = await self.database.read(history.show_run, self._config, caller, row.id)
        return replace(result, result=shown.result, logs=shown.logs, error=shown.error)

    async def _decidable(self, approval_id: str, approver: Caller, elicited: bool) -> tuple[Approval, Any, str]:
        self._require_database(approvals.unknown_approval(approval_id))
        approval, row = await self.database.read(history.decidable, self._config, approver, approval_id, elicited)
        return approval, row, f"{approver.name} (elicitation)" if elicited else approver.name

    def _check_sendable(self, row: Any) -> None:
        """A process with the wrong index, config or environment must not use the approval up."""
        facilities, requester = self._facilities, rows.caller_of(row)
        for grant in unpack(row.progress, Progress).proposed:
            prepared = facilities.prepare(requester, grant.api, grant.call)
            if prepared.decision.policy == "deny":
                raise prepared.decision.error()
            facilities.gateway.check_credentials(prepared, requester)

    def _require_database(self, missing: NotFoundError) -> None:
        if not self.database.exists:
            raise missing

    def _checked(self, code: str) -> str:
        most = self._limits.max_code_bytes
        if len(code) > most or len(code.encode(errors="replace")) > most:
            raise LimitError("code_limit", f"The script is longer than {most} bytes.", "Split the work over runs.")
        if not code.strip():
            raise InputError("code_empty", "The script is empty.", "Send JavaScript, such as an example from search.")
        return _clean(code)

    def _budget(self, max_tokens: int | None) -> int:
        return max(max_tokens or self._limits.result_tokens, MIN_RESULT_TOKENS)


def _clean(text: str) -> str:
    return text.encode(errors="replace").decode()


def _digest(*parts: str) -> str:
    return hashlib.sha256(msgspec.json.encode([_clean(part) for part in parts])).hexdigest()


def _stored_result(row: Any) -> RunResult:
    if row.result is None and row.status == "running":
        return RunResult(row.id, "running")
    if row.result is None:
        action = f"`specseek runs show {row.id}` has its redacted record."
        raise NotFoundError("result_expired", f"The result of {row.id} is no longer kept.", action)
    result: RunResult = unpack(row.result, RunResult)
    if (result.status, result.approval_id) == (row.status, row.approval_id):
        return result
    # Its approval has been decided, or has lapsed, since this was stored.
    if row.status == "running":
        return RunResult(row.id, "running", logs=result.logs, writes=result.writes)
    return replace(result, approval_id=None, note="The plan is no longer open.")


async def _within(result: RunResult, tokens: int) -> RunResult:
    if result.status == "running":
        return replace(result, note="Still running. Poll this run for its result, or cancel it.")
    if truncation.fits(result.result, tokens):
        return result
    value, cuts = await asyncio.to_thread(truncation.fit, result.result, tokens, result.run_id)
    return _noting_cuts(replace(result, result=value, cut=cuts))


def _noting_cuts(result: RunResult) -> RunResult:
    advice = "The result was cut to fit: `cut` says where. Read on with a handle from it; nothing runs again."
    return replace(result, note=f"{result.note} {advice}".strip()) if result.cut else result
