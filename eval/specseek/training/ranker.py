"""Fits the ranker's models in order. Each is trained on the signals that search computes with the earlier ones."""

from collections.abc import Sequence

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from specseek.index import Array
from specseek.search import (
    Evidence,
    Model,
    Scores,
    Signals,
    Weights,
    confidence_signals,
    guided_confidence_signals,
    guided_signals,
    phrase_signals,
    task_signals,
)
from specseek.training.cases import Case, Cases, FocusCase, GuessCase
from specseek.training.fitting import NEVER, CandidateTable, FitSettings, fit

# The target shares of answerable labelled queries that are wrongly marked as not confident.
_FALSE_ALARMS, _FALSE_ALARMS_WITH_GUESSES = 0.07, 0.03

_RELEVANCE = FitSettings(units=12, decay=2e-3)
_PHRASES = FitSettings(units=6, decay=1e-3)
_TASK = FitSettings(units=12, decay=1e-3)
_GUESS = FitSettings(units=8, decay=3e-3)
_GUIDED = FitSettings(units=12, decay=1e-3)
_FOCUS = FitSettings(units=12, decay=1e-3)
_CONFIDENCE = FitSettings(units=4, decay=4e-3)


def fit_weights(cases: Cases, *, seed: int) -> Weights:
    torch.manual_seed(seed)
    single = [case for case in cases.plain if len(case.steps) <= 1 and case.steps.any() == len(case.steps)]
    wholes = [case.evidence.signals._replace(table=case.evidence.signals.table[0]) for case in single]
    relevance = _fit_choice(wholes, [_needed(case.steps) for case in single], _RELEVANCE)

    relevances = [relevance.score(case.evidence.signals) for case in cases.plain]
    steps = [task_signals(case.evidence, each) for case, each in zip(cases.plain, relevances, strict=True)]
    task = _fit_steps(steps, [case.steps for case in cases.plain], list(map(_unjudged, cases.plain)), _TASK)

    summaries = {
        id(case.evidence): confidence_signals(case.evidence, each, task.score(signals))
        for case, each, signals in zip(cases.plain, relevances, steps, strict=True)
    }
    possible = np.array([len(case.steps) > 0 for case in cases.plain])
    is_written = np.array([case.is_written for case in cases.plain])
    confidence = _fit_confidence(list(summaries.values()), possible, is_written, _FALSE_ALARMS)

    def scores_of(evidence: Evidence) -> Scores:
        signals = task_signals(evidence, relevance.score(evidence.signals))
        return Scores(task.score(signals), float(confidence.score(summaries[id(evidence)])), evidence.signals, signals)

    guided = _fit_guided(cases.guessed, [scores_of(case.evidence) for case in cases.guessed])
    return Weights(relevance, _fit_phrases(cases.phrased, relevance), task, confidence, *guided, fit_focus(cases.focus))


def fit_focus(cases: Sequence[FocusCase]) -> Model:
    return _fit_choice([case.signals for case in cases], [case.right for case in cases], _FOCUS)


def _fit_phrases(cases: Sequence[Case], relevance: Model) -> Model:
    """This model adds to the relevance of the candidates that have phrases. It does not change the others."""
    own, signals, has_phrases, rights = [], [], [], []
    for case in cases:
        if (found := case.evidence.phrased) and case.steps.any() == len(case.steps):
            scores = relevance.score(case.evidence.signals)
            own.append(scores[0])
            signals.append(phrase_signals(found, scores))
            has_phrases.append(np.isin(np.arange(scores.shape[1]), found.places))
            rights.append(_needed(case.steps))
    table = CandidateTable(own)
    before, lifted, right = table.spread(table.rows), table.padded(has_phrases), table.padded(rights)

    def loss(lifts: Tensor) -> Tensor:
        return -_log_probability(before + torch.zeros_like(before).masked_scatter(lifted, lifts), right).mean()

    rows = torch.from_numpy(np.concatenate([each.table[0] for each in signals]))
    return fit(signals[0].names, rows, loss, _PHRASES)


def _fit_guided(cases: Sequence[GuessCase], scores: Sequence[Scores]) -> tuple[Model, Model, Model]:
    guess = _fit_guess([case for case in cases if case.has_own_guesses and case.steps.any() == bool(len(case.steps))])
    meant = [guess.score(case.guessed.signals) for case in cases]
    signals = [
        guided_signals(case.evidence, own, case.guessed, each)
        for case, own, each in zip(cases, scores, meant, strict=True)
    ]
    guided = _fit_steps(
        signals, [case.steps for case in cases], [np.zeros(len(each.table), bool) for each in signals], _GUIDED
    )
    summaries = [
        guided_confidence_signals(own, case.guessed, by_guess, each, guided.score(each))
        for case, own, by_guess, each in zip(cases, scores, meant, signals, strict=True)
    ]
    possible, has_own_guesses = np.array([(len(case.steps) > 0, case.has_own_guesses) for case in cases]).T
    return guess, guided, _fit_confidence(summaries, possible, has_own_guesses, _FALSE_ALARMS_WITH_GUESSES)


