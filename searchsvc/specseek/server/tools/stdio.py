"""MCP on standard input and output. The caller is the user who started the process."""

import asyncio
import signal

from mcp.server.stdio import stdio_server

from specseek.errors import UnavailableError
from specseek.server.process import freeze_heap
from specseek.server.service import Service
from specseek.server.tools.cancelling import Cancellations
from specseek.server.tools.server import create_server


def serve_stdio(service: Service) -> None:
    """Serve until the client leaves. A bad source does not end it, since a tool's error is seen and stderr is not."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a KeyboardInterrupt would wait for the thread that reads stdin
    asyncio.run(_run(service))
    if (obstacle := service.catalog.obstacle()) and not isinstance(obstacle, UnavailableError):
        raise obstacle


async def _run(service: Service) -> None:
    server = create_server(service, Cancellations())
    # The transport comes first: from then on, whatever a library prints goes to stderr.
    async with stdio_server() as (incoming, outgoing), service:
        preparing = asyncio.create_task(service.prepare_execute())
        preparing.add_done_callback(lambda _: freeze_heap())
        await server.run(incoming, outgoing, server.create_initialization_options())
        preparing.cancel()
