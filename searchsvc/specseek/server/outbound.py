"""The service's own requests, such as to the identity provider or the webhook. API requests use the gateway."""

import asyncio
from typing import Any

import httpx2

from specseek.errors import UnavailableError
from specseek.spec import origin_of, proxy_for

_SECONDS = 5


async def request(method: str, url: str, **options: Any) -> httpx2.Response:
    """No redirect is followed. An error names the origin alone, since the rest of a URL may be a secret."""
    try:
        transport = httpx2.AsyncHTTPTransport(proxy=proxy_for(httpx2.URL(url)))
        async with asyncio.timeout(_SECONDS), httpx2.AsyncClient(transport=transport, timeout=None) as client:
            return await client.request(method, url, **options)
    except TimeoutError:
        cause = f"no answer in {_SECONDS} s"
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        cause = str(error).rstrip(".") if isinstance(error, httpx2.ConnectError) else type(error).__name__
    raise UnavailableError("unreachable", f"Cannot reach {origin_of(url)}: {cause}.", "Check the address.")
