"""The answers that a ranking gave to each query."""

import random
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

import msgspec

from specseek.errors import InputError
from specseek.labels import Label, LabelledQuery
from specseek.search import VARIANTS, Answer, Hit, Ranked, Searcher
from specseek.snippets import title_of

DEPTH = 20
_RANKED = 30  # more than a default answer names
DEEPEST = 5000
_DEEPER = (200, DEEPEST)  # the limits to retry with, until a wanted operation is found
DEFAULT = "default"
BASELINES = ("bm25", "vectors")
WITH_GUESSES, WITH_WRONG_GUESSES = "with-guesses", "with-wrong-guesses"


class Found(msgspec.Struct, frozen=True):
    operation: Label
    summary: str = ""
    score: float = 0
    why: dict[str, float] = msgspec.field(default_factory=dict)  # signal -> its share of the score


class Wanted(msgspec.Struct, frozen=True):
    """A step's best right operation, however low it ranks. Below rank `DEEPEST`, it has no rank."""

    found: Found
    rank: int | None


class Outcome(msgspec.Struct, frozen=True):
    """One answer. A field is None if this ranking does not produce it."""

    hits: list[Found]
    latency_ms: float
    confident: bool | None = None
    confidence: float | None = None
    tokens: int | None = None
    listed: int | None = None  # how many of the hits the default answer names
    field_shown: bool | None = None  # in the right hit's signature, if that hit was shown in full
    field_used: bool | None = None  # in its example
    wanted: list[Wanted] = msgspec.field(default_factory=list)  # for each step


class Result(msgspec.Struct, frozen=True):
    """One query under the default ranking."""

    query: LabelledQuery
    ranks: list[int | None]
    measures: dict[str, float]
    confident: bool | None
    confidence: float | None
    hits: dict[int, Found]  # by rank: the first five, and the right ones below them
    wanted: list[Wanted] = msgspec.field(default_factory=list)


def step_ranks(query: LabelledQuery, outcome: Outcome, depth: int = DEPTH) -> list[int | None]:
    """For each step, the place of its first right operation, counted from 1."""
    hits = outcome.hits[:depth]
    return [next((rank for rank, hit in enumerate(hits, 1) if hit.operation in step), None) for step in query.needs]


def with_wrong_guesses(queries: Sequence[LabelledQuery]) -> list[LabelledQuery]:
    """Each query with the guesses of another one that has the same scope and needs other operations."""
    chance = random.Random(0)
    by_scope = defaultdict(list)
    for query in queries:
        if query.guesses and query.needs:
            by_scope[query.scope].append(query)

    def misled(query: LabelledQuery) -> LabelledQuery:
        others, own = by_scope[query.scope], set(chain.from_iterable(query.needs))
        drawn = chance.sample(others, min(len(others), 20))
        wrong = (other.guesses for other in drawn if own.isdisjoint(chain.from_iterable(other.needs)))
        return msgspec.structs.replace(query, guesses=next(wrong, ()))

    return list(map(misled, queries))


def run_queries(
    searcher: Searcher, queries: Sequence[LabelledQuery], variant: str = DEFAULT, *, guesses: bool = False
) -> list[Outcome]:
    """The default ranking is timed as agents use it, snippets included. The others only rank."""
    outcomes = []
    searcher.warm_up()
    for query in queries:
        try:
            outcomes.append(_outcome(searcher, query, variant, query.guesses if guesses else ()))
        except InputError as error:
            raise InputError(error.code, f"{query.place}: {error.reason}", error.action) from error
    return outcomes


def _outcome(searcher: Searcher, query: LabelledQuery, variant: str, guesses: Sequence[str]) -> Outcome:
    started = time.perf_counter()
    answer = searcher.search(query.query, guesses=guesses, apis=query.scope) if variant == DEFAULT else None
    answered = time.perf_counter()
    ranking = searcher.rank(query.query, guesses=guesses, apis=query.scope, limit=_RANKED, ranker=VARIANTS[variant])
    if answer is None:
        milliseconds = (time.perf_counter() - started) * 1000
        return Outcome([Found(_label(hit)) for hit in ranking.hits], milliseconds)
    hits = [_found(searcher, hit) for hit in ranking.hits]
    milliseconds = (answered - started) * 1000
    in_snippets = _field_in_snippets(query, answer)
    return Outcome(
        hits, milliseconds, ranking.confident, ranking.confidence, answer.tokens(), answer.listed, *in_snippets
    )


def with_wanted(searcher: Searcher, query: LabelledQuery, outcome: Outcome) -> Outcome:
    """Ranks more operations until every step has a right one among them."""
    hits: dict[Label, Found | Ranked] = {hit.operation: hit for hit in outcome.hits}
    for limit in _DEEPER:
        if not any(map(hits.keys().isdisjoint, query.needs)):
            break
        for hit in searcher.rank(query.query, apis=query.scope, limit=limit).hits:
            hits.setdefault(_label(hit), hit)  # earlier hits keep their ranks

    def wanted(step: Sequence[Label]) -> Wanted:
        for rank, (operation, hit) in enumerate(hits.items(), 1):
            if operation in step:
                return Wanted(hit if isinstance(hit, Found) else _found(searcher, hit), rank)
        return Wanted(
            Found(step[0], title_of(searcher.index.operation(step[0].api, step[0].method, step[0].path))), None
        )

    return msgspec.structs.replace(outcome, wanted=list(map(wanted, query.needs)))


def _found(searcher: Searcher, hit: Ranked) -> Found:
    return Found(_label(hit), searcher.index.segment(hit.api).cards[hit.position].title, hit.score, hit.why)


def _field_in_snippets(query: LabelledQuery, answer: Answer) -> tuple[bool | None, bool | None]:
    """A snippet has the field if it has each name of the field's path, and the value where the label gives one."""
    right = set(chain.from_iterable(query.needs))
    hit = next((hit for hit in answer.results if hit.example and _label(hit) in right), None)
    if not (query.field and hit and hit.signature and hit.example):
        return None, None
    path, _, value = query.field.partition("=")
    # Names count only as keys, and not in a path or a note.
    patterns = [rf"[{{,.] ?\"?(?:[^\s\"]*\.)?{re.escape(name)}(?:\.[^\s\"]*)?\"?\??[:,}}]" for name in path.split(".")]
    patterns += [rf"(?<![\w-]){re.escape(value)}(?![\w-])"] * bool(value)
    shown, used = (all(re.search(pattern, text) for pattern in patterns) for text in (hit.signature, hit.example))
    return shown, used


def _label(hit: Ranked | Hit) -> Label:
    return Label(api=hit.api, method=hit.method, path=hit.path)
