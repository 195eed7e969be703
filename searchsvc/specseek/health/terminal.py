"""A check's report for a terminal: a section for each question, with the start of each list."""

from collections.abc import Iterator, Sequence

from specseek.freshness import text_lines
from specseek.health.results import CheckReport
from specseek.health.wording import (
    age,
    by_reason,
    counted,
    due,
    is_plainly_fresh,
    outlook,
    reach,
    remark,
    verdict_word,
    worst_first,
)

_LINES = 10  # of each list
_MANY_APIS = 20  # with more APIs than this, those with nothing to report are only counted


def as_text(report: CheckReport) -> str:
    sections = {"current": _sources, "good_for_agents": _health, "live_agrees": _live}
    lines = []
    for name, answer in report.questions.items():
        lines.append(f"{answer.question} {verdict_word(report, name)}. {remark(report, name)}".rstrip())
        lines += [*(f"  {' '.join(line.splitlines())}" for line in sections[name](report)), ""]
    lines += [f"note: {note}" for note in report.notes]
    verdict = "Passed, as far as it could be checked." if report.notes else "Passed."
    return "\n".join([*lines, *([f"FAILED: {failure}" for failure in report.failures] or [verdict])])


def _sources(report: CheckReport) -> Iterator[str]:
    shown = [api for api in report.apis if len(report.apis) <= _MANY_APIS or not is_plainly_fresh(api)]
    for api in worst_first(shown, "current"):
        size = counted(api.operations, "operation")
        yield f"{api.name}: {api.state}. {size}, indexed {age(api.age_seconds)} from {api.source}"
        if api.reason:
            yield f"  {api.reason}"
        changes = api.diff.changes if api.diff else []
        yield from (f"    {line}" for line in text_lines(changes[:_LINES], 3))
        if len(changes) > _LINES:
            yield f"    and {len(changes) - _LINES:,} more: `specseek diff {api.name} {api.source}`"
        used = [f"{one.calls:>6,} calls  {one.operation}: {'; '.join(one.changes[:3])}" for one in api.hurt_operations]
        yield from _listing("Affected operations that are in use", used)
        yield from _listing(
            "Operations near their sunset date", [f"{each.operation}: {due(each)}" for each in api.sunsets]
        )
    if hidden := len(report.apis) - len(shown):
        yield f"Fresh, with nothing to report: {counted(hidden, 'API')}."


def _health(report: CheckReport) -> Iterator[str]:
    queries = [f"{each.place}: {each.query!r} needs {', '.join(each.gone)}" for each in report.hurt_queries]
    yield from _listing("Labelled queries whose operations are gone", queries, indent="")
    for api in worst_first(report.apis, "good_for_agents"):
        if api.health:
            yield f"{api.name}: health {api.health.score:g} of 100. {outlook(api.health)}"
            problems = [f"{each.operation}: {each.message}" for each in api.health.problems]
            yield from _listing("To fix, worst first", problems, most=5)


def _live(report: CheckReport) -> Iterator[str]:
    for api in worst_first(report.apis, "live_agrees"):
        if live := api.live:
            yield f"{api.name}: {reach(live)}"
            drift = [
                f"{each.place} {each.message}"
                + ("" if each.place in each.operations else f" ({_some(each.operations)})")
                + f"  [{each.kind} {each.fingerprint}]"
                for each in live.drift
            ]
            yield from _listing("Drift (to accept one, put its fingerprint in --ignore-file)", drift, most=3 * _LINES)
            yield from _listing("Not reached", [f"{_some(routes)}: {reason}" for reason, routes in by_reason(live)])


def _listing(title: str, lines: Sequence[str], indent: str = "  ", most: int = _LINES) -> Iterator[str]:
    if lines:
        yield f"{indent}{title}:"
        yield from (f"{indent}  {line}" for line in lines[:most])
    if len(lines) > most:
        yield f"{indent}  and {len(lines) - most:,} more, in --json and --report"


def _some(routes: Sequence[str]) -> str:
    return routes[0] + (f" and {len(routes) - 1} more" if len(routes) > 1 else "")
