"""The accounts that callers have connected at APIs. Their tokens are passed in and out encrypted.

A renewal updates a row only if it still has the old tokens, so it never undoes a disconnect.
"""

import time

import msgspec
from sqlalchemy import ColumnElement, Connection, select

from specseek.access import Caller
from specseek.store import audit
from specseek.store.audit import AuditEntry
from specseek.store.tables import accounts, upsert


class Row(msgspec.Struct, frozen=True):
    holder: str
    api: str
    caller: str
    connected_at: float
    sealed: bytes
    leased_until: float


def where(connection: Connection, /, **columns: str) -> list[Row]:
    query = select(accounts).filter_by(**columns).order_by(accounts.c.api, accounts.c.caller)
    return [Row(*row) for row in connection.execute(query)]


def connect(connection: Connection, caller: Caller, api: str, sealed: bytes) -> None:
    fields = {"caller": caller.name, "connected_at": time.time(), "sealed": sealed, "leased_until": 0}
    insert = upsert(connection, accounts).values(holder=caller.id, api=api, **fields)
    connection.execute(insert.on_conflict_do_update(index_elements=["holder", "api"], set_=fields))
    record = {"api": api, "status": "connected", **(caller.identity or {})}
    audit.append(connection, [AuditEntry("account", "", caller.name, record, api)])


def disconnect(connection: Connection, row: Row, by: Caller) -> None:
    _remove(connection, row, _is_of(row), status="disconnected", by=by.name)


def drop_expired(connection: Connection, row: Row) -> None:
    _remove(connection, row, _is_unchanged(row), status="lapsed")


def take_lease(connection: Connection, row: Row, seconds: float) -> bool:
    """Takes the lease to renew these tokens. Returns False if another process has it, or has renewed them."""
    free = accounts.update().where(_is_unchanged(row), accounts.c.leased_until <= (now := time.time()))
    return bool(connection.execute(free.values(leased_until=now + seconds)).rowcount)


def end_lease(connection: Connection, row: Row, sealed: bytes) -> None:
    connection.execute(accounts.update().where(_is_unchanged(row)).values(sealed=sealed, leased_until=0))


def _remove(connection: Connection, row: Row, condition: ColumnElement[bool], **record: str) -> None:
    if connection.execute(accounts.delete().where(condition)).rowcount:
        audit.append(connection, [AuditEntry("account", "", row.caller, {"api": row.api, **record}, row.api)])


def _is_of(row: Row) -> ColumnElement[bool]:
    return (accounts.c.holder == row.holder) & (accounts.c.api == row.api)


def _is_unchanged(row: Row) -> ColumnElement[bool]:
    return _is_of(row) & (accounts.c.sealed == row.sealed)
