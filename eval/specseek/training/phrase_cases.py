"""Runs labelled queries through search with phrases for all operations, for some, and from another API."""

import random
from collections.abc import Iterator, Mapping, Sequence

from specseek.index import Array, Encoder, Index
from specseek.labels import ApiPhrases, LabelledQuery, route_of
from specseek.search import PhraseIndex, Retriever, phrase_arrays
from specseek.training.cases import Case, Task, plain_case
from specseek.training.samples import SUMMARY_KIND

# The shares of operations that have phrases. If only a few do, having a phrase must not be an advantage by itself.
_SHARES = (1, 0.5, 0.1, 0.1, 0.03)
_BORROWED = 5  # the number of operations in each API that get another API's phrases

Taught = dict[str, ApiPhrases]


def phrase_cases(
    index: Index, encoder: Encoder, phrases: Taught, labelled: Mapping[str, Sequence[LabelledQuery]], seed: int
) -> list[Case]:
    rng, known, cases = random.Random(seed), dict[str, Array](), list[Case]()
    phrases = {api: taught for api, taught in phrases.items() if api in labelled}
    tasks = {api: list(_tasks(index, api, labelled[api])) for api in phrases}
    everything = [task for own in tasks.values() for task in own]
    trials = [(_some(phrases, share, rng), everything) for share in _SHARES]
    for taught, asked in (*trials, _borrowed(index, phrases, tasks, rng)):
        embedded = PhraseIndex(phrase_arrays(taught, encoder, known))
        known |= embedded.stored_vectors()
        retriever = Retriever(index, encoder, embedded)
        cases += (plain_case(retriever, task) for task in asked)
    return [case for case in cases if case.evidence.phrased]


def _tasks(index: Index, api: str, queries: Sequence[LabelledQuery]) -> Iterator[Task]:
    positions = index.segment(api).positions
    for query in queries:
        steps = [(api, [positions[each.method, each.path] for each in step]) for step in query.needs]
        if len(steps) <= 1 and query.kind != SUMMARY_KIND:
            yield Task(query.query, steps, [api])


def _some(phrases: Taught, share: float, rng: random.Random) -> Taught:
    """Keeps the phrases of a share of the operations, and often only one each, as when people write them."""
    return {
        api: ApiPhrases(
            operations={
                route: rng.sample(own, len(own) if rng.random() < 0.6 + share / 2 else 1)
                for route, own in taught.operations.items()
                if own and rng.random() < share
            }
        )
        for api, taught in phrases.items()
    }


def _borrowed(
    index: Index, phrases: Taught, tasks: Mapping[str, list[Task]], rng: random.Random
) -> tuple[Taught, list[Task]]:
    """A company's own words may have nothing in common with its spec. Another API's phrases simulate that."""
    names, taught, asked = list(phrases), Taught(), list[Task]()
    for api, lender in zip(names, names[1:] + names[:1], strict=True) if len(names) > 1 else ():
        cards, positions = index.segment(api).cards, index.segment(lender).positions
        lent = list(phrases[lender].operations.items())
        count, operations = min(_BORROWED, len(lent), len(cards)), {}
        for at, (route, own) in zip(rng.sample(range(len(cards)), count), rng.sample(lent, count), strict=True):
            operations[f"{cards[at].method} {cards[at].path}"] = own
            meant = (task for task in tasks[lender] if task.steps and positions[route_of(route)] in task.steps[0][1])
            asked += (Task(task.text, [(api, [at])], [api]) for task in meant)
        taught[api] = ApiPhrases(operations=operations)
        asked += tasks[api]
    return taught, asked
