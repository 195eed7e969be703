"""Finds the operation that a concrete path belongs to."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from specseek.spec.urls import TEMPLATE


class Match(NamedTuple):
    position: int  # in the routes that the matcher was given
    values: dict[str, str]  # by template name, percent-decoded


class _Route(NamedTuple):
    position: int
    method: str
    spelt: list[str]
    segments: list[list[str]]  # each as literal, name, literal, ..., literal
    conditions: dict[str, str]  # what follows `?` or `#` in the spec's path
    final_slash: bool


class _Node:
    def __init__(self) -> None:
        self.literals: dict[str, _Node] = {}
        self.templated: _Node | None = None
        self.routes: list[_Route] = []  # that end here
        self.greedy: list[_Route] = []  # whose last segment starts here, and may hold slashes


class PathMatcher:
    """From left to right, a literal segment beats `{a}.json`, which beats `{a}`.

    Specs tell operations on one path apart by a suffix, as in `/#Action=RunInstances` or `/blob?comp=list`. Such a
    route is chosen when the concrete path has the same pairs after its `?` or `#`.
    """

    def __init__(self, routes: Iterable[tuple[str, str]]) -> None:
        self._root = _Node()
        for position, (method, path) in enumerate(routes):
            segments, conditions, final_slash = _split(path)
            route = _Route(
                position, method.upper(), segments, list(map(TEMPLATE.split, segments)), conditions, final_slash
            )
            self._add(route)

    def match(self, method: str, path: str) -> Match | None:
        candidates = [(rank, match) for rank, found, match in self._candidates(path) if found == method.upper()]
        return min(candidates)[1] if candidates else None

    def methods(self, path: str) -> list[str]:
        """The methods with which `path` matches something."""
        return sorted({method for _, method, _ in self._candidates(path)})

    def _add(self, route: _Route) -> None:
        node = self._root
        for depth, parts in enumerate(route.segments, 1):
            if len(parts) == 1:
                node = node.literals.setdefault(unquote(parts[0]), _Node())
                continue
            if depth == len(route.segments) and parts[-2].endswith(("+", "*")):
                node.greedy.append(route)
                return
            node.templated = node.templated or _Node()
            node = node.templated
        node.routes.append(route)

    def _candidates(self, path: str) -> Iterator[tuple[tuple[object, ...], str, Match]]:
        written, given, final_slash = _split(path)
        segments = [unquote(segment) for segment in written]
        for route, pieces in self._reached(segments):
            values = _values(route, pieces, given)
            if values is not None:
                # A template may be spelt out as it is, which tells `/a/{id}` from `/a/{name}`.
                verbatim = written == route.spelt
                met = sum(key in given for key in route.conditions)
                literal = [(len(parts) > 1, -sum(map(len, parts[::2]))) for parts in route.segments]
                greedy = len(segments) - len(route.segments)
                unmet = len(route.conditions) - met
                rank = (greedy, literal, unmet, -met, route.final_slash != final_slash, not verbatim, route.position)
                yield rank, route.method, Match(route.position, values)

    def _reached(self, segments: list[str]) -> Iterator[tuple[_Route, list[str]]]:
        nodes = [self._root]
        for depth, segment in enumerate(segments):
            for route in (route for node in nodes for route in node.greedy):
                yield route, [*segments[:depth], "/".join(segments[depth:])]
            nodes = [child for node in nodes for child in (node.literals.get(segment), node.templated) if child]
        yield from ((route, segments) for node in nodes for route in node.routes)


def _split(path: str) -> tuple[list[str], dict[str, str], bool]:
    path, _, fragment = path.partition("#")
    path, _, query = path.partition("?")
    pairs = dict(parse_qsl(f"{query}&{fragment}", keep_blank_values=True)) if query or fragment else {}
    return path.removeprefix("/").removesuffix("/").split("/"), pairs, path.endswith("/")


def _values(route: _Route, segments: list[str], given: dict[str, str]) -> dict[str, str] | None:
    values: dict[str, str] = {}
    for parts, segment in zip(route.segments, segments, strict=True):
        if len(parts) > 1 and not _fill(parts, segment, values):
            return None
    for key, wanted in route.conditions.items():
        # A bare word, as in `/tags#tagKeys`, only ranks the route. A pair with a fixed value is required.
        parts = TEMPLATE.split(wanted)
        if len(parts) == 1 and wanted and given.get(key) != wanted:
            return None
        if len(parts) > 1 and key in given and not _fill(parts, given[key], values):
            return None
    return values


def _fill(parts: list[str], segment: str, values: dict[str, str]) -> bool:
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
