"""A report as Markdown, HTML or JSON."""

import re
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

from specseek.errors import InputError
from specseek.evaluation.advice import Advice
from specseek.evaluation.charts import kind_bars, recall_curves
from specseek.evaluation.measures import ANSWER, CONFIDENCE, COST, HEADLINE, RANKING, Estimate, Summary
from specseek.evaluation.report import Comparison, Moved, Report
from specseek.evaluation.runs import DEEPEST, DEFAULT, DEPTH, WITH_GUESSES, WITH_WRONG_GUESSES, Result, Wanted
from specseek.labels import LabelledQuery, describe_author
from specseek.search import REASONS

_LISTED = 20  # queries won or lost, in Markdown
_AUTHORS_NAMED = 5
_CONFUSED = "Operations that are confused with each other"
_PHRASES = "Phrases to add"
_PHRASES_HELP = (
    "Search did not put the right operation first for these queries. Where the label is right, shorten the query to "
    "the words that matter, and add it to that API's table in phrases.toml."
)
_MISSES_SHOWN = 500
_BY_GROUP = ("recall@1", HEADLINE, "recall@10", "mrr")


class Cell(NamedTuple):
    text: str
    interval: str = ""
    is_best: bool = False


class Table(NamedTuple):
    title: str
    headings: list[str]
    rows: list[tuple[str, list[Cell]]]


def writer_for(path: Path) -> Callable[[Report], str]:
    writers = {".html": as_html, ".htm": as_html, ".md": as_markdown, ".json": as_json}
    if path.suffix.lower() not in writers:
        raise InputError(
            "bad_report_name", f"{path.name} has an unknown file extension.", "End it in .html, .md or .json."
        )
    return writers[path.suffix.lower()]


def as_json(report: Report) -> str:
    return msgspec.json.encode(report).decode() + "\n"


def as_markdown(report: Report) -> str:
    blocks = [f"# {_escaped(report.title)}", _escaped(_counts(report)) + " Brackets hold 95% intervals."]
    blocks += [f"**Warning:** {_escaped(warning)}." for warning in report.warnings]
    blocks += _advice_blocks(report)
    for table in tables_of(report).values():
        rows = [[_escaped(name), *(f"{c.text} {c.interval}".strip() for c in cells)] for name, cells in table.rows]
        rows.insert(0, list(map(_escaped, table.headings)))
        widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
        blocks += [f"## {_escaped(table.title)}", "\n".join(lines)]
    if comparison := report.comparison:
        for title, moved in (("Won", comparison.won), ("Lost", comparison.lost)):
            blocks += _listed(title, [f"{each.id}: {each.query[:200]} ({_movement(each)})" for each in moved])
        for title, queries in _not_compared(comparison).items():
            blocks += _listed(title, [f"{each.id}: {each.query[:200]}" for each in queries])
    blocks += [f"**Failed:** {_escaped(failure)}." for failure in report.failures]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _advice_blocks(report: Report) -> list[str]:
    advice = report.advice
    lines = [_escaped(sentence) for sentence in _findings(report)]
    if advice.to_enrich:
        lines.append(f"Have a language model write phrases: {_escaped(_enrich_command(advice))}")
    blocks = ["## What to do", "\n".join(f"- {line}" for line in lines)]
    if advice.confused:
        lines = [
            f"{_quoted(each.queries)}: wanted {each.wanted}, but {each.came_first} came first"
            for each in advice.confused
        ]
        blocks += [f"### {_CONFUSED}", "\n".join(f"- {_escaped(line)}" for line in lines)]
    if advice.phrases:  # no line of the TOML starts with a backtick, so none can end the block
        blocks += [f"### {_PHRASES}", _PHRASES_HELP, f"```toml\n{advice.phrases_toml()}\n```"]
    return blocks


