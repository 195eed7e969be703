"""Decides whether a request may go: the first rule that covers it, else the API's `writes` and `destructive`."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from specseek.access import Caller
from specseek.gateway.indexed import Endpoint
from specseek.gateway.intent import Intent, gravest
from specseek.gateway.records import Decision
from specseek.index.effects import Assessment
from specseek.settings import Config
from specseek.settings.apis import Effect
from specseek.settings.roles import Names, Rule, listed
from specseek.spec.model import Operation
from specseek.spec.urls import TEMPLATE

_BY_STRICTNESS: tuple[Effect, ...] = ("allow", "ask", "deny")
RESTRICTING = ("ask", "deny")
_OPEN, _CLOSE = "\x01", "\x02"


class Verdict(NamedTuple):
    intent: Intent
    decision: Decision


def judge(config: Config, caller: Caller, endpoint: Endpoint, values: Mapping[str, str], seems: Assessment) -> Verdict:
    """`values` are the path's parameters, and `seems` what the call seems to do before any rule has spoken."""
    api, operation = endpoint.api.name, endpoint.operation
    intent = seems.effect
    rules = [
        (position, rule)
        for position, rule in enumerate(config.rules, 1)
        if is_named(rule.api, [api]) and is_named(rule.role, [caller.role or ""]) and _covers(rule, endpoint, values)
    ]
    if any(rule.effect == "read" and not rule.destructive for _, rule in rules) and operation.method != "DELETE":
        intent = "read"
    kind = {"read": "a read", "write": "a write", "destructive": "destructive"}[intent]
    subject = f"{operation.route} is {kind}" + ("" if intent == "read" or seems.is_by_method else f" ({seems.why})")
    settings = config.api(api)
    effect: Effect = "allow" if intent == "read" else settings.writes
    why = "" if intent == "read" else f'{api} has writes = "{effect}"'
    file = config.file if config.file and caller.role is None else "specseek.toml"
    remedy = f'sets writes = "allow" or "ask" under [apis.{api}] in {file}'
    if intent != "read" and operation.method == "GET":
        remedy += ', or adds a rule with effect = "read" if the call changes nothing'
    settled = False
    for position, rule in rules:
        if rule.effect != "read" and rule.destructive in (None, intent == "destructive"):
            label = rule_label(position, rule)
            effect, why, remedy = rule.effect, f'{label} says "{rule.effect}"', f"changes {label}"
            settled = _names_destruction(rule)
            break
    floor = settings.destructive or "ask"
    if intent == "destructive" and not settled and _BY_STRICTNESS.index(floor) > _BY_STRICTNESS.index(effect):
        effect, why, remedy = (
            floor,
            f'{api} has destructive = "{floor}"',
            f'sets destructive = "allow" under [apis.{api}]',
        )
    return Verdict(intent, _decision(effect, f"{subject}, and {why}." if why else f"{subject}.", intent, remedy))


def rule_label(position: int, rule: Rule) -> str:
    return f"rule {rule.name!r}" if rule.name else f"rule {position}"


def strictest(verdicts: Sequence[Verdict]) -> Verdict:
    decision = max((one.decision for one in verdicts), key=lambda decision: _BY_STRICTNESS.index(decision.effect))
    return Verdict(gravest(one.intent for one in verdicts), decision)


def route_matches(pattern: str, operation: Operation) -> bool:
    """For a pattern such as "POST /pets/*" or "/pets/{id}"."""
    method, _, path = pattern.strip().rpartition(" ")
    return method.strip().upper() in ("", "*", operation.method) and path_matches(path, operation.path, {}, False)


def _decision(effect: Effect, reason: str, intent: Intent, remedy: str) -> Decision:
    if effect == "allow":
        return Decision(effect, reason)
    if effect == "ask":
        return Decision(effect, reason, "approval_required", "A person has to approve it.")
    code = "request_denied" if intent == "read" else "write_denied"
    return Decision(effect, reason, code, f"To permit it, the operator {remedy}.")


def _names_destruction(rule: Rule) -> bool:
    """A broad rule that allows writes does not thereby allow deletes."""
    methods = [method.upper() for method in listed(rule.method or ())]
    exact = bool(methods and rule.path) and "*" not in "".join([*methods, *listed(rule.path or ())])
    return bool(rule.destructive) or "DELETE" in methods or exact


def _covers(rule: Rule, endpoint: Endpoint, values: Mapping[str, str]) -> bool:
    operation = endpoint.operation
    if not (is_named(rule.method, [operation.method]) and is_named(rule.tag, operation.tags)):
        return False
    # A rule that restricts must not miss: many servers ignore case, and people copy paths with their base path.
    restricts = rule.effect in RESTRICTING
    templates = [base + operation.path for base in {"", *(endpoint.base_paths if restricts else ())}]
    return rule.path is None or any(
        path_matches(path, template, values, restricts) for path in listed(rule.path) for template in templates
    )


def is_named(patterns: Names | None, names: Iterable[str]) -> bool:
    if patterns is None:
        return True
    pairs = ((name.casefold(), pattern.casefold()) for name in names for pattern in listed(patterns))
    return any(name == pattern or fnmatchcase(name, pattern) for name, pattern in pairs)  # a tag may hold [brackets]


def path_matches(pattern: str, template: str, values: Mapping[str, str], any_case: bool) -> bool:
    """The path is matched with its values marked, so `{id}` in a pattern stands for a parameter and never a literal."""
    marked = TEMPLATE.sub(lambda name: _OPEN + values.get(name[1], "") + _CLOSE, template)
    return bool(_compiled(pattern, any_case).fullmatch(marked.rstrip("/")))


@functools.lru_cache(maxsize=1024)
def _compiled(pattern: str, any_case: bool) -> re.Pattern[str]:
    marks = f"[{_OPEN}{_CLOSE}]*"
    pieces = [
        ".*" if token == "*" else f"{_OPEN}[^{_CLOSE}]*{_CLOSE}" if len(token) > 1 else re.escape(token)
        for token in re.findall(r"\{[^{}]*\}|.", re.sub(r"\*+", "*", pattern.rstrip("/")))
    ]
    return re.compile(marks.join(pieces) + marks, re.DOTALL | (re.IGNORECASE if any_case else 0))
