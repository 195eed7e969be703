"""A check's report for a terminal, and as one HTML page."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from specseek.freshness import Sunset, summary, text_lines
from specseek.health.check import ApiCheck, CheckReport
from specseek.health.live import LiveCheck

_LINES = 10  # of each list in a terminal
_MANY_APIS = 20  # past this, those with nothing to tell are only counted


def as_html(report: CheckReport) -> str:
    from specseek.pages import render_page

    return render_page(
        "specseek.health",
        "check.html",
        report=report,
        apis=sorted(report.apis, key=_urgency),
        states=Counter(api.state for api in report.apis),
        when=f"{datetime.fromtimestamp(report.checked_at, UTC):%Y-%m-%d %H:%M} UTC",
        rows=max(20, 2000 // len(report.apis)),
        age=_age,
        due=_due,
        summary=summary,
        by_reason=_by_reason,
        has_details=_has_details,
    )


def as_text(report: CheckReport) -> str:
    is_many = len(report.apis) > _MANY_APIS
    shown = [api for api in report.apis if not is_many or api.state != "fresh" or _has_details(api)]
    lines = [line for api in sorted(shown, key=_urgency) for line in (*_api_lines(api), "")]
    if hidden := len(report.apis) - len(shown):
        lines += [f"{hidden:,} more APIs are fresh, with nothing to tell.", ""]
    queries = [f"{each.place}: {each.query!r} needs {', '.join(each.gone)}" for each in report.hurt_queries]
    lines += _section("Labelled queries whose operations are gone", queries, "")
    lines += [f"note: {note}" for note in report.notes]
    verdict = "Passed, as far as it could be checked." if report.notes else "Passed."
    return "\n".join([*lines, *([f"FAILED: {failure}" for failure in report.failures] or [verdict])])


def _has_details(api: ApiCheck) -> bool:
    return bool(api.reason or api.sunsets or api.hurt_operations or api.health or api.live)


def _urgency(api: ApiCheck) -> tuple[bool, bool, float]:
    return api.state == "fresh", not (api.live and api.live.drift), api.health.score if api.health else 100


def _api_lines(api: ApiCheck) -> Iterator[str]:
    size = _counted(api.operations, "operation")
    yield f"{api.name}: {api.state}. {size}, indexed {_age(api.age_seconds)} from {api.source}"
    if api.reason:
        yield f"  {api.reason}"
    if api.diff and api.diff.changes:
        yield from (f"    {line}" for line in text_lines(api.diff.changes[:_LINES], 3))
        if len(api.diff.changes) > _LINES:
            yield f"    and {len(api.diff.changes) - _LINES:,} more: `specseek diff {api.name} {api.source}`"
    used = [f"{each.calls:>6,} calls  {each.operation}: {'; '.join(each.changes[:3])}" for each in api.hurt_operations]
    yield from _section("Operations in use that are hurt", used)
    yield from _section("Near their sunset", [f"{each.operation}: {_due(each)}" for each in api.sunsets])
    if api.health:
        problems = [f"{each.operation}: {each.message}" for each in api.health.problems]
        yield from _section(f"Health {api.health.score:g} of 100. To fix, worst first", problems, most=5)
        yield from [] if problems else [f"  Health {api.health.score:g} of 100."]
    if live := api.live:
        total = len(live.checked) + len(live.unreached)
        yield f"  Live: {len(live.checked)} of {total} reads checked, with {live.requests} requests."
        drift = [
            f"{each.kind}: {each.place} {each.message}"
            + ("" if each.place in each.operations else f" ({_some(each.operations)})")
            for each in live.drift
        ]
        yield from _section("Drift", drift, most=3 * _LINES)
        yield from _section("Not reached", [f"{_some(routes)}: {reason}" for reason, routes in _by_reason(live)])


def _section(title: str, lines: Sequence[str], indent: str = "  ", most: int = _LINES) -> Iterator[str]:
    if lines:
        yield f"{indent}{title}:"
        yield from (f"{indent}  {' '.join(line.splitlines())}" for line in lines[:most])
    if len(lines) > most:
        yield f"{indent}  and {len(lines) - most:,} more, in --json and --report"


def _by_reason(live: LiveCheck) -> list[tuple[str, list[str]]]:
    routes = defaultdict(list)
    for each in live.unreached:
        routes[each.reason].append(each.operation)
    return sorted(routes.items(), key=lambda group: -len(group[1]))


def _some(routes: Sequence[str]) -> str:
    return routes[0] + (f" and {len(routes) - 1} more" if len(routes) > 1 else "")


def _counted(count: int, unit: str) -> str:
    return f"{count:,} {unit}{'' if count == 1 else 's'}"


def _age(seconds: float) -> str:
    units = (("day", 86_400), ("hour", 3600), ("minute", 60))
    return next((f"{_counted(int(seconds // size), unit)} ago" for unit, size in units if seconds >= size), "just now")


def _due(sunset: Sunset) -> str:
    days = _counted(abs(sunset.days_left), "day")
    return f"{sunset.date}, " + (
        "today" if not sunset.days_left else f"in {days}" if sunset.days_left > 0 else f"{days} ago"
    )
