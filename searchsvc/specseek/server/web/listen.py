"""Runs the application on a socket."""

import asyncio
import signal
import socket
from collections.abc import Callable

import uvicorn
from sse_starlette.sse import AppStatus

from specseek.errors import SpecseekError, UnavailableError
from specseek.server.authentication import Authentication
from specseek.server.logs import log
from specseek.server.process import freeze_heap
from specseek.server.service import Service
from specseek.server.web.app import create_app

# Longer than a proxy's idle timeout (60 s in nginx), so that a proxy never reuses a connection that we are closing.
_KEEP_ALIVE_SECONDS = 75
_SHUTDOWN_SECONDS = 10
_LAST_ANSWER_SECONDS = 3


def serve(service: Service, host: str, port: int, on_listening: Callable[[str], None]) -> None:
    """Serve until a signal ends it. Raises if nothing can be served and waiting would not help."""
    authentication = Authentication(service.config, host)
    authentication.check_may_listen()
    with _listen(host, port) as listener:
        service.listening = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        on_listening(service.listening)
        config = uvicorn.Config(
            create_app(service, authentication, on_started=freeze_heap),
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS + _LAST_ANSWER_SECONDS,
        )
        server = uvicorn.Server(config)
        for ending in (signal.SIGINT, signal.SIGTERM):
            # After shutting down, uvicorn raises the signal again. A requested stop is not a failure.
            signal.signal(ending, server.handle_exit)
        with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
            runner.run(_run(server, listener, service))


async def _run(server: uvicorn.Server, listener: socket.socket, service: Service) -> None:
    async def give_up_on_bad_sources() -> SpecseekError | None:
        obstacle = await service.settle()
        if obstacle is None:
            log("ready")
        elif isinstance(obstacle, UnavailableError):
            log("not_ready", **obstacle.as_dict())
        else:
            server.should_exit = True
            return obstacle
        return None

    answering = asyncio.create_task(_answer_before_the_end(server, service))
    watch = asyncio.create_task(give_up_on_bad_sources())
    await server.serve([listener])
    answering.cancel()
    if watch.done() and (obstacle := watch.result()):
        raise obstacle


async def _answer_before_the_end(server: uvicorn.Server, service: Service) -> None:
    """Lets running calls answer at shutdown. Otherwise a caller would not learn its run's id or which writes
    were sent.
    """
    AppStatus.enable_automatic_graceful_drain = False  # it would end MCP's streams at the signal
    while not server.should_exit:
        await asyncio.sleep(0.1)

    async def end_streams() -> None:
        while service.calls_under_way:
            await asyncio.sleep(0.05)
        await asyncio.sleep(0.1)  # for the last answer to be written
        AppStatus.should_exit = True

    async with asyncio.TaskGroup() as group:
        group.create_task(end_streams())
        await asyncio.sleep(_SHUTDOWN_SECONDS)
        await service.stop_runs()


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        reason = f"Cannot listen on {host}, port {port}: {cause}."
        raise UnavailableError("cannot_listen", reason, "Choose another with --host or --port.") from None
    # Accepted connections inherit TCP_NODELAY. asyncio sets it only on sockets that it creates itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
