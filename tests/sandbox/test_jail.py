"""What Python itself can still do in a sandbox's process, as code that had broken out of the engine would."""

import ctypes
import json
import select
import socket
import sys

import pytest

from specseek.sandbox import SandboxPool, pool, worker
from specseek.settings.execute import ExecuteSettings

LANDLOCK = ctypes.CDLL(None).syscall(444, None, ctypes.c_size_t(0), 1) if sys.platform == "linux" else 0
pytestmark = [pytest.mark.anyio, pytest.mark.skipif(LANDLOCK < 4, reason="needs Landlock for files and ports")]

# The real worker, with Python in place of the script. It opens its socket before it is confined.
WORKER = """
import json, os, resource, runpy, socket, sys
worker = runpy.run_path({worker!r})
early = socket.socket()
{prelude}

def serve(self, events, turns, *limits):
    turns.write(b"\\n")
    turns.flush()
    outcomes = []
    for attempt in json.loads(events.readline()):
        try:
            exec(attempt)
            outcomes.append("done")
        except (OSError, ValueError) as error:
            outcomes.append(type(error).__name__)
    turns.write(json.dumps(dict(calls=[], logs=outcomes)).encode() + b"\\n")
    turns.flush()

worker["Engine"].serve = serve
worker["main"](*sys.argv[1:])
"""


@pytest.fixture(params=[True, False], ids=["forked", "spawned"])
def outcomes(request, monkeypatch):
    async def attempt(attempts, prelude=""):
        command, code = pool._command, WORKER.format(worker=worker.__file__, prelude=prelude)
        monkeypatch.setattr(pool, "_command", lambda *given: [*command()[:3], "-c", code, *command(*given)[4:]])
        sandboxes = SandboxPool(ExecuteSettings(), fork=request.param)
        sandbox = await sandboxes.take(ExecuteSettings())
        try:
            return (await sandbox.turn(json.dumps(attempts).encode())).logs
        finally:
            sandboxes.give_back(sandbox)
            await sandboxes.aclose()

    return attempt


async def test_it_can_touch_no_file_and_reach_no_port(outcomes, tmp_path):
    (kept := tmp_path / "kept.txt").write_text("data")
    file, new = repr(str(kept)), repr(str(tmp_path / "new"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        attempts = [
            f"open({file}).read()",
            f"os.listdir({str(tmp_path)!r})",
            f"os.truncate({file}, 0)",
            f"os.mkdir({new})",
            f"os.symlink({file}, {new})",
            f"os.rename({file}, {new})",
            f"os.unlink({file})",
            f"early.connect({server.getsockname()})",
            "socket.socket().bind(('127.0.0.1', 0))",
        ]
        # Without the limit on open files, so that it is Landlock that refuses.
        assert await outcomes(attempts, "resource.setrlimit = lambda *_: None") == ["PermissionError"] * len(attempts)
        assert not select.select([server], [], [], 0)[0]
    assert (list(tmp_path.iterdir()), kept.read_text()) == ([kept], "data")


async def test_it_can_open_no_socket_and_not_even_root_lifts_that_limit(outcomes):
    attempts = ["1 + 1", "resource.setrlimit(resource.RLIMIT_NOFILE, (9, 9))", "socket.socket(type=socket.SOCK_DGRAM)"]
    assert await outcomes(attempts) == ["done", "ValueError", "OSError"]


async def test_it_has_no_capabilities(outcomes):
    header, sets = "(ctypes.c_uint32 * 2)(0x20080522, 0)", "(ctypes.c_uint32 * 6)(*[1] * 6)"
    attempt = f"import ctypes; ctypes.CDLL(None).capget({header}, sets := {sets})\nif any(sets): raise ValueError"
    assert await outcomes([attempt]) == ["done"]
