"""Word that a client has cancelled a call, for whichever replica is answering that call."""

import time

from sqlalchemy import Connection, select

from specseek.store.tables import pack, state, upsert

_HOLDER = "cancelled calls"  # they are kept as saved values are, under a name that no caller has
_KEPT_SECONDS = 60


def record(connection: Connection, call: str) -> None:
    fields = {"value": pack(None), "expires_at": time.time() + _KEPT_SECONDS}
    insert = upsert(connection, state).values(holder=_HOLDER, handle=call, **fields)
    connection.execute(insert.on_conflict_do_update(index_elements=["holder", "handle"], set_=fields))


def is_recorded(connection: Connection, call: str, since: float) -> bool:
    found = select(state.c.handle).where(state.c.holder == _HOLDER, state.c.handle == call)
    return connection.scalar(found.where(state.c.expires_at >= since + _KEPT_SECONDS)) is not None
