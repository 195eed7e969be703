"""The fields that a query turns on."""

from typing import NamedTuple


class Focus(NamedTuple):
    """One field. `path` passes through lists, maps and alternatives without naming them."""

    section: str  # "query", "body" or "returns"
    path: tuple[str, ...]
    value: str = ""  # one of the field's enum values, or of its items'
