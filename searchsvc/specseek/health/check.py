"""The release gate: sources, what their changes hurt, health and the live API, in one report."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec

from specseek.errors import InputError, UnavailableError
from specseek.freshness import Diff, SourceCheck, State, Sunset, check_sources
from specseek.health.impact import HurtOperation, HurtQuery, hurt_operations, hurt_queries
from specseek.health.live import LiveCheck, check_live
from specseek.health.score import Health, assess
from specseek.index import Index, configured_sources
from specseek.labels import LabelledQuery
from specseek.search import Searcher
from specseek.settings import Config
from specseek.spec import shown_location

# Health runs a search for each operation. Past this many it waits to be asked for.
HEALTH_BY_DEFAULT_UP_TO = 5000
_PROGRESS_SECONDS = 10


class CheckOptions(NamedTuple):
    apis: Sequence[str] = ()
    offline: bool = False
    live: bool = False
    health: bool | None = None  # None: where it is quick
    min_score: float | None = None
    queries: Sequence[LabelledQuery] = ()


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


class CheckReport(msgspec.Struct, frozen=True):
    ok: bool
    failures: list[str]
    notes: list[str]  # what could not be checked
    checked_at: float
    apis: list[ApiCheck]
    hurt_queries: list[HurtQuery]


def run_check(
    index: Index, config: Config, options: CheckOptions, progress: Callable[[str], None] = lambda _: None
) -> CheckReport:
    """`progress` hears now and then how far a long check has come."""
    _refuse_contradictions(index, options)
    notes = list(_config_notes(index, config, options))
    calls = _calls(config, options, notes)
    with_health = _wants_health(index, options, notes)
    searcher = _searcher(index, config, options, notes) if with_health else None
    apis: list[ApiCheck] = []
    failures, routes, told_at = [], {}, time.monotonic()
    for source in check_sources(index, config, apis=options.apis, offline=options.offline):
        name = source.status.api
        if time.monotonic() > told_at + _PROGRESS_SECONDS:
            told_at = time.monotonic()
            progress(f"Checked {len(apis):,} of {len(options.apis or index.apis):,} APIs.")
        try:
            indexed = [" ".join(route) for route in index.routes(name)] if options.queries or name in calls else []
            routes[name] = frozenset(indexed) if source.routes is None else source.routes
            hurt = hurt_operations(calls.get(name, {}), source.diff, indexed)
            health = assess(index, name, searcher) if with_health else None
            live = asyncio.run(check_live(index, name, config)) if options.live else None
        except UnavailableError as error:
            if error.code != "index_damaged":  # which its status already says
                raise
            hurt, health, live = [], None, None
        apis.append(_api_check(index, source, hurt, health, live))
        failures += _failures(apis[-1], source.status.stale, options.min_score)
    notes += [f"{api.name}: {api.reason}" for api in apis if api.state == "unchecked"]
    queries = hurt_queries(options.queries, routes, index.apis)
    if lost := sum(query.unanswerable for query in queries):
        failures.append(f"Labelled queries that have lost their answer: {lost}.")
    return CheckReport(not failures, failures, notes, time.time(), apis, queries)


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
        notes.append(f"Health was not scored, as that takes a while for {count:,} operations. Add --health or --api.")
    return count <= HEALTH_BY_DEFAULT_UP_TO


def _searcher(index: Index, config: Config, options: CheckOptions, notes: list[str]) -> Searcher | None:
    searcher = Searcher(index.folder, apis=options.apis or None, config=config)
    try:
        searcher.warm_up()
    except UnavailableError as error:
        if error.code == "index_damaged":
            return searcher
        if options.min_score is not None:  # a score without search would be too high
            raise
        notes.append(f"Health leaves out whether search finds each operation. {error.reason}")
        return None
    return searcher


def _api_check(
    index: Index, source: SourceCheck, hurt: list[HurtOperation], health: Health | None, live: LiveCheck | None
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
    )


def _failures(api: ApiCheck, is_stale: bool, min_score: float | None) -> list[str]:
    failures = []
    if is_stale:
        failures.append(f"{api.name} is stale." if api.state in ("stale", "held") else f"{api.name} is {api.state}.")
    if api.health and min_score is not None and api.health.score < min_score:
        failures.append(f"{api.name} scores {api.health.score:g}, under {min_score:g}.")
    if api.live and api.live.drift:
        failures.append(f"The live {api.name} has drifted from its spec.")
    elif api.live and api.live.unreached and not api.live.checked:
        failures.append(f"No operation of the live {api.name} could be checked.")
    return failures
