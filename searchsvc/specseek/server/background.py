"""Blocking work that requests share, and that must not delay them for long."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future


class SharedJob:
    """Runs `work` in a thread, one run at a time. Callers wait at most until `patience` seconds after its start."""

    def __init__(self, work: Callable[[], None], patience: float) -> None:
        self._work = work
        self._patience = patience
        self._run: asyncio.Future[None] | None = None
        self._deadline = 0.0

    @property
    def running(self) -> bool:
        return self._run is not None and not self._run.done()

    def start(self) -> asyncio.Future[None]:
        if self._run is None or self._run.done():
            self._run = asyncio.wrap_future(in_daemon_thread(self._work))
            self._deadline = time.monotonic() + self._patience
        return self._run

    async def join(self) -> None:
        run = self.start()
        if (left := self._deadline - time.monotonic()) > 0:
            await asyncio.wait([run], timeout=left)


def in_daemon_thread(work: Callable[[], None]) -> Future[None]:
    """Runs `work` in a daemon thread. Unlike a pool's thread, it cannot delay the exit if it hangs on the database."""
    outcome: Future[None] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            work()
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome
