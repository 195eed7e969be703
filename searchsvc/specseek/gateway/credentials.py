"""Finds a caller's credentials on the host, and spells them for a request."""

import asyncio
import base64
import contextlib
import copy
import os
import time
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote_plus, urlencode, urljoin

import msgspec

from specseek.errors import SpecseekError, UnavailableError
from specseek.gateway.connections import Connections, Outgoing
from specseek.gateway.records import Prepared
from specseek.gateway.redaction import Secrets
from specseek.gateway.retries import PASSING, retrying
from specseek.settings import Config
from specseek.settings.apis import Auth, Auths
from specseek.settings.text_files import read_text
from specseek.settings.variables import is_unfilled
from specseek.spec import origin_of
from specseek.spec.wire import escaped

_TOKEN_SECONDS = 3600  # where the server does not say; a 401 also ends a token
_TOKENS_SCRUBBED = 8
_MAX_TOKEN_ANSWER = 1 << 20
# With these the server has accepted the client, or would refuse any.
_NOT_ABOUT_THE_CLIENT = ("invalid_scope", "invalid_target", "invalid_resource", "unsupported_grant_type")


class Attached(NamedTuple):
    headers: dict[str, str]
    query: list[str]
    cookies: list[str]


class _Token(NamedTuple):
    value: str
    renew_at: float


def _listed(auths: Auths) -> tuple[Auth, ...]:
    return (auths,) if isinstance(auths, Auth) else auths


