"""What the config lets a role do with the operations of one API."""

from collections import Counter

from specseek.access import Permissions
from specseek.index import Effect, Index
from specseek.server.shapes import ApiPolicy, PolicyEntry
from specseek.settings import Policy


def api_policy(index: Index, permissions: Permissions, api: str, *, with_operations: bool) -> ApiPolicy:
    """Each decision is the most lenient that a request to the operation can get, as in a hit."""
    role, operations = permissions.caller.role, []
    cards = index.segment(api).cards
    decisions = permissions.for_operations(index, api, range(len(cards)))
    for at, card in enumerate(cards):
        decision = decisions[at]
        policy, why = decision.policy, decision.reason
        if not permissions.sees(api):
            policy, why = "deny", f"The role {role} does not see {api}."
        operations.append(PolicyEntry(card.method, card.path, card.title, decision.effect, policy, why))
    counts: dict[Effect, dict[Policy, int]] = {"read": {}, "write": {}, "destructive": {}}
    for (effect, policy), count in Counter((one.effect, one.policy) for one in operations).items():
        counts[effect][policy] = count
    return ApiPolicy(api, role, counts, operations if with_operations else [])
