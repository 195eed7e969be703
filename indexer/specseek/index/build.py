"""Adds, updates and removes the APIs of an index."""

import hashlib
import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from specseek.errors import ConflictError, InputError, SpecseekError, UnavailableError
from specseek.index.arrays import Array
from specseek.index.catalog import store_catalog
from specseek.index.derive import KnownVectors, derive, recipe_of
from specseek.index.encoder import Encoder, model_named, open_encoder
from specseek.index.manifest import SEGMENTS, ApiRecord, Manifest, changing, segment_path
from specseek.index.naming import Failed, Sources, configured_sources, name_sources
from specseek.index.progress import Meter, Progress
from specseek.index.segment import Segment, digest_of, spec_arrays, write_segment
from specseek.index.snapshot import Index, IndexPlace, unknown_api
from specseek.settings import Config, SpecAuth, load_config, make_private
from specseek.spec import (
    Flaw,
    Source,
    Spec,
    SpecInfo,
    as_source,
    file_changed,
    load_spec,
    server_origins,
    shown_location,
)

Guard = Callable[[str, Spec, ApiRecord | None], None]
_PUBLISH_EVERY_SECONDS = 20


class Indexed(NamedTuple):
    name: str
    source: str
    operations: int
    embedded: int
    changed: bool
    warnings: tuple[Flaw, ...]


class IndexReport(NamedTuple):
    indexed: list[Indexed]
    failed: list[Failed]


class LockedSpecs(NamedTuple):
    folder: str
    sources: Mapping[str, Source]
    read: Callable[[str, Source], Spec]  # reads an API's spec from the lock instead of its source


def build_index(
    sources: Sources | LockedSpecs = (),
    index: IndexPlace = None,
    *,
    model: str | None = None,
    config: Config | None = None,
    auth: SpecAuth | None = None,
    allow_refs: Iterable[str] = (),
    progress: Callable[[Progress], None] | None = None,
    accept_origins: bool = False,
    guard: Guard | None = None,
    unattended: bool = False,
) -> IndexReport:
    """Adds or updates these APIs, and keeps the rest. The default is every API in the config that is not from a lock.

    A source that cannot be read is listed in the report's `failed`, and the index keeps its old spec. `guard` is called
    with each changed spec first, and may raise to keep the old one. If `unattended`, the index also keeps the last spec
    that a command indexed, so that `check` can report what has changed since.
    """
    config = config or load_config()
    current = Index.open(index)
    report = IndexReport([], [])
    open_source = partial(as_source, auth=auth, allow_refs=tuple(allow_refs))
    locked = {name for name, record in current.apis.items() if record.lock}
    if isinstance(sources, LockedSpecs):
        named, lock = dict(sources.sources), sources
    else:
        given = sources or {name: source for name, source in configured_sources(config).items() if name not in locked}
        named, lock = name_sources(given, config, current.apis, report.failed, open_source), None
        named = {name: source for name, source in named.items() if sources or name not in locked}
    if not (named or report.failed or locked or (model and current.apis)):
        raise InputError("no_sources", "There is nothing to index.", "Give a spec's file, folder or URL.")
    encoder = open_encoder(model_named(model) if model else current.manifest.model)
    writer = _IndexWriter(upgraded(current, encoder, progress, unless=named), encoder, lock, unattended)
    meter = Meter({name: _size_of(source) for name, source in named.items()}, progress)
    try:
        for name, source in named.items():
            meter.start(name)
            try:
                report.indexed.append(writer.update(name, source, meter.advance, accept_origins, guard))
            except _SourceError as failure:
                report.failed.append(Failed(name, shown_location(source.location), failure.error))
            if time.monotonic() > writer.published_at + _PUBLISH_EVERY_SECONDS:
                writer.publish()
        writer.publish(with_catalog=True)
    finally:
        with suppress(OSError):  # do not hide the error that is being raised
            writer.publish()
    return report


def remove_api(name: str, index: IndexPlace = None) -> None:
    current = Index.open(index)
    if name not in current.apis:
        raise unknown_api(name, current.apis)
    with changing(current.folder) as manifest:
        manifest.apis.pop(name, None)
        store_catalog(Index(current.folder, manifest))


def upgraded(
    index: Index, encoder: Encoder, progress: Callable[[Progress], None] | None = None, unless: Iterable[str] = ()
) -> Index:
    """Rebuilds the index for `encoder` and this release, from its stored specs, and publishes it atomically.

    A damaged API is an error, unless it is in `unless`. Those APIs are about to be read from their sources.
    """
    recipe = recipe_of(encoder)
    while index.apis and index.manifest.recipe != recipe:
        writer = _IndexWriter(index, encoder)
        meter = Meter({name: record.operations for name, record in index.apis.items()}, progress)
        records = dict(index.apis)
        for name, record in index.apis.items():
            meter.start(name)
            try:
                spec = index.spec(name)
            except UnavailableError:
                if name in unless:
                    continue
                raise
            segment, _ = writer.store(spec, spec_arrays(spec), meter.advance)
            records[name] = msgspec.structs.replace(record, segment=segment)
        with changing(index.folder) as manifest:
            if manifest.apis == index.apis:  # otherwise another indexer has published meanwhile: retry
                manifest.model, manifest.recipe, manifest.apis = encoder.model, recipe, records
        index = Index.open(index.folder)
    return index


