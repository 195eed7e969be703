"""The `[freshness]` table."""

from specseek.settings.section import Section


class FreshnessSettings(Section, frozen=True):
    pass
