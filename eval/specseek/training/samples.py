"""Turns labelled queries and their spec into the adapter's training examples, as token ids."""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from specseek.index import (
    QUERY_TOKENS,
    Array,
    Documents,
    FieldTrees,
    Tokenizer,
    assess_all,
    field_pieces,
    field_texts,
    twin_keys,
)
from specseek.labels import LabelledQuery
from specseek.search import split_clauses
from specseek.spec import Operation, Spec
from specseek.training.variations import (
    TrainingQuery,
    by_field,
    described,
    joined,
    keywords,
    plain_requests,
    with_vendor,
)

SUMMARY_KIND = "summary"  # not a query: the summary that a Chinese vendor would give the operation
_MOST_DOCUMENTS = 300
_MOST_DESCRIBED = 24


class QueryExample(NamedTuple):
    tokens: list[int]
    needs: list[list[int]]  # step -> its equally right documents; empty if the API has no answer
    fields: list[int] | None = None  # the fields that the query is about; None if unknown


class SpecVariant(NamedTuple):
    """An API's operations as one style of spec would describe them, with the examples for that style only."""

    share: float  # of the batches
    documents: list[list[int]]
    examples: list[QueryExample]


class ApiSamples(NamedTuple):
    examples: list[QueryExample]
    variants: list[SpecVariant]
    is_destructive: list[bool]  # document
    fields: list[Array]  # document -> its fields, sorted
    pieces: Array  # field -> its word pieces
    is_output: Array  # field


def samples_of(api: str, spec: Spec, queries: Sequence[LabelledQuery], tokenizer: Tokenizer, seed: int) -> ApiSamples:
    """Samples for the API as it is, and for variants without summaries, without descriptions, and in Chinese."""
    rng = random.Random(f"{seed}/{api}")
    documents = Documents(spec)
    operations, trees = documents.operations, FieldTrees(documents)
    asked, summaries = resolved(documents, queries)
    kept = _kept(len(operations), asked, rng)
    places = {at: place for place, at in enumerate(kept)}
    fields = [sorted({entry.field for tree in trees.of_operation[at] for entry in trees.trees[tree]}) for at in kept]

    def examples(requests: Iterable[TrainingQuery]) -> list[QueryExample]:
        made = []
        for text, needs, field in requests:
            if all(steps := [[places[at] for at in step if at in places] for step in needs]):
                wanted: list[int] | None = None if field is None else []
                if field:
                    paths = [pair for at in steps[0] for pair in trees.paths(kept[at])]
                    wanted = [paths[at][0].field for at in places_named(field, [path for _, path in paths])] or None
                made.append(QueryExample(tokenizer.query(split_clauses(text), QUERY_TOKENS)[0], steps, wanted))
        return made

    def texts(changes: Mapping[int, Operation]) -> list[list[int]]:
        changed = [changes.get(at, operation) for at, operation in enumerate(operations)]
        rewritten = Documents(replace(spec, operations=changed)) if changes else documents
        return [tokenizer.document(rewritten.text(at)) for at in kept]

    def titled(titles: Mapping[int, str]) -> list[list[int]]:
        return texts({at: replace(operations[at], summary=title, description="") for at, title in titles.items()})

    formal = list(described(documents, kept, _MOST_DESCRIBED, rng))
    formal += joined(formal, len(formal) // 3, rng)
    variants = [
        SpecVariant(0.55, texts({}), examples(TrainingQuery(text, [[at]]) for at, text in summaries.items())),
        SpecVariant(0.15, titled(dict.fromkeys(kept, "")), []),
        SpecVariant(0.3, titled({at: documents.titles[at] for at in kept}), examples(formal)),
        *([SpecVariant(0.35, titled(summaries), [])] if summaries else []),
    ]
    varied = [
        *asked,
        *with_vendor(asked, spec.info.title, rng),
        *joined(asked, len(asked) // 10, rng),
        *keywords(documents, kept, len(asked) // 10, rng),
        *plain_requests(documents, kept, len(asked) // 12, rng),
        *by_field(documents, trees, kept, len(asked) // 14, rng),
    ]
    return ApiSamples(
        examples(varied),
        variants,
        [each.effect == "destructive" for each in assess_all([operations[at] for at in kept], spec.schemas)],
        [np.array(numbers, np.int64) for numbers in fields],
        field_pieces(trees.fields, field_texts(trees.fields), tokenizer),
        np.array([field.is_output for field in trees.fields], np.int64),
    )


def places_named(label: str, paths: Sequence[str]) -> list[int]:
    """The indexes of the paths that match a label such as `state.type=FAILED`: the value, or else its field."""
    folded = [path.casefold() for path in paths]
    exact = [at for at, path in enumerate(folded) if path == label.casefold()]
    return exact or [at for at, path in enumerate(folded) if path == label.casefold().partition("=")[0]]


def resolved(documents: Documents, queries: Sequence[LabelledQuery]) -> tuple[list[TrainingQuery], dict[int, str]]:
    """The queries and the Chinese summaries. The twins of a right operation count as right too."""
    keys = twin_keys(documents).tolist()
    twins = defaultdict(list)
    for at, key in enumerate(keys):
        twins[key].append(at)
    right = {(each.method, each.path): twins[key] for each, key in zip(documents.operations, keys, strict=True)}
    asked, summaries = [], {}
    for query in queries:
        needs = [sorted({at for label in step for at in right[label.method, label.path]}) for step in query.needs]
        if query.kind == SUMMARY_KIND:
            summaries.update(dict.fromkeys(needs[0], query.query))
        else:
            # A short query is labelled with its field if it is about one. A longer query may have an unlabelled field.
            asked.append(TrainingQuery(query.query, needs, query.field or ("" if query.kind == "agent" else None)))
    return asked, summaries


def _kept(size: int, asked: list[TrainingQuery], rng: random.Random) -> list[int]:
    """The right operations and their neighbours in the spec, which are the hardest negatives."""
    right = {at for each in asked for step in each.needs for at in step}
    distance = [min((abs(at - each) for each in right), default=0) + rng.random() * 8 for at in range(size)]
    return sorted(right.union(sorted(range(size), key=distance.__getitem__)[:_MOST_DOCUMENTS]))
