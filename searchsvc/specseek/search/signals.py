"""The numbers that the ranker's three models read. Training fits them on the output of these same functions."""

import math

import numpy as np

from specseek.index.arrays import Floats
from specseek.index.documents import Field
from specseek.index.lookups import Relation
from specseek.index.traits import TRAITS
from specseek.search.candidates import Candidates
from specseek.search.matching import Matches, Use
from specseek.search.query import CUES, Query
from specseek.search.scope import Scope

_FIELDS = [field.name.lower() for field in Field]
_COVERED = [Field.TITLE, Field.PATH, Field.RESOURCE]
_PRIORS = [TRAITS.index(name) for name in ("get", "returns_list", "path_parameters", "dependants", "deprecated")]

# A name is "part:detail". Answers explain a score by part, and an evaluation can turn a part off.
RELEVANCE = (
    *(f"meaning:{name}" for name in ("cosine", "gap", "standard")),
    *(f"words:{field}" for field in _FIELDS),
    *(f"words:{field}_against_best" for field in _FIELDS),
    *(f"words:{_FIELDS[field]}_covered" for field in _COVERED),
    "words:query_covered",
    "words:query_in_title",
    *(f"names:joined_{field}" for field in _FIELDS),
    *(f"names:exact_{field}" for field in _FIELDS),
    "spelling:corrected",
    *(f"priors:{trait}" for trait in TRAITS),
    *(f"query:{cue}" for cue in CUES),
    "query:known_words",
)
ORDER = (
    "relevance:whole",
    "relevance:share",
    "relevance:gap",
    "words:whole",
    "words:whole_of_a_long_task",
    *(f"clauses:{name}" for name in ("best", "share", "sum", "gap")),
    *(f"lookups:{relation.name.lower()}_{kind}" for relation in Relation for kind in ("last", "outer")),
    "lookups:opaque",
    "lookups:second_hand",
    "lookups:follows",
    *(f"priors:{TRAITS[trait]}" for trait in _PRIORS),
    *(f"query:{cue}" for cue in CUES),
    "query:clauses",
)
CONFIDENCE = (
    *(f"best:{name}" for name in ("relevance", "clause", "order", "lead", "cosine", "standard", "covered", "in_title")),
    *(f"query:{cue}" for cue in CUES),
    "query:known_words",
    "query:scope",
)


def relevance_signals(query: Query, scope: Scope, matches: Matches, candidates: Candidates) -> Floats:
    """View, candidate -> `RELEVANCE`."""
    cosines = candidates.cosines
    views, count = cosines.shape
    weights = matches.weights(candidates.operations)
    # Rarity grows with the scope, and is scaled so that a signal means the same in a small API and a large one.
    rare = weights * (matches.rarity / math.log(scope.size + 2))[:, None]
    words = matches.usage[Use.WORD]
    sums = _summed(matches.usage, rare)
    present = (weights > 0).astype(np.float32)
    sizes = np.maximum(scope.take("field_sizes", candidates.operations)[:, _COVERED], 1)
    lengths = np.maximum(matches.word_counts, 1)[:, None, None]
    reach = np.stack([rare.max(axis=2), present[:, :, :2].max(axis=2)], axis=2)
    deviations = cosines - cosines.mean(axis=1, keepdims=True)
    spread = np.sqrt((deviations**2).mean(axis=1, keepdims=True)) + 0.005

    columns = (
        cosines[..., None] * 10,
        (cosines - cosines.max(axis=1, keepdims=True))[..., None] * 10,
        (deviations / spread)[..., None],
        sums[Use.WORD] / np.sqrt(lengths) * 3,
        sums[Use.WORD] / (sums[Use.WORD].max(axis=1, keepdims=True) + 0.15),
        np.minimum(_summed(matches.usage.max(axis=0), present[:, :, _COVERED]) / sizes, 1),
        _summed(words, reach) / lengths * np.array([3, 1], np.float32),
        np.minimum(sums[Use.JOINED], 1) * 2,
        np.minimum(sums[Use.IDENTIFIER], 1) * 2,
        sums[Use.CORRECTED][..., :3].sum(axis=2, keepdims=True) / np.sqrt(lengths) * 2,
        scope.take("traits", candidates.operations),
        np.array(query.cues, np.float32),
        words.sum(axis=1)[:, None, None] / lengths,
    )
    return _side_by_side(columns, (views, count, len(RELEVANCE)))


