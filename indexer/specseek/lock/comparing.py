"""Compares each source with the lock. Files are compared by hash first, and parsed only if they differ."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from specseek.errors import DeniedError, NotFoundError, SpecseekError, UnavailableError
from specseek.freshness import Diff, Sunset, diff_specs, near_sunsets, say_the_same, unresolved_ref
from specseek.lock.entries import entry_of, file_hashes, real_place
from specseek.lock.folder import DATES, Lock
from specseek.lock.places import current_sources, refuse_incomplete
from specseek.lock.spec_file import Outline, portable
from specseek.settings import Config
from specseek.spec import MAX_BYTES, Source, SourceFile, Spec, as_source, file_changed, is_url, load_spec, origin_of

LockState = Literal["unchanged", "changed", "recent", "outdated", "unchecked", "unreachable", "broken"]

_AT_ONCE = 8  # URLs that are fetched in parallel
_CLOCK_SLACK = timedelta(days=1)


class Comparison(NamedTuple):
    name: str
    source: Source
    state: LockState
    reason: str = ""
    routes: Sequence[str] = ()  # in the lock
    sunsets: tuple[Sunset, ...] = ()
    diff: Diff | None = None  # from the lock to the source. None: the two could not be compared
    specs: tuple[Spec, Spec] | None = None  # the locked spec and the current one, if they differ


def compare_with_lock(
    lock: Lock,
    config: Config,
    *,
    apis: Sequence[str] = (),
    sources: Mapping[str, str] | None = None,
    offline: bool = False,
    max_age: timedelta | None = None,
) -> Iterator[Comparison]:
    """`sources` override those in the lock. Nothing is written."""
    current = current_sources(lock, config)
    if sources:
        current |= {name: _in_place_of(current[name], as_source(sources[name])) for name in lock.names(sources)}
    comparer = _Comparer(lock, config, offline, max_age)
    names = lock.names(apis)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        urls = [name for name in names if is_url(current[name].location) and not offline]
        asked = {name: pool.submit(comparer.by_hash, name, current[name]) for name in urls}
        for name in names:
            found = asked.pop(name).result() if name in asked else comparer.by_hash(name, current[name])
            yield comparer.by_content(found) if found.state == "changed" and not found.reason else found


def _in_place_of(locked: Source, given: Source) -> Source:
    """The lock's auth header is sent only to the origin that the lock names."""
    auth = locked.auth if origin_of(given.location) == origin_of(locked.location) else None
    return replace(locked, location=given.location, login=given.login, auth=auth)


class _Comparer:
    def __init__(self, lock: Lock, config: Config, offline: bool, max_age: timedelta | None) -> None:
        self._lock, self._settings, self._offline, self._max_age = lock, config.freshness, offline, max_age

    def by_hash(self, name: str, source: Source) -> Comparison:
        """The state `changed` without a reason means that the hashes differ, and the content must be compared."""
        try:
            outline = self._lock.outline(name)
        except SpecseekError as error:
            return Comparison(name, source, "broken", str(error))
        sunsets = near_sunsets(outline.operations.items(), self._settings.sunset_days)
        found = Comparison(name, source, "changed", routes=list(outline.operations), sunsets=sunsets)
        is_read_alike = replace(entry_of(source, self._lock.folder), auth=None) == outline.read_from
        remote = [place for place in outline.files if is_url(place)]
        is_same = is_read_alike and not any(
            self._differs(*file) for file in outline.files.items() if not is_url(file[0])
        )
        has_remote_refs = bool(remote) and not is_url(outline.read_from.source)
        if self._offline and (has_remote_refs or any(map(is_url, (source.location, *source.overlays)))):
            reason = "Its local files or its settings have changed, and offline the rest cannot be fetched for a diff."
            return self._by_dates(found, outline) if is_same else found._replace(reason=reason)
        try:
            refuse_incomplete(source)
            if is_same and remote:
                # A spec of several remote files is loaded in full, since a redirect may change where its refs point.
                root = SourceFile(source.location, outline.files[remote[0]])
                is_same = len(remote) == 1 and is_url(source.location) and not file_changed(root, source)
        except SpecseekError as error:
            return _failed(found, error)
        return found._replace(state="unchanged", diff=self._unread(outline)) if is_same else found

    def by_content(self, found: Comparison) -> Comparison:
        source = found.source
        allowed = tuple(place for place in source.allow_refs if not (self._offline and is_url(place)))
        try:
            new = portable(load_spec(replace(source, allow_refs=allowed), validate=False))
            old = self._lock.spec(found.name)
        except SpecseekError as error:
            return _failed(found, error)
        diff = diff_specs(old, new)
        sunsets = near_sunsets(((each.route, each) for each in new.operations), self._settings.sunset_days)
        found = found._replace(diff=diff.ignoring(self._settings.ignore), sunsets=sunsets)
        if any(change.operations for change in diff.changes):
            return found._replace(specs=(old, new))
        if say_the_same(old, new):
            return found._replace(state="unchanged")
        return found._replace(reason="Only its texts, names or examples differ.", specs=(old, new))

    def _differs(self, place: str, sha256: str) -> bool:
        path = Path(real_place(place, self._lock.folder))
        try:
            return path.stat().st_size > MAX_BYTES or not path.is_file() or sha256 not in file_hashes(path)
        except (OSError, ValueError) as error:  # loading the spec reports the cause
            return bool(sha256) or not isinstance(error, FileNotFoundError | NotADirectoryError)

    def _unread(self, outline: Outline) -> Diff:
        """A file that the spec may not read has no hash, so we cannot know that it is unchanged."""
        changes = [unresolved_ref(ref, True) for ref, is_denied in outline.info.broken_refs.items() if is_denied]
        return Diff(changes).ignoring(self._settings.ignore)

    def _by_dates(self, found: Comparison, outline: Outline) -> Comparison:
        now, locked_at = datetime.now(UTC), self._lock.dates.get(found.name)
        if locked_at is None or locked_at > now + _CLOCK_SLACK:
            reason = f"Offline, and {DATES} has no usable date for it. Run `specseek lock` with a network."
            return found._replace(state="unchecked", reason=reason)
        age = f"It was locked on {locked_at.date()}, {_span(now - locked_at)} ago"
        # A sunset date that had already passed when the spec was fetched does not show that anything changed since.
        if passed := [each for each in found.sunsets if each.days_left <= 0 and each.date > locked_at.date()]:
            reason = f"{age}. Since then the sunset of {passed[0].operation} has come, on {passed[0].date}."
            return found._replace(state="outdated", reason=reason)
        if self._max_age is None:
            return found._replace(state="unchecked", reason=f"{age}. To check it offline, give --max-age.")
        if now - locked_at > self._max_age:
            return found._replace(state="outdated", reason=f"{age}, and --max-age is {_span(self._max_age)}.")
        return found._replace(state="recent", reason=f"{age}. Offline, so only its dates were checked.")


def _failed(found: Comparison, error: SpecseekError) -> Comparison:
    is_away = isinstance(error, UnavailableError | NotFoundError | DeniedError) and error.code != "lock_damaged"
    return found._replace(state="unreachable" if is_away else "broken", reason=str(error))


def _span(span: timedelta) -> str:
    seconds = max(0, int(span.total_seconds()))
    units = (("day", 86_400), ("hour", 3600), ("minute", 60))
    unit, count = next(((unit, seconds // size) for unit, size in units if seconds >= size), ("second", seconds))
    return f"{count} {unit}{'s' * (count != 1)}"
