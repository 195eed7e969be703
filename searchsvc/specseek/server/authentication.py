"""Authenticates HTTP callers by their tokens, and validates the Host and Origin headers."""

import asyncio
import ipaddress
import logging
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from specseek.access import TOKEN_PREFIX, Caller, UnknownCallerError, token_holder
from specseek.errors import DeniedError, InputError, SpecseekError, UnavailableError
from specseek.server.background import SharedJob
from specseek.server.logs import explained, log
from specseek.settings import Config, is_loopback

if TYPE_CHECKING:
    from specseek.server.provider import Provider
    from specseek.store import Token, Tokens

# No token can have this name. The caller may search, and nothing else.
ANONYMOUS = token_holder("(anonymous)", "agent")
HOW_TO_GET_A_TOKEN = "Make one with `specseek token create NAME`, and send it as `Authorization: Bearer TOKEN`."
_HOW_TO_SIGN_IN = "Sign in with the identity provider, and send its access token as `Authorization: Bearer TOKEN`."

_REREAD_SECONDS = 1.0
_DATABASE_WAIT_SECONDS = 10.0


class WrongHostError(DeniedError):
    """The request was meant for another host, as after DNS rebinding."""


def require_token(caller: Caller) -> Caller:
    if caller == ANONYMOUS:
        raise UnknownCallerError("token_required", "Over HTTP, execute always needs a token.", HOW_TO_GET_A_TOKEN)
    return caller


class Authentication:
    """Tokens are verified against a copy in memory, so that search works while the database is down."""

    def __init__(self, config: Config, host: str) -> None:
        self._host = host
        self._loopback = is_loopback(host)
        self._store: Tokens | None = None
        self._tokens: dict[str, Token] = {}
        self._reread = SharedJob(self._read, _DATABASE_WAIT_SECONDS)
        self.database_error: SpecseekError | None = None
        self.provider: Provider | None = None
        self.follow(config)

    def follow(self, config: Config) -> None:
        self.config = config
        self._names = {_hostname(name) for name in config.server.allowed_hosts}
        self._own_name = _hostname(config.server.address("http://localhost"))
        # Search needs a token behind a proxy, where every caller comes from loopback. It also needs one if any role is
        # limited to some APIs, or that role could see them all by omitting its token.
        limited = any(role.apis is not None for role in config.roles.values())
        is_direct = self._loopback and not self._names and is_loopback(self._own_name)
        self.open_to_search = is_direct and not limited and not config.server.oidc
        if not (oidc := config.server.oidc):
            self.provider = None
        elif self.provider is None or self.provider.issuer != oidc.issuer:
            from specseek.server.provider import Provider

            self.provider = Provider(oidc.issuer)

    def check_may_listen(self) -> None:
        if self._loopback or self.provider:
            return
        self._read()
        if self.database_error:
            raise self.database_error
        if not self._tokens:
            reason = f"Others could reach {self._host or 'every address'}, and there is no token to identify callers."
            action = "Run `specseek token create NAME` first, or leave --host at 127.0.0.1."
            raise InputError("tokens_required", reason, action)

    def check_address(self, host: str, origin: str | None, *, is_scrape: bool = False) -> None:
        """Prometheus may use any host name for a replica. That is safe if it has to send a token."""
        name = _hostname(host)
        # On other addresses than loopback every call needs a token, which a page that uses DNS rebinding lacks.
        is_any_allowed = not self._loopback and (not self._names or _is_ip(name))
        is_any_allowed |= is_scrape and not self.open_to_search
        if not (name in self._names or name == self._own_name or is_loopback(name) or is_any_allowed):
            action = "Use the server's own address, or add the name to `allowed_hosts` in the [server] table."
            raise WrongHostError("host_not_allowed", f"This server does not answer for {host[:100]!r}.", action)
        if origin is not None and origin.lower().partition("://")[2] != host.lower():
            action = "Call it from a program, or from its own console. A proxy must pass the Host header on unchanged."
            raise DeniedError("origin_not_allowed", f"A page at {origin[:100]!r} may not call this server.", action)

    async def identify(self, authorization: str | None) -> Caller:
        action = _HOW_TO_SIGN_IN if self.provider else HOW_TO_GET_A_TOKEN
        if authorization is None or authorization.strip() == "Bearer":  # a client whose token variable is unset
            if self.open_to_search:
                return ANONYMOUS
            raise UnknownCallerError("token_required", "This server needs a token.", action)
        scheme, _, secret = authorization.strip().partition(" ")
        secret, is_bearer, oidc = secret.strip(), scheme.lower() == "bearer", self.config.server.oidc
        if is_bearer and oidc and self.provider and not secret.startswith(TOKEN_PREFIX):
            return await self.provider.identify(secret, oidc)
        if (token := await self._find(secret) if is_bearer else None) is None:
            raise UnknownCallerError("token_invalid", "The token is unknown or revoked.", action)
        if token.has_expired:
            raise UnknownCallerError("token_expired", "The token has expired.", HOW_TO_GET_A_TOKEN)
        return token_holder(token.name, token.role)

    async def _find(self, secret: str) -> "Token | None":
        if self._store is None:
            await self._reread.join()
        from specseek.store import token_hash

        digest = token_hash(secret)
        # The token may be new. If a read is in progress, it may have started too early, so a second one is needed.
        for _ in range(1 + self._reread.running):
            if digest not in self._tokens and not self.database_error:
                await self._reread.join()
        if digest not in self._tokens and self.database_error:
            reason = "The token cannot be checked, since the database does not answer."
            raise UnavailableError("database_unavailable", reason, "Try again shortly.")
        return self._tokens.get(digest)

    async def keep_current(self) -> None:
        while True:
            if self.provider:
                self.provider.refresh_if_due()
            await self._reread.join()
            await asyncio.sleep(_REREAD_SECONDS)

    def _read(self) -> None:
        from specseek.store import Database, Tokens

        try:
            self._store = self._store or Tokens(Database(self.config))
            self._tokens = self._store.active()
        except Exception as error:
            if self.database_error is None:
                self.database_error = explained(error)
                log("database_down", logging.ERROR, **self.database_error.as_dict())
        else:
            if self.database_error:
                log("database_up")
            self.database_error = None


def _is_ip(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


@lru_cache(maxsize=64)
def _hostname(authority: str) -> str:
    try:
        return urlsplit(authority if "://" in authority else f"//{authority}").hostname or ""
    except ValueError:
        return ""
