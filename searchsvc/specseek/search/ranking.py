"""Runs the later stages on a query's evidence: scoring, ordering and explanation."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from specseek.index import Array
from specseek.search.evidence import Evidence
from specseek.search.explanation import explain
from specseek.search.guesses import score_guided
from specseek.search.ordering import Order, keeping, put_in_order
from specseek.search.retrieval import Retrieved
from specseek.search.scoring import score
from specseek.search.weights import Weights

PARTS = (
    "meaning",
    "words",
    "spelling",
    "acronyms",
    "priors",
    "clauses",
    "lookups",
    "twins",
    "caution",
)


class Ranker(NamedTuple):
    """Selects the ranking. The default is what agents get; an evaluation may pick a baseline or turn a part off."""

    only: Literal["bm25", "vectors"] | None = None
    without: str = ""


VARIANTS: Mapping[str, Ranker] = {
    "default": Ranker(),
    "bm25": Ranker(only="bm25"),
    "vectors": Ranker(only="vectors"),
    **{f"without-{part}": Ranker(without=part) for part in PARTS},
}


class Ranked(msgspec.Struct, frozen=True, gc=False):
    api: str
    method: str
    path: str
    score: float
    why: dict[str, float]
    position: int  # in its API


class Ranking(NamedTuple):
    confident: bool
    confidence: float
    hits: list[Ranked]


def rank(found: Retrieved, weights: Weights, ranker: Ranker, count: int) -> Ranking:
    evidence = found.evidence
    if ranker.only:
        return _baseline(evidence, ranker.only, count)
    scores, guided = score(evidence, weights, ranker.without), None
    order = Order(evidence.scope, evidence.candidates.operations, scores.log_odds, {})
    order = put_in_order(order, evidence, evidence.encoded.destroys, ranker.without)
    if guessed := found.guessed():
        guided, own_best = score_guided(evidence, scores, guessed, weights), order.operations[order.best(count + 20)]
        order = Order(guessed.scope, guessed.candidates.operations, guided.log_odds, {})
        destroys = max(evidence.encoded.destroys, guessed.destroys)
        order = put_in_order(order, evidence, destroys, ranker.without, guessed.named_first())
        order = keeping(order, own_best)
    told = (certainty for sure in evidence.told.values() for certainty in sure.values())
    confidence = max([_chance((guided or scores).confidence), *told])
    best = order.best(count)
    chances = [_chance(log_odds) for log_odds in order.log_odds[best].tolist()]
    reasons = explain(order, best, evidence, scores, guided, weights)
    return Ranking(confidence >= 0.5, confidence, _hits(order, best, chances, reasons))


def _baseline(evidence: Evidence, only: str, count: int) -> Ranking:
    candidates = evidence.candidates
    order = Order(
        evidence.scope, candidates.operations, candidates.bm25 if only == "bm25" else candidates.cosines[0], {}
    )
    best, top = order.best(count), float(np.max(order.log_odds))
    return Ranking(top > 0, top, _hits(order, best, order.log_odds[best].tolist(), [{} for _ in best]))


def _hits(order: Order, best: Array, scores: list[float], reasons: list[dict[str, float]]) -> list[Ranked]:
    scope, operations = order.scope, order.operations[best]
    hits = []
    for operation, api, chance, why in zip(
        operations.tolist(), scope.apis[operations].tolist(), scores, reasons, strict=True
    ):
        name, segment, start, _ = scope.parts[api]
        card = segment.cards[operation - start]
        hits.append(Ranked(name, card.method, card.path, chance, why, operation - start))
    return hits


def _chance(log_odds: float) -> float:
    return 0.5 + math.tanh(log_odds / 2) / 2
