"""What the service does for a caller, independent of the protocol."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgspec

from specseek import execute
from specseek.access import Caller, Permissions, role_names, token_holder
from specseek.errors import DeniedError, NotFoundError, SpecseekError, UnavailableError
from specseek.freshness import State
from specseek.index import ApiRecord, unknown_api
from specseek.runs import RunResult
from specseek.search import Answer, Question, Searcher, SearchOptions, SearchRequest
from specseek.server.api_policy import api_policy
from specseek.server.authentication import ANONYMOUS, require_token
from specseek.server.calls import ServiceCall
from specseek.server.logs import explained, log
from specseek.server.metrics import Metrics
from specseek.server.search_log import SearchLog
from specseek.server.searches import Searches
from specseek.server.served_index import ServedIndex
from specseek.server.shapes import ApiEntry, ApiList, ApiPolicy, ExecuteRequest, ToolCall
from specseek.settings import Config, ConfigWatch
from specseek.snippets import Description
from specseek.store import RequestRecord

if TYPE_CHECKING:
    from specseek.execute import Executor, FunctionTool
    from specseek.server.webhook import Webhook

_WATCH_SECONDS = 1.0

_executing: ContextVar[ServiceCall | None] = ContextVar("executing", default=None)


class Service:
    """Use it as an async context manager, on one event loop."""

    def __init__(self, sources: Sequence[str], index: Path | None, config: Config) -> None:
        self.config = config
        self.served = ServedIndex(sources, index, config)
        self.metrics = Metrics()
        self.calls_under_way = 0
        self.listening = ""  # the URL of its socket, if it has one
        self._searches = Searches(config)
        self._search_log = SearchLog(self.executor)
        self._scripts_searching: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._executor: Executor | None = None
        self._webhook: Webhook | None = None
        self._starting = asyncio.Lock()
        self._watch = ConfigWatch(config)
        self._watching: asyncio.Task[None] | None = None
        self._notices: dict[str, str] = {}  # warnings about the config file, by their log event's name

    async def __aenter__(self) -> Self:
        self.served.start()
        self._watching = asyncio.create_task(self._keep_watching())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._search_log.finish()
        self.served.stop()
        if self._watching:
            self._watching.cancel()
        self._searches.close()
        if self._executor:
            await self._executor.aclose()

    @property
    def address(self) -> str:
        return self.config.server.address(self.listening)

    async def follow_config(self) -> None:
        """Each request starts with this."""
        watch = self._watch
        if (config := await watch.settled()) is not self.config:
            self.config = config
            self.served.follow(config)
            self._searches.follow(config)
            log("config_changed")
        notices = {"config_invalid": str(watch.error)} if watch.error else {}
        if watch.needs_restart:
            names = " and ".join(f"`{name}`" for name in watch.needs_restart)
            notices["restart_needed"] = f"The change to {names} needs a restart. Until then, the old value applies."
        for event, reason in notices.items() - self._notices.items():
            log(event, logging.WARNING, reason=reason)
        self._notices = notices

    async def _keep_watching(self) -> None:
        """Checks the config regularly, so that an idle service also logs mistakes and indexes new specs."""
        while True:
            await self.follow_config()
            with suppress(OSError):  # a search reports it
                await self.served.follow_phrases()
            await asyncio.sleep(_WATCH_SECONDS)

    async def keep_announcing(self) -> None:
        """Sends pending approvals to the webhook.

        Only a service with a console does this, since the links lead there.
        """
        while self.config.server.execute:
            if not (settings := self.config.server.webhook):
                self._webhook = None
            else:
                from specseek.server.webhook import Webhook

                if self._webhook is None or self._webhook.settings != settings:
                    self._webhook = Webhook(self, settings)
                await self._webhook.announce_due()
            await asyncio.sleep(_WATCH_SECONDS)

    def warnings_for(self, caller: Caller) -> list[str]:
        return self._warnings if self._is_administrator(caller) else []

    def _is_administrator(self, caller: Caller) -> bool:
        """Administrators may see details about any API, including paths and hosts."""
        return caller == ANONYMOUS or (Permissions(self.config, caller).may_approve() and self._visible(caller) is None)

    def may_teach(self, caller: Caller) -> bool:
        return caller != ANONYMOUS and Permissions(self.config, caller).may_approve()

    @property
    def _warnings(self) -> list[str]:
        return [*self._notices.values(), *self.served.warnings, *(self._webhook.warnings if self._webhook else ())]

    @contextmanager
    def measuring(self, call: ServiceCall) -> Iterator[ServiceCall]:
        """Counts the call when it ends, and turns any failure into a `SpecseekError`."""
        started = time.perf_counter()
        self.calls_under_way += 1
        try:
            yield call
        except Exception as error:
            failure = explained(error)
            call.error = failure.code
            raise failure from None
        finally:
            self.calls_under_way -= 1
            call.seconds = time.perf_counter() - started
            self.metrics.count_call(call)

    async def search(self, call: ServiceCall, questions: Sequence[Question], asked: SearchOptions) -> list[Answer]:
        # An oversized query must not take a place in the queue.
        questions = [question.checked() for question in questions]
        options = asked.keywords() | {"permissions": Permissions(self.config, call.caller)}
        with self._searches.place_in_line(call.caller, len(questions)):
            searcher = await self._searcher(call, asked.apis)
            answers, call.cached = await self._searches.answers(
                searcher, call.caller, questions, tuple(options.items())
            )
        call.confident = all(answer.confident for answer in answers)
        call.api = next((hit.api for answer in answers for hit in answer.results), call.api)
        if call.tool != "preview":
            for question, answer in zip(questions, answers, strict=True):
                self._remember(call.caller, question, asked, answer)
        return [self._with_warnings(answer, call.caller, asked.apis) for answer in answers]

    async def _search_for_script(self, caller: Caller, asked: SearchRequest) -> Answer:
        """Runs one search at a time for each caller, so that a script with many searches waits and is not refused."""
        async with self._scripts_searching[caller.id]:
            [answer] = await self.search(ServiceCall("search", caller), [asked.question], asked)
        return answer

    async def describe(
        self,
        call: ServiceCall,
        api: str,
        method: str,
        path: str,
        *,
        part: str | None = None,
        max_tokens: int | None = None,
    ) -> Description:
        budget = {} if max_tokens is None else {"max_tokens": max_tokens}
        with self._searches.place_in_line(call.caller):
            searcher = await self._searcher(call, [api])
            permissions = Permissions(self.config, call.caller)
            describe = partial(searcher.describe, api, method, path, part=part, permissions=permissions)
            return await self._searches.in_turn(call.caller, partial(describe, **budget))

    async def apis(self, caller: Caller) -> list[ApiEntry]:
        if (searcher := await self.served.current()) is None:
            return []
        records, with_cause = searcher.index.apis, self._is_administrator(caller)
        names = searcher.api_names(self._visible(caller))
        return [self._entry(record, with_cause=with_cause) for name in names if (record := records.get(name))]

    def _entry(self, api: ApiRecord, *, with_cause: bool) -> ApiEntry:
        status, failure = self.served.statuses.get(api.name), self.served.failures.get(api.name)
        state: State = "broken" if failure else status.state if status else "unchecked"
        checked_at = status.checked_at if status else None
        cause = found.reason if (found := failure or status) else ""
        basics = api.name, api.title, api.version, api.operations, api.indexed_at
        return ApiEntry(*basics, self.staleness(api.name), state, checked_at, cause if with_cause else "")

    async def api_list(self, caller: Caller) -> ApiList:
        await self.served.named(patience=5)
        entries, failures = await self.apis(caller), self.served.failures
        absent = {
            name: "Indexing failed." if name in failures else "Indexing is in progress." for name in self.absent(caller)
        }
        if self._is_administrator(caller):
            absent |= {name: failures[name].reason for name in absent.keys() & failures.keys()}
        return ApiList(entries, self.warnings_for(caller), absent, self._roles_shown_to(caller))

    def _roles_shown_to(self, caller: Caller) -> list[str]:
        return (
            role_names(self.config) if caller != ANONYMOUS and self._is_administrator(caller) else [caller.role or ""]
        )

    async def policy(self, call: ServiceCall, api: str, role: str | None, *, with_operations: bool) -> ApiPolicy:
        """The policy for the caller, or for another role."""
        if role and role not in (roles := self._roles_shown_to(call.caller)):
            reason = f"You may see the policy of these roles only: {', '.join(roles)}."
            raise DeniedError("role_not_shown", reason, "An approver who sees every API may see any role's policy.")
        with self._searches.place_in_line(call.caller):
            searcher = await self._searcher(call, [api])
            if api not in (names := searcher.api_names(self._visible(call.caller))):
                raise unknown_api(api, names)
            permissions = Permissions(self.config, token_holder(role, role) if role else call.caller)
            work = partial(api_policy, searcher.index, permissions, api, with_operations=with_operations)
            return await self._searches.in_turn(call.caller, work)

    def absent(self, caller: Caller) -> list[str]:
        visible = self._visible(caller)
        return [name for name in self.served.absent if visible is None or name in visible]

    async def may_write(self, caller: Caller) -> bool:
        if caller == ANONYMOUS:
            return False
        if (searcher := await self.served.current()) is None:
            return True
        permissions = Permissions(self.config, caller)
        apis = [*searcher.api_names(permissions.visible), *self.absent(caller)]
        return await asyncio.to_thread(permissions.may_write, searcher.index, apis)

    def staleness(self, api: str) -> str:
        if api in self.served.failures:
            return f"{api} may be out of date: its new source could not be indexed."
        return status.note if (status := self.served.statuses.get(api)) else ""

    async def function_tools(
        self, call: ServiceCall, operations: Sequence[tuple[str, str, str]], max_tokens: int | None
    ) -> list["FunctionTool"]:
        await self._searcher(call, list({api for api, _, _ in operations}))
        executor, budget = await self.executor(), max_tokens or execute.TOOL_TOKENS
        with self._searches.place_in_line(call.caller):
            return await self._searches.in_turn(
                call.caller, lambda: [executor.tool(each, call.caller, max_tokens=budget) for each in operations]
            )

    async def call_tool(self, call: ServiceCall, asked: ToolCall, arguments: dict[str, Any]) -> RunResult:
        """`arguments` are the arguments of `asked`, with all the digits of their numbers."""
        searcher, options = await self._searcher(call, ()), msgspec.structs.asdict(asked)
        del options["name"], options["arguments"]
        code = execute.tool_script(
            searcher.index, searcher.api_names(self._visible(call.caller)), asked.name, arguments
        )
        return await self.execute(call, ExecuteRequest(code=code, **options))

    async def execute(self, call: ServiceCall, asked: ExecuteRequest) -> RunResult:
        executor = await self.executor_for(call.caller)
        with self._searches.place_in_line(call.caller):
            await self._searcher(call, ())
            if coming := self.served.coming_in(asked.code):
                await self._searcher(call, coming)
        _executing.set(call)  # the run's task inherits it
        options = msgspec.structs.asdict(asked)
        options.update(wait=call.seconds_left, on_start=partial(setattr, call, "run_id"))
        return self.noted(call, await executor.execute(options.pop("code"), call.caller, **options))

    def noted(self, call: ServiceCall, result: RunResult) -> RunResult:
        call.run_id = result.run_id
        call.error = result.error.code if result.error else ""
        return result

    async def executor_for(self, caller: Caller) -> "Executor":
        require_token(caller)
        return await self.executor()

    async def executor(self) -> "Executor":
        """The executor is created on first use, since importing its libraries would delay the first search."""
        if not self.config.server.execute:
            raise NotFoundError("execute_off", "This service only searches.", "Call the API in another way.")
        await self.served.named(patience=5)
        if (searcher := self.served.searcher) is None:
            raise UnavailableError(
                "not_ready", "specseek has not opened its index.", "Repeat the call in a few seconds."
            )
        async with self._starting:
            if self._executor is None:
                executor_class = await asyncio.to_thread(lambda: execute.Executor)  # which imports it
                executor = executor_class(
                    searcher, self._watch, on_request=self._count_request, search=self._search_for_script
                )
                executor.gateway.address = lambda: self.address
                executor.runner.serve()
                self._executor = executor
        await self._executor.gateway.apis.catch_up()
        return self._executor

    async def stop_runs(self) -> None:
        if self._executor:
            await self._executor.runner.stop_runs()

    async def prepare_execute(self) -> None:
        """Creates the executor once search works, so that a sandbox is ready for the first script."""
        await self.settle()
        try:
            if self.config.server.execute:
                await self.executor()
        except Exception as error:
            log("execute_unavailable", logging.ERROR, **explained(error).as_dict())

    async def settle(self) -> SpecseekError | None:
        """Waits for the first indexing. Returns the error that prevents search, if any."""
        while not self.served.settled:
            await asyncio.sleep(0.02)
        return self.served.obstacle()

    async def metrics_text(self, caller: Caller) -> bytes:
        entries = await self.apis(caller)
        self.metrics.ready.set(self.served.obstacle() is None)
        self.metrics.waiting.set(self._searches.waiting.total())
        self.metrics.config_problems.set(len(self._warnings))
        operations = {entry.name: entry.operations for entry in entries}
        failed = [] if self.served.is_indexing else self.absent(caller)
        stale = [*(entry.name for entry in entries if entry.stale), *failed]
        return self.metrics.render(operations, stale, self._visible(caller))

    def _visible(self, caller: Caller) -> frozenset[str] | None:
        return Permissions(self.config, caller).visible

    async def _searcher(self, call: ServiceCall, apis: Sequence[str]) -> Searcher:
        visible = self._visible(call.caller)
        try:
            searcher = await self.served.wait(apis, call.patience, call.on_progress)
        except UnavailableError as error:
            if visible is None or error.code == "not_ready":
                raise
            # The cause may name an API that this caller does not see.
            raise UnavailableError(error.code, "Search is not available.", "Tell the server's operator.") from None
        if len(apis) == 1 and apis[0] in searcher.index.apis and (visible is None or apis[0] in visible):
            call.api = apis[0]
        return searcher

    def _with_warnings(self, answer: Answer, caller: Caller, scope: Sequence[str]) -> Answer:
        """Added after the cache, since a source can go stale while the index stays the same."""
        notes = [note for api in dict.fromkeys(hit.api for hit in answer.results) if (note := self.staleness(api))][:3]
        if not scope and (absent := self.absent(caller)):
            more = f" and {len(absent) - 3} more" if len(absent) > 3 else ""
            why = "indexing is in progress" if self.served.is_indexing else "indexing failed"
            notes.append(f"Not searched, since {why}: {', '.join(absent[:3])}{more}.")
        return msgspec.structs.replace(answer, note=" ".join(filter(None, [answer.note, *notes]))) if notes else answer

    def _remember(self, caller: Caller, question: Question, asked: SearchOptions, answer: Answer) -> None:
        self.metrics.remember_search(caller.id, [(hit.api, hit.method, hit.path) for hit in answer.results])
        # A search can only get a label if its caller can make calls.
        if self.config.teaching.from_use and self.config.server.execute and caller != ANONYMOUS:
            self._search_log.add(caller, question, asked.apis, answer)

    def _count_request(self, caller: Caller, sent: RequestRecord, drift: bool) -> None:
        if call := _executing.get():
            call.api = call.api or sent.api
        self.metrics.count_request(caller.id, (sent.api, sent.method, sent.path), sent.status, drift=drift)
