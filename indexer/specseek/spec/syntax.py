"""What the JSON and YAML parsers share: the result type, numbers, repeated keys and error messages."""

import math
from typing import Any, NamedTuple

from specseek.errors import InputError
from specseek.settings import syntax_hint


class Parsed(NamedTuple):
    data: Any
    repeated: list[tuple[dict[str, Any], str]]  # each mapping that had a key twice, with that key
    version: str = ""  # `info.version` as typed in YAML, where 1.10 would otherwise read as 1.1


def syntax_error(name: str, text: str, language: str, problem: str, line: int, column: int) -> InputError:
    reason = f"{name} is not valid {language} at line {line}, column {column}: {problem}."
    return InputError(
        "spec_syntax", reason, syntax_hint(text, language, line, column) or "Fix the file at that position."
    )


def put_repeated_key(mapping: dict[str, Any], key: str, value: Any) -> None:
    """The last value of a key wins, except that a path written twice keeps the operations of both."""
    if key.startswith("/") and isinstance(value, dict) and isinstance(mapping[key], dict):
        value = mapping[key] | value
    mapping[key] = value


def number(text: str) -> int | float | None:
    """Parses a number as orjson does: past 64 bits it is a float. Infinity and NaN become None, as JSON lacks them."""
    if len(text) <= 20 and text.lstrip("+-").isdigit() and -(2**63) <= int(text) < 2**64:
        return int(text)
    value = float(text)
    return value if math.isfinite(value) else None
