"""The second stage: computes the log odds that the task needs each candidate, and that the API can do the task."""

import math
from typing import NamedTuple

import numpy as np

from specseek.index import Floats, Relation
from specseek.search.evidence import Evidence
from specseek.search.phrase_matching import phrase_signals
from specseek.search.query import CUES
from specseek.search.signals import Signals, shares_of
from specseek.search.weights import Weights

_NEEDED = tuple(f"lookups:{relation.name.lower()}_{kind}" for relation in Relation for kind in ("last", "outer"))
_PRIORS = tuple(f"priors:{name}" for name in ("get", "returns_list", "path_parameters", "dependants", "deprecated"))


class Scores(NamedTuple):
    log_odds: Floats  # shape: (candidates,)
    confidence: float  # log odds
    relevance: Signals  # the models' inputs, kept for the explanation
    task: Signals
    by_phrases: Floats | None = None  # candidate -> what its phrases added to its relevance


def score(evidence: Evidence, weights: Weights, without: str = "") -> Scores:
    """`without` names a part that is turned off."""
    signals = evidence.signals.levelled(without)
    if without == "clauses":
        signals = signals._replace(table=signals.table[:1])
    relevance, by_phrases = weights.relevance.score(signals), None
    if found := evidence.phrased:
        lifts = np.zeros_like(relevance)
        own = found._replace(signals=found.signals._replace(table=found.signals.table[: len(relevance)]))
        lifts[:, found.places] = weights.phrases.score(phrase_signals(own, relevance))
        relevance, by_phrases = relevance + lifts, lifts[0]
    task = task_signals(evidence, relevance)
    task = task if without == "clauses" else task.levelled(without)
    log_odds = weights.task.score(task)
    confidence = weights.confidence.score(confidence_signals(evidence, relevance, log_odds))
    return Scores(log_odds, float(confidence), signals, task, by_phrases)


def task_signals(evidence: Evidence, relevance: Floats) -> Signals:
    """The signals for whether the task needs a candidate, as one of its steps or as a look-up for a step."""
    query, candidates, count = evidence.query, evidence.candidates, relevance.shape[1]
    relevance = relevance + (candidates.priors - candidates.priors.max())
    shares, gaps = shares_of(relevance), relevance - relevance.max(axis=1, keepdims=True)
    clauses = slice(1, None) if len(relevance) > 1 else slice(1)
    wanted = np.maximum(shares.max(axis=0), np.exp(gaps[0]) / np.exp(gaps[0]).sum())

    consumer, provider, relation, is_last, is_opaque = candidates.links.T[:5]
    flow, kinds = wanted[consumer], len(_NEEDED)
    needed = np.bincount(provider * kinds + relation * 2 + 1 - is_last, flow, count * kinds).reshape(count, kinds)
    flows = np.column_stack(
        [
            needed,
            np.bincount(provider, flow * is_opaque, count),
            np.bincount(provider, needed.sum(axis=1)[consumer], count),
            np.bincount(consumer, wanted[provider], count),
        ]
    )
    # Terms match a task with many steps better than one vector does.
    terms = candidates.bm25 / (candidates.bm25.max() + 3)
    by_api = np.bincount(candidates.apis, wanted)
    rivals = shares[clauses] / (shares[clauses].max(axis=1, keepdims=True) + 1e-9)
    return Signals.of(
        (count,),
        {
            "relevance:whole": relevance[0] / 4,
            "relevance:share": shares[0],
            "relevance:gap": gaps[0] / 4,
            "relevance:api": (by_api / by_api.max())[candidates.apis],
            "words:whole": terms,
            "words:whole_of_a_long_task": terms * math.log(len(query.clauses)) * 2,
            "clauses:best": relevance[clauses].max(axis=0) / 4,
            "clauses:share": shares[clauses].max(axis=0),
            "clauses:sum": np.sqrt(shares[clauses].sum(axis=0)),
            "clauses:gap": gaps[clauses].max(axis=0) / 4,
            "clauses:leads": (rivals**4).max(axis=0),
            (*_NEEDED, "lookups:opaque", "lookups:second_hand", "lookups:follows"): np.sqrt(np.minimum(flows, 1)),
            **{name: evidence.signals.column(name)[0] for name in _PRIORS},
            CUES: query.cues,
            "query:clauses": math.log(len(query.clauses)),
            "query:apis": math.log(len(by_api)) / 2,
        },
    )


def confidence_signals(evidence: Evidence, relevance: Floats, log_odds: Floats) -> Signals:
    best, signals = int(relevance[0].argmax()), evidence.signals
    of_the_best = ("meaning:cosine", "meaning:standard", "words:query_covered", "words:query_in_title")
    return Signals.of(
        (),
        {
            "best:relevance": relevance[0, best] / 4,
            "best:clause": relevance.max() / 4,
            "best:task": log_odds.max() / 4,
            "best:lead": (relevance[0, best] - np.sort(relevance[0])[-5:][0]) / 4,
            **{name: signals.column(name)[0, best] for name in (*of_the_best, "query:known_words")},
            CUES: evidence.query.cues,
            "query:scope": math.log(evidence.scope.size) / 4,
        },
    )
