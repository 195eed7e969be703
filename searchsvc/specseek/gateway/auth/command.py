"""A token that a program prints, such as `gcloud`, `az` or a vault's client."""

import asyncio
import base64
import contextlib
import logging
import math
import os
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from specseek.access import object_in
from specseek.errors import UnavailableError
from specseek.gateway.auth.base import AuthContext, Authenticator
from specseek.gateway.auth.tokens import TokenCache, safe_lifetime
from specseek.gateway.messages import HttpRequest, PreparedRequest
from specseek.gateway.redaction import REDACTED
from specseek.settings import CommandAuth

logger = logging.getLogger(__name__)

_MAX_OUTPUT = 1 << 16
# These programs cache tokens themselves, so a token without an expiry time may expire within minutes.
_DEFAULT_SECONDS = 180
_TOKEN_FIELDS = ("access_token", "accessToken", "token")
_EXPIRY_FIELDS = ("expires_on", "expires_at", "expiresOn", "token_expiry", "expirationTimestamp")
_ENVELOPES = ("status", "credential")  # of a kubectl credential plugin, and of `gcloud config config-helper`


class Command(Authenticator[CommandAuth]):
    def __init__(self, settings: CommandAuth, context: AuthContext) -> None:
        super().__init__(settings, context)
        self._cache = TokenCache(context.secrets)
        self._header = (settings.header or "authorization").lower()
        self._prefix = ("" if settings.header else "Bearer ") if settings.prefix is None else settings.prefix

    def load(self) -> str:
        name = self.settings.command[0]
        if program := shutil.which(name if Path(name).name == name else self.context.locate(name)):
            return program
        reason = f"The credential for {self.context.api} is missing: the program {name} is not found, or cannot be run."
        action = "The operator should install it, or give its full path. `command` has one item per argument."
        raise UnavailableError("credential_missing", reason, action)

    async def apply(self, request: HttpRequest, prepared: PreparedRequest) -> HttpRequest:
        return request.with_header(self._header, self._prefix + await self._cache.get(self._fetch))

    def renews_after(self, refused: HttpRequest) -> bool:
        self._cache.drop(refused.headers[self._header])
        return True

    async def _fetch(self) -> tuple[str, float]:
        try:
            status, output, stderr = await self._run()
        except TimeoutError:
            raise self._failed(f"did not end within {self.settings.timeout_seconds:g} s") from None
        except OSError as error:
            raise self._failed(f"cannot be started: {error.strerror}") from None
        if status:
            self._log(stderr.replace(output, REDACTED) if output else stderr)
            raise self._failed(f"ended with status {status}")
        fields = _fields_of(output)
        token = next((fields[name] for name in _TOKEN_FIELDS if fields.get(name)), "" if fields else output)
        token = token.removeprefix(self._prefix) if isinstance(token, str) else ""
        if not (token and token.isprintable()) or " " in token:
            raise self._failed("printed neither a token alone nor JSON with `access_token`, `accessToken` or `token`")
        limits = [*map(safe_lifetime, _lifetimes(token, fields)), *filter(None, [self.settings.cache_seconds])]
        return token, min(limits, default=_DEFAULT_SECONDS)

    async def _run(self) -> tuple[int, str, str]:
        """The program gets no stdin and no terminal, so a prompt fails and cannot read an MCP client's messages."""
        process = await asyncio.create_subprocess_exec(
            self.load(),
            *self.settings.command[1:],
            cwd=self.context.locate("."),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
        try:
            async with asyncio.timeout(self.settings.timeout_seconds):
                output, stderr = await asyncio.gather(self._read(process.stdout), self._read(process.stderr))
                return await process.wait(), output, stderr
        except BaseException:
            with contextlib.suppress(OSError):
                if sys.platform == "win32":
                    process.kill()
                else:  # kill the whole group: `az` and others are shell scripts that start a child process
                    os.killpg(process.pid, signal.SIGKILL)
            raise

    async def _read(self, stream: asyncio.StreamReader | None) -> str:
        data = b""
        while stream and (chunk := await stream.read(_MAX_OUTPUT)):
            if len(data := data + chunk) > _MAX_OUTPUT:
                raise self._failed(f"printed more than {_MAX_OUTPUT >> 10} KB")
        return data.decode("utf-8-sig", errors="replace").strip()

    def _log(self, stderr: str) -> None:
        """The program's stderr may contain an unknown secret, so only the operator sees it, never the script."""
        if text := self.context.for_log(stderr):
            logger.warning("The token command of %s said: %s", self.context.api, text[-1000:])

    def _failed(self, how: str) -> UnavailableError:
        reason = f"No token for {self.context.api}: {Path(self.settings.command[0]).name} {how}."
        action = "The operator should run the command by hand as the same user, and sign in again if it asks."
        return UnavailableError("token_refused", reason, action)


def _fields_of(text: str | bytes) -> dict[str, Any]:
    fields = object_in(text)
    return next((fields[name] for name in _ENVELOPES if isinstance(fields.get(name), dict)), fields)


def _lifetimes(token: str, fields: dict[str, Any]) -> Iterator[float]:
    """The token's remaining seconds, from each expiry field in the output, and from the token itself if it is a JWT."""
    ends = [fields.get(name) for name in _EXPIRY_FIELDS]
    with contextlib.suppress(ValueError, IndexError):
        ends.append(_fields_of(base64.urlsafe_b64decode(token.split(".")[1] + "==")).get("exp"))
    stated = [_as_number(fields.get("expires_in")), *(_as_number(end) - time.time() for end in ends)]
    return filter(math.isfinite, stated)


def _as_number(value: object) -> float:
    """Converts a time to seconds since 1970. A time without a zone, as `az` prints it, is local time."""
    with contextlib.suppress(ValueError):
        return float(str(value))
    with contextlib.suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(str(value)).timestamp()
    return math.nan
