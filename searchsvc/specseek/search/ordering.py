"""The third stage: turns scores into the order, with fixed rules that override the fitted models."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from specseek.index import TRAITS, Array, Floats, effect_of_request, terms_in
from specseek.search.evidence import Evidence
from specseek.search.scope import Scope

_CERTAIN = 40.0  # larger than any lead that the models can give
_TWIN_PENALTY = 3.0
_DEPRECATION_PENALTY = 1.0
# With guesses, the best hits of the query alone rank no lower than these places.
_LATEST_PLACES = (5, 8, 10, 11, 12, 13, 14, 15)
_JUST = 1e-3


class Order(NamedTuple):
    scope: Scope
    operations: Array  # the candidates
    log_odds: Floats
    adjustments: dict[str, Floats]  # rule -> what it added to each candidate

    def best(self, count: int) -> Array:
        return (-self.log_odds).argsort(kind="stable")[:count]

    def adjusted(self, rule: str, change: Floats) -> "Order":
        return Order(self.scope, self.operations, self.log_odds + change, self.adjustments | {rule: change})


def put_in_order(order: Order, evidence: Evidence, destroys: float, without: str, named: Sequence[int] = ()) -> Order:
    """Applies the rules. `destroys` is the log odds that the request asks to destroy something.

    `named` are the operations that a guess names exactly.
    """
    for rule, sure in evidence.told.items():
        if sure:
            certainty = np.array([sure.get(each, 0) for each in order.operations.tolist()], np.float32)
            order = order.adjusted(rule, certainty * _CERTAIN)
    if without != "priors":
        # Labelled queries ask for deprecated operations as often as for others, so no model learns to avoid them.
        is_deprecated = order.scope.take("traits", order.operations)[:, TRAITS.index("deprecated")]
        order = order.adjusted("deprecated", is_deprecated * np.float32(-_DEPRECATION_PENALTY))
    if without != "twins":
        order = order.adjusted("twin", -_TWIN_PENALTY * _better_twins(order))
    if without != "caution" and destroys < 0:
        order = _led_by_the_harmless(order, evidence, named)
    return order


def keeping(order: Order, operations: Array) -> Order:
    """Raises each of `operations` (candidates, best first) to at least its place in `_LATEST_PLACES`."""
    kept = order.operations.searchsorted(operations[: len(_LATEST_PLACES)]).tolist()
    ranking: list[int] = order.best(len(order.operations)).tolist()
    log_odds = order.log_odds.copy()
    for candidate, latest in zip(kept, _LATEST_PLACES, strict=False):
        if ranking.index(candidate) >= latest:
            ranking.remove(candidate)
            ranking.insert(latest - 1, candidate)
            log_odds[candidate] = (log_odds[ranking[latest - 2]] + log_odds[ranking[latest]]) / 2
    # Break ties, so that the order is deterministic.
    log_odds[ranking] -= np.arange(len(ranking), dtype=np.float32) * 1e-5
    return order.adjusted("query_alone", log_odds - order.log_odds)


def _led_by_the_harmless(order: Order, evidence: Evidence, named: Sequence[int]) -> Order:
    """A destructive operation may rank first only if the request names it, or uses the verb of its title."""
    passed: list[int] = []
    nearly_said = evidence.candidates.operations[evidence.phrased.nearly_said()] if evidence.phrased else ()
    for candidate in order.best(len(order.operations)).tolist():
        operation = int(order.operations[candidate])
        part, position = order.scope.locate(operation)
        card = part.segment.cards[position]
        is_told = operation in nearly_said or any(sure.get(operation, 0) > 0.3 for sure in evidence.told.values())
        if (
            card.effect != "destructive"
            or is_told
            or operation in named
            or _opens_with(card.title, evidence.query.text)
        ):
            # The encoder judges by the whole request, and may miss a plain verb such as "purge".
            stays = not passed or effect_of_request(evidence.query.text) == "destructive"
            return order if stays else _behind(order, passed, candidate)
        passed.append(candidate)
    return order


def _opens_with(title: str, query: str) -> bool:
    return not set(terms_in(title)[:1]).isdisjoint(terms_in(query))


def _behind(order: Order, passed: Sequence[int], leader: int) -> Order:
    """Moves `leader` ahead of `passed`, which each move down one place. The score at each place stays the same."""
    change = np.zeros_like(order.log_odds)
    moved, places = [leader, *passed], [*passed, leader]
    change[moved] = order.log_odds[places] - order.log_odds[moved]
    change[leader] += _JUST
    return order.adjusted("caution", change)


def _better_twins(order: Order) -> Floats:
    """How many twins of each candidate rank above it."""
    keys = order.scope.take("twins", order.operations)
    ranked = np.lexsort((-order.log_odds, keys))
    better = np.empty(len(keys), np.float32)
    better[ranked] = np.arange(len(keys)) - keys[ranked].searchsorted(keys[ranked])
    return better
