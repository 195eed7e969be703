"""Reloads the config file when it changes, for a long-running process."""

import asyncio
import os
import stat
import time
from pathlib import Path

from msgspec.structs import replace

from specseek.errors import InputError, SpecseekError, UnavailableError
from specseek.settings.config import Config, parse_config, read_tables

# A half-written file is often valid TOML that lacks its later rules. So a change applies only once it is this old.
_QUIET_SECONDS = 0.25
_QUIET_SECONDS_IF_TRUNCATED = 2.0
_MAX_WAIT_SECONDS = 4.0

_Stamp = tuple[int, int, int, int] | None


class ConfigWatch:
    """`config` is the last valid config. While `error` is set, the file is invalid or missing."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.error: SpecseekError | None = None
        self.needs_restart: list[str] = []  # settings that have changed, but keep their old value until a restart
        self.moved: set[str] = set()  # APIs whose `spec` has changed since the start
        self.had_base_url: set[str] = set()  # APIs that had a `base_url` in an earlier config
        self._path = path = Path(config.file)
        # A pipe cannot be read twice.
        self._is_watched = bool(config.file) and (not path.exists() or stat.S_ISREG(path.stat().st_mode))
        self._loaded: _Stamp | tuple[()] = ()
        self._text = b""
        self._seen: tuple[_Stamp | tuple[()], float] = (), 0.0

    async def settled(self) -> Config:
        """Reload the file if it has changed. If it is still being written, wait for that to finish."""
        deadline = time.monotonic() + _MAX_WAIT_SECONDS
        while self._is_watched and not self._try_reload():
            if time.monotonic() > deadline:
                self.error, self._loaded = _not_loaded(f"{self._path} keeps changing.", "Finish editing it."), ()
                break
            await asyncio.sleep(0.02)
        return self.config

    def _try_reload(self) -> bool:
        """Returns False if the file may still be half written."""
        if (stamp := self._stamp()) == self._loaded:
            return True
        if stamp != self._seen[0]:
            self._seen = stamp, time.monotonic()
        age = max(time.monotonic() - self._seen[1], time.time() - stamp[1] / 1e9 if stamp else 0)
        text, found = self._read()
        if found != (self.config, self.needs_restart):
            is_truncated = len(text) < len(self._text) and self._text.startswith(text) and isinstance(found, tuple)
            if age < (_QUIET_SECONDS_IF_TRUNCATED if is_truncated else _QUIET_SECONDS) or stamp != self._stamp():
                return False
        if isinstance(found, SpecseekError):
            self.error = _not_loaded(found.reason, found.action)
        else:
            before, self.config = self.config, self.config if found[0] == self.config else found[0]
            self.moved |= {name for name, api in self.config.apis.items() if api.spec != before.api(name).spec}
            self.had_base_url |= {name for name, api in before.apis.items() if api.base_url}
            self.needs_restart, self.error, self._text = found[1], None, text
        # A second edit within one tick of the file system's clock would not change the stamp, so check again.
        self._loaded = stamp if age >= _QUIET_SECONDS else ()
        return True

    def _read(self) -> tuple[bytes, tuple[Config, list[str]] | SpecseekError]:
        before, blank = self.config, Config(file=self.config.file)
        if before == blank and not self._path.exists():
            return b"", (blank, [])
        try:
            config = parse_config(read_tables(self._path), self._path)
            text = self._path.read_bytes()
        except OSError as error:
            return b"", InputError("config_unreadable", f"Cannot read {self._path}: {error.strerror}.", "")
        except SpecseekError as error:
            return b"", error
        if config == blank != before:
            action = "Restore them, or restart the service to continue without them."
            return b"", InputError("config_invalid", f"{self._path} no longer has any settings.", action)
        first = {name: getattr(before.server, name) for name in ("host", "port", "execute")}
        changed = ["database"] * (config.database != before.database)
        changed += [f"server.{name}" for name, value in first.items() if getattr(config.server, name) != value]
        return text, (replace(config, database=before.database, server=replace(config.server, **first)), changed)

    def _stamp(self) -> _Stamp:
        try:
            status = os.stat(self.config.file)  # noqa: PTH116 - it runs for every request, and a Path costs more
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size


def _not_loaded(reason: str, action: str) -> UnavailableError:
    return UnavailableError("config_invalid", f"No request is sent while the config does not load. {reason}", action)