def _findings(report: Report) -> list[str]:
    answerable = [result for result in report.results if result.measures]
    missed, trusted = len(_misses(report)), len(_wrongly_trusted(report))
    late = sum(len(result.ranks) == 1 and 1 < (result.ranks[0] or DEPTH) <= 5 for result in answerable)
    sentences = []
    if comparison := report.comparison:
        changes = (
            f"{RANKING[name]} went from {change.before:.2f} to {change.after:.2f}"
            for name, change in comparison.changes.items()
            if name in ("recall@1", HEADLINE)
        )
        moved = f"Queries won at 5: {len(comparison.won)}; lost: {len(comparison.lost)}"
        sentences.append(f"Since {comparison.saved}, {', and '.join(changes)}. {moved}.")
    for noun, weakest in (("kind of query", report.advice.weakest_kind), ("API", report.advice.weakest_api)):
        if weakest:
            figure = f"{RANKING[weakest.measure]} is {weakest.value:.2f}, against {report.metrics[weakest.measure]:.2f}"
            sentences.append(f"The weakest {noun} is “{weakest.name[:200]}”: {figure} overall.")
    if missed or late:
        sentences.append(
            f"Of the queries with an answer, {missed} of {len(answerable)} missed the first 5 results. "
            f"For {late} more, the right operation was among them but not first."
        )
    if trusted:
        sentences.append(
            f"Impossible requests that got a confident answer: {trusted}. Check that their labels are right."
        )
    return sentences or ["Nothing: search got every query right. Harder queries may show more."]


def _enrich_command(advice: Advice) -> str:
    return shlex.join(["specseek", "enrich", *advice.to_enrich])


def _quoted(queries: list[str]) -> str:
    return ", ".join(f"“{query[:200]}”" for query in queries[:3]) + f" and {len(queries) - 3} more" * (len(queries) > 3)


def _not_compared(comparison: Comparison) -> dict[str, list[LabelledQuery]]:
    groups = {
        "Not compared, since they were changed or removed": comparison.left_out,
        "Not compared, since the saved run lacks them": comparison.added,
    }
    return {title: queries for title, queries in groups.items() if queries}


def _misses(report: Report) -> list[Result]:
    """The worst first."""
    misses = [result for result in report.results if result.measures.get(HEADLINE, 1) < 1]
    return sorted(misses, key=lambda result: (result.measures[HEADLINE], result.measures["mrr"]))


def _wrongly_trusted(report: Report) -> list[Result]:
    return [result for result in report.results if not result.query.needs and result.confident]


def _rows_of(result: Result) -> list[Wanted]:
    """The first hits, and then each wanted operation that ranks lower."""
    rows = [Wanted(hit, rank) for rank, hit in result.hits.items()]
    lower = {each.found.operation: each for each in result.wanted if each.rank not in result.hits}
    return rows + sorted(lower.values(), key=lambda each: (each.rank is None, each.rank))


def _listed(title: str, items: list[str]) -> list[str]:
    more = [f"- and {len(items) - _LISTED} more"] * (len(items) > _LISTED)
    return [f"## {title}: {len(items)}", "\n".join([f"- {_escaped(item)}" for item in items[:_LISTED]] + more)]


def as_html(report: Report) -> str:
    from specseek.pages import render_page

    return render_page(
        "specseek.evaluation",
        "evaluation.html",
        report=report,
        counts=_counts(report),
        overall=report.systems[DEFAULT].overall,
        headings=RANKING | CONFIDENCE,
        tables=tables_of(report),
        findings=_findings(report),
        enrich_command=_enrich_command(report.advice),
        titles={"confused": _CONFUSED, "phrases": _PHRASES, "phrases_help": _PHRASES_HELP},
        quoted=_quoted,
        curves=recall_curves(report),
        bars=kind_bars(report),
        misses=_misses(report),
        trusted=_wrongly_trusted(report),
        rows_of=_rows_of,
        plain_words=REASONS,
        most=_MISSES_SHOWN,
        depth=DEPTH,
        deepest=DEEPEST,
        movement=_movement,
        not_compared=_not_compared,
    )


