"""A score that predicts how well search finds a spec's operations, and what to fix first."""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Literal

import msgspec

from specseek.health.examples import broken_examples
from specseek.health.signals import Reading, Signals, read_signals
from specseek.spec import Operation, Spec

Kind = Literal["nameless", "undocumented", "thin", "twins", "broken-example"]

# The log odds that a request finds its operation in the first five hits, and how much each signal lowers them.
# `python benchmarks/health.py fit` computes these numbers.
BEST_LOG_ODDS = 5.61
COSTS = Signals(size=0.66, nameless=1.2, thin=0.8, twins=0.15)

_NAMED = 3


class Problem(msgspec.Struct, frozen=True):
    kind: Kind
    operation: str
    message: str
    points: float  # what fixing it adds to the score


class Health(msgspec.Struct, frozen=True):
    score: float  # 0 to 100
    best_score: float  # for an API of this size, with every problem fixed
    problems: list[Problem]  # worst first


def assess(spec: Spec, removed: Collection[str] = ()) -> Health:
    """The `removed` routes count for the score, but no problem names them."""
    operations, readings = spec.operations, read_signals(spec)
    if not readings:
        return Health(0, 0, [])
    best_log_odds = BEST_LOG_ODDS - COSTS.size * readings[0].signals.size
    best, lost, problems = _chance(best_log_odds), 0.0, []
    for reading in readings:
        costs = Signals(*(cost * signal for cost, signal in zip(COSTS, reading.signals, strict=True)))._replace(size=0)
        loss = 100 * (best - _chance(best_log_odds - sum(costs))) / len(readings)
        lost += loss
        for kind, message, cost in _faults(reading, costs, operations, removed):
            problems.append(Problem(kind, operations[reading.at].route, message, round(loss * cost / sum(costs), 4)))
    problems.sort(key=lambda each: -each.points)
    # Agents copy examples, so a broken one is listed although it does not hinder search.
    for at, found in broken_examples(spec).items():
        problems.append(Problem("broken-example", operations[at].route, _some(found), 0))
    kept = [each for each in problems if each.operation not in removed]
    return Health(round(100 * best - lost, 1), round(100 * best, 1), kept)


def _faults(
    reading: Reading, costs: Signals, operations: Sequence[Operation], removed: Collection[str]
) -> Iterator[tuple[Kind, str, float]]:
    operation = operations[reading.at]
    if costs.nameless:
        message = "No word in its path or its texts says what it does. Give it a summary and a description."
        yield "nameless", message, costs.nameless + costs.thin
    elif costs.thin and not (operation.summary.strip() or operation.description.strip()):
        yield "undocumented", "It has no summary and no description. Say what it does.", costs.thin
    elif costs.thin:
        yield (
            "thin",
            "Its text is too short. Describe what it is for, in the words that its users would use.",
            costs.thin,
        )
    others = (operations[at].route for at in reading.namesakes if at != reading.at)
    if twins := list(islice((route for route in others if route not in removed), _NAMED + 1)):
        routes = ", ".join(twins[:_NAMED]) + (" and more" if twins[_NAMED:] else "")
        yield "twins", f"It has the same summary as {routes}. Say how they differ.", costs.twins


def _chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


def _some(texts: Sequence[str]) -> str:
    return "; ".join(texts[:_NAMED]) + (f"; and {len(texts) - _NAMED} more" if texts[_NAMED:] else "")