class Credentials:
    def __init__(self, config: Config, connections: Connections) -> None:
        self._connections = connections
        self._tokens: dict[bytes, _Token] = {}
        self._renewals: defaultdict[bytes, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._failures: dict[bytes, SpecseekError] = {}
        self._issued: defaultdict[bytes, list[str]] = defaultdict(list)
        self.everywhere = Secrets()
        self.by_api: defaultdict[str, Secrets] = defaultdict(Secrets)
        self.follow(config)

    def follow(self, config: Config) -> None:
        """The secrets of earlier configs stay known, since an answer may still repeat them."""
        self._config = config
        for table in ({name: api.auth for name, api in config.apis.items()}, *(r.auth for r in config.roles.values())):
            for api, auths in table.items():
                for auth in _listed(auths):
                    with contextlib.suppress(SpecseekError):  # reported to the call that needs it
                        self.secret(api, auth)
        for api, settings in config.apis.items():
            if settings.spec_auth:
                self._remember(api, [os.environ.get(settings.spec_auth.env, "").strip()])

    def secret(self, api: str, auth: Auth) -> str:
        """Read afresh each time, so that a rotated file takes effect."""
        place = f"the file {auth.file}" if auth.file else f"the environment variable {auth.env}"
        try:
            text = read_text(Path(self._config.locate(auth.file))) if auth.file else os.getenv(auth.env or "")
        except (OSError, UnicodeDecodeError) as error:
            why = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
            raise _missing(api, f"{place} cannot be read: {why}") from None
        if not (secret := (text or "").strip()):
            raise _missing(api, f"{place} is {'not set' if text is None else 'empty'}")
        if auth.env and is_unfilled(auth.env):
            raise _missing(api, f"{place} holds a reference or placeholder that was not filled in")
        if not secret.isprintable():
            raise _missing(api, f"{place} holds more than one line, or a control character")
        # "Bearer abc" and "user:password" are also echoed without their first part.
        is_pair = auth.kind == "basic" and auth.username is None
        tail = secret.partition(":" if is_pair else " ")[2]
        self._remember(api, [secret, tail if len(tail) >= 8 or is_pair else ""], auth)
        return secret

    async def attach(self, prepared: Prepared, auths: Iterable[Auth]) -> Attached:
        attached = Attached({}, [], [])
        for auth in auths:
            secret = self.secret(prepared.api, auth)
            if auth.kind == "oauth2":
                attached.headers["authorization"] = f"Bearer {await self._token(prepared, auth, secret)}"
            elif auth.kind == "basic":
                # Without a user name the secret is "user:password", or a key that stands as the user.
                pair = f"{auth.username}:{secret}" if auth.username is not None else secret + ":" * (":" not in secret)
                attached.headers["authorization"] = self._basic(prepared.api, pair)
            elif auth.query:
                attached.query.append(f"{escaped(auth.query)}={escaped(auth.prefix + secret)}")
            elif auth.cookie:
                attached.cookies.append(f"{auth.cookie}={auth.prefix}{secret}")
            else:
                prefix = auth.prefix if auth.header else "Bearer "  # which people often keep in the secret too
                attached.headers[(auth.header or "authorization").lower()] = prefix + secret.removeprefix(
                    prefix * (" " in prefix)
                )
        return attached

    def drop_token(self, refused: Attached) -> bool:
        """Forget the OAuth2 token that the API refused. Whether there was one to forget."""
        sent = refused.headers.get("authorization", "").removeprefix("Bearer ")
        stale = [key for key, token in self._tokens.items() if token.value == sent]
        for key in stale:
            del self._tokens[key]
        return bool(stale)

    async def _token(self, prepared: Prepared, auth: Auth, secret: str) -> str:
        key = msgspec.json.encode([prepared.api, auth, secret])
        known_failure = self._failures.get(key)
        async with self._renewals[key]:
            token = self._tokens.get(key)
            if token is None or time.time() >= token.renew_at:
                # Calls that waited for one request share its failure, or each would retry in turn.
                if (failure := self._failures.get(key)) and failure is not known_failure:
                    raise copy.copy(failure)
                try:
                    token = self._tokens[key] = await self._new_token(prepared, auth, secret)
                except SpecseekError as error:
                    self._failures[key] = copy.copy(error)
                    raise
                issued = self._issued[key]
                issued.append(token.value)
                # Or a service that runs for months would search each answer for every token that it ever had.
                if len(issued) > _TOKENS_SCRUBBED and (oldest := issued.pop(0)) not in issued:
                    self.by_api[prepared.api].discard(oldest)
                    self.everywhere.discard(oldest)
        return token.value

    async def _new_token(self, prepared: Prepared, auth: Auth, secret: str) -> _Token:
        api, client_id = prepared.api, auth.client_id or ""
        form = {"grant_type": "client_credentials", **auth.token_params}
        if auth.scopes:
            form["scope"] = " ".join(auth.scopes)
        basic = self._basic(api, f"{quote_plus(client_id)}:{quote_plus(secret)}")
        status, answer = await self._ask_for_token(prepared, auth, form, {"authorization": basic})
        said = self._said(api, status, answer)
        # RFC 6749, 2.3.1: some servers take the client's secret in the body instead.
        if status in (400, 401) and (first := answer.get("error")) not in _NOT_ABOUT_THE_CLIENT:
            in_body = form | {"client_id": client_id, "client_secret": secret}
            status, answer = await self._ask_for_token(prepared, auth, in_body, {})
            if first in (None, "invalid_client", answer.get("error")) or answer.get("error") in _NOT_ABOUT_THE_CLIENT:
                said = self._said(api, status, answer)
            else:  # either may be the server's real objection
                said += f" to the secret in a header, and {self._said(api, status, answer)} to it in the body"
        value = answer.get("access_token")
        if not 200 <= status < 300 or not (isinstance(value, str) and value and value.isprintable()):
            raise _token_refused(api, f"The token server answered {said}.", is_down=status in PASSING)
        self._remember(api, [value])
        lifetime = str(answer.get("expires_in")).partition(".")[0]
        seconds = int(lifetime) if lifetime.isdecimal() else _TOKEN_SECONDS
        return _Token(value, time.time() + seconds - min(60, seconds / 2))

    def _said(self, api: str, status: int, answer: dict[str, Any]) -> str:
        words = ": ".join(str(answer[field]) for field in ("error", "error_description") if answer.get(field))
        return f"{status} ({' '.join(self.by_api[api].scrub(words).split())[:300] or 'no access_token'})"

    async def _ask_for_token(
        self, prepared: Prepared, auth: Auth, form: dict[str, str], headers: dict[str, str]
    ) -> tuple[int, dict[str, Any]]:
        headers = headers | {"content-type": "application/x-www-form-urlencoded", "accept": "application/json"}
        url = auth.token_url or _own_token_url(prepared)
        request = Outgoing("POST", url, headers, urlencode(form).encode())
        settings = prepared.indexed.settings
        exchange = partial(
            self._connections.exchange,
            request,
            public_only=not auth.token_url and prepared.public_only,
            seconds=settings.timeout_seconds,
            max_bytes=_MAX_TOKEN_ANSWER,
        )
        try:
            answer = await retrying(exchange, settings.retries)
        except UnavailableError as error:  # whatever became of this request, the caller's own was not sent
            raise _token_refused(prepared.api, error.reason, is_down=True) from None
        try:
            return answer.status, msgspec.json.decode(answer.content, type=dict)
        except (ValueError, RecursionError):
            return answer.status, {}

    def _basic(self, api: str, pair: str) -> str:
        encoded = base64.b64encode(pair.encode()).decode()
        self._remember(api, [encoded, pair])
        return f"Basic {encoded}"

    def _remember(self, api: str, secrets: list[str], auth: Auth | None = None) -> None:
        name = (auth and (auth.header or auth.query or auth.cookie)) or ""
        for secret in secrets:
            for known in (self.by_api[api], self.everywhere):
                known.add_credential(secret, sent_as=name, is_password=bool(auth and auth.kind == "basic"))


def _own_token_url(prepared: Prepared) -> str:
    """A spec may send the client's secret only where the API's token goes anyway."""
    schemes = prepared.indexed.spec.info.security_schemes.values()
    named = [urljoin(prepared.base_url + "/", scheme.token_url) for scheme in schemes if scheme.token_url]
    if own := [url for url in named if origin_of(url) == origin_of(prepared.base_url)]:
        return own[0]
    raise _token_refused(prepared.api, f"The config names no token_url{f'; the spec has {named[0]}' if named else ''}.")


def _missing(api: str, why: str) -> UnavailableError:
    return UnavailableError(
        "credential_missing",
        f"The credential for {api} is missing: {why}.",
        "The operator puts the secret there, for the process that runs specseek.",
    )


def _token_refused(api: str, why: str, *, is_down: bool = False) -> UnavailableError:
    action = f"The operator checks client_id, the secret, scopes and token_url in the auth of {api}."
    if is_down:
        action = "Try again later. If it lasts, the operator checks the token server and token_url."
    return UnavailableError("token_refused", f"No OAuth2 token for {api}. {why}", action)