class _SourceError(Exception):
    """Skips one API. Any other error ends the run."""

    def __init__(self, error: SpecseekError) -> None:
        self.error = error


class _IndexWriter:
    def __init__(
        self, index: Index, encoder: Encoder, lock: LockedSpecs | None = None, unattended: bool = False
    ) -> None:
        self._index, self._lock, self._unattended = index, lock, unattended
        self._encoder = encoder
        self._recipe = recipe_of(encoder)
        self._known = KnownVectors()
        self._unpublished: dict[str, ApiRecord] = {}
        self._has_known_vectors = False
        self.published_at = time.monotonic()

    def update(
        self, name: str, source: Source, advance: Callable[[float], None], accept_origins: bool, guard: Guard | None
    ) -> Indexed:
        old = self._index.apis.get(name)
        info = None if accept_origins or self._lock or not old else self._unchanged(old, source)
        if old and info:
            return Indexed(name, shown_location(source.location), old.operations, 0, False, info.warnings)
        self._encoder.warm_up()
        try:
            spec = self._lock.read(name, source) if self._lock else load_spec(source)
            if guard:
                guard(name, spec, old)
        except SpecseekError as error:
            raise _SourceError(error) from None
        arrays = spec_arrays(spec)
        segment, embedded = self.store(spec, arrays, advance, old)
        is_readded = old is None or old.source.location != source.location or accept_origins
        accepted = (old.accepted or old.segment) if old and self._unattended and not is_readded else ""
        record = ApiRecord(
            name=name,
            title=spec.info.title,
            version=spec.info.version,
            operations=len(spec.operations),
            source=spec.info.source,
            indexed_at=time.time(),
            content_hash=hashlib.sha256(" ".join(file.sha256 for file in spec.info.files).encode()).hexdigest(),
            origins=old.origins if old and not is_readded else server_origins(spec),
            segment=segment,
            release=_release(),
            lock=self._lock.folder if self._lock else "",
            accepted="" if accepted == segment else accepted,
        )
        changed = old is None or record != msgspec.structs.replace(old, indexed_at=record.indexed_at)
        if changed:
            self._unpublished[name] = record
        return Indexed(name, shown_location(source.location), record.operations, embedded, changed, spec.info.warnings)

    def store(
        self, spec: Spec, arrays: Mapping[str, Array], advance: Callable[[float], None], old: ApiRecord | None = None
    ) -> tuple[str, int]:
        """A segment's name is a hash of all its inputs, so a segment from an interrupted run can be reused."""
        folder = make_private(make_private(self._index.folder) / SEGMENTS)
        path = folder / f"{hashlib.sha256(f'{digest_of(arrays)}/{self._recipe}'.encode()).hexdigest()[:32]}.safetensors"
        embedded = 0
        if _open_if_intact(path):
            os.utime(path)  # otherwise clean-up might delete it before it is published
        else:
            is_same_recipe = self._index.manifest.recipe == self._recipe
            if self._index.manifest.recipe.startswith(self._encoder.fingerprint) and not self._has_known_vectors:
                self._known.learn(segment_path(self._index.folder, record) for record in self._index.apis.values())
            self._has_known_vectors = True
            before = _open_if_intact(segment_path(self._index.folder, old)) if old and is_same_recipe else None
            derived, embedded = derive(spec, self._encoder, self._known, advance, before)
            write_segment(path, {**arrays, **derived})
        self._known.learn([path])
        return path.name, embedded

    def publish(self, *, with_catalog: bool = False) -> None:
        if self._unpublished:
            with changing(self._index.folder) as manifest:
                self._merge(manifest)
                if with_catalog:
                    store_catalog(Index(self._index.folder, manifest))
            self._unpublished = {}
        elif with_catalog:
            store_catalog(Index.open(self._index.folder))
        self.published_at = time.monotonic()

    def _merge(self, manifest: Manifest) -> None:
        if manifest.apis and manifest.recipe != self._recipe:
            reason = "Another indexer changed the index's encoder meanwhile."
            raise ConflictError("index_changed", reason, "Run the command again.")
        for name, record in self._unpublished.items():
            rival = manifest.apis.get(name)
            if rival and name not in self._index.apis and rival.source.location != record.source.location:
                reason = f"Another indexer gave the name {name!r} to {rival.source.location} meanwhile."
                raise ConflictError("name_collision", reason, "Run the command again.")
        manifest.model, manifest.recipe = self._encoder.model, self._recipe
        manifest.apis = dict(sorted({**manifest.apis, **self._unpublished}.items()))

    def _unchanged(self, record: ApiRecord, source: Source) -> SpecInfo | None:
        """Compares local files by hash, without parsing.

        A spec with warnings is reread: a missing file may exist now.
        """
        if (record.source, record.release) != (source, _release()) or "://" in source.location:
            return None
        if record.lock or record.accepted:  # a new record must clear these
            return None
        with suppress(SpecseekError):
            info = Segment(segment_path(self._index.folder, record), record.name).decode("info", SpecInfo)
            if not info.warnings and not any(file_changed(file, source) for file in info.files):
                return info
        return None


def _open_if_intact(path: Path) -> Segment | None:
    try:
        return Segment(path, "")
    except UnavailableError:
        return None


def _size_of(source: Source) -> int:
    try:
        return Path(source.location).stat().st_size
    except OSError:
        return 100_000


@cache
def _release() -> str:
    from importlib.metadata import version

    return version("specseek")
