"""The `[teaching]` table."""

from specseek.settings.section import Section


class TeachingSettings(Section, frozen=True):
    from_use: bool = False  # true: store queries, and label each with the calls that follow it
