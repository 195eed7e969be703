"""The sandbox's process. It runs under `python -I -S`, and imports only the engine and the standard library.

Host and script take turns, one JSON line each: the host sends one event, and the script runs until it can go no
further, then reports. What a script does is therefore fixed by the order of its events, which makes replay possible.
"""

# Every page that is loaded here makes each fork dearer, so this keeps to the interpreter's built-in modules.
import _socket
import gc
import os
import sys
import time
from io import BufferedIOBase

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ENGINE_STACK = 4 << 20  # about 2,400 frames
ORDER_BYTES = 9  # "+" or "-", then the child's number
_SIGKILL = 9
_PRELUDE = ("values.js", "locale.js", "web.js", "source.js", "runtime.js")


class Rejections:
    """The rejected promises that have no handler so far.

    The Python binding does not offer the engine's hook for these, so it is reached through the engine's C interface.
    """

    def __init__(self, library: str, context: object) -> None:
        import ctypes

        class Value(ctypes.Structure):
            _fields_ = (("address", ctypes.c_uint64), ("tag", ctypes.c_int64))

        def function(name: str, result: "Any", *parameters: "Any") -> "Any":
            return ctypes.CFUNCTYPE(result, pointer, *parameters)((name, engine))

        engine, pointer = ctypes.CDLL(library), ctypes.c_void_p
        tracker = ctypes.CFUNCTYPE(None, pointer, Value, Value, ctypes.c_bool, pointer)
        self._keep, self._free = function("JS_DupValue", Value, Value), function("JS_FreeValue", None, Value)
        self._set = function("JS_SetPropertyStr", ctypes.c_int, Value, ctypes.c_char_p, Value)
        self._reason_of = function("JS_PromiseResult", Value, Value)
        self._promises: dict[int, Value] = {}
        self._tracker = tracker(self._track)
        # The binding's object starts with these two pointers.
        runtime, self._context = (pointer * 2).from_address(id(context) + object.__basicsize__)
        self._globals = function("JS_GetGlobalObject", Value)(self._context)
        function("JS_SetHostPromiseRejectionTracker", None, tracker, pointer)(runtime, self._tracker, None)

    def _track(self, context: int, promise: "Any", _reason: object, is_handled: bool, _opaque: object) -> None:
        if not is_handled:
            self._promises[promise.address] = self._keep(context, promise)
        elif kept := self._promises.pop(promise.address, None):
            self._free(context, kept)

    def show_first(self) -> bool:
        """Whether there is one. Its reason is then in the global `unhandled$`."""
        if first := next(iter(self._promises.values()), None):
            self._set(self._context, self._globals, b"unhandled$", self._reason_of(self._context, first))
        return bool(first)


class Engine:
    def __init__(self, memory_mb: int, cpu_seconds: float) -> None:
        import _quickjs  # type: ignore[import-not-found]

        self.memory = memory_mb << 20
        self.cpu_seconds = cpu_seconds
        self._thrown = _quickjs.JSException
        self._context = _quickjs.Context()
        self._context.set_max_stack_size(ENGINE_STACK)
        # The engine's build for Windows does not export its C interface.
        self._rejections = None if sys.platform == "win32" else Rejections(_quickjs.__file__, self._context)
        prelude = "\n".join(map(_source_of, _PRELUDE))
        self._step = self._context.eval(f'(() => {{"use strict";\n{prelude}\nreturn step;}})()')

    def serve(self, events: BufferedIOBase, turns: BufferedIOBase) -> None:
        self._step("rehearse", "")
        while self._context.execute_pending_job():
            pass
        turns.write(b"\n")
        turns.flush()
        deadline = time.process_time() + self.cpu_seconds
        for event in events:
            turns.write(self._take_turn(event.decode(), deadline).encode() + b"\n")
            turns.flush()

    def _take_turn(self, event: str, deadline: float) -> str:
        context = self._context
        context.set_memory_limit(self.memory)
        try:
            self._allow_until(deadline)
            self._step("event", event)
            while context.execute_pending_job():
                self._allow_until(deadline)
            return str(self._step("report", "unhandled" if self._rejections and self._rejections.show_first() else ""))
        except (self._thrown, TimeoutError, MemoryError) as error:
            # Nothing that a script can catch gets this far. The report still needs a little room and time.
            cause = "cpu_limit" if isinstance(error, TimeoutError) or "interrupted" in str(error) else "memory_limit"
            context.set_memory_limit(self.memory + (16 << 20))
            context.set_time_limit(0.5)
            return str(self._step(cause, ""))

    def _allow_until(self, deadline: float) -> None:
        # The engine's limit is for one call into it, and a run makes many.
        left = deadline - time.process_time()
        if left <= 0:
            raise TimeoutError
        self._context.set_time_limit(left)


