"""The `[apis.NAME]` tables: where a spec comes from, and how its API is called."""

from typing import Literal

from specseek.settings.section import Section

Effect = Literal["allow", "ask", "deny"]


class SpecAuth(Section, frozen=True):
    """The header that fetches a private spec. Only the variable's name is ever stored."""

    env: str
    header: str = "Authorization"
    prefix: str = ""


class ApiSettings(Section, frozen=True):
    spec: str | None = None
    spec_auth: SpecAuth | None = None
    allow_refs: tuple[str, ...] = ()
    phrases: str | None = None
    base_url: str | None = None
    writes: Effect = "deny"
    destructive: Effect | None = None
