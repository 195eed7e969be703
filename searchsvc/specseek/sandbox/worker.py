"""The sandbox's process. It runs under `python -I -S`, and imports only the engine and the standard library.

Host and script take turns, one JSON line each: the host sends one event, and the script runs until it has to wait,
then reports. So the order of the events determines what a script does, which makes replay possible.
"""

# Every loaded page makes each fork slower, so this imports only the interpreter's built-in modules.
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
# The size of a message to the fork server. "ID" kills a sandbox. "ID MEGABYTES CPU_SECONDS" and a socket start one.
MESSAGE_BYTES = 48
_SIGKILL = 9
_CREATE_RULESET, _RESTRICT_SELF = 444, 446  # Landlock's system calls
_NO_NEW_PRIVILEGES, _CAPABILITIES_VERSION = 38, 0x20080522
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
        """Returns whether there is an unhandled rejection. If so, it puts the reason in the global `unhandled$`."""
        if first := next(iter(self._promises.values()), None):
            self._set(self._context, self._globals, b"unhandled$", self._reason_of(self._context, first))
        return bool(first)


class Engine:
    def __init__(self) -> None:
        import _quickjs  # type: ignore[import-not-found]

        self._thrown = _quickjs.JSException
        self._context = _quickjs.Context()
        self._context.set_max_stack_size(ENGINE_STACK)
        # The engine's build for Windows does not export its C interface.
        self._rejections = None if sys.platform == "win32" else Rejections(_quickjs.__file__, self._context)
        prelude = "\n".join(map(_source_of, _PRELUDE))
        self._step = self._context.eval(f'(() => {{"use strict";\n{prelude}\nreturn step;}})()')

    def serve(self, events: BufferedIOBase, turns: BufferedIOBase, memory: int, cpu_seconds: float) -> None:
        self._step("warmUp", "")
        while self._context.execute_pending_job():
            pass
        turns.write(b"\n")
        turns.flush()
        deadline = time.process_time() + cpu_seconds
        for event in events:
            turns.write(self._take_turn(event.decode(), memory, deadline).encode() + b"\n")
            turns.flush()

    def _take_turn(self, event: str, memory: int, deadline: float) -> str:
        context = self._context
        context.set_memory_limit(memory)
        try:
            self._allow_until(deadline)
            self._step("event", event)
            while context.execute_pending_job():
                self._allow_until(deadline)
            return str(self._step("report", "unhandled" if self._rejections and self._rejections.show_first() else ""))
        except (self._thrown, TimeoutError, MemoryError) as error:
            # Only errors that a script cannot catch get here. The report still needs a little memory and time.
            cause = "cpu_limit" if isinstance(error, TimeoutError) or "interrupted" in str(error) else "memory_limit"
            context.set_memory_limit(memory + (16 << 20))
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


class Jail:
    """Operating-system limits on top of the engine's, where the platform has them.

    Slow set-up happens before forking.
    """

    def __init__(self) -> None:
        self._ruleset = -1
        if sys.platform != "win32":
            import ctypes
            import resource

            self._libc, self._resource = ctypes.CDLL(None), resource
        if sys.platform == "linux":
            self._libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
            self._ruleset = self._landlock_ruleset()

    def _landlock_ruleset(self) -> int:
        """A ruleset that denies every access right that this kernel knows: to files, ports and other processes."""
        import ctypes

        rights, size = (ctypes.c_uint64 * 3)(), ctypes.c_size_t(24)
        for kind in range(len(rights)):
            while True:  # the kernel refuses the first right that it does not know
                rights[kind] = rights[kind] << 1 | 1
                if (trial := self._libc.syscall(_CREATE_RULESET, rights, size, 0)) < 0:
                    break
                os.close(trial)
            rights[kind] >>= 1
        return int(self._libc.syscall(_CREATE_RULESET, rights, size, 0))

    def enter(self, memory: int, cpu_seconds: float) -> None:
        if self._ruleset >= 0 and self._libc.syscall(_RESTRICT_SELF, self._ruleset, 0):
            raise OSError("Landlock did not confine the sandbox")
        if sys.platform != "win32":
            limits = {"CPU": int(cpu_seconds) + 2, "AS": 2 * memory + (256 << 20)}
            for name in ("CPU", "AS", "CORE", "FSIZE", "NOFILE", "NPROC"):
                try:
                    self._resource.setrlimit(getattr(self._resource, f"RLIMIT_{name}"), (limits.get(name, 0),) * 2)
                except (ValueError, OSError):  # macOS refuses some
                    continue
        if sys.platform == "linux":  # root could lift those limits, so it gives up its capabilities
            self._libc.capset(_CAPABILITIES_VERSION.to_bytes(4, sys.byteorder) + bytes(4), bytes(24))


def serve_forks(engine: Engine, jail: Jail) -> None:
    """Fork a sandbox for each socket that the host sends, and kill it when told to, or when the host is gone.

    This process never sees a script, so each sandbox starts clean. Only it reaps them, so it never kills a reused pid.
    """
    control = _socket.socket(fileno=sys.stdin.fileno())
    living: dict[bytes, int] = {}
    dying: list[int] = []
    try:
        while (message := control.recvmsg(MESSAGE_BYTES, _socket.CMSG_LEN(4)))[0]:
            (number, *limits), attached = message[0].split(), message[1]
            if attached:
                channel = int.from_bytes(attached[0][2], sys.byteorder)
                living[number] = os.fork()
                if not living[number]:
                    _serve_forked(engine, jail, control, channel, int(limits[0]) << 20, float(limits[1]))
                os.close(channel)
            elif pid := living.pop(number, 0):
                os.kill(pid, _SIGKILL)
                dying.append(pid)
            dying = [pid for pid in dying if not os.waitpid(pid, os.WNOHANG)[0]]
    finally:
        for pid in (*living.values(), *dying):
            os.kill(pid, _SIGKILL)
            os.waitpid(pid, 0)


def _serve_forked(
    engine: Engine, jail: Jail, control: _socket.socket, channel: int, memory: int, cpu_seconds: float
) -> None:
    try:
        control.close()
        with os.fdopen(channel, "rb") as events, os.fdopen(channel, "wb", closefd=False) as turns:
            jail.enter(memory, cpu_seconds)
            engine.serve(events, turns, memory, cpu_seconds)
    finally:
        os._exit(0)


def main(engine_folder: str, mode: str, memory_mb: str = "", cpu_seconds: str = "") -> None:
    sys.path.append(engine_folder)
    if sys.platform != "win32":
        # A run may be replayed on another machine, so it must not see this one's time zone.
        os.environ["TZ"] = "UTC0"
        time.tzset()
        os.nice(5)  # runaway scripts must not starve the service
    gc.disable()
    engine, jail = Engine(), Jail()
    if mode == "fork":
        serve_forks(engine, jail)
    else:
        jail.enter(*(limits := (int(memory_mb) << 20, float(cpu_seconds))))
        engine.serve(sys.stdin.buffer, sys.stdout.buffer, *limits)  # type: ignore[arg-type]


if __name__ == "__main__":
    if sys.argv[2] == "fork":
        main(*sys.argv[1:])
    else:
        import threading

        # On Windows the main thread's stack is smaller than the engine's.
        threading.stack_size(4 * ENGINE_STACK)
        thread = threading.Thread(target=main, args=sys.argv[1:])
        thread.start()
        thread.join()
