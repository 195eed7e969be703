"""JSON that loses no digits. A number that a double would round is kept as `msgspec.Raw`, which encodes as itself."""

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
    """For code that compares numbers, such as a schema's check."""
    return msgspec.json.decode(msgspec.json.encode(value))
