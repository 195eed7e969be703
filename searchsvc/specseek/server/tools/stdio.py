"""MCP on standard input and output. The caller is the user who started the process."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mcp.server.stdio import stdio_server

from specseek.errors import UnavailableError
from specseek.server.process import freeze_heap
from specseek.server.service import Service
from specseek.server.tools.cancelling import Cancellations
from specseek.server.tools.list_changes import ListChanges
from specseek.server.tools.server import create_server

_LAST_ANSWER_TICKS = 30


def serve_stdio(service: Service) -> None:
    """Serve until the client leaves. A bad source does not end it, since a tool's error is seen and stderr is not."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a KeyboardInterrupt would wait for the thread that reads stdin
    with asyncio.Runner() as runner, _answering_before_the_end(runner.get_loop(), service):
        runner.run(_run(service))
    if (obstacle := service.served.obstacle()) and not isinstance(obstacle, UnavailableError):
        raise obstacle


@contextmanager
def _answering_before_the_end(loop: asyncio.AbstractEventLoop, service: Service) -> Iterator[None]:
    """A signal first stops the runs, so that each caller learns which writes were sent. A second one does not wait."""

    def handle_with(handler: Any) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, handler)

    async def end(number: int) -> None:
        await service.stop_runs()
        for _ in range(_LAST_ANSWER_TICKS):
            is_answered = not service.calls_under_way
            await asyncio.sleep(0.1)  # for the last answer to be written
            if is_answered:
                break
        signal.raise_signal(number)

    def on_signal(number: int, _frame: object) -> None:
        handle_with(signal.SIG_DFL)
        asyncio.run_coroutine_threadsafe(end(number), loop)

    handle_with(on_signal)
    try:
        yield
    finally:
        handle_with(signal.SIG_DFL)


async def _run(service: Service) -> None:
    server = create_server(service, Cancellations(), ListChanges(service))
    # The transport comes first: from then on, whatever a library prints goes to stderr.
    async with stdio_server() as (incoming, outgoing), service:
        preparing = asyncio.create_task(service.prepare_execute())
        preparing.add_done_callback(lambda _: freeze_heap())
        await server.run(incoming, outgoing, server.create_initialization_options())
        preparing.cancel()
