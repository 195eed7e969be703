"""All that replicas share, in SQLite or PostgreSQL. Most functions here take the connection of one transaction."""

from specseek.execute.store.audit import call_counts
from specseek.execute.store.database import Database
from specseek.execute.store.tokens import Tokens, token_hash

__all__ = ["Database", "Tokens", "call_counts", "token_hash"]
