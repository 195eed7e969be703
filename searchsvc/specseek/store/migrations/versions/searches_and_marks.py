"""Adds stored searches, and the operations that people marked as right. Labelled queries are made from both."""

from alembic import op
from sqlalchemy import Column, Double, LargeBinary, Text

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for table in ("searches", "marks"):
        op.create_table(
            table,
            Column("id", Text, primary_key=True),
            Column("at", Double, nullable=False),
            Column("record", LargeBinary, nullable=False),
        )
    op.create_index("searches_by_time", "searches", ["at"])
