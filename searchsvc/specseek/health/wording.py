"""The wording and the sort order that the text report and the HTML report share."""

from collections import defaultdict
from collections.abc import Sequence

from specseek.freshness import Sunset
from specseek.health.live import LiveCheck
from specseek.health.results import ApiCheck, CheckReport, QuestionId, Verdict
from specseek.health.score import Health

VERDICTS: dict[Verdict, str] = {
    "passed": "Yes",
    "failed": "No",
    "partly-checked": "Partly checked",
    "not-checked": "Not checked",
    "scored": "Scored",
}
_HINTS: dict[tuple[QuestionId, Verdict], str] = {
    ("good_for_agents", "scored"): "Add --min-score to fail on a low score.",
    ("live_agrees", "not-checked"): "--live calls the API's reads.",
}


def verdict_word(report: CheckReport, question: QuestionId) -> str:
    """If a source or an API could not be reached, the check fails, but it does not answer "No"."""
    failed = [api for api in report.apis if api.verdicts[question] == "failed"]
    is_unknown = {
        "current": all(api.state in ("unreachable", "broken") for api in failed),
        "good_for_agents": False,
        "live_agrees": not any(api.live and api.live.drift for api in failed),
    }
    return "Could not tell" if failed and is_unknown[question] else VERDICTS[report.questions[question].verdict]


def remark(report: CheckReport, question: QuestionId) -> str:
    if question == "current":
        return breaking_summary(report)
    lives = [api.live for api in report.apis if api.live and question == "live_agrees"]
    if count := sum(len(live.drift) for live in lives):
        return f"{counted(count, 'difference')}."
    if reads := sum(live.reads for live in lives):
        return f"{sum(len(live.checked) for live in lives):,} of {counted(reads, 'read')} checked."
    return _HINTS.get((question, report.questions[question].verdict), "")


def breaking_summary(report: CheckReport) -> str:
    apis = sum(bool(api.count("breaking")) for api in report.apis)
    return f"{counted(report.breaking_changes, 'breaking change')} in {counted(apis, 'API')}." if apis else ""


def worst_first(apis: Sequence[ApiCheck], question: QuestionId) -> list[ApiCheck]:
    """The APIs that have a result for this question."""
    if question == "current":
        return sorted(apis, key=lambda api: (-api.count("breaking"), api.verdicts[question] != "failed"))
    if question == "good_for_agents":
        scores = {api.name: api.health.score for api in apis if api.health}
        return sorted((api for api in apis if api.health), key=lambda api: scores[api.name])
    return sorted((api for api in apis if api.live), key=lambda api: api.verdicts[question] != "failed")


def is_plainly_fresh(api: ApiCheck) -> bool:
    return api.state == "fresh" and not (api.reason or api.sunsets or api.hurt_operations)


def outlook(health: Health) -> str:
    if health.score < health.best_score:
        return f"With its problems fixed, an API of this size scores {health.best_score:g}."
    return "That is the best for an API of this size."


def reach(live: LiveCheck) -> str:
    total = counted(live.reads, "read")
    ignored = f" {counted(len(live.ignored), 'difference')} ignored." if live.ignored else ""
    return f"{len(live.checked):,} of {total} checked, with {counted(live.requests, 'request')}.{ignored}"


def by_reason(live: LiveCheck) -> list[tuple[str, list[str]]]:
    routes = defaultdict(list)
    for each in live.unreached:
        routes[each.reason].append(each.operation)
    return sorted(routes.items(), key=lambda group: -len(group[1]))


def counted(count: int, unit: str) -> str:
    return f"{count:,} {unit}{'' if count == 1 else 's'}"


def age(seconds: float) -> str:
    units = (("day", 86_400), ("hour", 3600), ("minute", 60))
    return next((f"{counted(int(seconds // size), unit)} ago" for unit, size in units if seconds >= size), "just now")


def due(sunset: Sunset) -> str:
    days = counted(abs(sunset.days_left), "day")
    return f"{sunset.date}, " + (
        "today" if not sunset.days_left else f"in {days}" if sunset.days_left > 0 else f"{days} ago"
    )
