"""Runs labelled queries through search as far as the ranker, which is then fitted on what it would see."""

import random
from collections.abc import Iterator, Sequence

import numpy as np

from specseek.index import Index
from specseek.index.documents import Documents
from specseek.index.encoder import Encoder
from specseek.labels import LabelledQuery
from specseek.search.query import parse_query
from specseek.search.ranking import gather_evidence
from specseek.search.scope import Filter, Scope
from specseek.training.lessons import resolved
from specseek.training.ranker import Case
from specseek.training.variations import by_field, described, joined, keywords, plain_requests


def cases_of(index: Index, api: str, encoder: Encoder, labelled: Sequence[LabelledQuery], seed: int) -> Iterator[Case]:
    """Labelled queries mostly avoid the spec's words. Alone, they would teach that using them is a bad sign."""
    chance = random.Random(f"{seed}/{api}")
    documents = Documents(index.spec(api))
    asked, _ = resolved(documents, labelled)
    everything, count = range(len(documents.operations)), len(asked) // 6
    formal = list(described(documents, everything, count, chance))
    short = [*keywords(documents, everything, count, chance), *plain_requests(documents, everything, count, chance)]
    asked += [*short, *formal[::2], *joined([*formal, *short], count // 2, chance), *joined(formal, count // 2, chance)]
    asked += by_field(documents, everything, count // 2, chance)
    with_lookups = {each.query for each in labelled if each.kind == "multi"}

    scope = Scope(index, {api: 0.0}, Filter())
    queries = [parse_query(each.text) for each in asked]
    encoded = encoder.encode_queries([query.texts for query in queries])
    for each, query, vectors in zip(asked, queries, encoded, strict=True):
        evidence = gather_evidence(query, scope, vectors, 1, {})
        keys = scope.take("twins", evidence.candidates.operations)
        steps = [np.isin(keys, scope.take("twins", np.array(step))) for step in each.needs]
        yield Case(evidence, np.array(steps, bool).reshape(-1, len(keys)), lists_lookups=each.text in with_lookups)
