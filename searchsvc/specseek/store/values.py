"""JSON values that one script saves for the next. Each caller has handles of their own."""

import time
from typing import Any, Literal

import msgspec
from sqlalchemy import Connection, func, select

from specseek.errors import InputError, LimitError
from specseek.settings import ExecuteSettings
from specseek.store.tables import pack, state, unpack, upsert

_MAX_HANDLE = 200
_CANCELLED = "cancelled calls"  # stored like saved values, under a holder that is not any caller's id
_KEPT_SECONDS = 60


class StateCall(msgspec.Struct, frozen=True):
    action: Literal["get", "set", "delete"]
    handle: str
    value: msgspec.Raw = msgspec.Raw(b"null")


def apply(connection: Connection, holder: str, call: StateCall, limits: ExecuteSettings) -> Any:
    """Performs a get, set or delete. A get returns the value, or None if there is none."""
    if not (0 < len(call.handle) <= _MAX_HANDLE and call.handle.isprintable()):
        action = 'Name the value yourself, as in state.set("cursor", value).'
        raise InputError("invalid_call", f"A handle is 1 to {_MAX_HANDLE} printable characters.", action)
    now = time.time()
    own, this = (state.c.holder == holder) & (state.c.expires_at > now), state.c.handle == call.handle
    if call.action == "get":
        blob = connection.scalar(select(state.c.value).where(own, this))
        return blob and unpack(blob, object)
    if call.action == "delete":
        connection.execute(state.delete().where(own, this))
        return None
    if len(call.value) > limits.max_state_kb << 10:
        reason = f"A saved value may be at most {limits.max_state_kb} KB, and this one has {len(call.value):,} bytes."
        raise LimitError("state_limit", reason, "Save only the fields that you need.")
    if connection.execute(select(func.count()).where(own, ~this)).scalar_one() >= limits.max_state_values:
        reason = f"You have {limits.max_state_values} saved values, which is the limit."
        raise LimitError("state_limit", reason, "Reuse a handle, or free one with state.delete(handle).")
    _put(connection, holder, call.handle, call.value, limits.state_days * 86_400)
    return None


def _put(connection: Connection, holder: str, handle: str, value: object, seconds: float) -> None:
    fields = {"value": pack(value), "expires_at": time.time() + seconds}
    insert = upsert(connection, state).values(holder=holder, handle=handle, **fields)
    connection.execute(insert.on_conflict_do_update(index_elements=["holder", "handle"], set_=fields))


def record_cancellation(connection: Connection, call: str) -> None:
    """Records that a client has cancelled a call, so that the replica which handles the call can stop it."""
    _put(connection, _CANCELLED, call, None, _KEPT_SECONDS)


def is_cancelled(connection: Connection, call: str, since: float) -> bool:
    found = select(state.c.handle).where(state.c.holder == _CANCELLED, state.c.handle == call)
    return connection.scalar(found.where(state.c.expires_at >= since + _KEPT_SECONDS)) is not None
