"""Recognises a pasted `METHOD /path`, URL, curl command or operationId."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from specseek.index import Segment
from specseek.search.scope import Scope
from specseek.spec import TEMPLATE, PathMatcher

METHODS = "GET|PUT|POST|PATCH|DELETE|HEAD|OPTIONS|TRACE|QUERY"
_TARGET = r"(?P<origin>https?://[^\s/'\"`]+|[\w-]+(?:\.[\w-]+)+(?::\d+)?(?=/)|)(?P<path>/[^\s'\"`]*)"
_ALONE = re.compile(rf"[`'\"]*(?:(?P<method>{METHODS})\s+)?{_TARGET}[`'\"]*(?:\s+HTTP/[\d.]+)?", re.IGNORECASE)
_AMID_TEXT = re.compile(rf"(?<![A-Za-z])(?P<method>{METHODS})\s+[`'\"]?{_TARGET}")
_CURL_URL = re.compile(r"(?<![=:] )(?<![^\s'\"])(?P<origin>https?://[^\s/'\"]+)(?P<path>/[^\s'\"]*)")
_CURL_METHOD = re.compile(rf"(?:-X|--request)[\s=]*['\"]?({METHODS})", re.IGNORECASE)
_CURL_BODY = re.compile(r"\s(?:-d|-F|--data\S*|--form|--json)\b")
_IDENTIFIER = re.compile(r"[A-Za-z][\w./-]*\w", re.ASCII)
_LOOKS_LIKE_CODE = re.compile(r"[a-z][A-Z]|\w[_./]\w")
_LONGEST_BASE_PATH = 5
_LONGEST_OPERATION_ID = 6  # words; a few specs write theirs with spaces


class Route(NamedTuple):
    method: str | None
    origin: str
    path: str


class Pasted(NamedTuple):
    routes: list[Route]
    identifiers: dict[str, float]  # case-folded text -> the certainty that it is an operationId

    @property
    def names(self) -> list[str]:
        """The identifiers and path segments, which help to find the API that has the operation."""
        return [*self.identifiers, *(part for route in self.routes for part in re.split("[/?]", route.path) if part)]


def read_pasted(text: str) -> Pasted:
    """A URL inside other text counts only after a method. Otherwise it is usually a value, such as a webhook's URL."""
    if alone := _ALONE.fullmatch(text):
        routes = [Route(alone["method"] and alone["method"].upper(), alone["origin"], alone["path"])]
    elif text.lstrip("$ `").startswith("curl ") and (url := _CURL_URL.search(text)):
        method = _CURL_METHOD.search(text)
        implied = "POST" if _CURL_BODY.search(text) and not re.search(r"\s(?:-G|--get)\b", text) else "GET"
        routes = [Route(method[1].upper() if method else implied, url["origin"], url["path"])]
    else:
        found = list(_AMID_TEXT.finditer(text))[:8]
        routes = [Route(each["method"], each["origin"], each["path"].rstrip(".,;:)，。")) for each in found]
    # Inside other text, an identifier may also be a field's name, so it gets a low certainty.
    identifiers = {word.casefold(): 0.1 for word in _IDENTIFIER.findall(text) if _LOOKS_LIKE_CODE.search(word)}
    if text.count(" ") < _LONGEST_OPERATION_ID:
        identifiers[text.strip("`'\" ").casefold()] = 1.0
    return Pasted(routes, identifiers)


def pasted_operations(pasted: Pasted, scope: Scope) -> dict[int, float]:
    """Operation -> the certainty, up to 1, that the pasted text means it."""
    sure: dict[int, float] = {}
    for part in scope.parts:
        for identifier, certainty in pasted.identifiers.items():
            sure |= {part.start + at: certainty for at in part.segment.with_operation_id(identifier)}
    for route in pasted.routes:
        fits = {part.start + at: fit for part in scope.parts for at, fit in _fits(route, part.segment)}
        # The best match gets a lead that the ranker's scores cannot overturn.
        sure |= {operation: 1.0 if fit == max(fits.values()) else 0.4 for operation, fit in fits.items()}
    return {int(scope.shown[operation]): sure[operation] for operation in sorted(sure, key=sure.__getitem__)}


_matchers: WeakKeyDictionary[Segment, PathMatcher] = WeakKeyDictionary()


def _fits(route: Route, segment: Segment) -> Iterator[tuple[int, tuple[int, bool]]]:
    """The operations that the route matches, with or without its base path, and how well each matches."""
    if segment not in _matchers:
        _matchers[segment] = PathMatcher((card.method, segment.template(at)) for at, card in enumerate(segment.cards))
    matcher, pieces = _matchers[segment], route.path.split("/")
    for skipped in range(1, min(len(pieces), _LONGEST_BASE_PATH + 2)):
        path = "/" + "/".join(pieces[skipped:])
        for method in [route.method] if route.method else matcher.methods(path):
            if match := matcher.match(method, path):
                literal = len(TEMPLATE.sub("", segment.template(match.position)).replace("/", ""))
                if literal or skipped == 1:
                    yield match.position, (literal, method == "GET")
