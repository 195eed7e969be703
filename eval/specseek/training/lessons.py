"""Labelled queries and their specs -> lessons, with the variations that real use brings."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from specseek.index.documents import Documents
from specseek.index.encoder.tokens import QUERY_TOKENS, Tokenizer
from specseek.index.traits import twin_keys
from specseek.labels import LabelledQuery
from specseek.search.query import split_clauses
from specseek.spec import Operation, Spec
from specseek.training.lesson import Example, Lesson
from specseek.training.variations import Asked, described, joined, keywords, plain_requests, with_vendor

SUMMARY_KIND = "summary"  # not a query: the summary that a Chinese vendor would give the operation
_MOST_DOCUMENTS = 300
_MOST_DESCRIBED = 48


def lessons_of(api: str, spec: Spec, queries: Sequence[LabelledQuery], tokenizer: Tokenizer, seed: int) -> list[Lesson]:
    """The API as it is, and as it would be without summaries, without descriptions, and in Chinese."""
    chance = random.Random(f"{seed}/{api}")
    documents = Documents(spec)
    asked, summaries = resolved(documents, queries)
    kept = _kept(len(documents.operations), asked, chance)
    varied = [
        *asked,
        *with_vendor(asked, spec.info.title, chance),
        *joined(asked, len(asked) // 8, chance),
        *keywords(documents, kept, len(asked) // 6, chance),
        *plain_requests(documents, kept, len(asked) // 6, chance),
    ]

    def rewritten(changes: Mapping[int, Operation]) -> Documents:
        operations = [changes.get(at, operation) for at, operation in enumerate(documents.operations)]
        return Documents(replace(spec, operations=operations))

    lessons = [_lesson(api, documents, kept, varied, tokenizer)]
    if chance.random() < 0.15:
        bare = {at: replace(documents.operations[at], summary="", description="") for at in kept}
        lessons.append(_lesson(api, rewritten(bare), kept, varied, tokenizer))
    if formal := list(described(documents, kept, _MOST_DESCRIBED, chance)):
        terse = {at: replace(documents.operations[at], summary=documents.titles[at], description="") for at in kept}
        formal += joined(formal, len(formal) // 4, chance)
        lessons.append(_lesson(api, rewritten(terse), kept, formal, tokenizer))
    if summaries:
        chinese = {
            at: replace(documents.operations[at], summary=text, description="") for at, text in summaries.items()
        }
        lessons.append(_lesson(api, rewritten(chinese), list(chinese), varied, tokenizer))
        translations = [Asked(text, [[at]]) for at, text in summaries.items()]
        lessons.append(_lesson(api, documents, sorted({*kept, *summaries}), translations, tokenizer))
    return [lesson for lesson in lessons if lesson.examples]


def resolved(documents: Documents, queries: Sequence[LabelledQuery]) -> tuple[list[Asked], dict[int, str]]:
    """The queries, with each right operation's twins as right as it is, and the Chinese summaries."""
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
            asked.append(Asked(query.query, needs))
    return asked, summaries


def _lesson(api: str, documents: Documents, kept: list[int], asked: list[Asked], tokenizer: Tokenizer) -> Lesson:
    places = {at: place for place, at in enumerate(kept)}
    examples = []
    for text, needs in asked:
        steps = [[places[at] for at in step if at in places] for step in needs]
        if all(steps):
            examples.append(Example(tokenizer.query(split_clauses(text), QUERY_TOKENS)[0], steps))
    return Lesson(api, [tokenizer.document(documents.text(at)) for at in kept], examples)


def _kept(size: int, asked: list[Asked], chance: random.Random) -> list[int]:
    """The right operations, and those nearest to them in the spec, which are the easiest to mistake for them."""
    right = {at for each in asked for step in each.needs for at in step}
    distance = [min((abs(at - each) for each in right), default=0) + chance.random() * 8 for at in range(size)]
    return sorted(right.union(sorted(range(size), key=distance.__getitem__)[:_MOST_DOCUMENTS]))
