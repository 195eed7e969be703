"""The current schema. A change here needs a migration, and a test checks that the two agree."""

import secrets
import zlib
from typing import TypeVar

import msgspec
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine import Connection

from specseek.spec import decode_exact

T = TypeVar("T")

REVISION = "0006"

metadata = MetaData()

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("caller", Text, nullable=False),
    Column("role", Text),
    Column("holder", Text),  # the `Caller.id` of its caller. Null once their token is revoked
    Column("idempotency_key", Text, unique=True),
    Column("code_hash", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("dry_run", Boolean, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("ended_at", Double),
    Column("error_code", Text),
    Column("approval_id", Text),
    Column("apis", Text, nullable=False),  # the APIs that it has called, one on each line
    Column("owner", Text),  # the lease of the process that executes it
    Column("due_at", Double),  # when the lease, the approval or the stored result expires
    Column("cancelled", Boolean, nullable=False),
    Column("code", LargeBinary, nullable=False),  # redacted
    Column("progress", LargeBinary),  # private: what it needs to resume, with the journal
    Column("result", LargeBinary),  # private
    Index("runs_by_start", "started_at"),
    Index("runs_by_due", "due_at"),
)

journal = Table(
    "journal",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("entry", LargeBinary, nullable=False),
)

approvals = Table(
    "approvals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("run_id", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("asked_at", Double, nullable=False),
    Column("approver", Text),
    Column("record", LargeBinary, nullable=False),
    Column("announce_at", Double, server_default="0"),  # the next webhook attempt. Null after delivery
    Index("approvals_by_run", "run_id"),
    Index("approvals_by_status", "status"),
)

audit = Table(
    "audit",
    metadata,
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("at", Double, nullable=False),
    Column("event", Text, nullable=False),
    Column("run_id", Text, nullable=False),
    Column("caller", Text, nullable=False),
    Column("api", Text, nullable=False),
    Column("method", Text, nullable=False),
    Column("path", Text, nullable=False),
    Column("sent", Boolean, nullable=False),
    Column("record", Text, nullable=False),
    Column("hash", Text, nullable=False),
    Index("audit_by_run", "run_id"),
)

# One row. Each append locks it, so that replicas cannot fork the hash chain.
audit_head = Table(
    "audit_head",
    metadata,
    Column("seq", BigInteger, nullable=False),
    Column("hash", Text, nullable=False),
)

state = Table(
    "state",
    metadata,
    Column("holder", Text, primary_key=True),
    Column("handle", Text, primary_key=True),
    Column("value", LargeBinary, nullable=False),
    Column("expires_at", Double, nullable=False),
)

rates = Table(
    "rates",
    metadata,
    Column("name", Text, primary_key=True),
    Column("minute", BigInteger, primary_key=True, autoincrement=False),
    Column("requests", Integer, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("live_name", Text, unique=True),  # null once revoked, so that the name can be reused
    Column("role", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("revoked_at", Double),
    Column("expires_at", Double),
)

accounts = Table(
    "accounts",
    metadata,
    Column("holder", Text, primary_key=True),
    Column("api", Text, primary_key=True),
    Column("caller", Text, nullable=False),
    Column("connected_at", Double, nullable=False),
    Column("sealed", LargeBinary, nullable=False),  # the tokens, encrypted. It differs after each renewal
    Column("leased_until", Double, nullable=False),  # until then, one process is renewing them
)

searches = Table(
    "searches",
    metadata,
    Column("id", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Column("record", LargeBinary, nullable=False),  # redacted
    Index("searches_by_time", "at"),
)

marks = Table(
    "marks",
    metadata,
    Column("id", Text, primary_key=True),  # made from the query and the operation
    Column("at", Double, nullable=False),
    Column("record", LargeBinary, nullable=False),  # redacted
)


def new_id(kind: str) -> str:
    return f"{kind}_{secrets.token_hex(8)}"


def pack(value: object) -> bytes:
    return zlib.compress(msgspec.json.encode(value), 1)


def unpack(blob: bytes, kind: type[T]) -> T:
    value: T = decode_exact(zlib.decompress(blob), kind)
    return value


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT with the `on_conflict` methods, which are the same for both databases."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)
