"""The effect of one call: its operation's effect, or a more severe one that its arguments ask for."""

from collections.abc import Iterable

from specseek.index import Assessment, effects_of_actions, gravest

_ACTION_PARAMETERS = frozenset({"act", "action", "cmd", "command", "do", "method", "op", "operation"})


def assess_call(usual: Assessment, arguments: Iterable[tuple[str, object]]) -> Assessment:
    """An argument such as `action=delete` selects what a multi-purpose operation does."""
    actions = {
        value: name for name, value in arguments if name.lower() in _ACTION_PARAMETERS and isinstance(value, str)
    }
    # If the operation is known to be a read, such an argument is only a filter.
    if not actions or (usual.effect == "read" and not usual.is_by_method):
        return usual
    asked = dict(zip(effects_of_actions(list(actions)), actions.values(), strict=True))
    effect = gravest([usual.effect, *asked])
    return usual if effect == usual.effect else Assessment(effect, f"its argument {asked[effect]} says so")
