"""Labelled queries and their specs -> lessons, with the variations that real use brings."""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from specseek.evaluation import LabelledQuery
from specseek.index.documents import Documents
from specseek.index.encoder.tokens import Tokenizer
from specseek.index.terms import STOP_WORDS, words_in
from specseek.index.traits import twin_keys
from specseek.search.query import split_clauses
from specseek.spec import Operation, Spec
from specseek.training.lesson import Example, Lesson

SUMMARY_KIND = "summary"  # not a query: the summary that a Chinese vendor would give the operation
_MOST_DOCUMENTS = 300
_JOINTS = (", ", ", and ", " and ", ", then ", ". Then ", "; ", " and then ")
_VENDOR_FORMS = ("{vendor} {query}", "{vendor}: {query}", "In {vendor}, {query}", "{query} in {vendor}")


class Asked(NamedTuple):
    text: str
    needs: list[list[int]]  # positions in the spec


def lessons_of(api: str, spec: Spec, queries: Sequence[LabelledQuery], tokenizer: Tokenizer, seed: int) -> list[Lesson]:
    """The API as it is, as it would be with no summaries, and as it would be in Chinese where we have that."""
    chance = random.Random(f"{seed}/{api}")
    documents = Documents(spec)
    asked, summaries = resolved(documents, queries)
    kept = _kept(len(documents.operations), asked, chance)
    varied = [*asked, *_variations(asked, spec.info.title, chance), *_keywords(documents, kept, len(asked), chance)]

    def rewritten(changes: Mapping[int, Operation]) -> Documents:
        operations = [changes.get(at, operation) for at, operation in enumerate(documents.operations)]
        return Documents(replace(spec, operations=operations))

    lessons = [_lesson(api, documents, kept, varied, tokenizer)]
    if chance.random() < 0.15:
        bare = {at: replace(documents.operations[at], summary="", description="") for at in kept}
        lessons.append(_lesson(api, rewritten(bare), kept, varied, tokenizer))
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
            examples.append(Example(tokenizer.query(split_clauses(text))[0], steps))
    return Lesson(api, [tokenizer.document(documents.text(at)) for at in kept], examples)


def _kept(size: int, asked: list[Asked], chance: random.Random) -> list[int]:
    """The right operations, and those nearest to them in the spec, which are the easiest to mistake for them."""
    right = {at for each in asked for step in each.needs for at in step}
    distance = [min((abs(at - each) for each in right), default=0) + chance.random() * 8 for at in range(size)]
    return sorted(right.union(sorted(range(size), key=distance.__getitem__)[:_MOST_DOCUMENTS]))


def _variations(asked: list[Asked], title: str, chance: random.Random) -> Iterator[Asked]:
    vendor = next(iter(title.split()), "")
    for each in asked:
        if chance.random() < 0.05:
            yield each._replace(text=chance.choice(_VENDOR_FORMS).format(vendor=vendor, query=each.text))
    single = [each for each in asked if len(each.needs) == 1]
    for _ in range(len(single) // 8):
        first = chance.choice(single)
        alike = [each for each in single if each.text.isascii() == first.text.isascii() and each.needs != first.needs]
        steps = [first, *chance.sample(alike, min(len(alike), chance.choice((1, 1, 2, 2, 3, 5))))]
        text = "".join(
            (chance.choice(_JOINTS) if first.text.isascii() else "，") * bool(place) + each.text.rstrip(".?。？")
            for place, each in enumerate(steps)
        )
        yield Asked(text, [each.needs[0] for each in steps])


def _keywords(documents: Documents, kept: list[int], asked: int, chance: random.Random) -> Iterator[Asked]:
    """Titles cut down to a few words, some misspelt, so that plain requests stay easy."""
    words = {at: [word for word in words_in(documents.titles[at]) if word not in STOP_WORDS] for at in kept}
    short = [at for at in kept if 2 <= len(words[at]) <= 6]
    for at in chance.sample(short, min(len(short), asked // 6)):
        typed = list(words[at])
        if chance.random() < 0.4:
            longest = max(range(len(typed)), key=lambda place: len(typed[place]) + chance.random() * 3)
            typed[longest] = _misspelt(typed[longest], chance)
        if chance.random() < 0.3:
            typed.append(typed.pop(0))
        yield Asked(" ".join(typed), [[other for other in short if words[other] == words[at]]])


def _misspelt(word: str, chance: random.Random) -> str:
    if len(word) < 4:
        return word
    at = chance.randrange(1, len(word) - 1)
    slips = ("", word[at] * 2, chance.choice("aeiou"))
    if chance.random() < 0.3:
        return word[:at] + word[at + 1] + word[at] + word[at + 2 :]
    return word[:at] + chance.choice(slips) + word[at + 1 :]
