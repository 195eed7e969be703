"""Environment variables, and how to detect one that an MCP client passed on without filling it in."""

import os
import re

PLACEHOLDER = "<the value of {}>"
DATABASE = "SPECSEEK_DATABASE"
DATABASE_REQUIRED = "SPECSEEK_DATABASE_REQUIRED"
ENCRYPTION_KEY = "SPECSEEK_ENCRYPTION_KEY"


def is_unfilled(name: str) -> bool:
    """Whether the variable holds an unexpanded reference such as `${NAME}`, or a placeholder."""
    value = os.environ.get(name, "").strip()
    is_reference = re.search(rf"\$\{{(?:env:)?(?:{re.escape(name)}|[A-Z_][A-Z\d_]{{2,}})(?::?-[^{{}}]*)?\}}", value)
    return bool(is_reference) or value in (f"${name}", f"%{name}%", PLACEHOLDER.format(name))
