"""Decides whether a request may be sent: by the first matching rule, else by the API's `writes` and `destructive`."""

from collections.abc import Iterable, Mapping
from typing import get_args

import msgspec

from specseek.access.apis import ConfiguredApi
from specseek.access.callers import Caller
from specseek.access.rules import covers, is_named, names_operations, rule_label
from specseek.errors import DeniedError
from specseek.index import Assessment, Effect, gravest
from specseek.settings import Config, Policy, Rule, listed

strictness = get_args(Policy).index
_PLAIN_READ = Assessment("read", "", is_by_method=True)


class Decision(msgspec.Struct, frozen=True):
    effect: Effect
    policy: Policy
    reason: str
    code: str = ""  # `code` and `action` make the error for a blocked request
    action: str = ""
    rule: int = 0  # the number of the `allow`, `ask` or `deny` rule that covers it first
    advice: str = ""  # for a blocked POST that looks like a read. `action` includes it

    def error(self) -> DeniedError:
        return DeniedError(self.code, self.reason, self.action)


def rules_for(config: Config, caller: Caller, api: str) -> list[tuple[int, Rule]]:
    """The rules for this caller and API, each with its number in the config."""
    numbered, role = enumerate(config.rules, 1), caller.role or ""
    return [(at, rule) for at, rule in numbered if is_named(rule.api, [api]) and is_named(rule.role, [role])]


def judge(
    config: Config, caller: Caller, api: ConfiguredApi, at: int, values: Mapping[str, str], assessed: Assessment
) -> Decision:
    """`values` are the path's parameters, and `assessed` is the request's effect before any rule is applied."""
    card, table = api.segment.cards[at], f"[apis.{api.name}]"
    rules = [(number, rule) for number, rule in rules_for(config, caller, api.name) if covers(rule, api, at, values)]
    read_rules = [rule_label(number, rule) for number, rule in rules if rule.effect == "read" and not rule.destructive]
    if read_rules and card.method != "DELETE" and assessed.effect != "read":
        assessed = Assessment("read", f"{read_rules[0]} says so")
    elif assessed.effect == "read":
        assessed = _PLAIN_READ
    effect, deciding = assessed.effect, 0

    policy: Policy = "allow" if effect == "read" else api.settings.writes
    why = "" if effect == "read" else f', and {api.name} has writes = "{policy}"'
    file = config.file if config.file and caller.is_operator else "specseek.toml"
    remedy = f'sets writes = "allow" or "ask" under {table} in {file}'
    if card.method == "GET":
        remedy += ', or adds a rule with effect = "read" if the call changes nothing'
    floor = (api.settings.destructive or "ask") if effect == "destructive" else "allow"
    for number, rule in rules:
        if rule.effect != "read" and rule.destructive in (None, effect == "destructive"):
            deciding, label = number, rule_label(number, rule)
            policy, why, remedy = rule.effect, f', and {label} says "{rule.effect}"', f"changes {label}"
            floor = "allow" if _names_destruction(rule) else floor
            break
    if strictness(floor) > strictness(policy):
        policy, why = floor, f', and {api.name} has destructive = "{floor}"'
        remedy = f'sets destructive = "allow" under {table}'

    kind = "destructive" if effect == "destructive" else f"a {effect}"
    evidence = "" if assessed.is_by_method else f" ({assessed.why})"
    reason = f"{card.method} {card.path} is {kind}{evidence}{why}."
    if policy == "deny":
        code = "request_denied" if effect == "read" else "write_denied"
        return Decision(effect, policy, reason, code, f"To permit it, the operator {remedy}.", deciding)
    if policy == "ask":
        return Decision(effect, policy, reason, "approval_required", "A person has to approve it.", deciding)
    return Decision(effect, policy, reason, rule=deciding)


def strictest(decisions: Iterable[Decision]) -> Decision:
    """For a request that may reach several operations. If some decisions are equally strict, the first is used."""
    decisions = list(decisions)
    decision = max(decisions, key=lambda one: strictness(one.policy))
    return msgspec.structs.replace(decision, effect=gravest(one.effect for one in decisions))


def _names_destruction(rule: Rule) -> bool:
    """Whether the rule explicitly covers destructive calls. A broad rule that allows writes does not allow deletes."""
    return bool(rule.destructive) or "DELETE" in map(str.upper, listed(rule.method or ())) or names_operations(rule)
