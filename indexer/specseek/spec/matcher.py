"""Finds the operation that a concrete path belongs to."""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import groupby
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from specseek.spec.urls import TEMPLATE

_MAX_SPANNED_SEGMENTS = 64
_MAX_SPANNING_VALUES = 2
_ENCODED_SLASH = "\udc2f"  # replaces %2F. It is a lone surrogate, so no percent-decoded text contains it


class Match(NamedTuple):
    position: int  # in the routes that the matcher was given
    values: dict[str, str]  # by template name, percent-decoded


class _Route(NamedTuple):
    position: int
    method: str
    raw_segments: list[str]
    segments: list[list[str]]  # each as literal, name, literal, ..., literal
    conditions: dict[str, str]  # what follows `?` or `#` in the spec's path
    final_slash: bool


class _Candidate(NamedTuple):
    rank: tuple[object, ...]
    is_respelt: bool  # false if the path is the template itself, which tells `/a/{id}` from `/a/{name}`
    match: Match
    route: _Route


class _TrieNode:
    def __init__(self) -> None:
        self.literals: dict[str, _TrieNode] = {}
        self.templated: _TrieNode | None = None
        self.routes: list[_Route] = []  # the routes that end here
        self.greedy: list[_Route] = []  # routes whose last parameter starts here, and may contain slashes


class PathMatcher:
    """Matches from left to right. A literal segment takes precedence over `{a}.json`, and that over `{a}`.

    Specs distinguish operations on one path by a suffix, as in `/#Action=RunInstances` or `/blob?comp=list`. Such a
    route is chosen if the concrete path has the same pairs after its `?` or `#`.
    """

    def __init__(self, routes: Iterable[tuple[str, str]]) -> None:
        self._root = _TrieNode()
        for position, (method, path) in enumerate(routes):
            segments, conditions, final_slash = _split(path)
            route = _Route(
                position, method.upper(), segments, list(map(TEMPLATE.split, segments)), conditions, final_slash
            )
            self._add(route)

    def match(self, method: str, path: str) -> Match | None:
        return next((tied[0] for tied in self.exact(method, path)), None)

    def exact(self, method: str, path: str) -> Iterator[list[Match]]:
        """All the matches, best first. Matches that the path cannot distinguish are in the same list."""
        return _ranked(method, self._candidates(path, self._exact_routes))

    def spanning(self, method: str, path: str, may_span: Callable[[int, str], bool]) -> Iterator[list[Match]]:
        """Like `exact`, but values may contain slashes if `may_span(route position, parameter name)` allows it.

        The shortest value wins, so `/branches/a/b/protection` is read as the protection of the branch `a/b`.
        """

        def walk(segments: list[str]) -> Iterator[tuple[_Route, list[str]]]:
            marked = [segment.replace("/", _ENCODED_SLASH) for segment in segments]
            return _spanning_routes(self._root, marked, [], _MAX_SPANNING_VALUES)

        allowed = []
        for found in (found for found in self._candidates(path, walk) if found.route.method == method.upper()):
            position, values = found.match
            if all(may_span(position, name) for name, value in values.items() if "/" in value):
                values.update({name: value.replace(_ENCODED_SLASH, "/") for name, value in values.items()})
                allowed.append(found)
        return _ranked(method, allowed)

    def shortened(self, method: str, path: str) -> Iterator[list[Match]]:
        """Like `exact`, but the path ends before a route's last parameters. Those parameters get empty values."""
        return _ranked(method, self._candidates(path, self._longer_routes, may_be_empty=True))

    def methods(self, path: str) -> list[str]:
        """The methods with which `path` matches something."""
        return sorted({found.route.method for found in self._candidates(path, self._exact_routes)})

    def _add(self, route: _Route) -> None:
        node = self._root
        for depth, parts in enumerate(route.segments, 1):
            if len(parts) == 1:
                node = node.literals.setdefault(unquote(parts[0]), _TrieNode())
                continue
            if depth == len(route.segments) and parts[-2].endswith(("+", "*")):
                node.greedy.append(route)
                return
            node.templated = node.templated or _TrieNode()
            node = node.templated
        node.routes.append(route)

    def _candidates(
        self, path: str, walk: Callable[[list[str]], Iterable[tuple[_Route, list[str]]]], *, may_be_empty: bool = False
    ) -> Iterator[_Candidate]:
        written, given, final_slash = _split(path)
        segments = [unquote(segment) for segment in written]
        for route, pieces in walk(segments):
            values = _values(route, pieces, given)
            absent = route.segments[len(pieces) :] if may_be_empty else []
            if values is not None and all(parts[::2] == ["", ""] for parts in absent):
                values |= {parts[1]: "" for parts in absent}
                met = sum(key in given for key in route.conditions)
                literal = [(len(parts) > 1, -sum(map(len, parts[::2]))) for parts in route.segments]
                length_gap = abs(len(segments) - len(route.segments))
                rank = (length_gap, literal, len(route.conditions) - met, -met, route.final_slash != final_slash)
                yield _Candidate(rank, written != route.raw_segments, Match(route.position, values), route)

    def _exact_routes(self, segments: list[str]) -> Iterator[tuple[_Route, list[str]]]:
        nodes = [self._root]
        for depth, segment in enumerate(segments):
            for route in (route for node in nodes for route in node.greedy):
                yield route, [*segments[:depth], "/".join(segments[depth:])]
            nodes = _children(nodes, segment)
        yield from ((route, segments) for node in nodes for route in node.routes)

    def _longer_routes(self, segments: list[str]) -> Iterator[tuple[_Route, list[str]]]:
        segments = [] if segments == [""] else segments
        nodes = reduce(_children, segments, [self._root])
        while nodes:
            yield from ((route, segments) for node in nodes for route in node.greedy)
            nodes = [node.templated for node in nodes if node.templated]
            yield from ((route, segments) for node in nodes for route in node.routes)


