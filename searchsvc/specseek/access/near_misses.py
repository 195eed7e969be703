"""Guesses which name or path the config probably meant."""

import functools
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from specseek.access.pins import loose
from specseek.access.rules import path_matches
from specseek.spec import TEMPLATE

_ENDING = re.compile(r"(?:ies|es|[esy])$")
_PREFIX = re.compile(r"api|rest|v\d[\w.]*", re.IGNORECASE)
_NOT_A_SLASH = re.compile(r"\(?\[\^/\][+*]\)?")
# How web frameworks, shells and regular expressions write a parameter, and "anything".
_PARAMETER = re.compile(r":\w+|<.*>|\[\w+\]|\$\w+|\$\{\w*\}|\{\{\w*\}\}|\{\}|%[sd]|\(?\\[dw][+*]\)?")
_ANYTHING = re.compile(r"\(?\.[*+]\)?\$?|\.\.\.")
_MAX_TYPOS = 2


@functools.lru_cache(maxsize=1 << 14)
def is_misspelt(given: str, name: str) -> bool:
    """Whether they differ only in case, punctuation, plural or one letter. `v1` and `v2` do not count."""
    first, second = loose(given), loose(name)
    if first == second:
        return bool(first)
    if min(len(first), len(second)) < (3 if first.isascii() else 2):
        return False
    if re.sub(r"\d", "", first) == re.sub(r"\d", "", second):
        return False
    start = next(at for at, (ours, theirs) in enumerate(zip_longest(first, second)) if ours != theirs)
    one, other = first[start:], second[start:]
    is_swapped = one[:2] == other[1::-1] and one[2:] == other[2:]
    is_one_off = one[1:] == other or one == other[1:] or (one[1:] == other[1:] and len(first) > 2)
    return is_swapped or is_one_off or _ENDING.sub("", first) == _ENDING.sub("", second)


def misspelt_among(given: str, names: Iterable[str]) -> list[str]:
    """The names that `given` may be a misspelling of. If it ends in `*`, the start of a name counts too."""
    sizes = range(len(given) - 2, len(given) + 1) if given.endswith("*") else range(0)
    return [name for name in names if any(is_misspelt(given, part) for part in (name, *(name[:n] for n in sizes)))]


def shortened_among(given: str, names: Iterable[str]) -> list[str]:
    """The names that `given` may abbreviate or extend: `org` matches `organization` and `X-Org`."""

    def starts(short: str, long: str) -> bool:
        return len(loose(short)) >= (3 if short.isascii() else 2) and loose(long).startswith(loose(short))

    def is_near(name: str) -> bool:
        return starts(name, given) or any(starts(given, name[word.start() :]) for word in re.finditer(r"[^\W_]+", name))

    return sorted(filter(is_near, names), key=len)


class Alignment(NamedTuple):
    """One way to align a rule's path with a path of the spec."""

    segments: tuple[str, ...] = ()  # the rule's path, corrected
    words: int = 0  # segments that the spec has too
    values: tuple[tuple[str, str], ...] = ()  # the spec's segment, and the value that the rule has for it
    is_ambiguous: bool = False  # a value follows a `*`, so it could also be a segment that the spec lacks
    typos: int = 0
    gaps: int = 0  # extra or missing segments
    is_corrected: bool = False

    @property
    def cost(self) -> int:
        return self.typos + sum(value.count("/") + 1 for _, value in self.values)

    @property
    def ends_in_star(self) -> bool:
        return "".join(self.segments[-1:]).endswith("*")

    def then(self, *segments: str, word: bool = False, typo: bool = False, gap: bool = False) -> "Alignment":
        counts = self.words + word, self.values, self.is_ambiguous, self.typos + typo, self.gaps + gap
        return Alignment(self.segments + segments, *counts, self.is_corrected or typo or gap)


def alignments(pattern: str, template: str, prefixes: Collection[str]) -> Iterator[Alignment]:
    """`prefixes` are segments that the API's paths all start with, and that people add or leave out."""
    given = _NOT_A_SLASH.sub("%s", pattern).removeprefix("/").rstrip("/").split("/")
    segments = tuple("*" if _ANYTHING.fullmatch(segment) else segment for segment in given if segment)
    start, actual = Alignment(is_corrected=list(segments) != given), tuple(template.strip("/").split("/"))
    yield from _alignments(segments, actual, start)

    def lead_of(path: tuple[str, ...]) -> int:
        return next((at for at, one in enumerate(path) if not (one in prefixes or _PREFIX.fullmatch(one))), len(path))

    ours, theirs = lead_of(segments), lead_of(actual)
    if segments[:ours] != actual[:theirs]:
        yield from _alignments(segments[ours:], actual[theirs:], start.then(*actual[:theirs], gap=True))


def _alignments(given: tuple[str, ...], actual: tuple[str, ...], so_far: Alignment) -> Iterator[Alignment]:
    if so_far.typos > _MAX_TYPOS or so_far.gaps > 1:
        return
    if not given:
        yield so_far if so_far.ends_in_star or not actual else so_far.then("*", gap=True)
    elif not actual:
        if given == ("*",):
            yield so_far.then(gap=True)
    else:
        if so_far.ends_in_star or (given[0].startswith("*") and given[0] != "*"):
            yield from _alignments(given, actual[1:], so_far)
        elif TEMPLATE.fullmatch(actual[0]) and so_far.words and "*" not in given[0]:  # a parameter was left out
            yield from (
                one for one in _alignments(given, actual[1:], so_far.then(actual[0], gap=True)) if not one.values
            )
        for used, alignment in _steps(given, actual[0], so_far):
            yield from _alignments(given[used:], actual[1:], alignment)


def _steps(given: tuple[str, ...], actual: str, so_far: Alignment) -> Iterator[tuple[int, Alignment]]:
    """The ways to match one segment of the spec's path, each with the number of the rule's segments that it uses."""
    first = given[0]
    is_word = bool(loose(TEMPLATE.sub("", first))) and not _PREFIX.fullmatch(first)
    if path_matches(f"/{first}", f"/{actual}", {}, True):
        yield 1, so_far.then(first, word=is_word)
    elif "{" in actual and _PARAMETER.fullmatch(first):
        yield 1, so_far.then(actual)._replace(is_corrected=True)
    elif _is_typo(first, actual):
        yield 1, so_far.then(actual + "*" * first.endswith("*"), word=is_word, typo=True)
    elif "{" in actual:
        shape = ".+".join(map(re.escape, TEMPLATE.split(actual)[::2]))
        is_ambiguous = so_far.is_ambiguous or so_far.ends_in_star
        for used in range(1, len(given) + 1):
            if "{" in (value := "/".join(given[:used])):
                break
            if "*" in value or re.fullmatch(shape, value, re.IGNORECASE):
                valued = so_far._replace(values=(*so_far.values, (actual, value)), is_ambiguous=is_ambiguous)
                yield used, valued.then(*given[:used])


def _is_typo(given: str, actual: str) -> bool:
    """Whether `given` is a typo of `actual`. An extra query or a missing `.json` counts too."""
    ours, theirs = TEMPLATE.sub("", given), TEMPLATE.sub("", actual)
    if ("{" in given) != ("{" in actual):
        return False
    return is_misspelt(ours, theirs) or ours.partition("?")[0] == re.split("[.?#]", theirs)[0]
