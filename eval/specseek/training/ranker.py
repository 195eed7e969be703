"""Fits the ranker's three models on what search itself computes for labelled queries."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from specseek.index.arrays import Array, Floats
from specseek.search.query import CUES
from specseek.search.ranking import Evidence
from specseek.search.signals import CONFIDENCE, ORDER, RELEVANCE, confidence_signals, order_signals
from specseek.search.weights import Model, Weights

_NEVER = -1e4
# The share of possible requests that may be called not confident.
_FALSE_DOUBT = 0.15


class Case(NamedTuple):
    evidence: Evidence
    steps: Array  # step, candidate -> whether it is right. No rows: the API has no answer
    lists_lookups: bool

    @property
    def right(self) -> Array:
        """Candidate -> whether any step needs it."""
        return np.asarray(self.steps.any(axis=0))


class Fitting(NamedTuple):
    units: int
    decay: float
    rounds: int = 250


def fit_weights(cases: Sequence[Case], *, seed: int) -> Weights:
    torch.manual_seed(seed)
    relevance = _fit_relevance([case for case in cases if len(case.steps) <= 1])
    relevances = [relevance.score(case.evidence.signals) for case in cases]
    steps = [
        order_signals(case.evidence.query, case.evidence.candidates, case.evidence.signals, scores)
        for case, scores in zip(cases, relevances, strict=True)
    ]
    order = _fit_order(cases, steps)
    summaries = [
        confidence_signals(case.evidence.scope, case.evidence.signals, scores, order.score(signals))
        for case, scores, signals in zip(cases, relevances, steps, strict=True)
    ]
    possible = np.array([len(case.steps) > 0 for case in cases])
    return Weights(relevance, order, _fit_confidence(np.array(summaries), possible))


def _fit_relevance(cases: Sequence[Case]) -> Model:
    """The right operation wins among the candidates, and where there is none, they all stay below zero."""
    cases = [case for case in cases if case.steps.any() or not len(case.steps)]
    table = _Table([case.evidence.signals[0] for case in cases])
    right = table.padded([case.right for case in cases])

    def loss(scores: torch.Tensor) -> torch.Tensor:
        scores = table.spread(scores)
        wins = torch.where(right.any(dim=1), scores.masked_fill(~right, _NEVER).logsumexp(dim=1), 0)
        return (softplus(scores.logsumexp(dim=1)) - wins).mean()

    return _fit(RELEVANCE, table.rows, loss, RELEVANCE_FITTING)


def _fit_order(cases: Sequence[Case], signals: Sequence[Floats]) -> Model:
    """Each step wins against the operations that no step needs. A second term makes scores log odds."""
    table = _Table(signals)
    wrong = table.padded([~case.right & ~_unjudged(case) for case in cases])
    found = [(at, step) for at, case in enumerate(cases) for step in case.steps if step.any()]
    owners = torch.tensor([at for at, _ in found])
    right = table.padded([step for _, step in found])
    weights = torch.tensor([1 / len(cases[at].steps) for at, _ in found]).sqrt()

    def loss(scores: torch.Tensor) -> torch.Tensor:
        scores = table.spread(scores)
        wins = scores[owners].masked_fill(~right, _NEVER).logsumexp(dim=1)
        rivals = scores.masked_fill(~wrong, _NEVER)
        ordered = (softplus(rivals.logsumexp(dim=1)[owners] - wins) * weights).sum() / weights.sum()
        return ordered + 0.1 * (softplus(-wins).sum() + softplus(rivals).sum()) / len(wins)

    return _fit(ORDER, table.rows, loss, ORDER_FITTING)


def _unjudged(case: Case) -> Array:
    """A query with a name and no id needs a look-up, though only the labels of several steps list it."""
    candidates, cues = case.evidence.candidates, dict(zip(CUES, case.evidence.query.cues, strict=True))
    unjudged = np.zeros(len(candidates.operations), bool)
    if not case.lists_lookups and cues["gives_name"] and not cues["gives_id"]:
        consumer, provider, _, _, is_opaque = candidates.links.T
        unjudged[provider[case.right[consumer] & (is_opaque > 0)]] = True
    return unjudged


def _fit_confidence(signals: Floats, possible: Array) -> Model:
    """Only the evidence counts: the wording of impossible requests is a habit of whoever wrote them."""
    labels = torch.from_numpy(possible).float()
    weights = torch.where(labels > 0, 1 - labels.mean(), labels.mean()) * 4

    def loss(scores: torch.Tensor) -> torch.Tensor:
        return binary_cross_entropy_with_logits(scores, labels, weights)

    model = _fit(CONFIDENCE, torch.from_numpy(signals), loss, CONFIDENCE_FITTING)
    bar = float(np.quantile(model.score(signals)[possible], _FALSE_DOUBT))
    return Model(model.signals, model.linear, round(model.intercept - bar, 4), model.hidden)


RELEVANCE_FITTING = Fitting(units=12, decay=3e-3)
ORDER_FITTING = Fitting(units=12, decay=2e-3)
CONFIDENCE_FITTING = Fitting(units=0, decay=2e-3)


class _Table:
    """The candidates of all queries as one list of rows, and as a padded table with a line for each query."""

    def __init__(self, signals: Sequence[Floats]) -> None:
        self.rows = torch.from_numpy(np.concatenate(signals))
        self._width = max(map(len, signals))
        self._filled = self.padded([np.ones(len(each), bool) for each in signals])

    def padded(self, flags: Sequence[Array]) -> torch.Tensor:
        return torch.from_numpy(np.array([np.pad(each, (0, self._width - len(each))) for each in flags]))

    def spread(self, scores: torch.Tensor) -> torch.Tensor:
        return torch.full(self._filled.shape, _NEVER).masked_scatter(self._filled, scores)


def _fit(
    names: Sequence[str],
    rows: torch.Tensor,
    loss: Callable[[torch.Tensor], torch.Tensor],
    fitting: Fitting,
) -> Model:
    middle = rows.mean(dim=0)
    rows = rows - middle
    linear, intercept, bias = (torch.zeros(size, requires_grad=True) for size in (len(names), 1, fitting.units))
    inward = (torch.randn(len(names), fitting.units) * 0.1).requires_grad_()
    outward = (torch.randn(fitting.units) * 0.1).requires_grad_()
    optimizer = torch.optim.Adam([linear, intercept, inward, bias, outward], 0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, fitting.rounds)
    for _ in range(fitting.rounds):
        optimizer.zero_grad()
        scores = rows @ linear + (rows @ inward + bias).relu() @ outward + intercept * 4
        penalty = linear.square().sum() + inward.square().sum() + outward.square().sum()
        (loss(scores) + fitting.decay * penalty).backward()
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        hidden = torch.cat([inward.T, (bias - middle @ inward)[:, None], outward[:, None]], dim=1)
        hidden = hidden[outward.abs() > 1e-3]
        offset = float(intercept * 4 - middle @ linear)
    return Model(list(names), _rounded(linear), round(offset, 4), [_rounded(unit) for unit in hidden])


def _rounded(values: torch.Tensor) -> list[float]:
    return [round(value, 4) + 0.0 for value in values.tolist()]
