"""The service's tokens. Only their hashes are stored, in the database that all replicas share."""

import hashlib
import re
import secrets
import time

import msgspec
from sqlalchemy import ColumnElement, Connection, exc, select

from specseek.access import TOKEN_PREFIX, Caller, token_holder
from specseek.errors import ConflictError, InputError, NotFoundError
from specseek.store import audit
from specseek.store.audit import AuditEntry
from specseek.store.database import Database
from specseek.store.tables import accounts, runs, state, tokens


class Token(msgspec.Struct, frozen=True):
    name: str
    role: str
    created_at: float
    revoked_at: float | None
    expires_at: float | None

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= time.time()


def token_hash(secret: str) -> str:
    """A token is 256 random bits, so a fast hash is as safe as a slow one."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Tokens:
    """These methods block. The ones that only read do not create a database."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, name: str, role: str, expires_at: float | None = None) -> str:
        """Returns the new secret, which cannot be shown again. An expired token with this name is revoked first."""
        if not re.fullmatch(r"\w[\w.@-]{0,63}", name):
            action = "Use up to 64 letters, digits, dots, dashes, underscores and @."
            raise InputError("token_name_invalid", f"{name[:80]!r} is not a valid token name.", action)
        if expires_at is not None and expires_at <= time.time():
            raise InputError("usage", "The token would have expired already.", "Give a time in the future.")
        secret, terms = TOKEN_PREFIX + secrets.token_urlsafe(32), {"role": role, "expires_at": expires_at}
        row = {"hash": token_hash(secret), "name": name, "live_name": name, "created_at": time.time(), **terms}
        try:
            with self._database.transaction(durable=True) as connection:
                revoked = _revoke(connection, name, tokens.c.expires_at <= time.time())
                connection.execute(tokens.insert(), row)
                # An earlier token with this name may have connected an account just after it was revoked.
                connection.execute(accounts.delete().where(accounts.c.holder == token_holder(name, role).id))
                audit.append(connection, [*revoked, AuditEntry("token", "", name, {"status": "created", **terms})])
        except exc.IntegrityError:
            action = "Revoke it first, or choose another name."
            raise ConflictError("token_exists", f"There is a token named {name} already.", action) from None
        return secret

    def revoke(self, name: str) -> None:
        """Cancels the token's unfinished runs too. A later token with the same name inherits nothing."""
        if not any(token.name == name for token in self.active().values()):
            raise NotFoundError("unknown_token", f"No token in use is named {name!r}.", "Run `specseek token list`.")
        with self._database.transaction(durable=True) as connection:
            audit.append(connection, _revoke(connection, name))

    def active(self) -> dict[str, Token]:
        """The tokens that are not revoked, by `token_hash` of their secret."""
        return {digest: token for digest, token in self._by_hash().items() if token.revoked_at is None}

    def _by_hash(self) -> dict[str, Token]:
        if not self._database.exists:
            return {}
        with self._database.transaction(write=False) as connection:
            rows = connection.execute(select(tokens).order_by(tokens.c.created_at))
            return {row.hash: Token(row.name, row.role, row.created_at, row.revoked_at, row.expires_at) for row in rows}

    def list(self) -> list[Token]:
        return list(self._by_hash().values())


def _revoke(connection: Connection, name: str, *conditions: ColumnElement[bool]) -> list[AuditEntry]:
    live = tokens.update().where(tokens.c.live_name == name, *conditions)
    role = connection.scalar(live.values(live_name=None, revoked_at=time.time()).returning(tokens.c.role))
    if role is None:
        return []
    _disown(connection, token_holder(name, role))
    return [AuditEntry("token", "", name, {"status": "revoked", "role": role})]


def _disown(connection: Connection, caller: Caller) -> None:
    """A waiting run expires at once. A running one stops when its process next checks."""
    own = runs.update().where(runs.c.holder == caller.id)
    connection.execute(own.where(runs.c.status == "running").values(cancelled=True))
    connection.execute(own.where(runs.c.approval_id.is_not(None)).values(cancelled=True, due_at=0))
    connection.execute(own.values(holder=None, idempotency_key=None))
    connection.execute(state.delete().where(state.c.holder == caller.id))
    connection.execute(accounts.delete().where(accounts.c.holder == caller.id))
