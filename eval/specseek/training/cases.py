"""Runs labelled queries through search as far as the ranker, which is then fitted on what it would see."""

from collections.abc import Iterable, Iterator

import numpy as np

from specseek.evaluation import LabelledQuery
from specseek.index import Index
from specseek.index.encoder import Encoder
from specseek.search.query import parse_query
from specseek.search.ranking import gather_evidence
from specseek.search.scope import Filter, Scope
from specseek.training.lessons import SUMMARY_KIND
from specseek.training.ranker import Case


def cases_of(index: Index, encoder: Encoder, labelled: Iterable[LabelledQuery]) -> Iterator[Case]:
    labelled = [each for each in labelled if each.kind != SUMMARY_KIND]
    queries = [parse_query(each.query) for each in labelled]
    encoded = encoder.encode_queries([query.texts for query in queries])
    for each, query, vectors in zip(labelled, queries, encoded, strict=True):
        scope = Scope(index, dict.fromkeys(each.scope, 0.0), Filter())
        evidence = gather_evidence(query, scope, vectors, 1, {})
        keys = scope.take("twins", evidence.candidates.operations)
        steps = [
            np.isin(keys, [_twin_key(index, label.api, label.method, label.path) for label in step])
            for step in each.needs
        ]
        yield Case(evidence, np.array(steps, bool).reshape(-1, len(keys)), lists_lookups=each.kind == "multi")


def _twin_key(index: Index, api: str, method: str, path: str) -> int:
    segment = index.segment(api)
    return int(segment.arrays["twins"][segment.positions[method, path]])
