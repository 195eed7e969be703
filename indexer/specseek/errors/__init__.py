"""The exception classes. Every interface reports a failure as its `code`, `reason` and `action`."""

from collections.abc import Iterable
from typing import Any, Self

import msgspec


class SpecseekError(Exception):
    """`code` is stable and for programs, `reason` names the cause, `action` says what to do next."""

    def __init__(self, code: str, reason: str, action: str) -> None:
        super().__init__(code, reason, action)
        self.code = code
        self.reason = reason
        self.action = action

    def __str__(self) -> str:
        return f"{self.reason} {self.action}"

    def as_dict(self) -> dict[str, str]:
        return {"code": self.code, "reason": self.reason, "action": self.action}


class InputError(SpecseekError):
    """The caller's input is invalid."""


class LimitError(InputError):
    """The input exceeds a documented limit of size or nesting."""


class NotFoundError(SpecseekError):
    """The requested item does not exist, or is hidden from this caller."""


class DeniedError(SpecseekError):
    """The caller may not do this."""


class ConflictError(SpecseekError):
    """The item's current state does not allow this action."""


class UnavailableError(SpecseekError):
    """A dependency is down, missing or damaged."""


class BusyError(SpecseekError):
    """Too much work is in progress. The same call may succeed after `retry_after` seconds."""

    retry_after: float = 1.0


class Failure(msgspec.Struct, frozen=True, omit_defaults=True):
    """`line` is in the caller's own code. `status` and `body` are set where an API's answer was the cause."""

    code: str
    reason: str
    action: str
    line: int | None = None
    status: int | None = None
    body: Any = None

    @classmethod
    def of(cls, error: SpecseekError) -> Self:
        return cls(error.code, error.reason, error.action, status=getattr(error, "status", None))


def nearest(word: str, known: Iterable[str], count: int = 3) -> list[str]:
    """The known names that a mistyped `word` most likely meant, best first."""
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    return [by_folded[match] for match in get_close_matches(word.casefold()[:200], by_folded, count, cutoff=0)]
