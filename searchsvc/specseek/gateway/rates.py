"""Rate limits, counted in windows of one minute."""

import math
import time
from typing import Protocol

from specseek.errors import BusyError


class RateCounter(Protocol):
    async def add(self, key: str, window: int, limit: int) -> int:
        """Count one request for `key` in `window`, and return its count there. Older windows may be forgotten."""


class MemoryCounter:
    """Counts for one process."""

    def __init__(self) -> None:
        self._window = 0
        self._counts: dict[str, int] = {}

    async def add(self, key: str, window: int, limit: int) -> int:
        if window != self._window:
            self._window, self._counts = window, {}
        self._counts[key] = self._counts.get(key, 0) + 1
        return self._counts[key]


async def take_turn(counter: RateCounter, caller: str, api: str, per_minute: int) -> None:
    window, elapsed = divmod(time.time(), 60)
    if per_minute and await counter.add(f"{api} {caller}", int(window), per_minute) > per_minute:
        wait = math.ceil(60 - elapsed)
        error = BusyError(
            "rate_limited",
            f"{caller} has used the {per_minute} requests a minute that {api} allows each caller.",
            f"Try again in {wait} s. The operator can raise requests_per_minute under [apis.{api}].",
        )
        error.retry_after = wait
        raise error
