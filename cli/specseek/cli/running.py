"""Runs the executor for the operator at a terminal, and prints its results."""

import asyncio
import contextlib
import itertools
import math
import os
import signal
import sys
import threading
from collections.abc import Coroutine
from datetime import datetime
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
import typer
from msgspec.structs import replace

from specseek.access import local_operator
from specseek.cli.output import FOUND_SOMETHING, show, show_json, tell
from specseek.errors import Failure, InputError, SpecseekError
from specseek.execute import Executor
from specseek.runs import FOR_A_DIFF, RunDetail, RunResult, RunSummary, outcome_unknown, sweep
from specseek.search import Searcher
from specseek.settings import decode_text, load_config

T = TypeVar("T")

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Operator:
    def __init__(self, index: Path | None, config: Path | None) -> None:
        self.config = load_config(config)
        self.caller = local_operator()
        self.executor = Executor(Searcher(index, config=self.config), self.config)
        self._runner = asyncio.Runner()
        self._handlers: dict[int, Any] = {}  # the previous signal handlers

    def __enter__(self) -> Self:
        # Without a service, nothing else would expire old records. The next step reports a database that is down.
        with contextlib.suppress(SpecseekError):
            self.do(sweep(self.executor.database, self.config.execute))
        return self

    def __exit__(self, *_: object) -> None:
        with self._runner:
            self.do(self.executor.aclose())
            for number, handler in self._handlers.items():
                signal.signal(number, handler)

    def stop_in_order(self, as_json: bool) -> None:
        """From here on, writes may be sent. So a signal cancels the run, which is then reported as usual.

        The first signal waits for a write in progress. A second one stops waiting, and reports the write as unknown.
        """
        loop, signals = self._runner.get_loop(), itertools.count()

        def stop() -> None:
            is_first = not next(signals)
            for run in self.executor.runner.interrupt():
                unknown = [write for write in run.writes if write.outcome == "unknown"]
                if is_first and unknown:
                    tell(f"Stopping {run.run_id}. To stop without waiting for its write to finish, press Ctrl-C again.")
                    tell("\n".join(f"sent: {write.line()}" for write in run.writes))
                elif unknown:
                    with contextlib.suppress(typer.Exit):
                        self.report(replace(run, status="error", error=outcome_unknown(unknown[0])), as_json)
                    sys.stdout.flush()
                    os._exit(FOUND_SOMETHING)

        for number in _ENDING_SIGNALS if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) is not signal.SIG_IGN:
                self._handlers[number] = signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))

    def do(self, work: Coroutine[Any, Any, T]) -> T:
        return self._runner.run(work)

    def wait_for(self, run_id: str, max_tokens: int | None) -> RunResult:
        return self.do(self.executor.poll(run_id, self.caller, wait=math.inf, max_tokens=max_tokens))

    def report(self, result: RunResult, as_json: bool) -> None:
        if as_json:
            show_json(result)
        else:
            for line in result.logs:
                tell(line)
            for label, requests in (("sent", result.writes), ("plan", result.plan)):
                for request in requests:
                    body = (request.request or {}).get("body")
                    (tell if label == "sent" else show)(f"{label}: {request.line()} {_compact(body)}".rstrip())
            if result.status == "ok":
                show(_pretty(result.result))
            for cut in result.cut:
                tell(
                    f"cut: {cut.shown} of {cut.total} {cut.unit} at {cut.at or '/'}; `specseek runs read {cut.handle}`"
                )
            if result.note and not (result.cut and not result.plan):
                tell(result.note)
            if result.error:
                tell(f"{_failure_text(result.error)}\nrun: {result.run_id}")
            elif result.status == "running":
                tell(f"`specseek runs wait {result.run_id}` waits for it again.")
        if result.status in ("error", "running"):
            raise typer.Exit(FOUND_SOMETHING)


def read_script(file: str, max_bytes: int) -> str:
    """Reads just enough to exceed the size limit in any encoding. The executor then reports the limit."""
    enough = 4 * (max_bytes + 2)
    with contextlib.nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb") as stream:
        data = stream.read(enough)
    try:
        return decode_text(data, "replace" if len(data) == enough else "strict")
    except UnicodeDecodeError:
        raise InputError("code_unreadable", f"{file} is not UTF-8 text.", "Save it as UTF-8.") from None


def runs_table(runs: list[RunSummary]) -> str:
    rows = [(run.run_id, _local(run.started_at), run.caller, _status(run), run.approval_id or "") for run in runs]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows) or "There are no runs."


def run_text(run: RunDetail) -> str:
    role = f" (role {run.role})" if run.role else ""
    lines = [f"{run.run_id}: {_status(run)}", f"Started by {run.caller}{role} at {_local(run.started_at)}", ""]
    lines += [f"  | {line}" for line in run.code.strip().splitlines()] + [""]
    for request in run.requests:
        decided = f"approved by {request.approver}" if request.approver else request.decision
        decided = "for the diff" if request.reason == FOR_A_DIFF else "" if request.outcome == "planned" else decided
        lines.append(f"{request.number}. {request.api}: {request.line()}" + (f" [{decided}]" if decided else ""))
        lines += [f"   {request.error.reason}"] if request.error else []
    for approval in run.approvals:
        by = f" by {approval.approver}" if approval.approver else ""
        lines.append(f"{approval.approval_id}: {approval.status}{by}")
        if approval.status == "pending":
            lines += [
                f"   {each.method} {each.url}\n{each.diff or _pretty(each.request)}" for each in approval.requests
            ]
    lines += [f"log: {line}" for line in run.logs]
    lines += [_failure_text(run.error)] if run.error else [f"result: {_pretty(run.result)}"] if run.ended_at else []
    return "\n".join(lines)


def _status(run: RunSummary) -> str:
    code = run.error_code or run.warning
    return run.status + (f" ({code})" if code else "") + (", dry run" if run.dry_run else "")


def _failure_text(failure: Failure) -> str:
    where = f" at line {failure.line}" if failure.line else ""
    parts = (f"error ({failure.code}){where}: {failure.reason}", _compact(failure.body), failure.action)
    return "\n".join(filter(None, parts))


def _local(moment: float) -> str:
    return datetime.fromtimestamp(moment).strftime("%Y-%m-%d %H:%M:%S")


def _compact(value: Any) -> str:
    return "" if value is None else msgspec.json.encode(value).decode()


def _pretty(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value)).decode()
