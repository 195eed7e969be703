"""Caches a short-lived token until it expires. Concurrent requests share one fetch."""

import asyncio
import copy
import time
from collections.abc import Awaitable, Callable

from specseek.errors import SpecseekError
from specseek.gateway.redaction import Secrets

_MAX_RECENT = 8


class RecentSecrets:
    """Redacts only the latest tokens. Otherwise a long-running service would search responses for all old ones."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._recent: list[str] = []

    def add(self, value: str) -> None:
        self._secrets.add_credential(value)
        self._recent = [*(other for other in self._recent if other != value), value]
        if len(self._recent) > _MAX_RECENT:
            self._secrets.discard(self._recent.pop(0))


class TokenCache:
    def __init__(self, secrets: Secrets) -> None:
        self._recent = RecentSecrets(secrets)
        self._token, self._fetched_with, self._renew_at = "", "", 0.0
        self._renewing = asyncio.Lock()
        self._failure: SpecseekError | None = None

    async def get(self, fetch: Callable[[], Awaitable[tuple[str, float]]], secret: str = "") -> str:
        """`fetch` returns a token and the seconds to cache it.

        The token is also fetched again when `secret` changes.
        """
        earlier_failure = self._failure
        async with self._renewing:
            if secret != self._fetched_with or time.time() >= self._renew_at:
                # Requests that waited for one attempt share its failure. Otherwise each would retry in turn.
                if self._failure and self._failure is not earlier_failure:
                    raise copy.copy(self._failure)
                try:
                    token, seconds = await fetch()
                except SpecseekError as error:
                    self._failure = copy.copy(error)
                    raise
                self._token, self._fetched_with, self._renew_at = token, secret, time.time() + seconds
                self._recent.add(token)
            return self._token

    def drop(self, refused_header: str) -> None:
        """Expires the token, unless another request has already replaced the one in this header."""
        if refused_header.endswith(self._token):
            self._renew_at = 0


def safe_lifetime(seconds: float) -> float:
    """A little less than `seconds`, so that a token does not expire on its way to the API."""
    return seconds - min(60, seconds / 2)
