"""Stores each caller's tokens between requests, and builds the error for a caller who has none."""

import asyncio
import hashlib
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from specseek.access import Caller
from specseek.errors import DeniedError
from specseek.store import Database, Sealer, accounts


class AccountTokens(msgspec.Struct, frozen=True, kw_only=True, tag="account 1"):
    """The owner is encrypted with the tokens, so that a row that is copied to another caller is useless."""

    holder: str
    api: str
    terms: tuple[str, ...]  # what the person agreed to: the API's origin, the client and the scopes
    token_url: str
    public_only: bool
    secret_in_body: bool = False
    access_token: str = ""
    refresh_token: str = ""
    renew_at: float | None = None
    expires_at: float | None = None


class Account(NamedTuple):
    row: accounts.Row
    tokens: AccountTokens


class Vault:
    def __init__(self, database: Database, address: Callable[[], str]) -> None:
        self.database, self.address = database, address
        self.sealer = Sealer(database.folder)
        self.renewals: dict[bytes, asyncio.Task[Account]] = {}  # in progress, by the sealed tokens that they replace

    async def find(self, caller: Caller, api: str, terms: tuple[str, ...]) -> Account:
        """Reads the database for each request, so that a disconnect applies at once on every replica."""
        if not (rows := await self.database.read(accounts.where, holder=caller.id, api=api)):
            raise self.not_connected(caller, api, "none is connected")
        return self.opened(caller, rows[0], terms)

    def opened(self, caller: Caller, row: accounts.Row, terms: tuple[str, ...]) -> Account:
        tokens = self.sealer.unseal(row.sealed, AccountTokens)
        if tokens is None or (tokens.holder, tokens.api) != (caller.id, row.api):
            raise self.not_connected(caller, row.api, "the stored one cannot be decrypted with this process's key")
        if tokens.terms != terms:
            raise self.not_connected(
                caller, row.api, "the API's address, client or scopes have changed since it was connected"
            )
        return Account(row, tokens)

    def not_connected(self, caller: Caller, api: str, why: str) -> DeniedError:
        how = f"run `specseek account connect {api}`" if caller.is_operator else f"open {self.link(caller, api)}"
        reason = f"{api} needs {caller.name}'s own account, but {why}."
        return DeniedError("account_not_connected", reason, f"Ask the user to {how} and connect it. Then try again.")

    def link(self, caller: Caller, api: str) -> str:
        """The link where the caller connects an account. It contains no secret and does not sign anyone in."""
        return f"{self.address()}/#accounts/{quote(api, safe='')}/{link_id_of(caller)}"

    async def aclose(self) -> None:
        """Waits for renewals in progress. The old refresh token may be used up, so the new one must be stored."""
        await asyncio.gather(*self.renewals.values(), return_exceptions=True)


def link_id_of(caller: Caller) -> str:
    """Identifies the caller that a link was made for."""
    return hashlib.sha256(caller.id.encode()).hexdigest()[:24]
