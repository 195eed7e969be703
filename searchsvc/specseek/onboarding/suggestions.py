"""Suggested rules, and their form in the config."""

import json
from collections.abc import Iterable
from typing import Literal

import msgspec

from specseek.snippets import plain_text

_HEADINGS = {
    "read": "These POSTs of {} look like reads. This is a guess from their text: remove any that changes something.",
    "deny": "These operations of {} return secrets.",
    "ask": "An answer to these operations of {} may hold a secret.",
}


class Suggestion(msgspec.Struct, frozen=True):
    """One operation, and the `effect` of the rule that it seems to need."""

    api: str
    method: str
    path: str
    summary: str
    effect: Literal["read", "ask", "deny"]
    why: str
    overruled_by: str  # a rule of the config that decides first


def rules_as_toml(suggestions: Iterable[Suggestion]) -> str:
    """One path to a line, so that the user can review and delete each one. No rule has a wildcard."""
    groups: dict[tuple[str, str, str, str], list[Suggestion]] = {}
    for one in sorted(suggestions, key=lambda one: (one.api, list(_HEADINGS).index(one.effect))):
        groups.setdefault((one.api, one.effect, one.method, one.overruled_by), []).append(one)
    return "\n".join(_rule(group) for group in groups.values())


def _rule(group: list[Suggestion]) -> str:
    first = group[0]
    lines = [f"# {_HEADINGS[first.effect].format(first.api)}"]
    if first.overruled_by and first.effect == "read":
        lines.append(f"# They still need approval, until you narrow {_comment(first.overruled_by)}.")
    elif first.overruled_by:
        lines.append(
            f"# This has no effect unless you move it above {_comment(first.overruled_by)}, which allows them."
        )
    keys = {"api": first.api, "method": first.method, "effect": first.effect}
    lines += ["[[rules]]", *(f"{key} = {_quoted(value)}" for key, value in keys.items()), "path = ["]
    for one in group:
        remark = (one.summary or one.why) if one.effect == "read" else one.why
        lines.append(f"  {_quoted(one.path)},  # {_comment(remark)}")
    return "\n".join([*lines, "]\n"])


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _comment(text: str) -> str:
    return "".join(filter(str.isprintable, plain_text(text, 100)))
