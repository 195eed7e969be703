"""The host's end of the connection to one sandbox. Nothing that comes from the sandbox is trusted."""

import asyncio
import re
import time
from collections.abc import Callable
from typing import Literal, Self

import msgspec

from specseek.errors import Failure, InputError, LimitError, SpecseekError
from specseek.settings import ExecuteSettings


class HostCall(msgspec.Struct, frozen=True):
    """Something that the script asks of the host. Calls are numbered from 1 in the order in which they are made."""

    id: int
    kind: Literal["request", "search", "describe", "state", "recipe"]
    arguments: msgspec.Raw


class Ending(msgspec.Struct, frozen=True):
    value: msgspec.Raw = msgspec.Raw(b"null")
    error: Failure | None = None


class Turn(msgspec.Struct, frozen=True):
    """What the script did after one event. `timer` is when its next timer is due, on the run's clock."""

    calls: list[HostCall]
    logs: list[str]
    timer: float | None = None
    end: Ending | None = None


_decode_turn = msgspec.json.Decoder(Turn).decode


def unreadable(error: Exception) -> InputError:
    reason = f"A value from the script cannot be read as JSON: {str(error)[:200]}."
    return InputError("script_error", reason, "Return plain data, and do not change built-in objects.")


class Sandbox:
    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        kill: Callable[[], None],
        limits: ExecuteSettings,
    ) -> None:
        self._reader, self._writer, self._kill, self.limits = reader, writer, kill, limits
        self._busy_seconds = 0.0

    @property
    def alive(self) -> bool:
        return not (self._reader.at_eof() or self._reader.exception())

    async def ready(self) -> Self:
        try:
            if await self._reader.readline() != b"\n":
                raise OSError("its process ended at once")
        except BaseException:
            self.close()
            raise
        return self

    async def turn(self, event: bytes) -> Turn:
        started = time.monotonic()
        try:
            self._writer.write(event + b"\n")
            turn = _decode_turn(await self._reader.readuntil())
        except asyncio.LimitOverrunError:
            raise LimitError(
                "output_limit",
                f"The script's result, or its concurrent requests, exceed {self.limits.max_result_mb} MB.",
                "Return only the fields that you need, and upload less at a time: bytes count as their base64.",
            ) from None
        except (msgspec.DecodeError, RecursionError) as error:
            raise unreadable(error) from None
        except (asyncio.IncompleteReadError, OSError, RuntimeError):
            # The system kills a sandbox that is stuck where the engine cannot interrupt it.
            if self._busy_seconds + time.monotonic() - started >= self.limits.cpu_seconds:
                return Turn([], [], end=Ending(error=self._explained(Failure("cpu_limit", "", ""))))
            raise SpecseekError(
                "sandbox_crashed", "The script's process ended without an answer.", "Use less memory, and try again."
            ) from None
        self._busy_seconds += time.monotonic() - started
        if turn.end and turn.end.error:
            return msgspec.structs.replace(turn, end=Ending(error=self._explained(turn.end.error)))
        return turn

    def close(self) -> None:
        self._writer.close()
        self._kill()

    def _explained(self, failure: Failure) -> Failure:
        if not re.fullmatch(r"[a-z_]{1,40}", failure.code):
            reason = "The script changed how errors are reported."
            return Failure("script_error", reason, "Do not change built-in objects.")
        if failure.code == "cpu_limit":
            reason = f"The script used up its {self.limits.cpu_seconds:g} s of CPU time."
            return Failure(failure.code, reason, "Look for an endless loop. To wait, await sleep(ms).")
        if failure.code == "memory_limit":
            reason = f"The script used up its {self.limits.memory_mb} MB of memory."
            return Failure(failure.code, reason, "Keep only the fields that you need from each page.", failure.line)
        return msgspec.structs.replace(failure, reason=failure.reason[:4000], action=failure.action[:4000])
