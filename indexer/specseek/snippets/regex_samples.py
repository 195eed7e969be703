"""Generates a string from a regular expression. It may not match: look-arounds and back references are skipped.

This module parses only the structure. It asks the validator's regex engine which characters a class or an escape
matches.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from random import Random
from typing import NamedTuple

MAX_STRING_CHARS = 2048

_MAX_NESTING = 50
_TOKEN = re.compile(
    r"""(?P<passed> [$^] | \\[bBAzZ1-9] | \\k<\w+> | \(\?[a-z-]+\) )
      | (?P<look> \(\?<?[=!] )
      | (?P<open> \( (?:\?(?:[a-z-]*: | > | P?<\w+>))? )
      | (?P<repeat> [*+?] | \{(?P<least>\d{1,9})(?P<comma>,(?P<most>\d{0,12}))?\} ) [?+]?
      | \[ (?:\[:\w+:\] | \\. | [^\]])*+ \] | \\[pPux]\{[\w=]+\} | \\u\w{4} | \\x\w\w | \\. | .""",
    re.VERBOSE | re.DOTALL,
)
_CODE_POINT = re.compile(r"\\(?:[ux]\{([\da-f]{1,5})\}|u([\da-f]{4})|x([\da-f]{2}))", re.IGNORECASE)
_PREFERRED = "a1A0bcdefxyzBZ29-_.:/@ +*#"
_LAST_RESORTS = "!$\t\n\ré汉"


class _Term(NamedTuple):
    """One character or one group, and how often it repeats."""

    unit: "str | _Choices"
    least: int = 1
    most: int = 1


_Choices = list[list[_Term]]


class Speller:
    """Generates a short match, `extra` characters longer if a repeat allows that. `rng` makes it random."""

    def __init__(self, rng: Random | None, extra: int = 0) -> None:
        self.rng = rng
        self.extra = extra

    def spell(self, pattern: str) -> str:
        return self._group(_parsed(pattern))

    def _group(self, choices: _Choices) -> str:
        terms = self.rng.choice(choices) if self.rng else choices[0]
        return "".join([self._term(*term) for term in terms])[:MAX_STRING_CHARS]

    def _term(self, unit: "str | _Choices", least: int, most: int) -> str:
        if not least and (self.extra <= 0 or not most):
            return ""
        if isinstance(unit, str):
            text = self.rng.choice(_members(unit)) if self.rng else _members(unit)[0]
        else:
            text = self._group(unit)
        if not least:
            least, self.extra = 1, self.extra - len(text)
        more = min(most - least, -(-self.extra // len(text))) if text and self.extra > 0 else 0
        self.extra -= more * len(text)
        return text * min(least + more, MAX_STRING_CHARS // max(len(text), 1))


@lru_cache(maxsize=512)
def string_checker(pattern: str, known_format: str = "") -> Callable[[str], bool]:
    """Returns a validator for strings. A pattern that is not a valid regular expression is ignored."""
    # Not `re`: a spec's pattern can make that backtrack forever, while this engine limits backtracking.
    import jsonschema_rs

    keywords = {"pattern": pattern, "format": known_format}
    try:
        return jsonschema_rs.validator_for({k: v for k, v in keywords.items() if v}, validate_formats=True).is_valid
    except ValueError:
        return string_checker("", known_format) if pattern else lambda _: True


@lru_cache(maxsize=256)
def _parsed(pattern: str) -> _Choices:
    groups: list[_Choices] = [[[]]]  # the open groups, the outermost first
    for token in _TOKEN.finditer(pattern):
        terms = groups[-1][-1]
        if token["repeat"]:
            terms[-1:] = [_Term(term.unit, *_counts(token)) for term in terms[-1:]]
        elif token["open"] or token["look"]:
            groups.append([[]])
            terms.append(_Term(groups[-1] if token["open"] and len(groups) <= _MAX_NESTING else [[]]))
        elif token[0] == ")" and len(groups) > 1:
            groups.pop()
        elif token[0] == "|":
            groups[-1].append([])
        else:
            terms.append(_Term([[]] if token["passed"] else token[0]))
    return groups[0]


def _counts(token: re.Match[str]) -> tuple[int, int]:
    if token["least"] is None:
        return int(token["repeat"] == "+"), 1 if token["repeat"] == "?" else MAX_STRING_CHARS
    least = int(token["least"])
    return least, max(least, int(token["most"] or MAX_STRING_CHARS) if token["comma"] else least)


@lru_cache(maxsize=1024)
def _members(unit: str) -> str:
    """Some of the characters that a class, an escape or a literal matches, the most readable first."""
    if unit != "." and (len(unit) == 1 or (unit[0] == "\\" and not unit[1].isalnum())):
        return unit[-1]
    holds = string_checker(f"^{unit}$")
    named = _CODE_POINT.sub(lambda found: chr(int(found[found.lastindex or 0], 16)), unit)
    others = [char for char in named + _LAST_RESORTS if not "\ud800" <= char <= "\udfff"]
    return "".join(filter(holds, _PREFERRED)) or "".join(filter(holds, others)) or "a"
