"""Runs `specseek check`: is each spec current, is it good for agents, and does the live API agree?"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from specseek.errors import InputError, UnavailableError
from specseek.freshness import SourceCheck, check_sources, split_ignored
from specseek.health.identifiers import wire_path
from specseek.health.impact import HurtOperation, hurt_operations, hurt_queries
from specseek.health.live import LiveCheck, check_live
from specseek.health.results import ApiCheck, CheckReport, answers, judge_health, judge_live, judge_source
from specseek.health.score import Health, assess
from specseek.index import Index, configured_sources
from specseek.labels import LabelledQuery
from specseek.settings import Config
from specseek.spec import shown_location

# The health score is slow on many operations. Above this number, it is computed only on request.
HEALTH_BY_DEFAULT_UP_TO = 5000
_PROGRESS_SECONDS = 10


class CheckOptions(NamedTuple):
    apis: Sequence[str] = ()
    offline: bool = False
    live: bool = False
    health: bool | None = None  # None: only up to HEALTH_BY_DEFAULT_UP_TO operations
    min_score: float | None = None
    queries: Sequence[LabelledQuery] = ()


def run_check(
    index: Index, config: Config, options: CheckOptions, progress: Callable[[str], None] = lambda _: None
) -> CheckReport:
    """`progress` is called now and then during a long check."""
    _refuse_contradictions(index, options)
    split_ignored([], config.freshness.ignore)  # refuses a bad entry before any request is sent
    notes = list(_config_notes(index, config, options))
    calls = _calls(config, options, notes)
    with_health = _wants_health(index, options, notes)
    apis: list[ApiCheck] = []
    routes, told_at = {}, time.monotonic()
    for source in check_sources(index, config, apis=options.apis, offline=options.offline):
        name = source.status.api
        notes += [f"{name}: {flaw}" for flaw in source.idle_actions]
        if time.monotonic() > told_at + _PROGRESS_SECONDS:
            told_at = time.monotonic()
            progress(f"Checked {len(apis):,} of {len(options.apis or index.apis):,} APIs.")
        try:
            indexed = [" ".join(route) for route in index.routes(name)] if options.queries or name in calls else []
            routes[name] = frozenset(indexed) if source.routes is None else source.routes
            hurt = hurt_operations(calls.get(name, {}), source.diff, indexed)
            removed = _removed(index, source)
            health = assess(index.spec(name), removed) if with_health else None
            live = _live(index, name, config, removed) if options.live else None
        except UnavailableError as error:
            if error.code != "index_damaged":  # the API's status already reports a damaged index
                raise
            hurt, health, live = [], None, None
        apis.append(_api_check(index, source, hurt, health, live, options.min_score))
    notes += [f"{api.name}: {api.reason}" for api in apis if api.state == "unchecked"]
    notes += [
        f"{api.name}: only {len(api.live.checked):,} of {api.live.reads:,} reads could be checked on the live API."
        for api in apis
        if api.live and api.verdicts["live_agrees"] == "partly-checked"
    ]
    queries = hurt_queries(options.queries, routes, index.apis)
    questions = answers(apis, options.min_score, queries if options.queries else None)
    failures = [failure for answer in questions.values() for failure in answer.failures]
    if all(answer.verdict in ("not-checked", "scored") for answer in questions.values()):
        failures.append("No source could be checked offline, and no other check was requested.")
    breaking = sum(api.count("breaking") for api in apis)
    return CheckReport(not failures, failures, notes, time.time(), questions, breaking, apis, queries)


def _refuse_contradictions(index: Index, options: CheckOptions) -> None:
    if not index.apis:
        reason = f"There is no API in the index at {index.folder}."
        raise UnavailableError("no_apis", reason, "Run `specseek index SOURCE` first.")
    if options.offline and options.live:
        raise InputError("usage", "--live calls the API, and --offline forbids that.", "Give only one of them.")
    if options.min_score is not None and options.health is False:
        raise InputError("usage", "--min-score needs the health score.", "Leave out --no-health.")


def _config_notes(index: Index, config: Config, options: CheckOptions) -> Iterator[str]:
    for name, source in configured_sources(config).items():
        if options.apis and name not in options.apis:
            continue
        if name not in index.apis:
            yield f"{name} is in the config but not in the index. Run `specseek index`."
        elif source.location != index.apis[name].source.location:
            where = shown_location(source.location)
            yield f"The config names another source for {name}, {where}, which was not checked. Run `specseek index`."


def _calls(config: Config, options: CheckOptions, notes: list[str]) -> Mapping[str, Mapping[str, int]]:
    from specseek.store import Database, call_counts

    by_api: dict[str, dict[str, int]] = defaultdict(dict)
    if options.offline and Database(config).url.get_backend_name() != "sqlite":
        notes.append("Offline, so the audit log on the database server was not read.")
        return by_api
    try:
        for (api, method, path), count in call_counts(config).items():
            by_api[api][f"{method} {path}"] = count
    except UnavailableError as error:
        notes.append(f"The audit log was not read. {error.reason}")
    return by_api


def _wants_health(index: Index, options: CheckOptions, notes: list[str]) -> bool:
    if options.health is not None or options.min_score is not None:
        return options.health is not False
    count = sum(record.operations for name, record in index.apis.items() if not options.apis or name in options.apis)
    if count > HEALTH_BY_DEFAULT_UP_TO:
        notes.append(f"Health was not scored, because it is slow for {count:,} operations. Add --health or --api.")
    return count <= HEALTH_BY_DEFAULT_UP_TO


def _removed(index: Index, source: SourceCheck) -> frozenset[str]:
    """The indexed operations that the source no longer has. The report gives no advice on them."""
    if source.routes is None:
        return frozenset()
    kept = set(map(wire_path, source.routes))
    return frozenset(route for route in map(" ".join, index.routes(source.status.api)) if wire_path(route) not in kept)


def _live(index: Index, name: str, config: Config, removed: Collection[str]) -> LiveCheck:
    live = asyncio.run(check_live(index, name, config))
    reason = "The source no longer has it."
    return replace(
        live, unreached=[replace(each, reason=reason) if each.operation in removed else each for each in live.unreached]
    )


def _api_check(
    index: Index,
    source: SourceCheck,
    hurt: list[HurtOperation],
    health: Health | None,
    live: LiveCheck | None,
    min_score: float | None,
) -> ApiCheck:
    status = source.status
    record = index.apis[status.api]
    return ApiCheck(
        name=status.api,
        source=status.source,
        state=status.state,
        reason=status.reason,
        operations=record.operations,
        indexed_at=record.indexed_at,
        age_seconds=round(max(time.time() - record.indexed_at, 0)),
        diff=source.diff,
        sunsets=source.sunsets,
        hurt_operations=hurt,
        health=health,
        live=live,
        verdicts={
            "current": judge_source(status.state),
            "good_for_agents": judge_health(health, min_score),
            "live_agrees": judge_live(live),
        },
    )
