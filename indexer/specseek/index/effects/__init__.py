"""Whether an operation reads, writes or destroys, and why it seems so."""

from collections.abc import Sequence

import msgspec

from specseek.index.effects.wording import SAFE_METHODS, Effect, gravest, of_name, said_by
from specseek.snippets import words_of
from specseek.spec import Operation, Schemas

__all__ = ["SAFE_METHODS", "Assessment", "Effect", "assess", "assess_all", "effect_of_action", "fingerprint", "gravest"]


class Assessment(msgspec.Struct, frozen=True, array_like=True, gc=False):
    effect: Effect
    why: str  # a clause, such as: its method is DELETE

    @property
    def is_by_method(self) -> bool:
        return self.why.startswith("its method")


def fingerprint() -> str:
    """Stored assessments hold only while this is the same."""
    return "words"


def assess_all(operations: Sequence[Operation], schemas: Schemas | None = None) -> list[Assessment]:
    return [assess(operation, schemas) for operation in operations]


def assess(operation: Operation, schemas: Schemas | None = None) -> Assessment:
    by_method: Effect = "read" if operation.method in SAFE_METHODS else "write"
    if operation.method == "DELETE":
        by_method = "destructive"
    effect = gravest([by_method, said_by(operation) or "read"])
    return Assessment(effect, f"its method is {operation.method}" if effect == by_method else "its name says so")


def effect_of_action(action: str) -> Effect:
    """For the value of an argument such as `action=delete`."""
    return of_name(words_of(action[:200])) or "read"