def order_signals(query: Query, candidates: Candidates, signals: Floats, relevance: Floats) -> Floats:
    """Candidate -> `ORDER`: how it serves the whole task, as one of its steps or as a look-up for one."""
    count = relevance.shape[1]
    # A view may also ask for nothing, which has the relevance zero.
    best = relevance.max(axis=1, keepdims=True)
    shares = np.exp(relevance - np.maximum(best, 0))
    shares /= shares.sum(axis=1, keepdims=True) + np.exp(-np.maximum(best, 0))
    gaps = relevance - best
    clauses = slice(1, None) if len(relevance) > 1 else slice(1)
    wanted = np.maximum(shares.max(axis=0), np.exp(gaps[0]) / np.exp(gaps[0]).sum())

    consumer, provider, relation, is_last, is_opaque = candidates.links.T[:5]
    flow = wanted[consumer]
    kinds = 2 * len(Relation)
    needed = np.bincount(provider * kinds + relation * 2 + 1 - is_last, flow, count * kinds).reshape(count, kinds)
    flows = np.column_stack(
        [
            needed,
            np.bincount(provider, flow * is_opaque, count),
            np.bincount(provider, needed.sum(axis=1)[consumer], count),
            np.bincount(consumer, wanted[provider], count),
        ]
    )
    # One vector cannot hold many steps, and terms can.
    terms = candidates.bm25 / (candidates.bm25.max() + 3)
    columns = (
        np.column_stack([relevance[0] / 4, shares[0], gaps[0] / 4, terms, terms * math.log(len(query.clauses)) * 2]),
        np.column_stack([relevance[clauses].max(axis=0) / 4, shares[clauses].max(axis=0)]),
        np.column_stack([np.sqrt(shares[clauses].sum(axis=0)), gaps[clauses].max(axis=0) / 4]),
        np.sqrt(np.minimum(flows, 1)),
        signals[0][:, _FIRST_TRAIT + np.array(_PRIORS)],
        np.array([*query.cues, math.log(len(query.clauses))], np.float32),
    )
    return _side_by_side(columns, (count, len(ORDER)))


def confidence_signals(scope: Scope, signals: Floats, relevance: Floats, order: Floats) -> Floats:
    best = int(relevance[0].argmax())
    return np.array(
        [
            relevance[0, best] / 4,
            relevance.max() / 4,
            order.max() / 4,
            (relevance[0, best] - np.sort(relevance[0])[-5:][0]) / 4,
            *signals[0, best, _OF_THE_BEST],
            math.log(scope.size) / 4,
        ],
        np.float32,
    )


def _summed(usage: Floats, weights: Floats) -> Floats:
    """Over the terms, which are the last axis of `usage` and the first of `weights`."""
    terms, count, fields = weights.shape
    return (usage @ weights.reshape(terms, count * fields)).reshape(*usage.shape[:-1], count, fields)


def _side_by_side(columns: tuple[np.ndarray, ...], shape: tuple[int, ...]) -> Floats:
    table, start = np.empty(shape, np.float32), 0
    for column in columns:
        table[..., start : start + column.shape[-1]] = column
        start += column.shape[-1]
    return table


_FIRST_TRAIT = RELEVANCE.index(f"priors:{TRAITS[0]}")
_OF_THE_BEST = [
    RELEVANCE.index(name)
    for name in (
        "meaning:cosine",
        "meaning:standard",
        "words:query_covered",
        "words:query_in_title",
        *(f"query:{cue}" for cue in CUES),
        "query:known_words",
    )
]