def _children(nodes: list[_TrieNode], segment: str) -> list[_TrieNode]:
    return [child for node in nodes for child in (node.literals.get(segment), node.templated) if child]


def _spanning_routes(
    node: _TrieNode, rest: list[str], pieces: list[str], spans: int
) -> Iterator[tuple[_Route, list[str]]]:
    """The routes below `node` that match `rest` if one to `spans` values each cover several segments."""
    if not rest:
        yield from ((route, pieces) for route in node.routes if spans < _MAX_SPANNING_VALUES)
    elif len(rest) <= _MAX_SPANNED_SEGMENTS:
        yield from ((route, [*pieces, "/".join(rest)]) for route in node.greedy if spans < _MAX_SPANNING_VALUES)
        if literal := node.literals.get(rest[0]):
            yield from _spanning_routes(literal, rest[1:], [*pieces, rest[0]], spans)
        for size in range(1, (len(rest) if spans else 1) + 1):
            if node.templated:
                value = "/".join(rest[:size])
                yield from _spanning_routes(node.templated, rest[size:], [*pieces, value], spans - (size > 1))


def _ranked(method: str, found: Iterable[_Candidate]) -> Iterator[list[Match]]:
    fitting = [one for one in found if one.route.method == method.upper()]
    fitting.sort(key=lambda one: (one.rank, one.is_respelt, one.match.position))
    return ([one.match for one in tied] for _, tied in groupby(fitting, lambda one: one.rank))


def _split(path: str) -> tuple[list[str], dict[str, str], bool]:
    path, _, fragment = path.partition("#")
    path, _, query = path.partition("?")
    pairs = dict(parse_qsl(f"{query}&{fragment}", keep_blank_values=True)) if query or fragment else {}
    return path.removeprefix("/").removesuffix("/").split("/"), pairs, path.endswith("/")


def _values(route: _Route, segments: list[str], given: dict[str, str]) -> dict[str, str] | None:
    values: dict[str, str] = {}
    for parts, segment in zip(route.segments, segments, strict=False):
        if len(parts) > 1 and not _match_segment(parts, segment, values):
            return None
    for key, wanted in route.conditions.items():
        # A bare word, as in `/tags#tagKeys`, only ranks the route. A pair with a fixed value is required.
        parts = TEMPLATE.split(wanted)
        if len(parts) == 1 and wanted and "{" not in key and given.get(key) != wanted:
            return None
        if len(parts) > 1 and key in given and not _match_segment(parts, given[key], values):
            return None
    return values


def _match_segment(parts: list[str], segment: str, values: dict[str, str]) -> bool:
    """Splits from the right, so that `{name}.{ext}` reads `a.b.json` as `a.b` and `json`. It never backtracks."""
    start, end = len(parts[0]), len(segment) - len(parts[-1])
    if not (segment.startswith(parts[0]) and segment.endswith(parts[-1]) and start < end):
        return False
    for index in range(len(parts) - 2, 1, -2):
        separator = parts[index - 1]
        found = segment.rfind(separator, start + 1, end - 1)
        if found < 0:
            return False
        values[parts[index]] = segment[found + len(separator) : end]
        end = found
    values[parts[1]] = segment[start:end]
    return True
