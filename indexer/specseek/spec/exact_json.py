"""Decodes JSON without losing digits. A number that a float would round stays a `msgspec.Raw` of its text."""

import functools
import math
from decimal import Decimal
from typing import Any

import msgspec


def exact_number(text: str) -> float | msgspec.Raw:
    number = float(text)
    if (len(text) <= 15 and "e" not in text and "E" not in text) or repr(number) == text:
        return number
    try:
        if math.isfinite(number):
            return number if Decimal(text) == Decimal(repr(number)) else msgspec.Raw(text)
    except ArithmeticError:
        pass
    raise ValueError(f"The number {text[:40]} is out of range")


@functools.cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind, float_hook=exact_number)


def decode_exact(data: bytes | str | msgspec.Raw, kind: Any = Any) -> Any:
    return _decoder(kind).decode(data)


def with_doubles(value: Any) -> Any:
    """Converts the exact numbers to floats, for code that compares them, such as schema validation."""
    return msgspec.json.decode(msgspec.json.encode(value))
