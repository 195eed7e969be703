"""Starts sandboxes in advance. Each serves one run, and is then killed."""

import asyncio
import contextlib
import importlib.util
import itertools
import os
import socket
import subprocess
import sys
from collections import deque
from pathlib import Path

from specseek.errors import UnavailableError
from specseek.sandbox.process import Sandbox
from specseek.sandbox.worker import MESSAGE_BYTES
from specseek.settings import ExecuteSettings

_START_SECONDS = 30
_REPLACE_SECONDS = 0.005
# Windows cannot start Python without this one variable.
_ENVIRONMENT = {name: os.environ[name] for name in ("SYSTEMROOT",) if name in os.environ}


class SandboxPool:
    """Sandboxes are forked from a small server that has the engine loaded, which is 20 times cheaper than starting
    Python. Without `fork`, as on Windows, each is a new process."""

    def __init__(self, limits: ExecuteSettings, *, fork: bool = hasattr(os, "fork")) -> None:
        self._limits = limits  # the limits of the latest run
        self._start = self._fork if fork else self._spawn
        self._wanted = 0
        self._spares: deque[asyncio.Task[Sandbox]] = deque()
        self._used: list[Sandbox] = []
        self._numbers = itertools.count()
        self._server: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._exits: set[asyncio.Task[int]] = set()

    def keep_ready(self, count: int) -> None:
        self._wanted = count
        self._refill()

    async def take(self, limits: ExecuteSettings) -> Sandbox:
        self._limits = limits
        while self._spares:
            with contextlib.suppress(UnavailableError):
                sandbox = await self._spares.popleft()
                if sandbox.alive and sandbox.limits == limits:
                    return sandbox
                sandbox.close()
        return await self._start_sandbox(limits)

    def give_back(self, sandbox: Sandbox) -> None:
        """The sandbox is killed and replaced a moment later, so that this work does not delay the run's result."""
        self._used.append(sandbox)
        asyncio.get_running_loop().call_later(_REPLACE_SECONDS, self._replace_used)

    async def aclose(self) -> None:
        self._wanted = 0
        self._replace_used()
        for spare in await asyncio.gather(*self._spares, return_exceptions=True):
            if isinstance(spare, Sandbox):
                spare.close()
        self._spares.clear()
        await asyncio.gather(*self._exits)
        if self._server:
            (process, control), self._server = self._server, None
            control.close()
            await asyncio.to_thread(process.wait)

    def _replace_used(self) -> None:
        while self._used:
            self._used.pop().close()
        self._refill()

    def _refill(self) -> None:
        while len(self._spares) < self._wanted:
            self._spares.append(asyncio.create_task(self._start_sandbox(self._limits)))

    async def _start_sandbox(self, limits: ExecuteSettings) -> Sandbox:
        try:
            async with asyncio.timeout(_START_SECONDS):
                return await self._start(limits)
        except OSError as error:
            raise UnavailableError(
                "sandbox_unavailable",
                f"The sandbox did not start: {str(error) or 'it did not answer'}.",
                "Check the machine's free memory and its process limit.",
            ) from None

    async def _fork(self, limits: ExecuteSettings) -> Sandbox:
        control, number = self._control_socket(), next(self._numbers)

        def kill() -> None:
            with contextlib.suppress(OSError):
                control.send(_message(number))

        ours, theirs = socket.socketpair()
        # macOS may drop a socket in transit if the sender closes it, so it stays open until the sandbox is ready.
        with theirs:
            streams = await asyncio.open_unix_connection(sock=ours, limit=limits.max_result_mb << 20)
            sandbox = Sandbox(*streams, kill, limits)
            socket.send_fds(control, [_message(number, limits.memory_mb, limits.cpu_seconds)], [theirs.fileno()])
            return await sandbox.ready()

    async def _spawn(self, limits: ExecuteSettings) -> Sandbox:
        command = _command("single", limits.memory_mb, limits.cpu_seconds)
        pipe, limit = subprocess.PIPE, limits.max_result_mb << 20
        process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=_ENVIRONMENT, limit=limit
        )
        assert process.stdout and process.stdin

        def kill() -> None:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            self._exits.add(exited := asyncio.create_task(process.wait()))
            exited.add_done_callback(self._exits.discard)

        return await Sandbox(process.stdout, process.stdin, kill, limits).ready()

    def _control_socket(self) -> socket.socket:
        """The connection to the fork server, which is started if it is not running."""
        if self._server and self._server[0].poll() is not None:
            self._server[1].close()
            self._server = None
        if not self._server:
            command, nowhere = _command("fork"), subprocess.DEVNULL
            control, theirs = socket.socketpair()
            with theirs:
                # It gets its own session, so that Ctrl-C reaches only the host, which then ends its runs cleanly.
                process = subprocess.Popen(
                    command, stdin=theirs.fileno(), stdout=nowhere, env=_ENVIRONMENT, start_new_session=True
                )
            self._server = process, control
        return self._server[1]


def _command(*arguments: object) -> list[str]:
    engine = importlib.util.find_spec("_quickjs")
    if not (engine and engine.origin):
        action = "Run `pip install quickjs-ng`."
        raise UnavailableError("sandbox_unavailable", "The JavaScript engine, quickjs-ng, is not installed.", action)
    worker = Path(__file__).with_name("worker.py")
    return [sys.executable, "-I", "-S", *map(str, (worker, Path(engine.origin).parent, *arguments))]


def _message(*words: float) -> bytes:
    return " ".join(map(str, words)).encode().ljust(MESSAGE_BYTES)
