"""Restores the exact digits of the numbers that a script passes on.

JavaScript rounds 0.123456789012345678 to a double, and a script may copy that double in any way. So each number that
leaves the sandbox is looked up among the numbers that its run has received.
"""

import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from specseek.errors import InputError
from specseek.gateway import parsed_or_kept
from specseek.runs.journal import Step
from specseek.spec import decode_exact, exact_number

_NUMERALS = bytes(48 if byte in b"0123456789." else 101 if byte in b"eE" else 32 for byte in range(256))
_LITERAL = re.compile(
    r"""(?<![\w$])([\w$]++)["'\]]*\s*[:=]\s*(-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[-+]?\d+)?)[ \t]*(?=[,;})\n]|$)"""
)
_COMMON_DIGITS = 12  # a script could easily compute such a short number itself
_MAX_SIBLINGS = 32
_MAX_SPELLINGS = 100


class _NumberPlace(NamedTuple):
    holder: Any
    key: Any
    parent: "_NumberPlace | None"

    @property
    def name(self) -> str:
        place: _NumberPlace | None = self
        while place and not isinstance(place.key, str):
            place = place.parent
        return place.key if place else ""

    def clues(self) -> Iterator[list[Any]]:
        """What identifies this place, nearest first: its name, then each level's key and sibling fields."""
        name, place, depth = self.name, self, 0
        yield [name]
        while place.parent:
            yield [(name, depth, place.key)]
            fields = islice(place.holder.items(), _MAX_SIBLINGS) if isinstance(place.holder, dict) else ()
            yield [(name, depth, key, _as_double(one)) for key, one in fields if not isinstance(one, dict | list)]
            place, depth = place.parent, depth + 1


def may_hold_long_number(data: bytes) -> bool:
    """A fast check that rules out nearly all data."""
    numerals = data.translate(_NUMERALS, b"+-")
    return b"0" * 16 in numerals or b"0e00" in numerals


class Precision:
    def __init__(self, code: str, steps: list[Step]) -> None:
        self._steps, self._seen_steps, self._placed_steps = steps, 0, set[int]()
        self._rounded: set[float] = set()  # the doubles that are rounded from a longer number
        self._places: defaultdict[float, list[_NumberPlace]] = defaultdict(list)
        self._spellings: dict[float, dict[Any, set[bytes]]] = {}  # exact numbers by clue. The key None has them all
        self._literals: dict[tuple[str, float], Any] = {}  # the numbers that the code assigns, by name
        for name, text in _LITERAL.findall(code):
            with contextlib.suppress(ValueError):
                self._literals[name, float(text)] = self._parse_number(text)

    def restored_call(self, call: dict[str, Any]) -> dict[str, Any]:
        if not self._has_rounded():
            return call
        restored = {name: self.restored(part) for name, part in call.items()}
        text = call.get("body")
        if isinstance(text, str) and text.startswith(("{", "[")):  # from JSON.stringify
            body = self.restored(parsed_or_kept(text))
            restored["body"] = text if body == parsed_or_kept(text) else msgspec.json.encode(body).decode()
        return restored

    def restored(self, value: Any, *, strict: bool = True) -> Any:
        """Changes `value` in place.

        With `strict`, it raises if a number could be rounded from two different numbers.
        """
        if not self._has_rounded():
            return value
        root = [value]
        places = [(place, double) for place, double in _numbers_in(root) if double in self._rounded]
        places = [(place, double) for place, double in places if not isinstance(place.holder[place.key], msgspec.Raw)]
        self._find_places({double for _, double in places})
        choices = [(place, self._choices(place, double)) for place, double in places]
        for place, spellings in choices:
            if len(spellings) > 1 and strict:
                raise _ambiguous(place, spellings)
            if len(spellings) == 1 and (spelling := spellings.pop()):
                place.holder[place.key] = msgspec.Raw(spelling)
        return root[0]

    def _parse_number(self, text: str) -> float | msgspec.Raw:
        if isinstance(number := exact_number(text), msgspec.Raw):
            self._rounded.add(float(text))
        return number

    def _has_rounded(self) -> bool:
        for step in self._steps[self._seen_steps :]:
            self._seen_steps += 1
            if step.call and may_hold_long_number(bytes(step.event)):
                msgspec.json.Decoder(float_hook=self._parse_number).decode(step.event)
        return bool(self._rounded)

    def _find_places(self, doubles: set[float]) -> None:
        """Parses the responses that may contain these numbers, with or without more digits."""
        plain = [repr(double).removesuffix(".0").partition("e")[0].encode() for double in islice(doubles, 10)]
        for position, step in enumerate(self._steps if doubles else ()):
            if position in self._placed_steps or not step.call:
                continue
            event = bytes(step.event)
            if len(doubles) > len(plain) or may_hold_long_number(event) or any(text in event for text in plain):
                self._placed_steps.add(position)
                value: Any = (decode_exact(event) or {}).get("value")
                is_reply = isinstance(value, dict) and value.keys() >= {"status", "headers", "body"}
                for place, double in _numbers_in([value["body"] if is_reply else value]):
                    self._places[double].append(place)
                    self._spellings.pop(double, None)

    def _choices(self, place: _NumberPlace, double: float) -> set[bytes]:
        """The exact numbers that the number at `place` may have come from. An empty string means the double itself."""
        if (place.name, double) in self._literals:
            return {_spelling(self._literals[place.name, double])}
        if double not in self._spellings:
            self._spellings[double] = _by_clue(self._places[double])
        known = self._spellings[double]
        if place.name not in known and len(Decimal(repr(double)).normalize().as_tuple().digits) <= _COMMON_DIGITS:
            return set()
        choices = set(islice(known.get(None, ()), _MAX_SPELLINGS + 1))
        for clues in place.clues():
            if not 1 < len(choices) <= _MAX_SPELLINGS:
                break
            if votes := Counter(spelling for clue in clues for spelling in known.get(clue, set()) & choices):
                most = max(votes.values())
                choices = {spelling for spelling, count in votes.items() if count == most}
        return choices


