"""Candidates -> the ranking, with the reasons for it."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from specseek.index.arrays import Array, Floats
from specseek.search.candidates import Candidates, pick_candidates
from specseek.search.matching import Matches
from specseek.search.query import Query
from specseek.search.scope import Scope
from specseek.search.signals import confidence_signals, order_signals, relevance_signals
from specseek.search.weights import Weights

PARTS = ("meaning", "words", "names", "spelling", "priors", "clauses", "lookups", "twins")
_TWIN_PENALTY = 3.0
# Past any lead that the models can give.
_CERTAIN = 40.0


class Ranker(NamedTuple):
    """The ranking that agents get, or for an evaluation a baseline or that ranking with a part turned off."""

    only: Literal["bm25", "vectors"] | None = None
    without: str = ""


VARIANTS: Mapping[str, Ranker] = {
    "default": Ranker(),
    "bm25": Ranker(only="bm25"),
    "vectors": Ranker(only="vectors"),
    **{f"without-{part}": Ranker(without=part) for part in PARTS},
}


class Ranked(NamedTuple):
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


class Evidence(NamedTuple):
    """All that is known of a query's candidates before any fitted model is asked."""

    query: Query
    scope: Scope
    candidates: Candidates
    signals: Floats
    told: Mapping[str, Mapping[int, float]]  # "pasted" or "taught" -> operation -> how sure, up to 1


def gather_evidence(
    query: Query, scope: Scope, vectors: Floats, count: int, told: Mapping[str, Mapping[int, float]]
) -> Evidence:
    matches = Matches(query, scope)
    candidates = pick_candidates(scope, vectors, matches, count, (each for sure in told.values() for each in sure))
    return Evidence(query, scope, candidates, relevance_signals(query, scope, matches, candidates), told)


def rank(evidence: Evidence, weights: Weights, ranker: Ranker, count: int) -> Ranking:
    query, scope, candidates, signals, told = evidence
    if ranker.only:
        return _baseline(evidence, candidates.bm25 if ranker.only == "bm25" else candidates.cosines[0], count)
    off = [ranker.without] if ranker.without else []
    if ranker.without == "words":
        candidates = candidates._replace(bm25=np.zeros_like(candidates.bm25))
    if ranker.without == "clauses":
        signals = signals[:1]
    signals = weights.relevance.levelled(signals, off) if off else signals
    relevance = weights.relevance.score(signals)
    named = candidates.priors - candidates.priors.max()
    steps = order_signals(query, candidates, signals, relevance + named)
    if ranker.without == "lookups":
        steps = order_signals(query, candidates._replace(links=candidates.links[:0]), signals, relevance + named)
    scores = weights.order.score(steps)
    confidence = _chance(float(weights.confidence.score(confidence_signals(scope, signals, relevance, scores))))

    bonuses = {"named_api": named}
    for name, sure in told.items():
        if sure:
            certainty = np.array([sure.get(each, 0) for each in candidates.operations.tolist()], np.float32)
            bonuses[name] = certainty * _CERTAIN
            scores = scores + bonuses[name]
            confidence = max(confidence, float(certainty.max()))
    if ranker.without != "twins":
        bonuses["twin"] = -_TWIN_PENALTY * _better_twins(scope.take("twins", candidates.operations), scores)
        scores = scores + bonuses["twin"]

    best = np.argsort(-scores, kind="stable")[:count]
    credits = weights.relevance.credits(signals[0, best], signals[0].mean(axis=0))
    of_steps = weights.order.credits(steps[best], steps.mean(axis=0))
    credits["words"] = credits["words"] + of_steps["words"]
    credits |= {"lookups": of_steps["lookups"], **({"clauses": of_steps["clauses"]} if len(signals) > 1 else {})}
    credits |= {name: bonus[best] for name, bonus in bonuses.items()}
    reasons = [
        {part: round(credit, 2) for part, credit in zip(credits, row, strict=True) if abs(credit) >= 0.05}
        for row in np.column_stack(list(credits.values())).tolist()
    ]
    chances = [_chance(score) for score in scores[best].tolist()]
    return Ranking(confidence >= 0.5, confidence, _hits(evidence, best, chances, reasons))


def _baseline(evidence: Evidence, scores: Floats, count: int) -> Ranking:
    best = np.argsort(-scores, kind="stable")[:count]
    top = float(scores.max())
    return Ranking(top > 0, top, _hits(evidence, best, scores[best].tolist(), [{} for _ in best]))


def _hits(evidence: Evidence, best: Array, scores: list[float], reasons: list[dict[str, float]]) -> list[Ranked]:
    hits = []
    for operation, score, why in zip(evidence.candidates.operations[best].tolist(), scores, reasons, strict=True):
        part, position = evidence.scope.locate(operation)
        card = part.segment.cards[position]
        hits.append(Ranked(part.api, card.method, card.path, score, why, position))
    return hits


def _better_twins(keys: Array, scores: Floats) -> Floats:
    """How many twins of each candidate rank above it."""
    order = np.lexsort((-scores, keys))
    better = np.empty(len(keys), np.float32)
    better[order] = np.arange(len(keys)) - keys[order].searchsorted(keys[order])
    return better


def _chance(log_odds: float) -> float:
    return 0.5 + math.tanh(log_odds / 2) / 2
