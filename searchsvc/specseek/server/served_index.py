"""The APIs that a service offers. They are indexed in the background, and kept up to date."""

import asyncio
import gc
import logging
import math
import re
import threading
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from specseek.access import Permissions, config_warnings, token_holder
from specseek.errors import SpecseekError, UnavailableError, nearest
from specseek.freshness import SourceStatus, read_statuses, refresh_index
from specseek.index import (
    Failed,
    Index,
    Progress,
    build_index,
    close_segments,
    configured_sources,
    name_sources,
    with_overlays,
)
from specseek.search import Searcher
from specseek.server.background import SharedJob
from specseek.server.calls import OnProgress
from specseek.server.logs import explained, log
from specseek.server.served_phrases import ServedPhrases
from specseek.settings import Config
from specseek.spec import Source

_TICK_SECONDS = 30  # the time between retries, and before the first check of the sources
_CHECK_SECONDS = 5.0
_MANY_APIS = 50
_SWAP_PATIENCE_SECONDS = 2.0


class _Stopped(BaseException):
    """Raised to stop the indexer when the service shuts down."""


class ServedIndex:
    """With no `sources` it offers the whole index, and indexes the config's specs that the index lacks."""

    def __init__(self, sources: Sequence[str], index: Path | None, config: Config) -> None:
        self._given, self._folder, self._config = sources, index, config
        self._stop = threading.Event()
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._keep, name="indexer", daemon=True)
        self._swap = SharedJob(self._take_up, _SWAP_PATIENCE_SECONDS)
        self._phrases: ServedPhrases | None = None
        self._generation = ""
        self._segments: set[str] = set()
        self._damage: SpecseekError | None = None
        self._unindexed: dict[str, Source] = {}
        self._replaced: set[str] = set()  # names that are already indexed, but from another source
        self._named_by = config  # the config that `_unindexed` was computed from
        self._moved: frozenset[str] = frozenset()  # APIs with a new source in the config, until indexing is tried
        self._reviewed: tuple[Config, str] | None = None
        self._stage = "specseek is starting"
        self._seconds_left = 0.0
        self._warm = self._has_apis = False
        self._has_read_ahead = False
        self._settled_at = math.inf
        self.searcher: Searcher | None = None  # set once the names of the APIs are known
        self.failures: dict[str, SpecseekError] = {}  # by API; the key "" has an error that affects all APIs
        self.statuses: dict[str, SourceStatus] = {}  # of the sources that were checked since they were indexed
        self.warnings: list[str] = []  # about restrictions in the config that match nothing

    def start(self) -> None:
        self._thread.start()

    def stop(self, seconds: float = 0) -> bool:
        """Stops the indexer, and returns whether its thread ended within `seconds`."""
        self._stop.set()
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join(seconds)
        return not self._thread.is_alive()

    def follow(self, config: Config) -> None:
        before, self._config = self._config, config
        self._moved |= _with_other_sources(before, config)
        self._wake.set()

    async def follow_phrases(self) -> None:
        if self._phrases and self._warm:
            await self._phrases.catch_up(self._config)

    def coming_in(self, code: str) -> list[str]:
        """The APIs that a script mentions and whose new source in the config is not indexed yet."""
        return [name for name in self._moved if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", code)]

    @property
    def settled(self) -> bool:
        """Whether the first attempt to index each source is over."""
        return time.monotonic() >= self._settled_at

    @property
    def is_indexing(self) -> bool:
        return bool(self._moved) or not self.settled

    @property
    def stale(self) -> set[str]:
        return {name for name, status in self.statuses.items() if status.stale}

    @property
    def absent(self) -> list[str]:
        """The APIs that should be offered, and are not in the index yet."""
        wanted = dict.fromkeys(filter(None, [*self._unindexed, *self.failures]))
        return [name for name in wanted if self.searcher and name not in self.searcher.index.apis]

    async def named(self, patience: float) -> None:
        """Wait up to `patience` seconds until the names of the APIs are known."""
        deadline = time.monotonic() + patience
        while self.searcher is None and not self.settled and time.monotonic() < deadline:
            await asyncio.sleep(0.02)

    def obstacle(self) -> SpecseekError | None:
        """The reason why search does not work yet, or None if it works."""
        if not self.settled:
            left = f", about {math.ceil(self._seconds_left)} s left" if self._seconds_left else ""
            return UnavailableError("not_ready", f"{self._stage}{left}.", "Repeat the call in a few seconds.")
        if self._warm and self._has_apis:
            return self._damage
        nothing = UnavailableError(
            "no_apis", "No API is indexed.", "Run `specseek index SOURCE`; no restart is needed."
        )
        return next(iter(self.failures.values()), nothing)

    async def current(self) -> Searcher | None:
        """The searcher, on the newest generation."""
        # Twice, since a swap that was already in progress may have read the manifest before its latest change.
        for _ in range(2):
            index = self.searcher.index if self.searcher and self._warm else None
            if index and not (index.is_current() and index.generation == self._generation):
                await self._swap.join()
        return self.searcher

    async def wait(self, apis: Sequence[str], patience: float, on_progress: OnProgress | None = None) -> Searcher:
        """Wait for the first indexing, or only for `apis`. If that takes too long, continue with what is indexed."""
        deadline = time.monotonic() + patience
        told_at = 0.0
        while True:
            searcher = await self.current()
            await self.follow_phrases()
            obstacle = self.obstacle()
            if self._moved and (obstacle or self._moved.intersection(apis)) and time.monotonic() < deadline:
                await asyncio.sleep(0.05)
                continue
            if searcher and not obstacle:
                return searcher
            if searcher and self._warm and self._unindexed and not self.settled:
                there = set(searcher.api_names()) - self._replaced
                is_late = time.monotonic() + self._seconds_left >= deadline
                if there and (there.issuperset(apis) if apis else is_late):
                    return searcher
            if obstacle and (self.settled or time.monotonic() >= deadline):
                raise UnavailableError(obstacle.code, obstacle.reason, obstacle.action)
            if obstacle and on_progress and time.monotonic() > told_at + 1:
                told_at = time.monotonic()
                await on_progress(obstacle.reason)
            await asyncio.sleep(0.05)

    def _keep(self) -> None:
        started, checked_at = time.monotonic(), None
        with suppress(_Stopped):
            while not self._stop.is_set():
                self._wake.clear()
                config, now = self._config, time.monotonic()
                interval = config.freshness.interval_seconds or math.inf
                tick = min(interval, _TICK_SECONDS)
                if checked_at is None:  # check sources from the command line before serving them
                    is_due = bool(self._given) or (interval < math.inf and now >= started + tick)
                else:
                    is_due = now >= checked_at + interval
                try:
                    searcher = self._open()
                    self._name_the_moved(config)
                    known = [name for name in searcher.api_names() if name not in self._unindexed]
                    self._index_the_new()
                    self._moved = frozenset() if self._config is config else self._moved
                    if is_due:
                        checked_at = now
                        self._check_sources(known)
                    self._read_statuses()
                    self.failures = {name: error for name, error in self.failures.items() if name}
                except Exception as error:
                    self._fail("", explained(error))
                    self._moved = frozenset()
                self._settled_at = 0
                self._review()
                self._read_ahead()
                self._wake.wait(tick)

    def _open(self) -> Searcher:
        """Runs the start-up steps that have not succeeded yet."""
        if self.searcher is None:
            self._unindexed, offered = self._name_sources()
            self.searcher = Searcher(self._folder, apis=offered, config=self._config)
        if not self._warm:
            self._phrases = ServedPhrases(self.searcher, self._config)
            self.searcher.load_model()
            self._take_up()
            self._warm = True
        return self.searcher

    def _read_ahead(self) -> None:
        """Preloads once, after search already works, so that start-up does not wait for it."""
        if self.searcher and self._warm and self._has_apis and not self._has_read_ahead:
            self._has_read_ahead = True
            with suppress(SpecseekError):  # a search will report the error
                self.searcher.read_ahead(Permissions(self._config, token_holder("", "agent")))  # the usual role

    def _name_the_moved(self, config: Config) -> None:
        """Queues the APIs whose source in the config changed.

        Other APIs stay as they are, even if a command has since removed them or given them another source.
        """
        if config is self._named_by:
            return
        moved = _with_other_sources(self._named_by, config)
        self.failures = {name: error for name, error in self.failures.items() if name not in moved}
        kept = {name: source for name, source in self._unindexed.items() if name not in moved}
        places = tuple(source.location for name, source in configured_sources(config).items() if name in moved)
        new = self._name_sources()[0] if moved else {}
        new = {name: source for name, source in new.items() if name in moved or source.location.startswith(places)}
        self._unindexed = kept | new
        self._named_by = config

    def _review(self) -> None:
        if not self.searcher or self._reviewed == (state := (self._config, self.searcher.index.generation)):
            return
        if not self._reviewed or self._reviewed[0] is not state[0]:
            _log_unknown_names(state[0], {*self.searcher.index.apis, *self.absent})
        self._reviewed = state
        with suppress(SpecseekError):  # a damaged index is reported elsewhere
            before, self.warnings = self.warnings, config_warnings(state[0], self.searcher.index)
            for warning in (warning for warning in self.warnings if warning not in before):
                log("config_warning", logging.WARNING, reason=warning)

    def _name_sources(self) -> tuple[dict[str, Source], list[str] | None]:
        """Returns the sources that are new or differ from the indexed ones, and the names to offer (None: all)."""
        there = Index.open(self._folder).apis
        failed: list[Failed] = []
        named = name_sources(self._given or configured_sources(self._config), self._config, there, failed)
        for failure in failed:
            self._fail(failure.name or failure.source, failure.error)
        # The config may also give overlays to an API whose spec it does not name.
        others = {name: with_overlays(api.source, name, self._config) for name, api in there.items() if not self._given}
        indexed = {name: (record.source.location, record.source.overlays) for name, record in there.items()}
        new = {name: one for name, one in (others | named).items() if indexed.get(name) != (one.location, one.overlays)}
        if not self._given:  # an API from a lock file is served as it was reviewed
            new = {name: source for name, source in new.items() if not (name in there and there[name].lock)}
        self._replaced = new.keys() & there.keys()
        return new, list(named) if self._given else None

    def _index_the_new(self) -> None:
        if not self._unindexed:
            return
        self._stage = "specseek is loading its model and reading its specs"
        report = build_index(
            self._unindexed, self._folder, config=self._config, progress=self._on_progress, unattended=True
        )
        self._take_up()
        for done in report.indexed:
            log("indexed", api=done.name, operations=done.operations)
        for failed in report.failed:
            self._fail(failed.name, failed.error)
        indexed = {done.name for done in report.indexed}
        self.failures = {name: error for name, error in self.failures.items() if name not in indexed}
        self._unindexed = {name: source for name, source in self._unindexed.items() if name not in indexed}

    def _on_progress(self, progress: Progress) -> None:
        if self._stop.is_set():
            raise _Stopped
        self._stage = f"specseek is indexing: {progress.share:.0%} done"
        self._seconds_left = progress.seconds_left or 0.0

    def _fail(self, api: str, error: SpecseekError) -> None:
        if api not in self.failures or self.failures[api].reason != error.reason:
            log("not_indexed", logging.ERROR, api=api, **error.as_dict())
        self.failures = self.failures | {api: error}

    def _check_sources(self, names: list[str]) -> None:
        """Checks the sources for changes. Start-up waits only briefly for this, and then serves the index as it is."""
        if not names:
            return
        self._stage, self._seconds_left = "specseek is checking its specs for changes", 0.0
        self._settled_at = min(self._settled_at, time.monotonic() + (_CHECK_SECONDS if len(names) < _MANY_APIS else 0))
        was_stale = self.stale
        for status in refresh_index(self._folder, self._config, apis=names):
            if status.updated:
                log("indexed", api=status.api)
            elif status.stale and status.api not in was_stale:
                log("stale", logging.WARNING, api=status.api, state=status.state, reason=status.reason)
        self._take_up()

    def _take_up(self) -> None:
        assert self.searcher
        try:
            self.searcher.refresh()
            if (generation := self.searcher.index.generation) != self._generation:
                self._read_statuses()
                self._release_segments(self.searcher.index)
                if self._generation:
                    log("index_swapped", generation=generation)
                    self._wake.set()
            self._has_apis = bool(self.searcher.api_names())
            self._generation, self._damage = generation, None
        except Exception as error:
            self._damage = explained(error)

    def _release_segments(self, index: Index) -> None:
        """Closes replaced segments. Otherwise each would stay in memory until the cache evicts it."""
        before, self._segments = self._segments, {record.segment for record in index.apis.values()}
        if before - self._segments:
            close_segments()
            gc.collect()  # compiled schemas have reference cycles, and each keeps its spec's file mapped

    def _read_statuses(self) -> None:
        if self.searcher:
            self.statuses = {status.api: status for status in read_statuses(self.searcher.index)}


def _with_other_sources(before: Config, after: Config) -> frozenset[str]:
    def source(config: Config, name: str) -> object:
        return (api := config.api(name)).spec, api.spec_auth, api.allow_refs, api.overlays, api.auto_index

    return frozenset(name for name in {*before.apis, *after.apis} if source(before, name) != source(after, name))


def _log_unknown_names(config: Config, known: Collection[str]) -> None:
    """Warns of unknown API names, whose settings have no effect. It is not an error: the API may be indexed later."""
    in_roles = (name for role in config.roles.values() for name in (*(role.apis or ()), *role.auth, *role.pin))
    tables = (name for name, api in config.apis.items() if not api.spec)
    for name in dict.fromkeys([*tables, *in_roles]):
        if name != "*" and name not in known:
            log("unknown_api_in_config", logging.WARNING, api=name, nearest=nearest(name, known))
