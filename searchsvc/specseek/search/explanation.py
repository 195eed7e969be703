"""The last stage: what each part of the ranking added to a hit's lead over the other candidates."""

import numpy as np

from specseek.index import Array, Floats
from specseek.search.evidence import Evidence
from specseek.search.guesses import GuidedScores
from specseek.search.ordering import Order
from specseek.search.scoring import Scores
from specseek.search.signals import Signals
from specseek.search.weights import Model, Weights

_NOTICEABLE = 0.05


def explain(
    order: Order, best: Array, evidence: Evidence, scores: Scores, guided: GuidedScores | None, weights: Weights
) -> list[dict[str, float]]:
    """For each of the `best` candidates of `order`, returns what each part of the ranking added."""
    candidates = evidence.candidates
    own = candidates.operations.searchsorted(order.operations[best])
    own = np.minimum(own, len(candidates.operations) - 1)
    credits = _credits(weights.relevance, scores.relevance.names, scores.relevance.table[0], own)
    of_task = _credits(weights.task, *scores.task, own)
    credits["words"] = credits["words"] + of_task["words"]
    credits["lookups"] = of_task["lookups"]
    if len(scores.relevance.table) > 1:
        credits["clauses"] = of_task["clauses"]
    if scores.by_phrases is not None:
        credits["phrases"] = scores.by_phrases[own] - scores.by_phrases.mean()
    credits["named_api"] = candidates.priors[own] - candidates.priors.max()
    if guided:
        is_own = candidates.operations[own] == order.operations[best]
        credits = {part: credit * is_own for part, credit in credits.items()}
        credits["guesses"] = _credits(weights.guided, *guided.signals, best)["guesses"]
    credits |= {rule: change[best] for rule, change in order.adjustments.items()}
    table, parts = np.array(list(credits.values()), float).T.round(2), list(credits)
    hits, columns = (abs(table) >= _NOTICEABLE).nonzero()
    reasons: list[dict[str, float]] = [{} for _ in range(len(best))]
    for hit, column, credit in zip(hits.tolist(), columns.tolist(), table[hits, columns].tolist(), strict=True):
        reasons[hit][parts[column]] = credit
    return reasons


def _credits(model: Model, names: tuple[str, ...], table: Floats, rows: Array) -> dict[str, Floats]:
    return model.credits(Signals(names, table.take(rows, axis=0)), table.sum(axis=0) / len(table))