def _source_of(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), name), encoding="utf-8") as file:  # noqa: PTH118, PTH120, PTH123
        return file.read()


def confine(engine: Engine) -> None:
    """A second fence behind the engine's own, where the platform has one. macOS refuses some of these limits."""
    if sys.platform != "win32":
        import resource

        for kind, most in (
            (resource.RLIMIT_CPU, int(engine.cpu_seconds) + 2),
            (resource.RLIMIT_AS, 2 * engine.memory + (256 << 20)),
            (resource.RLIMIT_CORE, 0),
            (resource.RLIMIT_FSIZE, 0),
            (resource.RLIMIT_NOFILE, 0),
            (resource.RLIMIT_NPROC, 0),
        ):
            try:
                resource.setrlimit(kind, (most, most))
            except (ValueError, OSError):
                continue


def serve_forks(engine: Engine) -> None:
    """Fork a child for each socket that the host sends, and kill it when told to, or when the host is gone.

    This process never sees a script, so each child starts clean. It alone reaps, so it never kills a reused pid.
    """
    import resource  # noqa: F401 (loaded once here, for all children)

    orders = _socket.socket(fileno=sys.stdin.fileno())
    children: dict[bytes, int] = {}
    try:
        while True:
            order, attached, _, _ = orders.recvmsg(ORDER_BYTES, _socket.CMSG_LEN(4))
            if not order:
                return
            if attached:
                channel = int.from_bytes(attached[0][2], sys.byteorder)
                children[order[1:]] = _fork(engine, channel, orders)
                os.close(channel)
            elif pid := children.pop(order[1:], 0):
                os.kill(pid, _SIGKILL)
                children[b"dying %d" % pid] = pid
            _reap(children)
    finally:
        for pid in children.values():
            os.kill(pid, _SIGKILL)
            os.waitpid(pid, 0)


def _fork(engine: Engine, channel: int, orders: _socket.socket) -> int:
    if pid := os.fork():
        return pid
    try:
        orders.close()
        with os.fdopen(channel, "rb") as events, os.fdopen(channel, "wb", closefd=False) as turns:
            confine(engine)
            engine.serve(events, turns)
    finally:
        os._exit(0)


def _reap(children: dict[bytes, int]) -> None:
    for name, pid in list(children.items()):
        if name.startswith(b"dying") and os.waitpid(pid, os.WNOHANG)[0]:
            del children[name]


def main(mode: str, engine_folder: str, memory_mb: str, cpu_seconds: str) -> None:
    sys.path.append(engine_folder)
    if sys.platform != "win32":
        # A run may be replayed on another machine, so it must not see this one's time zone.
        os.environ["TZ"] = "UTC0"
        time.tzset()
        os.nice(5)  # runaway scripts must not starve the service
    gc.disable()
    engine = Engine(int(memory_mb), float(cpu_seconds))
    if mode == "fork":
        serve_forks(engine)
    else:
        confine(engine)
        engine.serve(sys.stdin.buffer, sys.stdout.buffer)  # type: ignore[arg-type]


if __name__ == "__main__":
    if sys.argv[1] == "fork":
        main(*sys.argv[1:])
    else:
        import threading

        # On Windows the main thread's stack is smaller than the engine's.
        threading.stack_size(4 * ENGINE_STACK)
        thread = threading.Thread(target=main, args=sys.argv[1:])
        thread.start()
        thread.join()
