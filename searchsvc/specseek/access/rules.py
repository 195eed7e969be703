"""Which requests a rule covers."""

import functools
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from itertools import chain
from urllib.parse import unquote

from specseek.access.apis import ConfiguredApi
from specseek.settings import Names, Rule, listed
from specseek.spec import TEMPLATE

ANY_VALUE = "\x03"  # stands for a path value, or a part of one, that the rule leaves open

_OPEN, _CLOSE = "\x01", "\x02"
_MAX_WAYS = 2000
_CONSTRAINED = re.compile(r"\{\w[^{}/]*[:=<]|:\w+\(|<\w+:")
_ENDS_IN_A_NAME = re.compile(r"\*.*?/[^/*{}]+/?$")
_TOKEN = re.compile(r"\{[^{}]*\}|.")


def restricts(rule: Rule) -> bool:
    return rule.effect in ("ask", "deny")


def names_operations(rule: Rule) -> bool:
    """Whether the rule names exact operations: by method and path, with no wildcard."""
    methods, paths = listed(rule.method or ()), listed(rule.path or ())
    return bool(methods and paths) and "*" not in "".join([*methods, *paths])


def rule_label(position: int, rule: Rule) -> str:
    return f"rule {rule.name!r}" if rule.name else f"rule {position}"


def is_named(patterns: Names | None, names: Iterable[str]) -> bool:
    if patterns is None:
        return True
    pairs = ((name.casefold(), pattern.casefold()) for name in names for pattern in listed(patterns))
    return any(name == pattern or fnmatchcase(name, pattern) for name, pattern in pairs)  # a tag may hold [brackets]


def covered_templates(rule: Rule, api: ConfiguredApi, at: int) -> list[str]:
    """The spellings of an operation's path that the rule's `path` may match. Empty if its method or tag exclude it.

    A restricting rule must not fail to match, and people often copy paths with their base path.
    """
    card = api.segment.cards[at]
    if not (is_named(rule.method, [card.method]) and is_named(rule.tag, card.tags)):
        return []
    return [base + api.segment.template(at) for base in (api.base_paths(at) if rule.path and restricts(rule) else [""])]


def covers(rule: Rule, api: ConfiguredApi, at: int, values: Mapping[str, str]) -> bool:
    """Many servers ignore case, so a rule that restricts does too."""
    templates = covered_templates(rule, api, at)
    patterns = patterns_for("*" if rule.path is None else rule.path, api, at) if templates else []
    if rule.effect == "read" and templates and templates[0].rstrip("/").endswith("}"):
        # `*/search` means operations of that name, and not a write to a record that a script has called "search".
        patterns = [path for path in patterns if not _ENDS_IN_A_NAME.search(path)]
    return any(path_matches(path, template, values, restricts(rule)) for path in patterns for template in templates)


def patterns_for(paths: Names, api: ConfiguredApi, at: int) -> list[str]:
    """A rule's paths that apply to one operation, with parameters written as `{name}`."""
    own = api.segment.cards[at].path
    # `/items/{id:\d+}` names that operation, and not `/items/{slug:[a-z]+}` too.
    meant = (path for path in listed(paths) if path == own or not (_CONSTRAINED.search(path) and path in api.respelt))
    spellings = ((api.as_template(path), api.respelt.get(path, path), unquote(path)) for path in meant)
    return list(dict.fromkeys(chain.from_iterable(spellings)))


def path_matches(pattern: str, template: str, values: Mapping[str, str], restricting: bool) -> bool:
    """Values are marked in the path, so that `{id}` in a pattern matches a parameter and never a literal segment."""
    marked = TEMPLATE.sub(lambda name: _OPEN + values.get(name[1], "") + _CLOSE, template)
    # A path whose last value is empty is also the path without that segment.
    shorter = re.sub(f"(?:/{_OPEN}{_CLOSE})+/?$", "", marked) if "" in values.values() else marked
    return any(_compiled(pattern, restricting).fullmatch(path.rstrip("/")) for path in {marked, shorter})


def values_matching(pattern: str, template: str) -> list[dict[str, str]]:
    """The parameter values with which `pattern` matches the template, ignoring case. Each result is minimal."""
    tokens = [*_tokens(pattern), ""]
    ways: list[tuple[int, dict[str, str]]] = [(0, {})]  # the position in the pattern, and the values so far
    for part in _TOKEN.findall(template.rstrip("/")):
        ways += [(at + 1, values) for at, values in ways if tokens[at] == "*"]
        further = [(at, values) for at, values in ways if tokens[at] == "*"]
        for at, values in ways:
            if tokens[at].casefold() == part.casefold() or (len(tokens[at]) > 1 and len(part) > 1):
                further.append((at + 1, values))
            text = ""
            for end in range(at, len(tokens) - 1) if len(part) > 1 else ():
                if len(tokens[end]) > 1:
                    break
                if (text := text + tokens[end]) != "*":  # a final * may extend past the value
                    further.append((end + (text[-1] != "*"), values | {part[1:-1]: text.replace("*", ANY_VALUE)}))
        ways = list({(at, *values.items()): (at, values) for at, values in further}.values())[:_MAX_WAYS]
    return [values for at, values in ways if "".join(tokens[at:]) in ("", "*")]


def _tokens(pattern: str) -> list[str]:
    return _TOKEN.findall(re.sub(r"\*+", "*", pattern.rstrip("/")))


@functools.lru_cache(maxsize=1024)
def _compiled(pattern: str, restricting: bool) -> re.Pattern[str]:
    marks = f"[{_OPEN}{_CLOSE}]*"
    value = f"{_OPEN}[^{_CLOSE}]*{_CLOSE}"
    if restricting:  # also one segment of a value, as in `hives/{id}`
        value = f"(?:{value}|(?<=[/{_OPEN}])[^/{_OPEN}{_CLOSE}]++(?=[^{_OPEN}{_CLOSE}]*+{_CLOSE}))"
    pieces = [".*" if token == "*" else value if len(token) > 1 else re.escape(token) for token in _tokens(pattern)]
    return re.compile(marks.join(pieces) + marks, re.DOTALL | (re.IGNORECASE if restricting else 0))
