"""Compares indexed APIs with their sources. `check_sources` reports the changes, and `refresh_index` indexes them."""

import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from specseek.errors import ConflictError, DeniedError, NotFoundError, SpecseekError, UnavailableError
from specseek.freshness.changes import Diff
from specseek.freshness.compare import diff_specs, say_the_same
from specseek.freshness.formats import summary
from specseek.freshness.lifecycle import Sunset, near_sunsets
from specseek.freshness.statuses import SourceStatus, State, read_statuses, store_statuses
from specseek.index import (
    ApiRecord,
    Index,
    IndexPlace,
    Segment,
    build_index,
    configured_sources,
    segment_path,
    unknown_api,
    with_overlays,
)
from specseek.settings import Config
from specseek.spec import (
    Flaw,
    Operation,
    Source,
    Spec,
    SpecInfo,
    file_changed,
    idle_actions,
    is_url,
    load_spec,
    server_origins,
    shown_location,
)

_AT_ONCE = 8  # sources that are checked in parallel
_HELD = "source_held"


class SourceCheck(NamedTuple):
    status: SourceStatus
    diff: Diff | None = None  # from the spec that was last indexed by a command to the latest that can be read
    sunsets: tuple[Sunset, ...] = ()
    routes: frozenset[str] | None = None  # the source's routes, if it differs from the index
    idle_actions: tuple[Flaw, ...] = ()  # of its overlays


def check_sources(
    index: Index, config: Config, *, apis: Iterable[str] = (), offline: bool = False
) -> Iterator[SourceCheck]:
    """Compares each API with its source by content. The index stays as it is."""
    names = list(dict.fromkeys(apis)) or list(index.apis)
    if missing := [name for name in names if name not in index.apis]:
        raise unknown_api(missing[0], index.apis)
    last = {status.api: status for status in read_statuses(index)}
    statuses = []
    for look in _looks(index, config, names, offline):
        check = _examined(look, index, config, offline)
        if check.status.state == "unchecked" and (known := last.get(look.record.name)) and known.stale:
            check = check._replace(status=known)
        if look.record.accepted and check.diff is None:
            check = _with_unreviewed_change(check, look.record, index, config)
        # Do not store "unreachable" for an API from a lock: services never check it again, so the state would stay.
        if not (look.record.lock and check.status.state == "unreachable"):
            statuses.append(check.status)
        yield check
    store_statuses(index.folder, statuses)


def refresh_index(index: IndexPlace, config: Config, *, apis: Iterable[str] | None = None) -> list[SourceStatus]:
    """Indexes each changed source again. If one is down, broken or suspicious, the last good index stays.

    An API that came from a lock is left as it was reviewed, and its source is not fetched.
    """
    before = Index.open(index)
    names = list(before.apis) if apis is None else [name for name in apis if name in before.apis]
    names = [name for name in names if not before.apis[name].lock]
    looks = {look.record.name: look for look in _looks(before, config, names, offline=False)}
    statuses = {name: look.status for name, look in looks.items()}
    changed = {name: look.source for name, look in looks.items() if look.status.state == "stale"}

    def guard(name: str, spec: Spec, record: ApiRecord | None) -> None:
        if record is None or record.lock or record.source.location != changed[name].location:
            raise ConflictError(_HELD, "It was removed or replaced meanwhile.", "")
        if reason := _objection(before.spec(name), spec, record, config):
            raise ConflictError(_HELD, reason, "")

    if changed:
        try:
            report = build_index(changed, before.folder, config=config, guard=guard, unattended=True)
        except (SpecseekError, OSError) as error:
            statuses |= {name: looks[name].found("stale", f"Indexing it again failed: {error}") for name in changed}
        else:
            after = Index.open(index).apis
            statuses |= {each.name: looks[each.name].failed(each.error) for each in report.failed}
            for each in report.indexed:
                fresh = looks[each.name].found("fresh", "")
                indexed_at = after.get(each.name, before.apis[each.name]).indexed_at
                statuses[each.name] = replace(fresh, indexed_at=indexed_at, updated=each.changed)
    if statuses:
        store_statuses(before.folder, list(statuses.values()))
    return list(statuses.values())


class _Look(NamedTuple):
    """Compares one API's files with their hashes. Here, stale means only that the bytes differ."""

    record: ApiRecord
    source: Source
    status: SourceStatus
    has_urls: bool = False

    def found(self, state: State, reason: str) -> SourceStatus:
        return replace(self.status, state=state, reason=reason)

    def failed(self, error: SpecseekError) -> SourceStatus:
        is_away = isinstance(error, UnavailableError | NotFoundError | DeniedError)
        return self.found("held" if error.code == _HELD else "unreachable" if is_away else "broken", str(error).strip())


def _looks(index: Index, config: Config, names: list[str], offline: bool) -> Iterator[_Look]:
    configured = configured_sources(config, every=True)

    def look(name: str) -> _Look:
        record = index.apis[name]
        # The config may have a login for the same source, which the index does not store.
        is_same_place = name in configured and configured[name].location == record.source.location
        source = configured[name] if is_same_place else with_overlays(record.source, name, config)
        source = record.source if record.lock and name not in config.apis else source  # with the lock's overlays
        status = SourceStatus(name, shown_location(source.location), "fresh", "", time.time(), record.indexed_at)
        return _compare_files(_Look(record, source, status), index, offline)

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        yield from pool.map(look, names)


