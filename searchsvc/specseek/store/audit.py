"""The audit log, as a hash chain. An edited, missing or truncated entry can be detected."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, Literal

import msgspec
from sqlalchemy import Connection, Row, func, select

from specseek.settings import Config
from specseek.spec import decode_exact
from specseek.store.database import Database
from specseek.store.records import RequestRecord
from specseek.store.tables import audit, audit_head

# "sending" is committed before a write is sent. "request" follows when its outcome is known.
Event = Literal["run", "sending", "request", "approval", "token", "account", "expiry"]

_HASHED = [column.name for column in audit.columns if column.name != "hash"]
_ADD = audit.insert()
_LOCK_HEAD = select(audit_head).with_for_update()
_MOVE_HEAD = audit_head.update()


class AuditEntry(msgspec.Struct, frozen=True):
    event: Event
    run_id: str
    caller: str
    record: Any
    api: str = ""
    method: str = ""
    path: str = ""
    sent: bool = False  # this entry records one request that was sent
    at: float = msgspec.field(default_factory=time.time)


class AuditFilter(msgspec.Struct, frozen=True):
    run_id: str | None = None
    caller: str | None = None
    apis: Sequence[str] = ()
    method: str | None = None
    event: str | None = None
    since: float | None = None
    until: float | None = None
    last: int | None = None


class Verification(msgspec.Struct, frozen=True):
    intact: bool
    entries: int
    head: str
    problem: str = ""


def append(connection: Connection, entries: Sequence[AuditEntry]) -> None:
    """Call this last in a transaction: it takes the lock that every writer needs."""
    if not entries:
        return
    seq, chain = connection.execute(_LOCK_HEAD).one()
    rows = []
    for entry in entries:
        seq += 1
        row = {**msgspec.structs.asdict(entry), "seq": seq, "record": msgspec.json.encode(entry.record).decode()}
        row["hash"] = chain = _link(chain, row)
        rows.append(row)
    connection.execute(_ADD, rows)
    connection.execute(_MOVE_HEAD, {"seq": seq, "hash": chain})


def _link(previous: str, row: Any) -> str:
    return hashlib.sha256(msgspec.json.encode([previous, *(row[name] for name in _HASHED)])).hexdigest()


def export(connection: Connection, wanted: AuditFilter) -> Iterator[dict[str, Any]]:
    """The matching entries in their exported form, oldest first."""
    conditions = [
        audit.c[name] == value for name in ("run_id", "caller", "method", "event") if (value := getattr(wanted, name))
    ]
    if wanted.apis:
        conditions.append(audit.c.api.in_(wanted.apis))
    if wanted.since is not None:
        conditions.append(audit.c.at >= wanted.since)
    if wanted.until is not None:
        conditions.append(audit.c.at < wanted.until)
    query = select(audit).where(*conditions).order_by(audit.c.seq)
    if wanted.last:
        newest = select(audit.c.seq).where(*conditions).order_by(audit.c.seq.desc()).limit(wanted.last)
        query = query.where(audit.c.seq.in_(newest))
    for row in _stream(connection, query):
        head = {"seq": row.seq, "at": row.at, "event": row.event, "run_id": row.run_id, "caller": row.caller}
        yield {**head, **decode_exact(row.record), "hash": row.hash}


def requests_of(connection: Connection, run_id: str) -> list[RequestRecord]:
    """A run's requests. A write whose outcome was never recorded stays "unknown"."""
    query = select(audit).where(audit.c.run_id == run_id, audit.c.event.in_(("sending", "request")))
    requests: list[RequestRecord] = []
    open_writes: dict[int, RequestRecord] = {}
    for row in connection.execute(query.order_by(audit.c.seq)):
        request = decode_exact(row.record, RequestRecord)
        if row.event == "sending":
            open_writes[request.number] = request
            continue
        # Only a write closes an open write: a process that lost its lease may have given a read the same number.
        if request.write and request.outcome != "planned":
            open_writes.pop(request.number, None)
        requests.append(request)
    return sorted([*requests, *open_writes.values()], key=lambda request: request.number)


def verify(connection: Connection, known_hash: str | None = None) -> Verification:
    """Verifies the hash chain.

    `known_hash` is an earlier head, saved elsewhere, which detects a fully rewritten log.
    """
    head = connection.execute(select(audit_head)).first()
    expiry = select(audit.c.record).where(audit.c.event == "expiry").order_by(audit.c.seq.desc())
    try:
        start = msgspec.json.decode(connection.scalar(expiry) or "{}", type=_Expiry)
    except msgspec.DecodeError:
        return Verification(False, 0, "", "The entry that says where the log starts was changed.")
    seq, chain, seen = start.through, start.last_hash, known_hash in (None, start.last_hash)
    problem = ""
    for row in _stream(connection, select(audit).order_by(audit.c.seq)):
        if row.seq != seq + 1:
            problem = f"Entry {seq + 1} is missing."
        elif row.hash != _link(chain, row._mapping):
            problem = f"Entry {row.seq} was changed."
        if problem:
            break
        seq, chain, seen = row.seq, row.hash, seen or row.hash == known_hash
    if not problem and (head is None or tuple(head) != (seq, chain)):
        problem = f"The log should not end at entry {seq}: later entries were removed, or forged ones added."
    if not problem and not seen:
        problem = "No entry has the given hash: the log was rewritten, or that entry has expired."
    return Verification(not problem, seq - start.through, chain, problem)


class _Expiry(msgspec.Struct):
    through: int = 0
    last_hash: str = ""


def expire(connection: Connection, before: float) -> None:
    """Removes the entries older than `before`, and records in the chain where it now starts."""
    oldest = connection.scalar(select(audit.c.at).order_by(audit.c.seq).limit(1))
    # A margin of 1% stops a busy log from gaining an expiry entry at every sweep.
    if oldest is None or oldest >= before - (time.time() - before) / 100:
        return
    head_seq = connection.execute(_LOCK_HEAD).one().seq
    first_kept = connection.scalar(select(audit.c.seq).where(audit.c.at >= before).order_by(audit.c.seq).limit(1))
    through = first_kept - 1 if first_kept else head_seq
    if last_hash := connection.scalar(select(audit.c.hash).where(audit.c.seq == through)):
        connection.execute(audit.delete().where(audit.c.seq <= through))
        append(connection, [AuditEntry("expiry", "", "", _Expiry(through, last_hash))])


def _stream(connection: Connection, query: Any) -> Iterator[Row[Any]]:
    with connection.execute(query, execution_options={"yield_per": 500}) as rows:
        yield from rows


def call_counts(config: Config) -> dict[tuple[str, str, str], int]:
    """How often scripts called each (api, METHOD, path), as far back as the audit goes. Creates no database."""
    operation = (audit.c.api, audit.c.method, audit.c.path)
    query = select(*operation, func.count()).where(audit.c.sent, audit.c.run_id.startswith("run")).group_by(*operation)
    with closing(Database(config)) as database:
        if not database.exists:
            return {}
        with database.transaction(write=False) as connection:
            return {(api, method, path): count for api, method, path, count in connection.execute(query)}
