"""The caller's own account at the API. There is no fallback to another account."""

import asyncio
import time

from msgspec.structs import replace

from specseek.access import Caller
from specseek.errors import SpecseekError, UnavailableError
from specseek.gateway.auth.base import AuthContext, Authenticator, read_secret
from specseek.gateway.auth.token_server import TokenResponse, TokenServer
from specseek.gateway.auth.tokens import safe_lifetime
from specseek.gateway.auth.user_vault import Account, AccountTokens
from specseek.gateway.endpoints import IndexedApi
from specseek.gateway.messages import HttpRequest, PreparedRequest
from specseek.settings import UserAuth
from specseek.spec import origin_of
from specseek.store import accounts

LEASE_SECONDS = 15.0

_TOKEN_REQUEST_SECONDS = 10  # shorter than the lease, so that a renewal ends before its lease expires
_POLL_SECONDS = 0.1
_ALWAYS_SCRUBBED = 16
_SCRUBBED_LONGER_SECONDS = 60


class User(Authenticator[UserAuth]):
    def __init__(self, settings: UserAuth, context: AuthContext) -> None:
        super().__init__(settings, context)
        self._vault = context.vault
        self._scrubbed: dict[str, float] = {}  # access token -> the time after which no response can contain it
        self._refused: set[str] = set()  # the access tokens that got a 401

    def load(self) -> str:
        self._vault.sealer.check()
        return read_secret(self.settings, self.context) if self.settings.env or self.settings.file else ""

    def terms(self, api: IndexedApi) -> tuple[str, ...]:
        auth = self.settings
        return origin_of(api.home[0]), auth.client_id, auth.token_url or "", *sorted(auth.scopes)

    def token_server(self, tokens: AccountTokens) -> TokenServer:
        """Token requests are not retried, since a code or a refresh token may work only once."""
        client = self.settings.client_id, self.load()
        return TokenServer(self.context, tokens.token_url, tokens.public_only, *client, _TOKEN_REQUEST_SECONDS)

    async def apply(self, request: HttpRequest, prepared: PreparedRequest) -> HttpRequest:
        account = await self._vault.find(prepared.caller, prepared.api, self.terms(prepared.indexed))
        token = (await self._usable(prepared.caller, account)).access_token
        self._scrub(token, prepared.indexed.settings.timeout_seconds)
        return request.with_header("Authorization", f"Bearer {token}")

    def renews_after(self, refused: HttpRequest) -> bool:
        self._refused.add(refused.headers["authorization"].removeprefix("Bearer "))
        return True

    async def _usable(self, caller: Caller, account: Account) -> AccountTokens:
        tokens = account.tokens
        is_invalid = tokens.access_token in self._refused or _has_passed(tokens.expires_at)
        if tokens.refresh_token and (is_invalid or _has_passed(tokens.renew_at)):
            try:
                return (await asyncio.shield(self._renewal(caller, account))).tokens
            except UnavailableError:
                if is_invalid or _has_passed(tokens.expires_at):
                    raise
        elif is_invalid:
            self._refused.discard(tokens.access_token)  # the 401 may apply to only one operation
            raise self._vault.not_connected(caller, tokens.api, "the API no longer accepts its token")
        return tokens

    def _renewal(self, caller: Caller, stale: Account) -> asyncio.Task[Account]:
        """All requests of this process share one renewal. It continues even if their runs end."""
        renewals, key = self._vault.renewals, stale.row.sealed

        def forget(task: asyncio.Task[Account]) -> None:
            del renewals[key]
            if not (task.cancelled() or task.exception()):
                self._refused.discard(stale.tokens.access_token)  # a server may give out the same one again

        if key not in renewals:
            renewals[key] = asyncio.create_task(self._renew(caller, stale))
            renewals[key].add_done_callback(forget)
        return renewals[key]

    async def _renew(self, caller: Caller, stale: Account) -> Account:
        vault, (row, tokens) = self._vault, stale
        while not await vault.database.write(accounts.take_lease, row, LEASE_SECONDS):
            await asyncio.sleep(_POLL_SECONDS)
            if (current := await vault.find(caller, row.api, tokens.terms)).row.sealed != row.sealed:
                return current
        try:
            form = {"grant_type": "refresh_token", "refresh_token": tokens.refresh_token}
            response = await self.token_server(tokens).ask_once(form, secret_in_body=tokens.secret_in_body)
            if not response.token():
                raise await self._refusal(caller, row, response)
        except SpecseekError:
            await vault.database.write(accounts.end_lease, row, row.sealed)
            raise
        await self._store(row, vault.sealer.seal(with_response(tokens, response)))
        return await vault.find(caller, row.api, tokens.terms)  # the caller may have disconnected meanwhile

    async def _refusal(self, caller: Caller, row: accounts.Row, response: TokenResponse) -> SpecseekError:
        """Only `invalid_grant` proves that the tokens are no longer valid. After any other error they are kept."""
        error = response.fields.get("error")
        if response.is_down or error in (None, "invalid_client"):
            return response.error(row.api)
        if error == "invalid_grant":
            await self._vault.database.write(accounts.drop_expired, row)
        return self._vault.not_connected(
            caller, row.api, f"its token cannot be renewed: the server said {response.summary}"
        )

    async def _store(self, row: accounts.Row, sealed: bytes) -> None:
        """Only this process knows the new refresh token, so saving it is retried several times."""
        deadline = time.monotonic() + LEASE_SECONDS
        while True:
            try:
                return await self._vault.database.transact(lambda to: accounts.end_lease(to, row, sealed), durable=True)
            except UnavailableError:
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(5 * _POLL_SECONDS)

    def _scrub(self, token: str, seconds: float) -> None:
        """Redacts the token from responses until some time after its last use.

        Old tokens are dropped, since each response is searched for every token that is kept.
        """
        scrubbed, now = self._scrubbed, time.monotonic()
        scrubbed.pop(token, None)
        scrubbed[token] = now + seconds + _SCRUBBED_LONGER_SECONDS
        self.context.secrets.add_credential(token)
        while len(scrubbed) > _ALWAYS_SCRUBBED and scrubbed[oldest := next(iter(scrubbed))] < now:
            del scrubbed[oldest]
            self._refused.discard(oldest)
            self.context.secrets.discard(oldest)


def with_response(tokens: AccountTokens, response: TokenResponse) -> AccountTokens:
    """Without a lifetime, a token is used until the API refuses it."""
    now, seconds = time.time(), response.lifetime
    return replace(
        tokens,
        secret_in_body=response.secret_in_body,
        access_token=response.token(),
        refresh_token=response.token("refresh_token") or tokens.refresh_token,
        renew_at=now + safe_lifetime(seconds) if seconds else None,
        expires_at=now + seconds if seconds else None,
    )


def _has_passed(moment: float | None) -> bool:
    return moment is not None and moment <= time.time()
