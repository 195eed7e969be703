"""Runs, their journals and approvals, the audit, saved state, rate counters and tokens."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "runs",
        Column("id", Text, primary_key=True),
        Column("caller", Text, nullable=False),
        Column("role", Text),
        Column("holder", Text),
        Column("idempotency_key", Text, unique=True),
        Column("code_hash", Text, nullable=False),
        Column("status", Text, nullable=False),
        Column("dry_run", Boolean, nullable=False),
        Column("started_at", Double, nullable=False),
        Column("ended_at", Double),
        Column("error_code", Text),
        Column("approval_id", Text),
        Column("apis", Text, nullable=False),
        Column("owner", Text),
        Column("due_at", Double),
        Column("cancelled", Boolean, nullable=False),
        Column("code", LargeBinary, nullable=False),
        Column("progress", LargeBinary),
        Column("result", LargeBinary),
        Index("runs_by_start", "started_at"),
        Index("runs_by_due", "due_at"),
    )
    op.create_table(
        "journal",
        Column("run_id", Text, primary_key=True),
        Column("position", Integer, primary_key=True),
        Column("entry", LargeBinary, nullable=False),
    )
    op.create_table(
        "approvals",
        Column("id", Text, primary_key=True),
        Column("run_id", Text, nullable=False),
        Column("status", Text, nullable=False),
        Column("asked_at", Double, nullable=False),
        Column("approver", Text),
        Column("record", LargeBinary, nullable=False),
        Index("approvals_by_run", "run_id"),
        Index("approvals_by_status", "status"),
    )
    op.create_table(
        "audit",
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
    op.create_table(
        "audit_head",
        Column("seq", BigInteger, nullable=False),
        Column("hash", Text, nullable=False),
    )
    op.create_table(
        "state",
        Column("holder", Text, primary_key=True),
        Column("handle", Text, primary_key=True),
        Column("value", LargeBinary, nullable=False),
        Column("expires_at", Double, nullable=False),
    )
    op.create_table(
        "rates",
        Column("name", Text, primary_key=True),
        Column("minute", BigInteger, primary_key=True, autoincrement=False),
        Column("requests", Integer, nullable=False),
    )
    op.create_table(
        "tokens",
        Column("hash", Text, primary_key=True),
        Column("name", Text, nullable=False),
        Column("live_name", Text, unique=True),
        Column("role", Text, nullable=False),
        Column("created_at", Double, nullable=False),
        Column("revoked_at", Double),
    )
    op.execute("INSERT INTO audit_head (seq, hash) VALUES (0, '')")
