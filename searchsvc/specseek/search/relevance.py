"""How well each candidate matches each view: the whole query, one of its clauses, or a guess."""

import math
from collections.abc import Sequence

import numpy as np

from specseek.index import TRAITS, Floats, Zone, product
from specseek.search.candidates import Candidates
from specseek.search.matching import Matches, Use
from specseek.search.scope import Scope
from specseek.search.signals import Columns

_COVERED = slice(Zone.TITLE, Zone.RESOURCE + 1)


def _by_zone(pattern: str, zones: Sequence[Zone] = tuple(Zone)) -> tuple[str, ...]:
    return tuple(pattern.format(zone.name.lower()) for zone in zones)


_WORDS, _AGAINST_BEST = _by_zone("words:{}"), _by_zone("words:{}_against_best")
_ZONE_COVERED = _by_zone("words:{}_covered", tuple(Zone)[_COVERED])
_PRIORS = tuple(f"priors:{trait}" for trait in TRAITS)


def relevance_columns(scope: Scope, matches: Matches, candidates: Candidates) -> Columns:
    """The relevance signals for each view and candidate."""
    cosines = candidates.cosines
    weights = matches.weights(candidates.operations)
    # Rarity grows with the scope, and is scaled so that a signal means the same in a small API and a large one.
    rare = weights * (matches.rarity / math.log(scope.size + 2))[..., None]
    words = matches.usage[Use.WORD]
    sums = _summed(matches.usage, rare)
    terms = sums[Use.WORD] + sums[Use.JOINED]
    present = (weights[:, _COVERED] > 0).astype(np.float32)
    sizes = np.maximum(scope.take("zone_sizes", candidates.operations)[:, _COVERED], 1)
    lengths = np.maximum(matches.word_counts, 1)[:, None]
    roots = np.sqrt(lengths)
    deviations = cosines - cosines.sum(axis=1, keepdims=True) / cosines.shape[1]
    spread = np.sqrt((deviations**2).sum(axis=1, keepdims=True) / cosines.shape[1]) + 0.005
    return {
        "meaning:cosine": cosines * 10,
        "meaning:gap": (cosines - cosines.max(axis=1, keepdims=True)) * 10,
        "meaning:standard": deviations / spread,
        _WORDS: (terms * (3 / roots[..., None])).mT,
        _AGAINST_BEST: (terms / (terms.max(axis=2, keepdims=True) + 0.15)).mT,
        _ZONE_COVERED: np.minimum(_summed(matches.usage.max(axis=0), present).mT / sizes, 1),
        "words:query_covered": product(words, rare.max(axis=1)) * (3 / lengths),
        "words:query_in_title": product(words, np.maximum(present[:, Zone.TITLE], present[:, Zone.PATH])) / lengths,
        "spelling:corrected": sums[Use.CORRECTED, :, _COVERED].sum(axis=1) * (2 / roots),
        _PRIORS: scope.take("traits", candidates.operations),
        "query:known_words": words.sum(axis=1, keepdims=True) / lengths,
    }


def _summed(usage: Floats, weights: Floats) -> Floats:
    """Sums over the terms, which are the last axis of `usage` and the first of `weights`.

    Candidates stay the last axis, since numpy is slow to reduce along a short last axis.
    """
    terms, zones, count = weights.shape
    sums = product(usage.reshape(math.prod(usage.shape[:-1]), terms), weights.reshape(terms, zones * count))
    return sums.reshape(*usage.shape[:-1], zones, count)
