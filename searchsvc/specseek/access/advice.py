"""Suggests the rule that would allow a POST that seems only to read."""

import json
from collections import Counter
from functools import lru_cache
from urllib.parse import unquote

from msgspec.structs import replace

from specseek.access.apis import ConfiguredApi
from specseek.access.policy import Decision
from specseek.index import Segment
from specseek.spec import TEMPLATE, Operation


def rule_path(operation: Operation) -> str:
    """The operation's path as it is written in a rule. Empty if a rule would read part of it as a wildcard."""
    path = operation.template if "*" in operation.path else operation.path
    return path if path.startswith("/") and path.isprintable() and "*" not in unquote(path) else ""


def has_twin(api: ConfiguredApi, operation: Operation) -> bool:
    """Whether a rule for this path also matches another, which differs only in parameter names or a final slash."""
    return _count_shapes(api.segment, operation.method)[_shape(operation.template)] > 1


@lru_cache(maxsize=96)
def _count_shapes(segment: Segment, method: str) -> Counter[str]:
    return Counter(_shape(segment.template(at)) for at, card in enumerate(segment.cards) if card.method == method)


def _shape(template: str) -> str:
    return TEMPLATE.sub("{}", unquote(template)).rstrip("/")


def read_advice(api: ConfiguredApi, operation: Operation) -> str:
    """Empty unless the operation is a POST that looks like a read."""
    if not (why := api.why_it_seems_to_read(operation)):
        return ""
    path = "" if has_twin(api, operation) else rule_path(operation)
    keys = {"api": api.name, "method": "POST", "path": path, "effect": "read"}
    rule = ", ".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items() if value)
    return (
        f"{operation.route} looks like a read ({why}). If it changes nothing, the operator adds [[rules]] with {rule}"
        f"{'' if path else ' and a path or tag for it'}. `specseek policy {api.name}` prints such rules."
    )


def with_read_advice(decision: Decision, api: ConfiguredApi, operation: Operation) -> Decision:
    """Adds advice if the API's `writes` setting blocks the request. If a rule blocks it, a `read` rule cannot help."""
    is_held = decision.effect == "write" and decision.policy != "allow" and not decision.rule
    if advice := read_advice(api, operation) if is_held else "":
        return replace(decision, action=f"{advice} Otherwise: {decision.action}", advice=advice)
    return decision
