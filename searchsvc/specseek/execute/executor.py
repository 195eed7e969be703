"""Runs a script, and returns its result within a token budget. The command line, HTTP and MCP all call this."""

import asyncio
import math
import secrets
import time
from collections.abc import Callable, Mapping
from typing import Any, Self

from msgspec.structs import replace

from specseek.access import Caller
from specseek.errors import InputError, LimitError
from specseek.execute.function_tools import TOOL_TOKENS, FunctionTool, function_tool, tool_script
from specseek.execute.recipes import Recipe
from specseek.execute.script_api import ScriptApi, SearchFunction
from specseek.gateway import Gateway, OnRequest
from specseek.runs import CANCELLED, POLL_SECONDS, Run, Runner, RunResult, RunState
from specseek.search import Hit, Searcher
from specseek.settings import MIN_RESULT_TOKENS, Config, ConfigWatch
from specseek.store import fit, fits, read_on, run_of

_CANCEL_SECONDS = 5


class Executor:
    """A script's failure is returned as a result with the status "error". Errors before the run starts are raised.

    `history` shows past and waiting runs. A service uses the executor with `async with`, and gives it a `ConfigWatch`.
    """

    def __init__(
        self,
        searcher: Searcher,
        config: Config | ConfigWatch,
        *,
        on_request: OnRequest | None = None,
        search: SearchFunction | None = None,
    ) -> None:
        self._searcher = searcher
        self.gateway = Gateway(searcher, config, on_request=on_request)
        self._script_api = ScriptApi(searcher, self.gateway, search)
        self.runner = Runner(self.gateway, self._script_api)
        self.history, self.database = self.runner.history, self.gateway.database

    async def __aenter__(self) -> Self:
        self.runner.serve()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self.runner.aclose()
        await self.gateway.aclose()

    async def execute(
        self,
        code: str,
        caller: Caller,
        *,
        dry_run: bool = False,
        read_only: bool = False,
        background: bool = False,
        idempotency_key: str | None = None,
        max_tokens: int | None = None,
        wait: float = math.inf,
        on_start: Callable[[str], None] = lambda _: None,
    ) -> RunResult:
        """If the run takes more than `wait` seconds, this returns `running` and the run continues.

        `on_start` is called with the run's id.
        """
        deadline = time.monotonic() + (0 if background else wait)
        await self._get_ready(caller)
        most = self.gateway.apis.config.execute.max_code_bytes
        if len(code) > most or len(code.encode(errors="replace")) > most:
            raise LimitError(
                "code_limit", f"The script is longer than {most} bytes.", "Split the work into several runs."
            )
        if not code.strip():
            raise InputError("code_empty", "The script is empty.", "Send JavaScript, such as an example from search.")
        is_durable = background or bool(idempotency_key)
        state = RunState(
            _valid_unicode(code), secrets.token_hex(16), dry_run, background, is_durable, read_only=read_only
        )
        begun = await self.runner.begin(caller, state, idempotency_key, on_start)
        run = begun if isinstance(begun, Run) else None
        try:
            return await self._within_budget(await self.runner.wait(begun.id, caller, deadline, run), max_tokens)
        except asyncio.CancelledError:
            if run and not is_durable:  # its caller has disconnected, and has no id to poll with
                run.halt(CANCELLED)
            raise

    def tool(self, hit: Hit | tuple[str, str, str], caller: Caller, *, max_tokens: int = TOOL_TOKENS) -> FunctionTool:
        """A hit, or an operation's API, method and path, as a function that a model can call."""
        operation = (hit.api, hit.method, hit.path) if isinstance(hit, Hit) else hit
        return function_tool(self._searcher, self.gateway.apis.permissions(caller), *operation, max_tokens)

    async def call_tool(
        self, name: str, arguments: Mapping[str, Any] | str, caller: Caller, **options: Any
    ) -> RunResult:
        """A run of one request, with the `options` of `execute`. The arguments may be JSON text, as models give it."""
        await self.gateway.apis.refresh()
        script = tool_script(self._searcher.index, self.gateway.apis.names(caller), name, arguments)
        return await self.execute(script, caller, **options)

    async def poll(
        self, run_id: str, caller: Caller, *, wait: float = 0, max_tokens: int | None = None, for_decision: bool = False
    ) -> RunResult:
        """The caller's own run, once it stops or after `wait` seconds. `for_decision` also waits for an approver."""
        deadline = time.monotonic() + wait
        asked = (await self.history.row(run_id, caller)).approval_id
        while for_decision and asked and time.monotonic() < deadline and not self.runner.is_closing:
            await asyncio.sleep(POLL_SECONDS)
            if (await self.history.row(run_id, caller)).approval_id != asked:
                break
        return await self._within_budget(await self.runner.wait(run_id, caller, deadline), max_tokens)

    async def read(self, handle: str, caller: Caller, *, max_tokens: int | None = None) -> RunResult:
        """Returns the part of a result that a handle from `cut` names. The script does not run again."""
        whole = await self.history.result(await self.history.row(run_of(handle), caller), caller)
        value, cuts = await asyncio.to_thread(read_on, whole.result, handle, self._budget(max_tokens))
        return _noting_cuts(RunResult(whole.run_id, whole.status, value, cut=cuts))

    async def cancel(self, run_id: str, caller: Caller) -> RunResult:
        """Stop a run, or withdraw its pending approval. A write that is in progress still finishes."""
        await self.history.visible_row(run_id, caller)
        await self.runner.cancel(run_id)
        return await self._within_budget(await self.runner.wait(run_id, caller, time.monotonic() + _CANCEL_SECONDS))

    async def approve(
        self, approval_id: str, approver: Caller, *, elicited: bool = False, wait: float = math.inf
    ) -> RunResult:
        """Resumes the run. With `elicited`, `approver` is the requester, whose MCP client has asked its user."""
        deadline = time.monotonic() + wait
        await self._get_ready(approver)
        approval, row = await self.history.decidable(approval_id, approver, elicited=elicited)
        run = await self.runner.approve(approval, row, _as_recorded(approver, elicited))
        return await self._within_budget(await self.runner.wait(row.id, approver, deadline, run))

    async def deny(self, approval_id: str, approver: Caller, *, reason: str = "", elicited: bool = False) -> RunResult:
        """End the run. The script cannot catch this, so it cannot try another way."""
        approval, row = await self.history.decidable(approval_id, approver, elicited=elicited)
        await self.runner.deny(approval, _as_recorded(approver, elicited), _valid_unicode(reason[:1000]))
        return await self.runner.wait(row.id, approver, 0)

    def recipes(self, caller: Caller) -> list[Recipe]:
        self._script_api.reload_recipes(caller)
        return list(self._script_api.recipes(caller).values())

    async def _get_ready(self, caller: Caller) -> None:
        await self.gateway.apis.refresh()
        self.gateway.apis.require_config(caller)
        self._script_api.reload_recipes(caller)

    def _budget(self, max_tokens: int | None) -> int:
        return max(max_tokens or self.gateway.apis.config.execute.result_tokens, MIN_RESULT_TOKENS)

    async def _within_budget(self, result: RunResult, max_tokens: int | None = None) -> RunResult:
        if result.status == "running":
            return replace(result, note="Still running. Poll this run for its result, or cancel it.")
        if fits(result.result, tokens := self._budget(max_tokens)):
            return result
        value, cuts = await asyncio.to_thread(fit, result.result, tokens, result.run_id)
        return _noting_cuts(replace(result, result=value, cut=cuts))


def _as_recorded(approver: Caller, elicited: bool) -> Caller:
    return replace(approver, known_as=f"{approver.name} (elicitation)") if elicited else approver


def _valid_unicode(text: str) -> str:
    return text.encode(errors="replace").decode()


def _noting_cuts(result: RunResult) -> RunResult:
    advice = "The result was truncated: `cut` says where. Use a handle from it to read more without running again."
    return replace(result, note=f"{result.note} {advice}".strip()) if result.cut else result
