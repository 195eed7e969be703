"""What a ranking answered to each query."""

import time
from collections.abc import Sequence

import msgspec

from specseek.errors import InputError
from specseek.labels import Label, LabelledQuery
from specseek.search import VARIANTS, Ranked, Searcher
from specseek.snippets import title_of

DEPTH = 20
DEFAULT = "default"
BASELINES = ("bm25", "vectors")


class Found(msgspec.Struct, frozen=True):
    operation: Label
    summary: str = ""
    score: float = 0
    why: dict[str, float] = msgspec.field(default_factory=dict)  # signal -> its share of the score


class Outcome(msgspec.Struct, frozen=True):
    """One answer. None: this ranking has no such thing."""

    hits: list[Found]
    latency_ms: float
    confident: bool | None = None
    confidence: float | None = None
    tokens: int | None = None


def step_ranks(query: LabelledQuery, outcome: Outcome) -> list[int | None]:
    """For each step, the place of its first right operation, counted from 1."""
    return [
        next((rank for rank, hit in enumerate(outcome.hits, 1) if hit.operation in step), None) for step in query.needs
    ]


def run_queries(searcher: Searcher, queries: Sequence[LabelledQuery], variant: str = DEFAULT) -> list[Outcome]:
    """The default ranking is timed as agents use it, snippets included. The others only rank."""
    outcomes = []
    searcher.warm_up()
    for query in queries:
        try:
            outcomes.append(_outcome(searcher, query, variant))
        except InputError as error:
            raise InputError(error.code, f"{query.place}: {error.reason}", error.action) from error
    return outcomes


def _outcome(searcher: Searcher, query: LabelledQuery, variant: str) -> Outcome:
    started = time.perf_counter()
    answer = searcher.search(query.query, apis=query.scope) if variant == DEFAULT else None
    answered = time.perf_counter()
    ranking = searcher.rank(query.query, apis=query.scope, limit=DEPTH, ranker=VARIANTS[variant])
    if answer is None:
        milliseconds = (time.perf_counter() - started) * 1000
        return Outcome([Found(_label(hit)) for hit in ranking.hits], milliseconds)
    hits = [
        Found(_label(hit), title_of(searcher.index.operation(hit.api, hit.method, hit.path)), hit.score, hit.why)
        for hit in ranking.hits
    ]
    return Outcome(hits, (answered - started) * 1000, ranking.confident, ranking.confidence, answer.tokens())


def _label(hit: Ranked) -> Label:
    return Label(api=hit.api, method=hit.method, path=hit.path)
