"""Truncates a JSON value to a token budget, by structure, so that every omitted part can still be read later."""

import re
from itertools import islice
from typing import Any, Literal

import msgspec

from specseek.errors import NotFoundError
from specseek.snippets import count_tokens

_CUT_TOKENS = 60  # the tokens needed to report one cut
_LEAST_SHARE = 150  # a smaller piece of a value is useless
_HANDLE = re.compile(r"(\w+)((?:\.\d{1,9})*):(\d{1,9})", re.ASCII)


class Cut(msgspec.Struct, frozen=True):
    """The part at the JSON pointer `at` shows `shown` of its `total` units. `handle` is for reading the rest."""

    at: str
    unit: Literal["items", "keys", "characters"]
    shown: int
    total: int
    handle: str


class _ResultPart(msgspec.Struct, frozen=True):
    """A part of a run's result. The handle has positions instead of keys, so that it stays short."""

    handle: str
    pointer: str = ""

    def inside(self, position: int, key: object) -> "_ResultPart":
        token = str(key)[:60].replace("~", "~0").replace("/", "~1")
        return _ResultPart(f"{self.handle}.{position}", f"{self.pointer}/{token}")


def fit(value: Any, tokens: int, run_id: str = "") -> tuple[Any, list[Cut]]:
    cuts: list[Cut] = []
    return _fit(value, tokens, _ResultPart(run_id), 0, cuts), cuts


def fits(value: Any, tokens: int) -> bool:
    text = msgspec.json.encode(value)
    # No byte counts as more than two tokens, so the usual small value needs no counting.
    return 2 * len(text) <= tokens or (len(text) <= 12 * tokens and count_tokens(text.decode()) <= tokens)


def run_of(handle: str) -> str:
    return _parse(handle)[1]


def read_on(value: Any, handle: str, tokens: int) -> tuple[Any, list[Cut]]:
    """Returns what a cut left out, truncated again if it is still too large."""
    run_id, positions, start = _parse(handle).groups()
    place = _ResultPart(run_id)
    for position in map(int, positions.split(".")[1:]):
        if not isinstance(value, list | dict) or position >= len(value):
            raise _bad_handle(handle)
        key: Any = position if isinstance(value, list) else list(value)[position]
        value, place = value[key], place.inside(position, key)
    if not isinstance(value, str | list | dict) or int(start) > len(value):
        raise _bad_handle(handle)
    rest = dict(islice(value.items(), int(start), None)) if isinstance(value, dict) else value[int(start) :]
    cuts: list[Cut] = []
    return _fit(rest, tokens, place, int(start), cuts), cuts


def _parse(handle: str) -> re.Match[str]:
    if match := _HANDLE.fullmatch(handle.strip()):
        return match
    raise _bad_handle(handle)


def _bad_handle(handle: str) -> NotFoundError:
    return NotFoundError("invalid_handle", f"{handle[:80]!r} names no part of a result.", "Copy a `handle` from `cut`.")


def _size(value: Any) -> int:
    return count_tokens(msgspec.json.encode(value).decode())


def _fit(value: Any, room: int, place: _ResultPart, start: int, cuts: list[Cut]) -> Any:
    """`value` is the part at `place`, from its item, key or character number `start` on."""
    if not (value and isinstance(value, str | list | dict)) or fits(value, room):
        return value
    if isinstance(value, dict) and (shares := _shares(value, room)):
        return {
            key: _fit(part, shares[key], place.inside(start + at, key), 0, cuts) if key in shares else part
            for at, (key, part) in enumerate(value.items())
        }
    unit: Literal["items", "keys", "characters"]
    shown: Any
    if isinstance(value, str):
        unit, shown = "characters", _prefix(value, room - _CUT_TOKENS)
    elif isinstance(value, list):
        unit, shown = "items", [part for _, part in _leading(value, room, place, start, cuts)]
    else:
        unit, shown = "keys", dict(_leading(value, room, place, start, cuts))
    if len(shown) < len(value):
        reached = start + len(shown)
        cuts.append(Cut(place.pointer, unit, reached, start + len(value), f"{place.handle}:{reached}"))
    return shown


def _prefix(text: str, room: int) -> str:
    text = text[: max(room, 0) * 4]
    while text and (size := _size(text)) > room:
        text = text[: len(text) * room // size]
    return text


def _shares(value: dict[str, Any], room: int) -> dict[str, int]:
    """A budget for each large member, after the small ones are kept whole. Empty if each would get too little."""
    if len(value) > room:
        return {}
    room -= sum(_size(key) + 2 for key in value) + 2
    large = sorted(((_size(part), key) for key, part in value.items()), reverse=True)
    while large and large[-1][0] <= room // len(large):
        room -= large.pop()[0]
    share = room // max(len(large), 1)
    return {key: share for _, key in large} if share >= _LEAST_SHARE else {}


def _leading(value: Any, room: int, place: _ResultPart, start: int, cuts: list[Cut]) -> list[tuple[Any, Any]]:
    """The first members that fit whole. If none fits, a truncated first member."""
    keyed = isinstance(value, dict)
    room -= 2 + (_CUT_TOKENS if len(value) > 1 else 0)
    taken: list[tuple[Any, Any]] = []
    for key, part in value.items() if keyed else enumerate(value):
        size = _size({key: part} if keyed else part) + 1
        if size <= room:
            taken.append((key, part))
            room -= size
            continue
        if not taken and room >= _CUT_TOKENS:
            name = _prefix(str(key), room // 2) if keyed else start
            piece = _fit(part, room - (_size(name) + 2 if keyed else 0), place.inside(start, name), 0, cuts)
            taken.append((name, piece))
        break
    return taken
