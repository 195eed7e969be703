"""The result of an evaluation. As JSON it is also the saved run that a later one is compared with."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from specseek.errors import InputError
from specseek.evaluation.advice import Advice, advise
from specseek.evaluation.independence import Taught
from specseek.evaluation.measures import (
    ANSWER,
    CONFIDENCE,
    HEADLINE,
    RANKING,
    Estimate,
    Scores,
    Summary,
    estimate,
    paired_p_value,
)
from specseek.evaluation.runs import DEFAULT, Outcome, Result, step_ranks
from specseek.labels import Label, LabelledQuery
from specseek.settings import decode_text

FORMAT = 1
GUARDED = (HEADLINE, "mrr")


class System(msgspec.Struct, frozen=True):
    overall: Summary
    by_kind: dict[str, Summary]
    by_api: dict[str, Summary]


class Change(msgspec.Struct, frozen=True):
    before: float
    after: float
    difference: Estimate
    p_value: float


class Moved(msgspec.Struct, frozen=True):
    id: str
    query: str
    ranks_before: list[int | None]
    ranks_after: list[int | None]


class Comparison(msgspec.Struct, frozen=True):
    """Covers the queries that both runs have with the same labels. Recall@5 decides which are won or lost."""

    saved: str
    queries: int
    changes: dict[str, Change]
    won: list[Moved]
    lost: list[Moved]
    left_out: list[LabelledQuery] = msgspec.field(default_factory=list)  # of the saved run: removed or changed since
    added: list[LabelledQuery] = msgspec.field(default_factory=list)  # of this run: the saved one lacks them


class Report(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    title: str
    metrics: dict[str, float]  # the default ranking's overall figures
    failures: list[str] = msgspec.field(default_factory=list)  # missed thresholds and regressions
    authors: dict[str, int] = msgspec.field(default_factory=dict)  # the number of queries by each author; "" is unknown
    warnings: list[str] = msgspec.field(default_factory=list)  # why the figures may be too high
    advice: Advice = msgspec.field(default_factory=Advice)
    comparison: Comparison | None = None
    systems: dict[str, System]
    results: list[Result]


def build_report(
    title: str, queries: Sequence[LabelledQuery], runs: Mapping[str, Sequence[Outcome]], taught: Taught | None = None
) -> Report:
    kinds = _rows_by(queries, lambda query: [query.kind or "no kind"])
    apis = _rows_by(queries, lambda query: {step[0].api for step in query.needs} or query.scope)
    scores = {name: Scores(queries, outcomes) for name, outcomes in runs.items()}
    systems = {
        name: System(
            each.summary(range(len(queries))),
            {kind: each.summary(rows) for kind, rows in kinds.items()},
            {api: each.summary(rows) for api, rows in sorted(apis.items())},
        )
        for name, each in scores.items()
    }
    results = []
    for row, (query, outcome) in enumerate(zip(queries, runs[DEFAULT], strict=True)):
        ranks = step_ranks(query, outcome)
        measures = {name: float(scores[DEFAULT].values[name][row]) for name in RANKING} if ranks else {}
        hits = {rank: hit for rank, hit in enumerate(outcome.hits, 1) if rank <= 5 or rank in ranks}
        results.append(Result(query, ranks, measures, outcome.confident, outcome.confidence, hits, outcome.wanted))
    overall = systems[DEFAULT].overall
    metrics = {name: measure.value for name, measure in overall.measures.items()} | overall.cost
    return Report(
        title=title,
        metrics=metrics,
        authors=dict(Counter(query.author for query in queries).most_common()),
        warnings=taught.warnings() if taught else [],
        advice=advise(results, systems[DEFAULT].by_kind, systems[DEFAULT].by_api, taught.enriched if taught else ()),
        systems=systems,
        results=results,
    )


def read_report(path: Path) -> Report:
    class Versioned(msgspec.Struct):
        format: int

    data = path.read_bytes()
    action = "Save a run with `specseek eval QUERIES --report FILE.json`."
    try:
        text = decode_text(data)
        if (found := msgspec.json.decode(text, type=Versioned).format) != FORMAT:
            raise InputError("bad_saved_run", f"{path} has format {found}, and this release reads {FORMAT}.", action)
        return msgspec.json.decode(text, type=Report)
    except ValueError as error:
        raise InputError("bad_saved_run", f"{path} is not a saved run ({error}).", action) from error


def compare(report: Report, saved: Report, name: str) -> Comparison:
    pairs, left_out = _paired(saved.results, report.results)
    if not pairs:
        reason = f"{name} shares no labelled query with this run."
        raise InputError("nothing_to_compare", reason, "Compare with a run of the same queries and labels.")
    changes = {}
    for measure in (name for name in RANKING if name in pairs[0][0].measures):  # an older run has fewer
        before, after = np.array([[result.measures[measure] for result in pair] for pair in pairs]).T
        difference = after - before
        changes[measure] = Change(
            float(before.mean()), float(after.mean()), estimate(difference), paired_p_value(difference)
        )

    def moved(sign: int) -> list[Moved]:
        return [
            Moved(new.query.id, new.query.query, old.ranks, new.ranks)
            for old, new in pairs
            if sign * (new.measures[HEADLINE] - old.measures[HEADLINE]) > 0
        ]

    compared = {id(new) for _, new in pairs}
    added = [result.query for result in report.results if result.measures and id(result) not in compared]
    return Comparison(name, len(pairs), changes, won=moved(1), lost=moved(-1), left_out=left_out, added=added)


def read_minimums(written: Iterable[str]) -> list[tuple[str, str, float]]:
    """Each `[KIND:]MEASURE=VALUE` as (kind, measure, value)."""
    minimums = []
    for text in written:
        name, _, number = text.rpartition("=")
        kind, _, measure = name.rpartition(":")
        measure = measure.strip().lower()
        try:
            value = float(number)
        except ValueError:
            value = -1
        if measure not in RANKING | ANSWER | CONFIDENCE or not 0 <= value <= 1:
            action = (
                f"Write [KIND:]MEASURE=VALUE, from 0 to 1. The measures are {', '.join(RANKING | ANSWER | CONFIDENCE)}."
            )
            raise InputError("bad_threshold", f"The threshold {text!r} cannot be read.", action)
        minimums.append((kind.strip(), measure, value))
    return minimums


def failures(report: Report, minimums: Iterable[tuple[str, str, float]], tolerance: float) -> list[str]:
    found = []
    system = report.systems[DEFAULT]
    for kind, measure, least in minimums:
        summary = system.by_kind.get(kind) if kind else system.overall
        name = f"{measure} of the kind {kind!r}" if kind else measure
        if summary is None or measure not in summary.measures:
            reason = f"No query gives {name}, so its threshold cannot be checked."
            raise InputError("bad_threshold", reason, f"The kinds are: {', '.join(system.by_kind)}.")
        if (value := summary.measures[measure].value) < least - 1e-9:
            found.append(f"{name} is {value:.4f}, below the minimum of {least:g}")
    for measure, change in report.comparison.changes.items() if report.comparison else ():
        if measure in GUARDED and change.before - change.after > tolerance + 1e-9:
            found.append(f"{measure} fell from {change.before:.3f} to {change.after:.3f} (p = {change.p_value:.3f})")
    return found


def _paired(saved: Sequence[Result], now: Sequence[Result]) -> tuple[list[tuple[Result, Result]], list[LabelledQuery]]:
    """The paired results, and the saved queries without a partner. Ids and the order of lines may have changed.

    A label without an API gets whichever APIs the index has at the time. So the APIs of labels are compared only to
    choose among queries that are otherwise the same.
    """
    earlier = defaultdict(list)
    for result in saved:
        if result.measures:
            earlier[_identity(result.query)].append(result)
    pairs = [
        (max(earlier[key], key=partial(_likeness, result)), result)
        for result in now
        if (key := _identity(result.query)) in earlier
    ]
    compared = {(_identity(old.query), _labels(old)) for old, _ in pairs}
    return pairs, [old.query for key, alike in earlier.items() for old in alike if (key, _labels(old)) not in compared]


def _identity(query: LabelledQuery) -> Hashable:
    routes = frozenset(frozenset((label.method, label.path) for label in step) for step in query.needs)
    return query.query, frozenset(query.scope), routes


def _labels(result: Result) -> frozenset[Label]:
    return frozenset(label for step in result.query.needs for label in step)


def _likeness(one: Result, other: Result) -> float:
    return len(_labels(one) & _labels(other)) / len(_labels(one) | _labels(other))


def _rows_by(queries: Sequence[LabelledQuery], keys: Callable[[LabelledQuery], Iterable[str]]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, query in enumerate(queries):
        for key in keys(query):
            rows[key].append(row)
    return rows