def _by_clue(places: list[_NumberPlace]) -> dict[Any, set[bytes]]:
    spellings = [_spelling(place.holder[place.key]) for place in places]
    differ, known = len(set(spellings)) > 1, defaultdict(set)
    for place, spelling in zip(places, spellings, strict=True):
        for clue in (None, *(clue for clues in (place.clues() if differ else [[place.name]]) for clue in clues)):
            known[clue].add(spelling)
    return known


def _spelling(number: Any) -> bytes:
    return bytes(number) if isinstance(number, msgspec.Raw) else b""


def _as_double(scalar: Any) -> Any:
    return float(bytes(scalar)) if isinstance(scalar, msgspec.Raw) else scalar


def _numbers_in(root: list[Any]) -> Iterator[tuple[_NumberPlace, float]]:
    """Yields each number with the double that a script has for it.

    An integer that no double prints as is skipped, since it is a BigInt in the script.
    """
    waiting: list[tuple[Any, _NumberPlace | None]] = [(root, None)]
    while waiting:
        holder, parent = waiting.pop()
        for key, item in holder.items() if isinstance(holder, dict) else enumerate(holder):
            if isinstance(item, dict | list):
                waiting.append((item, _NumberPlace(holder, key, parent)))
            elif isinstance(item, float | msgspec.Raw):
                yield _NumberPlace(holder, key, parent), _as_double(item)
            elif type(item) is int and (
                abs(item) <= 2**53 or (abs(item) < 1e21 and Decimal(repr(float(item))) == item)
            ):
                yield _NumberPlace(holder, key, parent), float(item)


def _ambiguous(place: _NumberPlace, spellings: set[bytes]) -> InputError:
    rounded = msgspec.json.encode(place.holder[place.key])
    first, second, *_ = sorted((spelling or rounded).decode()[:60] for spelling in spellings)
    return InputError(
        "invalid_request",
        f"The number at {place.name[:100]!r} may be {first} or {second}, which JavaScript cannot tell apart.",
        f'Keep it in the object that it came in, or write the exact number as JSON.rawJSON("{first}").',
    )
