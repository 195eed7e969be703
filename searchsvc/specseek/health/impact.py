"""What a spec change affects: labelled queries that lost their answer, and operations that agents really call."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

import msgspec

from specseek.freshness import Diff, Level
from specseek.health.identifiers import wire_path
from specseek.labels import Label, LabelledQuery


class HurtQuery(msgspec.Struct, frozen=True):
    id: str
    query: str
    place: str  # its file and line
    gone: list[str]
    unanswerable: bool  # a step has no right operation left


class HurtOperation(msgspec.Struct, frozen=True):
    operation: str
    calls: int
    level: Level
    changes: list[str]


def hurt_queries(
    queries: Iterable[LabelledQuery], routes: Mapping[str, Collection[str]], indexed: Collection[str]
) -> list[HurtQuery]:
    """`routes` has the routes now in each checked API's source. Labels of unchecked APIs are not reported."""

    def is_gone(label: Label, scope: tuple[str, ...]) -> bool:
        apis = (label.api,) if label.api else scope or indexed
        is_unknown = any(api in indexed and api not in routes for api in apis)
        return not is_unknown and not any(f"{label.method} {label.path}" in routes.get(api, ()) for api in apis)

    hurt = []
    for query in queries:
        gone = [[label for label in step if is_gone(label, query.scope)] for step in query.needs]
        if any(gone):
            is_lost = any(len(lost) == len(step) for lost, step in zip(gone, query.needs, strict=True))
            labels = [str(label) for lost in gone for label in lost]
            hurt.append(HurtQuery(query.id, query.query, query.place, labels, is_lost))
    return sorted(hurt, key=lambda each: not each.unanswerable)


def hurt_operations(calls: Mapping[str, int], diff: Diff | None, indexed: Iterable[str]) -> list[HurtOperation]:
    """Most used first. `calls` has a count for each route. A route missing from the index counts as removed."""
    known = {wire_path(route): route for route in indexed}
    counts: dict[str, int] = defaultdict(int)
    for route, count in calls.items():
        counts[known.get(wire_path(route), route)] += count
    harms: dict[str, list[tuple[Level, str]]] = defaultdict(list)
    for route in counts.keys() - known.values():
        harms[route].append(("breaking", "no longer in the spec"))
    for change in diff.changes if diff else ():
        # A removal breaks the remaining callers, even if it was announced in advance.
        level: Level = "breaking" if change.id == "operation-removed" else change.level
        for route in counts.keys() & change.operations if level != "info" else ():
            harms[route].append(
                (level, change.message if change.place == route else f"{change.place}: {change.message}")
            )
    hurt = [
        HurtOperation(route, counts[route], min(level for level, _ in found), [text for _, text in found])
        for route, found in harms.items()
    ]
    return sorted(hurt, key=lambda each: (-each.calls, each.operation))