def _fit_choice(signals: Sequence[Signals], rights: Sequence[Array], fitting: FitSettings) -> Model:
    """The right row must score highest in its case. If there is none, all rows must score below zero."""
    table = CandidateTable([each.table for each in signals])
    right = table.padded(rights)
    return fit(
        signals[0].names, table.rows, lambda scores: -_log_probability(table.spread(scores), right).mean(), fitting
    )


def _log_probability(scores: Tensor, right: Tensor) -> Tensor:
    wins = torch.where(right.any(dim=1), scores.masked_fill(~right, NEVER).logsumexp(dim=1), 0)
    return wins - softplus(scores.logsumexp(dim=1))


def _fit_guess(cases: Sequence[GuessCase]) -> Model:
    """Guesses are not tied to steps, so any guess may find any needed operation."""
    table = CandidateTable([rows for case in cases for rows in case.guessed.signals.table])
    counts = torch.tensor([len(case.guessed.signals.table) for case in cases])
    right = table.padded([_needed(case.steps) for case in cases]).repeat_interleave(counts, dim=0)
    owners = torch.arange(len(cases)).repeat_interleave(counts)

    def loss(scores: Tensor) -> Tensor:
        shares = _log_probability(table.spread(scores), right).exp()
        return -(torch.zeros(len(cases)).index_add(0, owners, shares) / counts + 1e-3).log().mean()

    return fit(cases[0].guessed.signals.names, table.rows, loss, _GUESS)


def _fit_steps(
    signals: Sequence[Signals], steps: Sequence[Array], unjudged: Sequence[Array], fitting: FitSettings
) -> Model:
    """Each step must outscore the operations that no step needs. A second term calibrates scores as log odds."""
    table = CandidateTable([each.table for each in signals])
    wrong = table.padded([~_needed(needed) & ~open_ for needed, open_ in zip(steps, unjudged, strict=True)])
    found = [(at, step) for at, needed in enumerate(steps) for step in needed if step.any()]
    owners = torch.tensor([at for at, _ in found])
    right = table.padded([step for _, step in found])
    weights = torch.tensor([1 / len(steps[at]) for at, _ in found]).sqrt()

    def loss(scores: Tensor) -> Tensor:
        scores = table.spread(scores)
        wins = scores[owners].masked_fill(~right, NEVER).logsumexp(dim=1)
        rivals = scores.masked_fill(~wrong, NEVER)
        ordered = (softplus(rivals.logsumexp(dim=1)[owners] - wins) * weights).sum() / weights.sum()
        return ordered + 0.1 * (softplus(-wins).sum() + softplus(rivals).sum()) / len(wins)

    return fit(signals[0].names, table.rows, loss, fitting)


def _needed(steps: Array) -> Array:
    """Candidate -> whether any step needs it."""
    return np.asarray(steps.any(axis=0))


def _unjudged(case: Case) -> Array:
    """Marks look-ups as neither right nor wrong if a query gives a name but no id. Only multi-step labels list them."""
    candidates, signals = case.evidence.candidates, case.evidence.signals
    unjudged = np.zeros(len(candidates.operations), bool)
    if (
        not case.lists_lookups
        and signals.column("query:gives_name").any()
        and not signals.column("query:gives_id").any()
    ):
        consumer, provider, _, _, is_opaque = candidates.links.T[:5]
        unjudged[provider[_needed(case.steps)[consumer] & (is_opaque > 0)]] = True
    return unjudged


def _fit_confidence(signals: Sequence[Signals], possible: Array, sets_threshold: Array, false_alarms: float) -> Model:
    table = Signals(signals[0].names, np.array([each.table for each in signals]))
    labels = torch.from_numpy(possible).float()
    # Weight both classes equally at each scope size. Their counts only reflect the habits of the queries' authors.
    sizes = table.column("query:scope")
    groups = np.digitize(sizes, np.quantile(sizes, [0.25, 0.5, 0.75, 0.9])) * 2 + possible
    weights = torch.from_numpy(len(groups) / 10 / np.bincount(groups)[groups]).float()

    def loss(scores: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(scores, labels, weights)

    model = fit(table.names, torch.from_numpy(table.table), loss, _CONFIDENCE)
    threshold = float(np.quantile(model.score(table)[possible & sets_threshold], false_alarms))
    return replace(model, intercept=round(model.intercept - threshold, 4))
