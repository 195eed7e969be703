"""Changes the owner of runs and saved values from [name, role] to [issuer, subject]."""

import msgspec
from alembic import op
from sqlalchemy import text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    connection = op.get_bind()
    live = {tuple(token) for token in connection.execute(text("SELECT live_name, role FROM tokens"))}
    for table in ("runs", "state"):
        # New holders get a * prefix until all are converted, since one may equal another caller's old holder.
        for old in connection.scalars(text(f"SELECT DISTINCT holder FROM {table} WHERE holder LIKE '[%'")).all():
            name, role = msgspec.json.decode(old)
            new = msgspec.json.encode(["local" if role is None else "specseek", name]).decode()
            if table == "runs" or role is None or (name, role) in live:  # no token inherits a revoked one's values
                change = text(f"UPDATE {table} SET holder = :new WHERE holder = :old")
                connection.execute(change, {"old": old, "new": f"*{new}"})
        connection.execute(text(f"UPDATE {table} SET holder = substr(holder, 2) WHERE holder LIKE '*%'"))
