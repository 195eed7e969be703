"""Adds, updates and removes the specs in a lock."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from msgspec.structs import replace

from specseek.errors import InputError, SpecseekError, UnavailableError
from specseek.index import Failed, configured_sources, name_sources
from specseek.lock.entries import entry_of
from specseek.lock.folder import Lock, write_if_changed
from specseek.lock.places import current_sources, moved_sources, refuse_incomplete
from specseek.lock.spec_file import as_text, contents_of
from specseek.settings import Config, SpecAuth, load_config
from specseek.spec import Flaw, Source, as_source, is_url, load_spec, shown_location, spec_secret

_SECRET_PARAMETER = re.compile(r"token|key|secret|sig|pass|auth|code", re.IGNORECASE)
_SHORTEST_TELLING_SECRET = 12  # a shorter secret, such as `password`, may be an ordinary word in the spec


class Locked(NamedTuple):
    name: str
    source: str
    operations: int
    changed: bool
    warnings: tuple[Flaw, ...]


class LockReport(NamedTuple):
    locked: list[Locked]
    removed: list[str]
    failed: list[Failed]


class _Known(NamedTuple):
    source: Source


def write_lock(
    folder: str | os.PathLike[str],
    sources: Sequence[str] = (),
    *,
    config: Config | None = None,
    auth: SpecAuth | None = None,
    allow_refs: Iterable[str] = (),
    remove: Sequence[str] = (),
) -> LockReport:
    """Adds or updates these APIs, and keeps the rest.

    Without `sources` and `remove`, it updates every API in the lock and the config. A source that cannot be read is
    listed in the report's `failed`, and its old record stays.
    """
    lock, config = Lock(folder, may_be_empty=True), config or load_config()
    report = LockReport([], lock.names(remove) if remove else [], [])
    for name in report.removed:
        del lock.entries[name]
    named = _named(lock, sources, config, report.failed, auth, tuple(allow_refs)) if sources or not remove else {}
    if not (named or report.failed or remove):
        raise InputError("no_sources", "There is nothing to lock.", "Run `specseek lock DIR NAME=SOURCE`.")
    _refuse_twins([*lock.entries, *named])
    try:
        for name, source in named.items():
            try:
                report.locked.append(_record(lock, name, source))
            except SpecseekError as error:
                report.failed.append(Failed(name, shown_location(source.location), error))
    finally:
        if report.locked or report.removed:
            lock.save()
    for name in set(report.removed) - set(lock.entries):
        lock.file(name).unlink(missing_ok=True)
    return report


def _named(
    lock: Lock,
    given: Sequence[str],
    config: Config,
    failed: list[Failed],
    auth: SpecAuth | None,
    allow_refs: tuple[str, ...],
) -> Mapping[str, Source]:
    current, moved = current_sources(lock, config), moved_sources(lock, config)
    names = [text for text in given if text in current and not Path(text).is_file()] if given else list(current)
    others: Sequence[str] | Mapping[str, Source] = [text for text in given if text not in names]
    if not given:
        others = {name: source for name, source in configured_sources(config).items() if name not in current}
    known = {name: _Known(source) for name, source in current.items()}
    open_source = partial(as_source, auth=auth, allow_refs=allow_refs)
    named = {name: open_source(current[name]) for name in names}
    named |= name_sources({name: moved[name] for name in names if name in moved}, config, known, failed)
    for name, source in name_sources(others, config, known, failed, open_source).items():
        # The lock's overlays stay, unless the config has a table for this API.
        keeps_overlays = name in current and name not in config.apis
        named[name] = replace(source, overlays=current[name].overlays) if keeps_overlays else source
    return named


def _refuse_twins(names: Iterable[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.setdefault(name.casefold(), name)) != name:
            reason = f"{other!r} and {name!r} would share one file on Windows and macOS."
            raise InputError("name_collision", reason, "Give names that differ in more than their letter case.")


def _record(lock: Lock, name: str, source: Source) -> Locked:
    refuse_incomplete(source)
    spec, before = load_spec(source, validate=False), None
    with suppress(UnavailableError):  # a file that is new or damaged is written again
        before = lock.contents(name)
    text = as_text(contents_of(spec, lock.folder, before))
    if any(len(secret) >= _SHORTEST_TELLING_SECRET and secret in text for secret in _secrets(source)):
        reason = f"{shown_location(source.location)} contains the secret that was used to fetch it."
        raise InputError(
            "secret_given", reason, "A lock is meant to be committed, so remove that part with an overlay."
        )
    changed = write_if_changed(lock.file(name), text)
    lock.entries[name] = entry_of(source, lock.folder)
    # Only a URL needs a new date each time. For an unchanged local file, that would be a needless commit.
    if changed or name not in lock.dates or any(is_url(file.location) for file in spec.info.files):
        lock.dates[name] = datetime.now(UTC).replace(microsecond=0)
    return Locked(name, shown_location(source.location), len(spec.operations), changed, spec.info.warnings)


def _secrets(source: Source) -> list[str]:
    query = parse_qsl(urlsplit(source.location).query) if is_url(source.location) else []
    return [
        *map(unquote, source.login.split(":", 1)[-1:]),
        *(spec_secret(source.auth).split()[-1:] if source.auth and is_url(source.location) else ()),
        *(value for name, value in query if _SECRET_PARAMETER.search(name)),
    ]
