"""Connects and disconnects a caller's own account at an API, by the authorization code flow with PKCE."""

import contextlib
import hmac
from collections.abc import AsyncGenerator
from functools import partial
from urllib.parse import quote, urljoin

import msgspec

from specseek.access import AccountStatus, Caller, Connecting, code_request, metadata_urls, object_in
from specseek.errors import DeniedError, InputError, NotFoundError, SpecseekError, UnavailableError
from specseek.gateway.auth.credentials import Credentials
from specseek.gateway.auth.user import User, with_response
from specseek.gateway.auth.user_vault import AccountTokens, Vault, link_id_of
from specseek.gateway.endpoints import IndexedApi
from specseek.gateway.messages import HttpRequest, PreparedRequest
from specseek.gateway.registry import ApiRegistry
from specseek.settings import Auths
from specseek.spec import origin_of
from specseek.store import accounts

TICKET_SECONDS = 600

_MAX_METADATA = 1 << 20


class _Ticket(msgspec.Struct, frozen=True, tag="ticket 1"):
    tokens: AccountTokens  # the token fields are still empty
    state: str
    verifier: str
    redirect_uri: str


class Accounts:
    """No state is stored between the two steps, so any replica can serve either one."""

    def __init__(self, apis: ApiRegistry, credentials: Credentials, vault: Vault) -> None:
        self._apis, self._credentials, self._vault = apis, credentials, vault

    async def statuses(self, caller: Caller) -> list[AccountStatus]:
        """One status for each API that this caller calls with their own account."""
        permissions, found = self._apis.permissions(caller), []
        users = {
            api: user for api in self._apis.names(caller) if (user := self._user(api, permissions.credentials(api)))
        }
        stored = await self._vault.database.read(accounts.where, holder=caller.id) if users else []
        rows = {row.api: row for row in stored}
        for api, user in users.items():
            since = None
            with contextlib.suppress(SpecseekError):  # reconnecting will report what is wrong
                if row := rows.get(api):
                    since = self._vault.opened(caller, row, user.terms(self._apis.open(caller, api))).row.connected_at
            found.append(AccountStatus(api, user.settings.scopes, since, self._vault.link(caller, api)))
        return found

    async def require(self, prepared: PreparedRequest) -> None:
        """Raises if the caller has no account for the request, so that nobody approves what cannot be sent."""
        if user := self._user(prepared.api, prepared.credentials):
            await self._vault.find(prepared.caller, prepared.api, user.terms(prepared.indexed))

    async def begin(self, caller: Caller, api: str, made_for: str | None = None) -> Connecting:
        """`made_for` is the last part of the link that the person opened. It identifies the intended caller."""
        if made_for not in (None, link_id_of(caller)):
            reason = f"This link was made for someone other than {caller.name}."
            raise DeniedError("wrong_caller", reason, "Sign in as the person, or with the token, that the agent uses.")
        indexed, user = self._open(caller, api)
        user.load()
        auth, (authorize_url, token_url) = user.settings, await _endpoints(indexed, user)
        redirect_uri = f"{self._vault.address()}/connected/{quote(api, safe='')}"
        asked = auth.authorize_params | ({"scope": " ".join(auth.scopes)} if auth.scopes else {})
        request = code_request(authorize_url, auth.client_id, redirect_uri, asked)
        public_only = not auth.token_url and indexed.home[1]
        tokens = AccountTokens(
            holder=caller.id, api=api, terms=user.terms(indexed), token_url=token_url, public_only=public_only
        )
        ticket = self._vault.sealer.seal(_Ticket(tokens, request.state, request.verifier, redirect_uri))
        return Connecting(request.url, ticket.decode())

    async def finish(self, caller: Caller, api: str, ticket: str, state: str, code: str) -> None:
        """`state` and `code` come from the provider's redirect."""
        indexed, user = self._open(caller, api)
        begun = self._vault.sealer.unseal(ticket.encode(), _Ticket, TICKET_SECONDS)
        if begun and begun.tokens.holder != caller.id:
            raise DeniedError(
                "wrong_caller", "Another caller started to connect this account.", "Start again yourself."
            )
        is_same = begun and (begun.tokens.api, begun.tokens.terms) == (api, user.terms(indexed))
        if not (begun and is_same and hmac.compare_digest(begun.state.encode(), state.encode())):
            reason = f"No matching connection to {api} was started in the last {TICKET_SECONDS // 60} minutes."
            raise InputError("connection_invalid", reason, "Start again.")
        form = {"code": code, "code_verifier": begun.verifier, "redirect_uri": begun.redirect_uri}
        response = await user.token_server(begun.tokens).ask({"grant_type": "authorization_code"} | form)
        if not response.token():
            if response.fields.get("error") == "invalid_grant":
                raise InputError("connection_invalid", f"{api} refused the code: {response.summary}.", "Start again.")
            raise response.error(api)
        sealed = self._vault.sealer.seal(with_response(begun.tokens, response))
        await self._vault.database.transact(lambda to: accounts.connect(to, caller, api, sealed), durable=True)

    async def disconnect(self, caller: Caller, api: str, name: str | None = None) -> None:
        """The operator may pass `name` to disconnect the accounts of all callers with that name."""
        whose = {"caller": name} if name and caller.is_operator else {"holder": caller.id}
        if not (rows := [row for row in await self._vault.database.read(accounts.where, **whose) if row.api == api]):
            reason = f"{name or caller.name} has no account connected at {api[:100]!r}."
            raise NotFoundError("no_account", reason, "Look at the list of accounts.")
        for row in rows:
            await self._vault.database.transact(partial(accounts.disconnect, row=row, by=caller), durable=True)

    def _open(self, caller: Caller, api: str) -> tuple[IndexedApi, User]:
        indexed = self._apis.open(caller, api)
        if not (user := self._user(api, self._apis.permissions(caller).credentials(api))):
            reason = f"{api} does not use personal accounts."
            raise NotFoundError("no_account", reason, 'To use them, the operator sets type = "user" in its auth.')
        return indexed, user

    def _user(self, api: str, auths: Auths) -> User | None:
        return next((one for one in self._credentials.authenticators(api, auths) if isinstance(one, User)), None)


