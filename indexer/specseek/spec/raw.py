"""Reads values of an expected type from parsed data. A value of any other type reads as empty."""

from typing import Any

Raw = dict[str, Any]


def text(value: Any) -> str:
    if type(value) is str:
        return value
    return str(value) if type(value) in (int, float) else ""


def texts(value: Any) -> tuple[str, ...]:
    """A list of names, or a single one, without repeats."""
    return tuple(filter(None, dict.fromkeys(map(text, value if type(value) is list else [value]))))


def flag(value: Any) -> bool:
    return value is True or (type(value) is str and value.lower() in ("true", "yes"))


def table(value: Any) -> Raw:
    return value if type(value) is dict else {}


def sequence(value: Any) -> list[Any]:
    return value if type(value) is list else []


def is_ref(value: Any) -> bool:
    """The value must be a string, because a property that is named `$ref` holds a schema."""
    return type(value) is dict and type(value.get("$ref")) is str
