"""Repeats an exchange that failed for a reason that may pass."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from email.utils import mktime_tz, parsedate_tz

from specseek.errors import SpecseekError
from specseek.gateway.messages import HttpResponse

MAX_RETRY_WAIT = 10
PASSING = frozenset({408, 429, 500, 502, 503, 504})

_FIRST_BACKOFF = 0.2


async def retrying(exchange: Callable[[], Awaitable[HttpResponse]], retries: int) -> HttpResponse:
    attempt = 0
    while True:
        wait = _FIRST_BACKOFF * 2**attempt * random.uniform(1, 1.5)
        try:
            received = await exchange()
        except SpecseekError as error:
            if attempt >= retries or error.code not in ("api_unreachable", "api_disconnected"):
                raise
        else:
            if attempt >= retries or received.status not in PASSING:
                return received
            if (wait := _retry_after(received.headers.get("retry-after", ""), wait)) > MAX_RETRY_WAIT:
                return received
        attempt += 1
        await asyncio.sleep(min(wait, MAX_RETRY_WAIT))


def _retry_after(header: str, otherwise: float) -> float:
    if header.isdecimal():
        return float(header[:12])
    try:
        date = parsedate_tz(header)
        return max(0, mktime_tz(date) - time.time()) if date else otherwise
    except (ValueError, OverflowError):
        return otherwise
