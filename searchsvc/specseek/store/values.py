"""JSON values that one script saves for the next. Each caller has handles of their own."""

import time
from typing import Any, Literal

import msgspec
from sqlalchemy import Connection, func, select

from specseek.errors import InputError, LimitError
from specseek.settings.execute import ExecuteSettings
from specseek.store.tables import pack, state, unpack, upsert

_MAX_HANDLE = 200


class StateCall(msgspec.Struct, frozen=True):
    action: Literal["get", "set", "delete"]
    handle: str
    value: msgspec.Raw = msgspec.Raw(b"null")


def apply(connection: Connection, holder: str, call: StateCall, limits: ExecuteSettings) -> Any:
    """The value for "get", which is None where there is none."""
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
        reason = f"A saved value may take {limits.max_state_kb} KB, and this one has {len(call.value):,} bytes."
        raise LimitError("state_limit", reason, "Save only the fields that you need.")
    if connection.execute(select(func.count()).where(own, ~this)).scalar_one() >= limits.max_state_values:
        reason = f"You have {limits.max_state_values} saved values, which is the most."
        raise LimitError("state_limit", reason, "Use a handle again, or free one with state.delete(handle).")
    fields = {"value": pack(call.value), "expires_at": now + limits.state_days * 86_400}
    insert = upsert(connection, state).values(holder=holder, handle=call.handle, **fields)
    connection.execute(insert.on_conflict_do_update(index_elements=["holder", "handle"], set_=fields))
    return None
