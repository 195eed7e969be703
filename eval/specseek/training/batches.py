"""Splits each API's examples into batches, each with the documents that its queries are scored against."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from specseek.index import END, Array
from specseek.training.samples import ApiSamples, QueryExample

_QUERIES = 160
_NEIGHBOURS = 24  # hard negatives: wrong operations next to the right ones in the spec
_FOREIGN_QUERIES = 2  # queries from other APIs, which should find nothing
_VARIANT_EXAMPLES = 16  # the most examples to take from the spec variant itself
_SHORT_TOKENS = 10


class QueryBatch(NamedTuple):
    api: ApiSamples
    chosen: list[int]  # indexes into the API's documents
    documents: list[list[int]]
    examples: list[QueryExample]  # their needs are indexes into `chosen`


class BatchTargets(NamedTuple):
    """A row for each step of each query. The last column means "no operation"."""

    owners: Array
    right: Array
    rivals: Array  # the right answers to a query's other steps are not negatives
    weights: Array


def batches_of(apis: Sequence[ApiSamples], dropout: float, rng: random.Random) -> list[QueryBatch]:
    """One epoch. `dropout` is the share of word pieces that are left out."""
    batches = [batch for api in apis for batch in _batches(api, apis, dropout, rng)]
    rng.shuffle(batches)
    return batches


def _batches(api: ApiSamples, apis: Sequence[ApiSamples], dropout: float, rng: random.Random) -> Iterator[QueryBatch]:
    """Groups queries about the same part of the spec. Their operations are hard negatives, and are encoded once."""
    size = len(api.fields)
    offset = rng.randrange(size)

    def place(example: QueryExample) -> float:
        at = rng.choice(example.needs)[0] if example.needs else rng.randrange(size)
        return (at + offset + rng.gauss(0, size / 20)) % size

    def with_dropout(tokens: list[int]) -> list[int]:
        return [each for each in tokens if each <= END or len(tokens) <= _SHORT_TOKENS or rng.random() > dropout]

    ordered = sorted(api.examples, key=place)
    count = max(1, round(len(ordered) / _QUERIES))
    for part in range(count):
        (variant,) = rng.choices(api.variants, [each.share for each in api.variants])
        asked = ordered[part * len(ordered) // count : (part + 1) * len(ordered) // count]
        asked += rng.sample(variant.examples, min(len(variant.examples), _VARIANT_EXAMPLES))
        others = (other for other in rng.sample(apis, min(len(apis), _FOREIGN_QUERIES)) if other is not api)
        asked += [QueryExample(rng.choice(other.examples).tokens, []) for other in others]
        right = {rng.choice(step) for example in asked for step in example.needs}
        distances = {at: min((abs(at - each) for each in right), default=0) for at in {*range(size)} - right}
        near = sorted(distances, key=lambda at: distances[at] + rng.random() * 3)[: min(_NEIGHBOURS, len(asked))]
        places = {at: place for place, at in enumerate([*right, *near])}
        examples = [
            QueryExample(with_dropout(tokens), [[places[at] for at in step if at in places] for step in needs], fields)
            for tokens, needs, fields in asked
        ]
        yield QueryBatch(api, list(places), [with_dropout(variant.documents[at]) for at in places], examples)


def targets_of(batch: QueryBatch) -> BatchTargets:
    width = len(batch.documents) + 1
    owners, right, rivals, weights = [], [], [], []
    for query, example in enumerate(batch.examples):
        steps = example.needs or [[width - 1]]
        for step in steps:
            wanted, competing = np.zeros(width, bool), np.ones(width, bool)
            competing[[document for other in steps for document in other]] = False
            wanted[step] = competing[step] = True
            owners.append(query)
            right.append(wanted)
            rivals.append(competing)
            weights.append(len(steps) ** -0.5)
    return BatchTargets(np.array(owners), np.array(right), np.array(rivals), np.array(weights, np.float32))
