"""Sends one HTTP request on a keep-alive connection, and retries it.

This uses httpx2's transport and not its client, so it keeps no cookies and follows no redirects.
"""

import asyncio
import functools
import random
import socket
import ssl
import time
from collections.abc import Awaitable, Callable
from email.utils import mktime_tz, parsedate_tz
from importlib.metadata import version
from typing import Any

import httpx2

from specseek.errors import InputError, SpecseekError, UnavailableError
from specseek.gateway.messages import HttpRequest, HttpResponse, SentError
from specseek.gateway.origins import is_public, private_address
from specseek.spec import proxy_for

Resolver = Callable[[str], Awaitable[list[str]]]

RETRYABLE = frozenset({408, 429, 500, 502, 503, 504})  # statuses that are worth a retry

_FIRST_BACKOFF, _MAX_RETRY_WAIT = 0.2, 10
# Many servers close a connection after five idle seconds. If that raced with a write, its outcome would be unknown.
_LIMITS = httpx2.Limits(max_connections=100, max_keepalive_connections=20, keepalive_expiry=4)
_ADDRESS_SECONDS = 30
_BROKEN = (httpx2.ReadError, httpx2.WriteError, httpx2.CloseError, httpx2.ProtocolError, httpx2.DecodingError)


async def resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(entry[4][0]) for entry in found]


class Transport:
    def __init__(self, transport: httpx2.AsyncBaseTransport | None = None, resolver: Resolver = resolve) -> None:
        self._given = transport
        self._resolver = resolver
        self._pools: dict[tuple[str, bytes], httpx2.AsyncBaseTransport] = {}
        self._proxies: dict[tuple[str, bytes], httpx2.Proxy | None] = {}
        self._addresses: dict[str, tuple[float, list[str]]] = {}

    async def aclose(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].aclose()

    async def exchange(
        self, request: HttpRequest, *, public_only: bool, seconds: float, max_bytes: int
    ) -> HttpResponse:
        """Errors name the origin and never the URL, which may hold a credential."""
        try:
            url = httpx2.URL(request.url)
        except httpx2.InvalidURL:
            raise InputError("invalid_url", "The request's URL is malformed or too long.", "Shorten it.") from None
        origin = f"{url.scheme}://{url.netloc.decode()}"
        pool = self._pool(url)
        headers = {"host": url.netloc.decode(), **_default_headers(), **request.headers}
        raw_headers = [(name.encode(), value.encode()) for name, value in headers.items()]
        extensions: dict[str, Any] = {"timeout": {"connect": min(10, seconds / 2), "pool": seconds / 3}}
        targets = await self._public_targets(url, extensions) if public_only else [url]
        failure: Exception | None = None
        for target in targets:
            attempt = httpx2.Request(
                request.method, target, headers=raw_headers, content=request.content, extensions=extensions
            )
            try:
                return await _exchange(pool, attempt, origin, seconds, max_bytes)
            except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError) as error:
                failure = error
        through = " through the proxy" if self._proxies[url.scheme, url.netloc] else ""
        raise _unreachable(origin + through, str(failure) or "it timed out")

    async def _public_targets(self, url: httpx2.URL, extensions: dict[str, Any]) -> list[httpx2.URL]:
        """Connects to exactly the addresses that were checked, which prevents DNS rebinding."""
        host, proxied = url.raw_host.decode(), self._proxies[url.scheme, url.netloc]
        found_at, addresses = self._addresses.get(host, (-_ADDRESS_SECONDS, []))
        if time.monotonic() - found_at >= _ADDRESS_SECONDS:
            try:
                addresses = list(dict.fromkeys(await self._resolver(host)))
            except OSError as error:
                if not proxied:
                    raise _unreachable(host, str(error)) from None
            self._addresses[host] = time.monotonic(), addresses
        if not all(map(is_public, addresses)):
            raise private_address(f"{url.scheme}://{url.netloc.decode()}")
        if proxied:
            return [url]
        extensions["sni_hostname"] = host
        return [url.copy_with(host=address) for address in sorted(addresses, key=lambda text: ":" in text)[:3]]

    def _pool(self, url: httpx2.URL) -> httpx2.AsyncBaseTransport:
        """One for each origin, so that two names on one address never share a TLS connection."""
        key = url.scheme, url.netloc
        if key not in self._pools:
            try:
                proxy = self._proxies[key] = None if self._given else proxy_for(url)
            except httpx2.ProxyError as error:
                raise _unreachable(url.host, str(error)) from None
            # Loading the trusted certificates is slow, and plain HTTP does not need them.
            trust = _trusted() if url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            self._pools[key] = self._given or httpx2.AsyncHTTPTransport(verify=trust, limits=_LIMITS, proxy=proxy)
        return self._pools[key]


async def _exchange(
    pool: httpx2.AsyncBaseTransport, request: httpx2.Request, origin: str, seconds: float, max_bytes: int
) -> HttpResponse:
    status = None
    try:
        async with asyncio.timeout(seconds):
            response = await pool.handle_async_request(request)
            status, content = response.status_code, bytearray()
            try:
                async for chunk in response.aiter_bytes():
                    content += chunk
                    if len(content) > max_bytes:
                        reason = f"{origin} answered {status} with more than the limit of {max_bytes:,} bytes."
                        raise SentError("response_too_large", reason, "Ask for a smaller page, or filter.", status)
            finally:
                await response.aclose()
            return HttpResponse(status, response.headers, bytes(content))
    except TimeoutError:
        reason = f"{origin} did not finish its response within {seconds:g} s."
        raise SentError(
            "api_timeout", reason, "Ask for less. The operator can raise timeout_seconds.", status
        ) from None
    except httpx2.LocalProtocolError:
        raise InputError("invalid_request", "A header cannot be sent as it is.", "Check the headers.") from None
    except _BROKEN as error:
        reason = f"The response from {origin} was interrupted or malformed ({type(error).__name__})."
        raise SentError(
            "api_disconnected", reason, "Check whether the call took effect before you repeat it.", status
        ) from None


def _unreachable(origin: str, why: str) -> UnavailableError:
    return UnavailableError(
        "api_unreachable", f"Cannot connect to {origin}: {why}.", "Check that the API is up, and its base_url."
    )


@functools.cache
def _trusted() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


@functools.cache
def _default_headers() -> dict[str, str]:
    return {"user-agent": f"specseek/{version('specseek')}", "accept-encoding": "gzip, deflate"}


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
            if attempt >= retries or received.status not in RETRYABLE:
                return received
            if (wait := retry_after(received.headers.get("retry-after", ""), wait)) > _MAX_RETRY_WAIT:
                return received
        attempt += 1
        await asyncio.sleep(min(wait, _MAX_RETRY_WAIT))


def retry_after(header: str, otherwise: float) -> float:
    if header.replace(".", "", 1).isdecimal():
        return float(header[:12])
    try:
        date = parsedate_tz(header)
        return max(0, mktime_tz(date) - time.time()) if date else otherwise
    except (ValueError, OverflowError):
        return otherwise
