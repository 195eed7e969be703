"""Parameters whose values the operator has fixed."""

from typing import Any

from specseek.errors import DeniedError
from specseek.settings import Pins
from specseek.spec import text_of


class Pinned:
    """Values that the operator has fixed. Names are compared without case or punctuation, as a server might do."""

    def __init__(self, pins: Pins) -> None:
        self._values = {loose(name): value for name, value in pins.items()}

    def __bool__(self) -> bool:
        return bool(self._values)

    def get(self, name: str) -> str | int | bool | None:
        return self._values.get(loose(name)) if self._values else None

    def guard(self, name: str, value: Any) -> None:
        """Refuse another value for a pinned name, also if it is given as `name[]`, `filter[name]` or `a[0].name`."""
        for part in names_within(name) if self._values else ():
            pinned = self.get(part)
            if pinned is not None and text_of(pinned) != text_of(
                value[0] if value in ([pinned], [text_of(pinned)]) else value
            ):
                raise pinned_error(part, pinned)

    def guard_within(self, value: Any) -> None:
        if self._values and isinstance(value, dict):
            for name, item in value.items():
                self.guard(name, item)
                self.guard_within(item)
        elif self._values and isinstance(value, list):
            for item in value:
                self.guard_within(item)


def pinned_error(name: str, value: object) -> DeniedError:
    return DeniedError(
        "parameter_pinned",
        f"{name} is fixed to {text_of(value)!r} for this call, and cannot be changed.",
        f"Leave {name} out, or give that value.",
    )


def names_within(name: str) -> list[str]:
    parts = name.replace("]", "").split("[")
    return [*parts, *(part.rpartition(".")[2] for part in parts if "." in part)]


def loose(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
