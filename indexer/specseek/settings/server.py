"""The `[server]` table."""

from typing import Annotated

from msgspec import Meta

from specseek.settings.section import Section


class ServerSettings(Section, frozen=True):
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 8000
    allowed_hosts: tuple[str, ...] = ()  # the names that a proxy in front is reached by
    max_waiting: Annotated[int, Meta(ge=1)] = 256  # searches under way or in line
    cache_mb: Annotated[int, Meta(ge=0)] = 16
    log_requests: bool = True
    execute: bool = True  # false: it only searches, and loads no gateway or sandbox

    def __post_init__(self) -> None:
        if not all(name and not set(name) & set("*, ") for name in self.allowed_hosts):
            raise ValueError('`allowed_hosts` lists whole names without *, as in ["a.example.com", "b.example.com"]')
