"""Which operations of one spec a script's request or a rule is about."""

import re
from collections.abc import Iterator
from functools import cached_property
from urllib.parse import urlsplit

from specseek.access import is_named, may_hold_slashes, path_matches, restricts, values_matching
from specseek.lockcheck.uses import UNKNOWN
from specseek.settings import ApiSettings, Rule, listed
from specseek.spec import TEMPLATE, Match, Operation, PathMatcher, Spec, is_url, respell, server_urls


class Targets:
    def __init__(self, spec: Spec, settings: ApiSettings) -> None:
        self._operations = spec.operations
        self._methods = sorted({operation.method for operation in spec.operations})
        self._templates = {each.path: each.template for each in spec.operations if each.path != each.template}
        self._respelt_names = {name for template in self._templates.values() for name in TEMPLATE.findall(template)}
        urls = [settings.base_url] if settings.base_url else server_urls(spec.info.servers, spec.info.source)
        self._bases = sorted({"", *(re.sub(r"^\w+://[^/]*", "", url).rstrip("/") for url in urls)})

    @cached_property
    def _matcher(self) -> PathMatcher:
        return PathMatcher((operation.method, operation.template) for operation in self._operations)

    def of_call(self, method: str, written: str) -> list[Operation]:
        """An unknown part is tried as a parameter's value, then as a query string, and then as any text."""
        if is_url(written):
            written = "/" + written.partition("://")[2].partition("/")[2]
        written = self._as_template(written if written.startswith(("/", UNKNOWN)) else f"/{written}")
        paths = [written.removeprefix(base) for base in self._bases if written.startswith(f"{base}/")] or [written]
        methods = [method] if method else self._methods
        whole = [path for path in paths if not path.startswith(UNKNOWN)]
        without_query = [re.sub(r"(?<!/)\0+$", "", path) for path in whole]
        for find, readings in ((self._matching, whole), (self._matching, without_query), (self._with_slashes, whole)):
            if found := [each for path in readings for one in methods for each in find(one, path)]:
                return found
        patterns = [_any_filling(path) for path in paths if UNKNOWN in path]
        return [
            operation
            for operation in self._operations
            if operation.method in methods
            and any(each.fullmatch(TEMPLATE.sub("{}", operation.template)) for each in patterns)
        ]

    def of_rule(self, rule: Rule) -> list[Operation]:
        """A path that matches no template may still match for some values of a parameter."""
        named = [
            each for each in self._operations if is_named(rule.method, [each.method]) and is_named(rule.tag, each.tags)
        ]
        if rule.path is None:
            return named
        is_strict = restricts(rule)
        spellings = [(each, base + each.template) for each in named for base in (self._bases if is_strict else [""])]
        covered = []
        for pattern in map(self._as_template, listed(rule.path)):
            direct = [each for each, path in spellings if path_matches(pattern, path, {}, is_strict)]
            covered += direct or [each for each, path in spellings if _has_plain_values(pattern, path)]
        return covered

    def _as_template(self, text: str) -> str:
        """Converts parameters in the spec's own style, such as `:id`, to `{id}`."""
        return self._templates.get(text) or respell(text, self._respelt_names).template

    def _matching(self, method: str, path: str) -> list[Operation]:
        """All the operations that match the path equally well."""
        return self._first(self._matcher.exact(method, path))

    def _with_slashes(self, method: str, path: str) -> list[Operation]:
        def may_span(position: int, name: str) -> bool:
            return any(each.name == name and may_hold_slashes(each) for each in self._operations[position].parameters)

        return self._first(self._matcher.spanning(method, path, may_span))

    def _first(self, ranks: Iterator[list[Match]]) -> list[Operation]:
        return [self._operations[match.position] for match in next(ranks, [])]


def _any_filling(path: str) -> re.Pattern[str]:
    pieces = TEMPLATE.sub("{}", urlsplit(f"x{path}").path[1:]).split(UNKNOWN)
    return re.compile(".*".join(map(re.escape, pieces)))


def _has_plain_values(pattern: str, template: str) -> bool:
    """Whether the pattern fills in the template with one-segment values, as `/users/ann` fills `/users/{name}`."""
    ways = values_matching(pattern, template)
    return any(not any("/" in value for value in way.values()) for way in ways) and _share_a_word(pattern, template)


def _share_a_word(pattern: str, template: str) -> bool:
    return bool(set(re.findall(r"\w+", pattern.lower())) & set(re.findall(r"\w+", TEMPLATE.sub("", template).lower())))
