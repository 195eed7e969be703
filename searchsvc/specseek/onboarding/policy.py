"""Implements `specseek policy`: what a caller may do with each operation, and which rules may be missing."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import msgspec

from specseek.access import (
    Caller,
    ConfiguredApi,
    Decision,
    Permissions,
    has_twin,
    local_operator,
    names_operations,
    role_names,
    rule_label,
    rule_path,
    token_holder,
)
from specseek.errors import InputError, UnavailableError
from specseek.index import Effect, Index, unknown_api
from specseek.onboarding.secret_reads import SecretFinder, SecretRead
from specseek.onboarding.suggestions import Suggestion
from specseek.settings import Config, Policy
from specseek.snippets import title_of
from specseek.spec import Operation


class OperationPolicy(msgspec.Struct, frozen=True):
    api: str
    method: str
    path: str
    effect: Effect
    policy: Policy
    why: str


class PolicyReport(msgspec.Struct, frozen=True):
    role: str | None  # None: the operator
    operations: list[OperationPolicy]
    counts: dict[Effect, dict[Policy, int]]
    suggestions: list[Suggestion]


class _Signs(NamedTuple):
    """Signs that an operation may need a rule of its own."""

    seems_to_read: str  # why a write looks like a read
    secret: SecretRead | None


def review_policy(index: Index, config: Config, api: str | None = None, *, role: str | None = None) -> PolicyReport:
    """Reviews one API, or all. Each decision is the most lenient that a request to the operation can get."""
    if api is not None and api not in index.apis:
        raise unknown_api(api, index.apis)
    if not index.apis:
        raise UnavailableError("no_apis", f"There is no API in the index at {index.folder}.", "Run `specseek add`.")
    permissions = Permissions(config, _caller(config, role))
    operations: list[OperationPolicy] = []
    suggestions: list[Suggestion] = []
    for name in [api] if api else index.apis:
        configured = ConfiguredApi(index, name, config.api(name))
        secrets = SecretFinder(configured.spec.schemas)
        for at, operation in enumerate(configured.spec.operations):
            decision = permissions.for_operation(index, name, at)
            if permissions.sees(name):
                seems = configured.why_it_seems_to_read(operation) if decision.effect == "write" else ""
                signs = _Signs(seems, secrets.find(operation) if seems or decision.effect == "read" else None)
                policy, why = decision.policy, _explained(decision, signs, permissions, configured, at)
                suggestions += _suggestions(decision, signs, config, configured, operation)
            else:
                policy, why = "deny", f"The role {role} does not see {name}."
            operations.append(OperationPolicy(name, operation.method, operation.path, decision.effect, policy, why))
    counts: dict[Effect, dict[Policy, int]] = {"read": {}, "write": {}, "destructive": {}}
    for (effect, policy), count in sorted(Counter((one.effect, one.policy) for one in operations).items()):
        counts[effect][policy] = count
    return PolicyReport(role, operations, counts, suggestions)


def _caller(config: Config, role: str | None) -> Caller:
    if role is None:
        return local_operator()
    if role not in (roles := role_names(config)):
        raise InputError("unknown_role", f"There is no role {role!r}.", f"Use one of: {', '.join(roles)}.")
    return token_holder(role, role)


def _explained(decision: Decision, signs: _Signs, permissions: Permissions, api: ConfiguredApi, at: int) -> str:
    sentences, operation = [decision.reason], api.spec.operations[at]
    if permissions.config.rules and (stricter := permissions.stricter_for_some_values(api, at, decision)):
        sentences.append(f"For some values in its path, {stricter.reason.replace(operation.route, 'it', 1)}")
    if signs.seems_to_read:
        sentences.append(f"It looks like a read: {signs.seems_to_read}.")
    elif signs.secret:
        sentences.append(f"It may return secrets: {signs.secret.why}.")
    return " ".join(sentences)


def _suggestions(
    decision: Decision, signs: _Signs, config: Config, api: ConfiguredApi, operation: Operation
) -> Iterator[Suggestion]:
    """Suggests nothing if a rule denies or names this operation, since the operator has already decided."""
    seems, secret = signs
    if not (seems or secret):
        return
    rule = config.rules[decision.rule - 1] if decision.rule else None
    if not (path := rule_path(operation)) or (rule and (rule.effect == "deny" or names_operations(rule))):
        return
    label = rule_label(decision.rule, rule) if rule else ""
    allowed_by, asked_by = (label if rule and rule.effect == effect else "" for effect in ("allow", "ask"))
    suggest = partial(Suggestion, api.name, operation.method, path, title_of(operation))
    if seems and not (secret and secret.is_its_purpose) and not has_twin(api, operation):
        yield suggest("read", seems, asked_by)
    elif seems:
        return  # it stays a write, and an `ask` rule would be more lenient than `writes = "deny"`
    if secret and not asked_by:
        yield suggest("deny" if secret.is_its_purpose else "ask", secret.why, allowed_by)
