"""The `[execute]` table."""

from specseek.settings.section import Section


class ExecuteSettings(Section, frozen=True):
    pass
