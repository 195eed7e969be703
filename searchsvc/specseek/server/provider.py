"""Keeps the identity provider's keys current, and handles the console's sign-in."""

import asyncio
import logging
import math
import time
from typing import Any
from urllib.parse import quote_plus

from specseek.access import (
    Caller,
    CodeRequest,
    KeySet,
    UnknownKeyError,
    code_request,
    metadata_urls,
    object_in,
    refusal_in,
)
from specseek.errors import DeniedError, SpecseekError, UnavailableError
from specseek.server import outbound
from specseek.server.logs import explained, log
from specseek.settings import OidcSettings, is_secure_url

REFRESH_SECONDS = 60.0  # a key that the provider has withdrawn may still work for this long
PAUSE_SECONDS = 1.0  # the minimum time between fetches, however many tokens name an unknown key

_AUTH_METHODS = "token_endpoint_auth_methods_supported"


class Provider:
    """While the provider is down, the keys that were last fetched stay valid."""

    def __init__(self, issuer: str) -> None:
        self.issuer = issuer
        self.error: SpecseekError | None = None
        self._metadata: dict[str, Any] = {}
        self._keys = KeySet([])
        self._fetching: asyncio.Task[None] | None = None
        self._started_at = -math.inf  # of the last fetch

    async def identify(self, token: str, settings: OidcSettings) -> Caller:
        try:
            return self._keys.caller_of(token, settings)
        except UnknownKeyError:
            await self._refresh()
        try:
            return self._keys.caller_of(token, settings)
        except UnknownKeyError as unknown:
            raise (_down() if self.error else unknown) from None

    def refresh_if_due(self) -> None:
        if time.monotonic() - self._started_at >= (min(5, REFRESH_SECONDS) if self.error else REFRESH_SECONDS):
            self._shared_fetch()

    async def begin_sign_in(self, settings: OidcSettings, resource: str, redirect_uri: str) -> CodeRequest:
        """The console asks for the same token as an MCP client does."""
        asked = {"scope": " ".join(settings.scopes), "resource": resource}
        return code_request(await self._endpoint("authorization"), settings.client_id or "", redirect_uri, asked)

    async def redeem(self, settings: OidcSettings, secret: str | None, form: dict[str, str]) -> str:
        """Exchanges a code for the access token. The provider's other tokens are dropped."""
        client_id, url = settings.client_id or "", await self._endpoint("token")
        form, login = form | {"grant_type": "authorization_code", "client_id": client_id}, None
        if secret and "client_secret_basic" in (self._metadata.get(_AUTH_METHODS) or ["client_secret_basic"]):
            login = quote_plus(client_id), quote_plus(secret)
        elif secret:
            form["client_secret"] = secret
        try:
            response = await outbound.request("POST", url, data=form, auth=login)
        except UnavailableError:
            raise _down() from None
        answer = object_in(response.content)
        if response.is_success and isinstance(token := answer.get("access_token"), str):
            return token
        said = ascii(refusal_in(answer)[:300])[1:-1] or "no access_token"
        action = "Sign in again. If that fails, the operator should check the console's client at the provider."
        raise DeniedError("sign_in_failed", f"The identity provider answered {response.status_code} ({said}).", action)

    async def _endpoint(self, kind: str) -> str:
        if not self._metadata:
            await self._refresh()
        if not is_secure_url(url := str(self._metadata.get(f"{kind}_endpoint"))):
            raise _down()
        return url

    async def _refresh(self) -> None:
        """A fetch that is already in progress may have started before the new key was published."""
        asked_at, fetch = time.monotonic(), self._shared_fetch()
        is_too_early = self._started_at < asked_at
        await asyncio.shield(fetch)
        if is_too_early and not self.error:
            await asyncio.shield(self._shared_fetch())

    def _shared_fetch(self) -> asyncio.Task[None]:
        if self._fetching is None or self._fetching.done():
            start = max(time.monotonic(), self._started_at + PAUSE_SECONDS)
            self._started_at, self._fetching = start, asyncio.create_task(self._fetch(start))
        return self._fetching

    async def _fetch(self, start: float) -> None:
        await asyncio.sleep(max(start - time.monotonic(), 0))
        try:
            self._metadata = await self._discover()
            keys = (await _fetch_object(self._metadata["jwks_uri"])).get("keys")
            if not (isinstance(keys, list) and all(isinstance(key, dict) for key in keys)):
                raise _unusable(f"{self._metadata['jwks_uri']} has no set of keys.")
            if keys != self._keys.published:
                self._keys = KeySet(keys)
        except Exception as error:
            if self.error is None:
                log("provider_down", logging.ERROR, **(failure := explained(error)).as_dict())
                self.error = failure
        else:
            if self.error:
                log("provider_up")
            self.error = None

    async def _discover(self) -> dict[str, Any]:
        for url in metadata_urls(self.issuer):
            if "jwks_uri" not in (metadata := await _fetch_object(url)):
                continue
            if metadata.get("issuer") != self.issuer:
                raise _unusable(f"{url} names the issuer {metadata.get('issuer')!r}, which is not {self.issuer!r}.")
            if not is_secure_url(str(metadata["jwks_uri"])):
                raise _unusable(f"{url} names keys that are not served over https.")
            return metadata
        raise _unusable(f"{metadata_urls(self.issuer)[0]} does not describe a provider.")


async def _fetch_object(url: str) -> dict[str, Any]:
    return object_in((await outbound.request("GET", url)).content)


def _unusable(reason: str) -> UnavailableError:
    return UnavailableError("provider_unavailable", reason, "Check the provider, and `issuer` under [server.oidc].")


def _down() -> UnavailableError:
    """The error for callers who are not authenticated. The cause goes to the log."""
    reason = "The identity provider is not responding correctly, so this sign-in cannot be checked."
    return UnavailableError("provider_unavailable", reason, "Try again shortly. The server's log has the cause.")
