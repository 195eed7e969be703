"""The `[roles.NAME]` tables and `[[rules]]`: who may see and call what."""

from specseek.settings.apis import Effect
from specseek.settings.section import Section


class Role(Section, frozen=True):
    apis: tuple[str, ...] | None = None
    approve: bool = False


class Rule(Section, frozen=True):
    effect: Effect
