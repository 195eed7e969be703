"""What one call does: its operation's effect, or a graver one that its arguments ask for."""

from collections.abc import Iterable

from specseek.index import SAFE_METHODS, Assessment, effect_of_action, gravest, said_by
from specseek.spec import Operation

_ACTION_PARAMETERS = frozenset({"act", "action", "cmd", "command", "do", "method", "op", "operation"})


def assess_call(operation: Operation, usual: Assessment, arguments: Iterable[tuple[str, object]]) -> Assessment:
    """An argument such as `action=delete` tells an operation that does many things which one to do."""
    found = usual
    for name, value in arguments:
        if name.lower() not in _ACTION_PARAMETERS or not isinstance(value, str):
            continue
        if operation.method in SAFE_METHODS and said_by(operation) == "read":
            break  # on a listing, such an argument is a filter
        if (effect := gravest([found.effect, effect_of_action(value)])) != found.effect:
            found = Assessment(effect, f"its argument {name} says so")
    return found