async def _endpoints(api: IndexedApi, user: User) -> tuple[str, str]:
    """Returns the authorization URL and the token URL.

    Only URLs from the config may be outside the API's origin, since they get the person's login and the client secret.
    """
    if user.settings.authorize_url and user.settings.token_url:
        return user.settings.authorize_url, user.settings.token_url
    base_url, foreign = api.home[0], ""
    async with contextlib.aclosing(_named_endpoints(api, user)) as named:
        async for pair in named:
            with contextlib.suppress(ValueError):  # not a valid URL
                authorize_url, token_url = (urljoin(f"{base_url}/", url) for url in pair)
                if origin_of(authorize_url) == origin_of(token_url) == origin_of(base_url):
                    return authorize_url, token_url
                foreign = foreign or f" It names {authorize_url[:300]} and {token_url[:300]}."
    reason = f"{api.name} names no OAuth endpoints on its own origin.{foreign}"
    action = f"The operator sets authorize_url and token_url in the auth of {api.name}."
    raise UnavailableError("config_invalid", reason, action)


async def _named_endpoints(api: IndexedApi, user: User) -> AsyncGenerator[tuple[str, str], None]:
    """Yields the URL pairs from the spec, and then from the OAuth metadata at the API's origin."""
    for scheme in api.spec.info.security_schemes.values():
        if scheme.code_flow and all(scheme.code_flow):
            yield scheme.code_flow
    base_url, public_only = api.home
    for url in metadata_urls(origin_of(base_url)):
        request, seconds = HttpRequest("GET", url, {"accept": "application/json"}, None), api.settings.timeout_seconds
        response = await user.context.transport.exchange(
            request, public_only=public_only, seconds=seconds, max_bytes=_MAX_METADATA
        )
        metadata = object_in(response.content)
        authorize_url, token_url = metadata.get("authorization_endpoint"), metadata.get("token_endpoint")
        if isinstance(authorize_url, str) and isinstance(token_url, str):
            yield authorize_url, token_url
