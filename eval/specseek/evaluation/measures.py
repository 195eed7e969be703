"""Computes each query's figures. Means, intervals and tests are derived from them."""

import math
from collections.abc import Iterable, Iterator, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from specseek.evaluation.runs import DEPTH, Outcome, step_ranks
from specseek.labels import LabelledQuery

Floats = NDArray[np.float64]

HEADLINE = "recall@5"
# Name -> heading. Higher is better for each.
RANKING = {
    "recall@1": "Recall@1",
    "recall@5": "Recall@5",
    "recall@10": "Recall@10",
    "recall@15": "Recall@15",
    "recall@20": "Recall@20",
    "mrr": "MRR",
    "ndcg@10": "nDCG@10",
    "all-steps@5": "All steps@5",
    "all-steps@10": "All steps@10",
}
CONFIDENCE = {
    "impossible-flagged": "Impossible requests flagged",
    "possible-trusted": "Possible requests trusted",
    "auc": "AUC, possible against impossible",
}
ANSWER = {
    "recall-in-answer": "Right operations named in the default answer",
    "field-in-signature": "Fields in the signature, where the right hit came in full",
    "field-in-example": "Fields in the example, where the right hit came in full",
}
COST = {
    "latency-p50-ms": "p50 ms",
    "latency-p95-ms": "p95 ms",
    "tokens-mean": "Mean tokens",
    "tokens-max": "Most tokens",
}

_RESAMPLES = 1000
_FLIPS = 10_000
_BATCH = 100  # resamples held in memory at once


class Estimate(msgspec.Struct, frozen=True):
    """A value with its 95% bootstrap interval."""

    value: float
    low: float
    high: float


class Summary(msgspec.Struct, frozen=True):
    """A measure that applies to none of the queries is absent."""

    queries: int
    measures: dict[str, Estimate]
    cost: dict[str, float]
    recall_curve: list[float]  # at 1 to DEPTH


class Scores:
    """One value for each query and measure, NaN where the measure does not apply to the query."""

    def __init__(self, queries: Sequence[LabelledQuery], outcomes: Sequence[Outcome]) -> None:
        pairs = list(zip(queries, outcomes, strict=True))
        self.possible = np.array([bool(query.needs) for query in queries])
        self.curves = np.array([_recall_curve(query, outcome) for query, outcome in pairs])
        self.confidence = np.array([outcome.confidence for outcome in outcomes], dtype=float)
        self.latency = np.array([outcome.latency_ms for outcome in outcomes])
        self.tokens = np.array([outcome.tokens for outcome in outcomes], dtype=float)
        confident = np.array([outcome.confident for outcome in outcomes], dtype=float)
        self.values: dict[str, Floats] = {
            **{f"recall@{k}": self.curves[:, k - 1] for k in (1, 5, 10, 15, 20)},
            "mrr": np.array([_reciprocal_rank(step_ranks(*pair)) for pair in pairs]),
            "ndcg@10": np.array([_ndcg(step_ranks(*pair), 10) for pair in pairs]),
            **{f"all-steps@{k}": np.floor(self.curves[:, k - 1]) for k in (5, 10)},
            "recall-in-answer": np.array([_recall_in_answer(*pair) for pair in pairs]),
            "field-in-signature": np.array([outcome.field_shown for outcome in outcomes], dtype=float),
            "field-in-example": np.array([outcome.field_used for outcome in outcomes], dtype=float),
            "impossible-flagged": np.where(self.possible, np.nan, 1 - confident),
            "possible-trusted": np.where(self.possible, confident, np.nan),
        }

    def summary(self, rows: Sequence[int]) -> Summary:
        chosen = np.array(rows)
        measures = _estimates({name: values[chosen] for name, values in self.values.items()})
        answerable, impossible = chosen[self.possible[chosen]], chosen[~self.possible[chosen]]
        if len(answerable) and len(impossible) and not np.isnan(self.confidence[chosen]).any():
            measures["auc"] = _auc(self.confidence[answerable], self.confidence[impossible])
        median, slow = np.percentile(self.latency[chosen], [50, 95])
        figures = (median, slow, self.tokens[chosen].mean(), self.tokens[chosen].max())
        cost = {name: float(figure) for name, figure in zip(COST, figures, strict=True) if not np.isnan(figure)}
        curve = self.curves[answerable].mean(axis=0).tolist() if len(answerable) else []
        return Summary(len(rows), measures, cost, curve)


