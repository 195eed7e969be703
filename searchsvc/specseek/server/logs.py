"""Structured logs: one JSON object a line on stderr."""

import logging
import os
import secrets
import threading
import time
from collections import deque
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime

import msgspec

from specseek.errors import SpecseekError, UnavailableError

request_id: ContextVar[str] = ContextVar("request_id", default="")

_logger = logging.getLogger("specseek.server")
_MAX_UNWRITTEN = 10_000
_STDERR = 2


def new_request_id() -> str:
    return secrets.token_hex(8)


def log(event: str, level: int = logging.INFO, /, **fields: object) -> None:
    if _logger.isEnabledFor(level):  # `Logger.log` would also search the stack for its caller
        _logger.handle(_logger.makeRecord(_logger.name, level, "", 0, event, (), None, extra={"fields": fields}))


class _JsonLines(logging.Handler):
    """Writes from its own thread, and drops the oldest lines if nobody reads, so a full pipe blocks no request."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: deque[bytes] = deque(maxlen=_MAX_UNWRITTEN)
        self._waiting = threading.Event()
        threading.Thread(target=self._write_forever, name="logs", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "event": record.getMessage().encode(errors="replace").decode(),
        }
        if current := request_id.get():
            line["request_id"] = current
        line |= getattr(record, "fields", {"logger": record.name})
        if record.exc_info:
            line["traceback"] = logging.Formatter().formatException(record.exc_info).encode(errors="replace").decode()
        self._lines.append(msgspec.json.encode(line, enc_hook=str) + b"\n")
        self._waiting.set()

    def _write_forever(self) -> None:
        while self._waiting.wait():
            time.sleep(0.05)  # collect many lines for one write
            text = b"".join([self._lines.popleft() for _ in range(len(self._lines))])
            # Avoid sys.stderr: a blocked thread would hold its lock, and the interpreter could not exit.
            with suppress(OSError):
                while text:
                    text = text[os.write(_STDERR, text) :]
            self._waiting.clear()
            if self._lines:
                self._waiting.set()

    def flush(self) -> None:
        deadline = time.monotonic() + 0.5
        while (self._lines or self._waiting.is_set()) and time.monotonic() < deadline:
            time.sleep(0.01)


def log_to_stderr() -> None:
    """Our events, and the warnings of libraries, as JSON lines."""
    handler = _JsonLines()
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    _logger.setLevel(logging.INFO)


def explained(error: Exception) -> SpecseekError:
    """The error that a caller sees. The traceback of an unexpected failure goes only to the log."""
    if isinstance(error, SpecseekError):
        return error
    _logger.error("internal_error", exc_info=error)
    if isinstance(error, OSError):
        return UnavailableError("os_error", f"{error.strerror or 'A file or socket failed'}.", "See the server's log.")
    return SpecseekError("internal_error", f"specseek failed with {type(error).__name__}.", "See the server's log.")
