"""What a check found, and its verdict on each of the three questions."""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

from specseek.freshness import Diff, Level, State, Sunset
from specseek.health.impact import HurtOperation, HurtQuery
from specseek.health.live import LiveCheck
from specseek.health.score import Health

QuestionId = Literal["current", "good_for_agents", "live_agrees"]
Verdict = Literal["passed", "failed", "partly-checked", "not-checked", "scored"]  # scored: no minimum was set

_ENOUGH_REACH = 0.8  # the share of an API's reads that must be checked for a plain "yes"

QUESTIONS: dict[QuestionId, str] = {
    "current": "Is the spec current?",
    "good_for_agents": "Is the spec good for agents?",
    "live_agrees": "Does the live API agree?",
}


class ApiCheck(msgspec.Struct, frozen=True):
    name: str
    source: str
    state: State
    reason: str
    operations: int
    indexed_at: float
    age_seconds: float
    diff: Diff | None
    sunsets: tuple[Sunset, ...]
    hurt_operations: list[HurtOperation]
    health: Health | None
    live: LiveCheck | None
    verdicts: dict[QuestionId, Verdict]

    def count(self, level: Level) -> int:
        return self.diff.counts()[level] if self.diff else 0


class Answer(msgspec.Struct, frozen=True):
    """The answer to one question, for all the APIs together."""

    question: str
    verdict: Verdict
    failures: list[str]


class CheckReport(msgspec.Struct, frozen=True):
    ok: bool
    failures: list[str]
    notes: list[str]  # what could not be checked
    checked_at: float
    questions: dict[QuestionId, Answer]
    breaking_changes: int
    apis: list[ApiCheck]
    hurt_queries: list[HurtQuery]


def judge_source(state: State) -> Verdict:
    return "passed" if state == "fresh" else "not-checked" if state == "unchecked" else "failed"


def judge_health(health: Health | None, min_score: float | None) -> Verdict:
    if health is None:
        return "not-checked"
    return "scored" if min_score is None else "passed" if health.score >= min_score else "failed"


def judge_live(live: LiveCheck | None) -> Verdict:
    if live is None or not live.reads:
        return "not-checked"
    if live.drift or not live.checked:
        return "failed"
    return "passed" if len(live.checked) / live.reads >= _ENOUGH_REACH else "partly-checked"


def answers(
    apis: Sequence[ApiCheck], min_score: float | None, queries: Sequence[HurtQuery] | None
) -> dict[QuestionId, Answer]:
    """`queries` is None if no labelled queries were given."""
    found = {}
    for name, question in QUESTIONS.items():
        verdicts = {api.verdicts[name] for api in apis}
        failures = list(_failures(name, [api for api in apis if api.verdicts[name] == "failed"], min_score))
        if name == "good_for_agents" and queries is not None:
            verdicts = {"passed"} if min_score is None else verdicts
            if lost := sum(query.unanswerable for query in queries):
                failures.append(f"Labelled queries that have lost their answer: {lost}.")
        verdict: Verdict = "failed" if failures else verdicts.pop() if len(verdicts) == 1 else "partly-checked"
        found[name] = Answer(question, verdict, failures)
    return found


def _failures(question: QuestionId, failed: Sequence[ApiCheck], min_score: float | None) -> Iterator[str]:
    for api in failed:
        if question == "current":
            yield f"{api.name} is {'stale' if api.state == 'held' else api.state}."
        elif question == "good_for_agents" and api.health:
            yield f"{api.name} scores {api.health.score:g}, under {min_score:g}."
        elif api.live and api.live.drift:
            yield f"The live {api.name} has drifted from its spec."
        else:
            yield f"No operation of the live {api.name} could be checked."
