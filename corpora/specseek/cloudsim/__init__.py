"""CloudSim: a small simulated cloud to try specseek on. FastAPI is imported only when an app is created."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from specseek.errors import UnavailableError

if TYPE_CHECKING:
    from fastapi import FastAPI

__all__ = ["DEFAULT_PORT", "SPEC_PATH", "create_app", "running"]

SPEC_PATH = Path(__file__).with_name("cloudsim.json")
DEFAULT_PORT = 8700


def create_app(*, deploy_seconds: float = 0.5) -> FastAPI:
    """A fresh cloud. `app.state.requests` lists what it has received, and `app.state.cloud` is its data."""
    from specseek.cloudsim.app import build_app

    return build_app(deploy_seconds)


@contextmanager
def running(app: FastAPI | None = None) -> Iterator[str]:
    """Serves `app`, or a new CloudSim, from a thread on a free loopback port. Yields its base URL."""
    import uvicorn

    config = uvicorn.Config(
        app or create_app(), host="127.0.0.1", port=0, log_config=None, access_log=False, timeout_graceful_shutdown=2
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, name="cloudsim", daemon=True)
    thread.start()
    try:
        while not server.started:
            if not thread.is_alive():
                raise UnavailableError("cloudsim_down", "CloudSim could not listen on 127.0.0.1.", "Check the network.")
            time.sleep(0.005)
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()
