"""The first stage: collects a query's candidates and their signals, before any fitted model runs."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from specseek.index import TRAITS, Encoded
from specseek.search.candidates import Candidates, pick_candidates
from specseek.search.matching import Matches
from specseek.search.phrase_matching import PhraseEvidence, PhraseMatches
from specseek.search.query import CUES, Query
from specseek.search.relevance import relevance_columns
from specseek.search.scope import Scope
from specseek.search.signals import Signals

Told = Mapping[str, Mapping[int, float]]  # "pasted" or "taught" -> operation -> certainty, up to 1


class Evidence(NamedTuple):
    query: Query
    encoded: Encoded
    scope: Scope
    candidates: Candidates
    signals: Signals  # shape: (views, candidates, signals)
    told: Told
    phrased: PhraseEvidence | None


def gather_evidence(
    query: Query, encoded: Encoded, scope: Scope, count: int, told: Told, phrases: PhraseMatches | None
) -> Evidence:
    matches = Matches(query.clauses, scope, with_whole=True)
    extra = [operation for sure in told.values() for operation in sure]
    extra += phrases.best_operations() if phrases else []
    candidates = pick_candidates(scope, encoded.views, matches, count, extra)
    destructive = scope.take("traits", candidates.operations)[:, TRAITS.index("destructive")]
    columns = relevance_columns(scope, matches, candidates)
    columns |= {
        "meaning:destroys": destructive * np.tanh(encoded.destroys / 3),
        CUES: query.cues,
    }
    signals = Signals.of(candidates.cosines.shape, columns)
    return Evidence(query, encoded, scope, candidates, signals, told, phrases.evidence(candidates) if phrases else None)