def _segment(index: Index, record: ApiRecord) -> Segment:
    """Not `index.segment`: opening thousands would evict the segments in use from its cache."""
    return Segment(segment_path(index.folder, record), record.name)


def _compare_files(look: _Look, index: Index, offline: bool) -> _Look:
    try:
        files = _segment(index, look.record).decode("info", SpecInfo).files
    except UnavailableError as error:
        return look._replace(status=look.found("broken", str(error)))
    skipped = [file for file in files if offline and is_url(file.location)]
    look = look._replace(has_urls=bool(skipped) or (offline and any(map(is_url, look.source.overlays))))
    if look.source.overlays != look.record.source.overlays:
        return look._replace(status=look.found("stale", "The config names other overlays."))
    try:
        if any(file_changed(file, look.source) for file in files if not (offline and is_url(file.location))):
            return look._replace(status=look.found("stale", "Its files have changed."))
    except SpecseekError as error:
        return look._replace(status=look.failed(error))
    if skipped:
        more = f" and {len(skipped) - 1} more" if len(skipped) > 1 else ""
        reason = f"Offline, so {shown_location(skipped[0].location)}{more} could not be checked."
        return look._replace(status=look.found("unchecked", reason))
    return look


def _examined(look: _Look, index: Index, config: Config, offline: bool) -> SourceCheck:
    if look.status.state == "broken":
        return SourceCheck(look.status)
    segment = _segment(index, look.record)
    days = config.freshness.sunset_days
    deprecated = (segment.spec.operations[at] for at, card in enumerate(segment.cards) if card.deprecated)
    check = SourceCheck(look.status, sunsets=_sunsets(deprecated, days), idle_actions=idle_actions(segment.spec.info))
    if look.status.state != "stale":
        return check
    if look.has_urls:
        return check._replace(status=look.found("stale", "Its files have changed. Offline, so there is no diff."))
    local = tuple(place for place in look.source.allow_refs if not (offline and is_url(place)))
    try:
        new = load_spec(replace(look.source, allow_refs=local))
    except SpecseekError as error:
        return check._replace(status=look.failed(error))
    diff, check = diff_specs(segment.spec, new), check._replace(idle_actions=idle_actions(new.info))
    if not look.record.lock and (reason := _objection(segment.spec, new, look.record, config)):
        status = look.found("held", reason)
    elif diff.changes or not say_the_same(segment.spec, new):
        what = summary(diff) if diff.changes else "only its texts or examples differ."
        status = look.found("stale", f"Its source has changed: {what} Run {_renewal(look.record)}.")
    else:
        return check._replace(status=look.found("fresh", "Its files have changed, but the content is equivalent."))
    routes = frozenset(operation.route for operation in new.operations)
    if accepted := _accepted_spec(index, look.record):
        diff = diff_specs(accepted, new)
    diff = diff.ignoring(config.freshness.ignore)
    return check._replace(status=status, diff=diff, sunsets=_sunsets(new.operations, days), routes=routes)


def _accepted_spec(index: Index, record: ApiRecord) -> Spec | None:
    with suppress(UnavailableError):
        return _segment(index, replace(record, segment=record.accepted)).spec if record.accepted else None
    return None


def _with_unreviewed_change(check: SourceCheck, record: ApiRecord, index: Index, config: Config) -> SourceCheck:
    """A service has indexed the change automatically, but nobody has reviewed it yet."""
    if check.status.state == "broken":
        return check
    if accepted := _accepted_spec(index, record):
        diff = diff_specs(accepted, _segment(index, record).spec).ignoring(config.freshness.ignore)
        if not (diff.changes or diff.ignored):
            return check
        check, what, hurts = check._replace(diff=diff), summary(diff), bool(diff.at_least("warning"))
    else:
        what, hurts = "the spec before it is missing or damaged, so there is no diff.", True
    reason = f"A service has indexed a change automatically: {what} `specseek index {record.name}` accepts it."
    state = "unreviewed" if hurts and not check.status.stale else check.status.state
    return check._replace(status=replace(check.status, state=state, reason=f"{check.status.reason} {reason}".strip()))


def _renewal(record: ApiRecord) -> str:
    if record.lock:
        return f"`specseek lock {record.lock}`, and then `specseek index --lock` with that folder"
    return f"`specseek index {record.name}`"


def _objection(old: Spec, new: Spec, record: ApiRecord, config: Config) -> str:
    """The reason, if any, why a service must not index `new` automatically."""
    command = f"If that is right, run `specseek index {record.name}"
    if len(new.operations) * 2 < record.operations:
        return f"Its source went from {record.operations} operations to {len(new.operations)}. {command}`."
    missing = {file.location for file in new.info.files if not file.sha256}
    if lost := sorted(missing - {file.location for file in old.info.files if not file.sha256}):
        return f"Its source refers to {shown_location(lost[0])}, which is missing. {command}`."
    moved = [origin for origin in server_origins(new) if origin not in record.origins]
    if moved and not config.api(record.name).base_url:
        return f"Its source names a new server origin: {', '.join(moved)}. {command} --accept-origins`."
    return ""


def _sunsets(operations: Iterable[Operation], days: int) -> tuple[Sunset, ...]:
    return near_sunsets(((each.route, each) for each in operations), days)
