"""The `[server]` table."""

from specseek.settings.section import Section


class ServerSettings(Section, frozen=True):
    pass