def estimate(values: Floats) -> Estimate:
    return _estimates({"": values})[""]


def paired_p_value(differences: Floats) -> float:
    """Two-sided randomisation test: how often a difference this large comes from swapping the two sides by chance."""
    moved = differences[differences != 0]
    rng, observed = np.random.default_rng(0), abs(moved.sum()) - 1e-9
    flips = (rng.choice([-1.0, 1.0], (_BATCH, len(moved))) for _ in range(_FLIPS // _BATCH))
    return (1 + sum(int((abs(signs @ moved) >= observed).sum()) for signs in flips)) / (1 + _FLIPS)


def _recall_curve(query: LabelledQuery, outcome: Outcome) -> list[float]:
    ranks = step_ranks(query, outcome)
    if not ranks:
        return [np.nan] * DEPTH
    return [sum(rank is not None and rank <= k for rank in ranks) / len(ranks) for k in range(1, DEPTH + 1)]


def _recall_in_answer(query: LabelledQuery, outcome: Outcome) -> float:
    if outcome.listed is None or not query.needs:
        return np.nan
    return sum(map(bool, step_ranks(query, outcome, outcome.listed))) / len(query.needs)


def _reciprocal_rank(ranks: list[int | None]) -> float:
    return max((1 / rank if rank else 0.0 for rank in ranks), default=np.nan)


def _ndcg(ranks: list[int | None], depth: int) -> float:
    """Steps that share a hit count as one document. Otherwise even a perfect answer would score below 1."""

    def gain(places: Iterable[int]) -> float:
        return sum(1 / math.log2(place + 1) for place in places if place <= depth)

    found = sorted({rank for rank in ranks if rank})
    return gain(found) / gain(range(1, len(found) + ranks.count(None) + 1)) if ranks else np.nan


def _resamples(count: int, seed: int = 0) -> Iterator[Floats]:
    """Batches of resamples. Each row says how often each of `count` items was drawn."""
    rng = np.random.default_rng(seed)
    for _ in range(_RESAMPLES // _BATCH):
        drawn = rng.integers(count, size=(_BATCH, count)) + count * np.arange(_BATCH)[:, None]
        yield np.bincount(drawn.ravel(), minlength=_BATCH * count).reshape(_BATCH, count).astype(float)


def _interval(value: float, resampled: Sequence[Floats]) -> Estimate:
    low, high = np.percentile(np.concatenate(resampled), [2.5, 97.5])
    return Estimate(float(value), float(low), float(high))


def _estimates(columns: dict[str, Floats]) -> dict[str, Estimate]:
    """Measures that apply to the same number of queries share their resamples."""
    known = {name: kept for name, values in columns.items() if len(kept := values[~np.isnan(values)])}
    means: dict[str, list[Floats]] = {name: [] for name in known}
    for count in {len(values) for values in known.values()}:
        for weights in _resamples(count):
            for name in (name for name, values in known.items() if len(values) == count):
                means[name].append(weights @ known[name] / count)
    return {name: _interval(values.mean(), means[name]) for name, values in known.items()}


def _auc(possible: Floats, impossible: Floats) -> Estimate:
    """The chance that a possible request gets more confidence than an impossible one. A tie counts half."""
    impossible = np.sort(impossible)
    below, up_to = np.searchsorted(impossible, possible, "left"), np.searchsorted(impossible, possible, "right")

    def area(possible_drawn: Floats, impossible_drawn: Floats) -> Floats:
        beaten = np.pad(impossible_drawn.cumsum(axis=1), ((0, 0), (1, 0)))
        wins: Floats = (possible_drawn * (beaten[:, below] + beaten[:, up_to])).sum(axis=1)
        return wins / (2 * len(possible) * len(impossible))

    whole = area(np.ones((1, len(possible))), np.ones((1, len(impossible))))[0]
    return _interval(whole, list(map(area, _resamples(len(possible)), _resamples(len(impossible), seed=1))))