def tables_of(report: Report) -> dict[str, Table]:
    """The measures that have a value for these queries."""
    answering = (name for name in (DEFAULT, WITH_GUESSES, WITH_WRONG_GUESSES) if name in report.systems)
    answers = {name: report.systems[name].overall for name in answering}
    tables = {
        "ranking": _ranking_table({name: system.overall for name, system in report.systems.items()}),
        "kinds": _group_table("kind", {name: system.by_kind for name, system in report.systems.items()}),
        "apis": _group_table("API", {name: system.by_api for name, system in report.systems.items()}),
        "answer": _measures_table("The default answer", ANSWER, answers),
        "confidence": _measures_table("Not confident", CONFIDENCE, answers),
        "cost": Table(
            "Latency and answer size",
            ["Default answers", *COST.values()],
            [
                (name, [Cell(f"{value:.{1 if 'ms' in unit else 0}f}") for unit, value in summary.cost.items()])
                for name, summary in answers.items()
            ],
        ),
    }
    if comparison := report.comparison:
        rows = [
            (RANKING[name], [Cell(f"{each.before:.3f}"), Cell(f"{each.after:.3f}"), _cell(each.difference, "+"), p])
            for name, each in comparison.changes.items()
            for p in [Cell(f"{each.p_value:.3f}")]
        ]
        title = f"Against {comparison.saved}, on {comparison.queries} shared queries"
        tables["comparison"] = Table(title, ["Measure", "Before", "Now", "Change", "p"], rows)
    return {name: table for name, table in tables.items() if table.rows}


def _measures_table(title: str, headings: Mapping[str, str], summaries: Mapping[str, Summary]) -> Table:
    rows = [
        (heading, [_cell(each.measures[name]) if name in each.measures else Cell("") for each in summaries.values()])
        for name, heading in headings.items()
        if any(name in each.measures for each in summaries.values())
    ]
    return Table(title, ["Measure", *summaries], rows)


def _ranking_table(summaries: Mapping[str, Summary]) -> Table:
    measured = {name: summary.measures for name, summary in summaries.items() if HEADLINE in summary.measures}
    best = {measure: max((each[measure].value for each in measured.values()), default=0) for measure in RANKING}
    rows = [
        (name, [_cell(each[measure])._replace(is_best=each[measure].value == best[measure]) for measure in RANKING])
        for name, each in measured.items()
    ]
    return Table("Rankings", ["Ranking", *RANKING.values()], rows)


def _group_table(noun: str, groups: Mapping[str, Mapping[str, Summary]]) -> Table:
    """Every measure of the default ranking, and the main measure for the baselines and for search with guesses."""
    others = [*list(groups)[1:3], *groups.keys() & {WITH_GUESSES}]
    rows = []
    for group, summary in groups[DEFAULT].items():
        if HEADLINE in summary.measures:
            cells = [Cell(str(summary.queries)), *(_cell(summary.measures[measure]) for measure in _BY_GROUP)]
            rows.append((group, cells + [Cell(_cell(groups[name][group].measures[HEADLINE]).text) for name in others]))
    headings = [noun[0].upper() + noun[1:], "Queries", *(RANKING[measure] for measure in _BY_GROUP)]
    return Table(f"By {noun}", headings + [f"{name} @5" for name in others], rows if len(rows) > 1 else [])


def _cell(estimate: Estimate, sign: str = "") -> Cell:
    low, high = (re.sub(r"0(?=\.)", "", f"{end:{sign}.2f}") for end in (estimate.low, estimate.high))
    return Cell(f"{estimate.value:{sign}.3f}", f"[{low}, {high}]")


def _counts(report: Report) -> str:
    impossible = sum(not result.query.needs for result in report.results)
    authors = [f"{count} {describe_author(author[:100])}" for author, count in report.authors.items()]
    others = sum(list(report.authors.values())[_AUTHORS_NAMED:])
    who = ", ".join(authors[:_AUTHORS_NAMED] + [f"{others} by others"] * bool(others))
    counts = f"Queries: {len(report.results) - impossible} with an answer, {impossible} that the API cannot do."
    return counts + f" Who wrote them: {who}." * bool(who)


def _movement(moved: Moved) -> str:
    before, after = (
        ", ".join(str(rank or f"over {DEPTH}") for rank in ranks) for ranks in (moved.ranks_before, moved.ranks_after)
    )
    return f"rank {before} → {after}"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(text.split()))
