"""Finds each use of an operation that a change affects."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import msgspec

from specseek.freshness import LEVELS, Change, Diff, Level, Successors, formats, pair_operations, shown_path
from specseek.lockcheck.results import Reached
from specseek.lockcheck.targets import Targets
from specseek.lockcheck.uses import UNKNOWN, Use
from specseek.settings import ApiSettings
from specseek.spec import Operation, Spec

_ROUTE_CHANGES = ("operation-removed", "operation-moved", "operation-added")
_NOTICES = ("deprecated", "sunset-added")  # harmless today, but callers should know about them
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


class _Harm(msgspec.Struct):
    level: Level
    message: str
    fingerprint: str = ""


class Reach:
    """`old` and `new` may be the same spec. Then it finds only the uses of unknown operations."""

    def __init__(self, api: str, old: Spec, new: Spec, diff: Diff, settings: ApiSettings, is_only_api: bool) -> None:
        self._api, self._new, self._is_only_api = api, new, is_only_api
        self._before, self._after = Targets(old, settings), Targets(new, settings)
        self._old_routes = {operation.route: operation for operation in old.operations}
        self._new_routes = {operation.route: operation for operation in new.operations}
        pairing = pair_operations(old.operations, new.operations)
        self._became = {was.route: now for was, now in pairing.pairs}
        self._added = {operation.route for operation in pairing.added}
        self._changes: dict[str, list[Change]] = defaultdict(list)
        for change in diff.changes:
            for route in change.operations:
                self._changes[route].append(change)
        self._ignored = {route for each in diff.ignored if each.id in _ROUTE_CHANGES for route in each.operations}
        self._successor_by_route: dict[str, Operation | None] = {}

    def of(self, uses: Sequence[Use]) -> Iterator[Reached]:
        for use in uses:
            find = self._of_rule if use.rule else self._of_call if use.kind in ("script", "recipe") else self._of_route
            yield from find(use)

    def _of_call(self, use: Use) -> Iterator[Reached]:
        before, after = (side.of_call(use.method, use.path) for side in (self._before, self._after))
        for operation in {each.route: each for each in before}.values():
            now = self._became.get(operation.route)
            is_gone = now is None or now.route not in (each.route for each in after)
            harms = [self._removal(operation, "breaking")] if is_gone else []
            changes = (each for each in self._changes[operation.route] if each.id not in _ROUTE_CHANGES)
            harms += [_harm(change) for change in changes if change.level != "info" or change.id in _NOTICES]
            yield from self._reached(use, operation, harms, is_gone)
        # A path with an unknown start is not reported: it may have a literal value where the spec has a parameter.
        if not (before or after or use.is_guess or use.path.startswith(UNKNOWN)):
            yield from self._unknown(use)

    def _of_route(self, use: Use) -> Iterator[Reached]:
        """Phrases and queries use the spec's exact path, so renaming a path parameter breaks them too."""
        route = f"{use.method} {use.path}"
        operation = self._old_routes.get(route)
        if route not in self._new_routes:
            level: Level = "warning" if any(other in self._new_routes for other in use.others) else "breaking"
            yield from (
                self._reached(use, operation, [self._removal(operation, level)], True)
                if operation
                else self._unknown(use)
            )
        elif operation and (name := use.field.partition("=")[0].rpartition(".")[2]):
            removals = (
                each for each in self._changes[route] if each.id.endswith(("property-removed", "parameter-removed"))
            )
            harms = [_harm(change) for change in removals if change.place.endswith((f".{name}", f" {name}"))]
            yield from self._reached(use, operation, harms, False)

    def _of_rule(self, use: Use) -> Iterator[Reached]:
        assert use.rule
        before, after = ({each.route: each for each in side.of_rule(use.rule)} for side in (self._before, self._after))
        for route, operation in before.items():
            now = self._became.get(route)
            if now and now.route not in after:
                what = f"is now {now.route}" if now.route != route else "has another tag or base path"
                harm = _Harm("breaking", f"{what}, which the rule does not cover")
                yield from self._reached(use, operation, [harm], now.route != route)
            elif not now:
                successor = self._successor(operation)
                has_escaped = successor is not None and successor.route in self._added - after.keys()
                harm = self._removal(operation, "breaking" if has_escaped or not after else "info")
                harm.message += ", and the rule does not cover its successor" * has_escaped
                harm.message += ", so the rule covers nothing" * (not after and not has_escaped)
                yield from self._reached(use, operation, [harm], True)
        kept = {now.route for route in before if (now := self._became.get(route))}
        for operation in (each for route, each in after.items() if route not in kept):
            if use.rule.effect in ("allow", "read") and operation.method not in _SAFE_METHODS:
                yield from self._reached(use, operation, [_Harm("warning", "now falls under the rule too")], False)

    def _removal(self, operation: Operation, level: Level) -> _Harm:
        """However early it was announced, a removal breaks the remaining users."""
        change = next((each for each in self._changes[operation.route] if each.id in _ROUTE_CHANGES), None)
        if change:
            return _Harm(level, change.message, change.fingerprint)
        now = self._became.get(operation.route)
        is_respelt = now is not None and now.route != operation.route
        return _Harm(level, "a path parameter was renamed" if is_respelt else "the path no longer leads to it")

    def _reached(self, use: Use, operation: Operation, harms: list[_Harm], is_gone: bool) -> Iterator[Reached]:
        if operation.route in self._ignored and (is_gone or use.rule):
            harms, is_gone = harms[1:], False
        if harms:
            level = max((harm.level for harm in harms), key=LEVELS.index)
            successor = self._successor(operation) if is_gone else None
            yield Reached(
                *(use.kind, shown_path(use.file), use.line, use.label, self._api, operation.route, level),
                changes=[harm.message for harm in harms],
                fingerprints=[harm.fingerprint for harm in harms if harm.fingerprint],
                successor=successor.route if successor else None,
            )

    def _unknown(self, use: Use) -> Iterator[Reached]:
        """Reports a use of an unknown operation. Otherwise updating the lock would hide it."""
        if use.apis == (self._api,) or (self._is_only_api and not use.apis and use.kind == "query"):
            named = Operation(use.method or "GET", use.path.partition("?")[0].replace(UNKNOWN, "{...}"))
            successor = self._successor(named)
            yield Reached(
                *(use.kind, shown_path(use.file), use.line, use.label, self._api, named.route, "breaking"),
                changes=["is in neither the lock nor the spec"],
                successor=successor.route if successor else None,
                is_unknown=True,
            )

    def _successor(self, gone: Operation) -> Operation | None:
        if gone.route not in self._successor_by_route:
            self._successor_by_route[gone.route] = self._became.get(gone.route) or self._successors.of(gone)
        return self._successor_by_route[gone.route]

    @cached_property
    def _successors(self) -> Successors:
        return Successors(self._new.operations, self._added)


def _harm(change: Change) -> _Harm:
    text = formats.headline(change) if change.sides else change.message
    return _Harm(change.level, text, change.fingerprint)
