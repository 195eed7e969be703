"""Compares one operation's inputs and outputs: parameters, bodies, statuses, media types and headers."""

from collections.abc import Hashable, Sequence
from fnmatch import fnmatchcase

from specseek.freshness import keywords, lifecycle
from specseek.freshness.pairing import Pairing
from specseek.freshness.rules import Finding
from specseek.freshness.walker import Spot, Walker
from specseek.spec import TEMPLATE, Body, Content, Operation, Parameter, Response, Schema, is_json

_Keyed = dict[Hashable, Parameter]


def compare_messages(old: Operation, new: Operation, walker: Walker, request: Spot, response: Spot) -> None:
    _compare_parameters(_parameters(old), _parameters(new), "parameter", walker, request)
    _compare_bodies(old.body, new.body, walker, request.at("request body"))
    if not walker.is_same(old.responses, new.responses):
        _compare_responses(old.responses, new.responses, walker, response)


def _parameters(operation: Operation) -> _Keyed:
    """A path parameter is identified by its position, since its name is never sent."""
    places: dict[Hashable, int] = {("path", name): at for at, name in enumerate(TEMPLATE.findall(operation.template))}
    declared = operation.parameters + operation.stray_parameters
    return {places.get(key, key): each for key, each in _keyed(declared).items()}


def _keyed(parameters: Sequence[Parameter]) -> _Keyed:
    return {(each.location, each.name.lower() if each.location == "header" else each.name): each for each in parameters}


def _compare_parameters(before: _Keyed, after: _Keyed, noun: str, walker: Walker, spot: Spot) -> None:
    for key, named in (before | after).items():
        old, new = before.get(key), after.get(key)
        if walker.is_same(old, new):
            continue
        kind = " header" if noun == "header" else f"{named.location} parameter"
        here = spot.at(f"{kind} {named.name}", textual=not is_json(named.media_type))
        if old and new:
            here.report(*lifecycle.requirement_changes(noun, old.required, new.required))
            here.report(*lifecycle.deprecation_changes(old, new))
            _compare_values(old, new, walker, here)
        elif old:
            here.report(lifecycle.removal(lifecycle.member_rule(noun, old.required, "removed"), old))
        else:
            here.report(lifecycle.addition(noun, named.required))


def _compare_values(old: Parameter, new: Parameter, walker: Walker, spot: Spot) -> None:
    was, now = walker.shapes(old.schema, new.schema)
    is_scalar = [bool(shape.types) and shape.types <= keywords.SCALARS for shape in (was, now)]
    before, after = (_serialization(each, any(is_scalar)) for each in (old, new))
    if before != after:
        spot.report(Finding("serialization-changed", f"serialization changed from {before} to {after}"))
    # A single value and a list of one value look the same in a request.
    if is_scalar[0] and now.types == {"array"} and before == after == "plain":
        spot.report(Finding("type-widened", "type changed from one value to a list"))
        walker.walk(_list_of(old.schema, now.schema), new.schema, spot)
    elif is_scalar[1] and was.types == {"array"} and before == after == "plain":
        spot.report(Finding("type-narrowed", "type changed from a list to one value"))
        walker.walk(old.schema, _list_of(new.schema, was.schema), spot)
    else:
        walker.walk(old.schema, new.schema, spot)


def _list_of(item: Schema, like: Schema) -> Schema:
    """A list of one `item`. It copies the constraints of the list `like`, unless they forbid a single item."""
    least = like.min_items and 1
    return Schema(
        types=like.types, items=item, min_items=least, max_items=like.max_items, unique_items=like.unique_items
    )


def _serialization(parameter: Parameter, is_scalar: bool) -> str:
    if parameter.media_type:
        return parameter.media_type
    if is_scalar:
        return parameter.style if parameter.style in ("label", "matrix") else "plain"
    return parameter.style + (", exploded" if parameter.explode and parameter.style != "deepObject" else "")


def _compare_bodies(old: Body | None, new: Body | None, walker: Walker, spot: Spot) -> None:
    if old and new:
        spot.report(*lifecycle.requirement_changes("body", old.required, new.required))
        _compare_contents(old.contents, new.contents, walker, spot)
    elif old:
        spot.report(Finding(lifecycle.member_rule("body", old.required, "removed"), "removed"))
    elif new:
        spot.report(lifecycle.addition("body", new.required))


def _compare_responses(old: Sequence[Response], new: Sequence[Response], walker: Walker, spot: Spot) -> None:
    pairing = Pairing.of(old, new).by(lambda each: each.status.upper()).closest(_status_distance)
    for event, responses in (("removed", pairing.removed), ("added", pairing.added)):
        for each in responses:
            rule = f"{'success' if each.status.startswith('2') else 'other'}-status-{event}"
            spot.at(f"response {each.status}").report(Finding(rule, event))
    for was, now in pairing.pairs:
        here = spot.at(f"response {now.status}")
        if was.status.upper() != now.status.upper():
            here.report(Finding("status-changed", f"status changed from {was.status} to {now.status}"))
        _compare_parameters(_keyed(was.headers), _keyed(now.headers), "header", walker, here)
        _compare_contents(was.contents, now.contents, walker, here.at(" body"))


def _status_distance(old: Response, new: Response) -> int | None:
    """Pairs a status with the range that includes it, such as 200 with 2XX."""
    is_range = any(each.status.upper().endswith("XX") for each in (old, new))
    return 0 if is_range and old.status[0] == new.status[0] else None


def _compare_contents(old: Sequence[Content], new: Sequence[Content], walker: Walker, spot: Spot) -> None:
    if walker.is_same(old, new):
        return
    pairing = Pairing.of(old, new).by(lambda each: each.media_type.lower().replace(" ", "")).by(_essence)
    pairing = pairing.closest(lambda was, now: 0 if _holds(was, now) or _holds(now, was) else None)
    for event, contents, others in (("removed", pairing.removed, new), ("added", pairing.added, old)):
        for each in contents:
            is_held = any("*" in other.media_type and _holds(other, each) for other in others)
            spot.report(Finding(f"media-type-{event}", f"{each.media_type} {event}", "info" if is_held else "breaking"))
    for was, now in pairing.pairs:
        if was.media_type.lower().replace(" ", "") != now.media_type.lower().replace(" ", ""):
            way = "changed" if _essence(was) == _essence(now) else "widened" if _holds(now, was) else "narrowed"
            spot.report(Finding(f"media-type-{way}", f"media type changed from {was.media_type} to {now.media_type}"))
        here = spot.at("", textual=not (is_json(now.media_type) or "*" in now.media_type))
        for name in sorted(was.encoding.keys() & now.encoding.keys()):
            if was.encoding[name] != now.encoding[name]:
                here.at(f".{name}").report(Finding("serialization-changed", "its encoding changed", "warning"))
        walker.walk(was.schema, now.schema, here)


def _essence(content: Content) -> str:
    return content.media_type.partition(";")[0].strip().lower()


def _holds(wide: Content, narrow: Content) -> bool:
    """`*/*` includes `application/json`, which includes `application/problem+json`."""
    kind, _, subtype = _essence(narrow).partition("/")
    return fnmatchcase(_essence(narrow), _essence(wide)) or _essence(wide) == f"{kind}/{subtype.rpartition('+')[2]}"
