"""Loads a source into a self-contained `Spec`."""

import gc
import os
import re
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from msgspec.structs import replace

from specseek.errors import InputError
from specseek.spec.documents import Document, DocumentSet
from specseek.spec.fetching import Fetcher, ReadFile
from specseek.spec.flaws import broken_refs, distinct, placed
from specseek.spec.limits import MAX_WARNINGS
from specseek.spec.model import Flaw, Source, Spec, SpecInfo
from specseek.spec.openapi import OpenApiReader
from specseek.spec.raw import table, text
from specseek.spec.resolver import Schemas
from specseek.spec.sources import as_source, discover
from specseek.spec.structure import structure_notes
from specseek.spec.swagger import SwaggerReader
from specseek.spec.uploads import with_uploads
from specseek.spec.urls import shown_location

if TYPE_CHECKING:
    from specseek.spec.overlays import Overlay

_SUPPORTED = "specseek reads Swagger 2.0 and OpenAPI 3.0 to 3.2."


def load_spec(source: Source | str | os.PathLike[str], *, validate: bool = True, read: ReadFile | None = None) -> Spec:
    """A flaw adds a warning, and affects only its own part. If given, `read(path)` supplies the spec's files."""
    with opened(source, read) as documents:
        dialect = dialect_of(documents.root)
        reader = SwaggerReader(documents) if dialect.startswith("2") else OpenApiReader(documents)
        operations = reader.operations()
        webhooks = tuple(reader.webhooks())
        schemas = Schemas(reader.schemas.named())
        operations = [with_uploads(operation, schemas) for operation in operations]
        security_schemes = reader.security_schemes()
        about = documents.follow(reader.root.get("info")) or {}
        tags = [documents.follow(tag) or {} for tag in documents.listed(reader.root.get("tags"))]
        if validate:
            documents.notes += structure_notes(reader.root, dialect, misplaced_refs=False)
        info = SpecInfo(
            source=replace(documents.source, login=""),
            dialect=dialect,
            title=text(about.get("title")),
            version=documents.root.version or text(about.get("version")),
            description=documents.prose(about.get("description")),
            tags={text(tag["name"]): documents.prose(tag.get("description")) for tag in tags if "name" in tag},
            servers=reader.servers,
            security_schemes=security_schemes,
            files=tuple(documents.files),
            warnings=_warnings(documents),
            webhooks=webhooks,
            broken_refs=broken_refs(documents),
        )
        return Spec(info, operations, schemas)


@contextmanager
def opened(given: Source | str | os.PathLike[str], read: ReadFile | None = None) -> Iterator[DocumentSet]:
    """Opens the files of one spec. It accepts a folder that contains exactly one spec."""
    source, *others = [as_source(given)] if read else discover(given)
    if others:
        reason = f"{as_source(given).location} holds {len(others) + 1} specs, and one is needed here."
        raise InputError("several_specs", reason, f"Name one of them, such as {source.location}.")
    # The garbage collector would scan millions of new objects repeatedly, and find nothing to free.
    collecting = gc.isenabled()
    gc.disable()
    try:
        with closing(Fetcher(source, read)) as fetcher:
            yield DocumentSet(source, fetcher, _overlays_by_file(source, read) if source.overlays else {})
    finally:
        if collecting:
            gc.enable()


def _overlays_by_file(source: Source, read: ReadFile | None) -> dict[str, list["Overlay"]]:
    """An overlay changes the root file, unless its `extends` names another file of this spec."""
    from specseek.spec.bundling import Bundle
    from specseek.spec.overlays import Overlay

    with closing(Fetcher(source)) as fetcher:
        overlays = [Overlay(location, fetcher) for location in source.overlays]
    files: Collection[str] = ()
    if any(overlay.extends not in ("", source.location) for overlay in overlays):
        with opened(replace(source, overlays=()), read) as documents:
            if isinstance(documents.root.data, dict):
                Bundle(documents)  # bundling follows every ref, and so loads every file
            files = set(documents.loaded)
    by_file: dict[str, list[Overlay]] = {}
    for overlay in overlays:
        by_file.setdefault(overlay.extends if overlay.extends in files else source.location, []).append(overlay)
    return by_file


def dialect_of(document: Document) -> str:
    """The value of `openapi` or `swagger`. Raises if the document is not a spec of a supported version."""
    name, root = shown_location(document.location), table(document.data)
    for key, supported in (("openapi", r"3(\.\d.*)?"), ("swagger", r"2(\.0.*)?")):
        if written := text(root.get(key)).strip():
            if not re.fullmatch(supported, written):
                raise InputError("unsupported_version", f"{name} declares `{key}: {written[:40]}`.", _SUPPORTED)
            return written
    if document.data is None:
        cause = "it is empty"
    elif document.content.startswith(b"version https://git-lfs"):
        cause = "it is a Git LFS pointer; run `git lfs pull`"
    elif "asyncapi" in root:
        cause = "it is an AsyncAPI document"
    elif "swaggerVersion" in root:
        cause = "it is Swagger 1"
    elif "_postman_id" in table(root.get("info")):
        cause = "it is a Postman collection"
    else:
        cause = "it has no `openapi` or `swagger` version at its top level"
    raise InputError("not_a_spec", f"{name} is not an OpenAPI spec: {cause}.", _SUPPORTED)


def idle_actions(info: SpecInfo) -> tuple[Flaw, ...]:
    """The warnings about overlay actions that changed nothing."""
    overlays = set(map(shown_location, info.source.overlays))
    return tuple(flaw for flaw in info.warnings if flaw.file in overlays)


def _warnings(documents: DocumentSet) -> tuple[Flaw, ...]:
    notes = distinct(documents.notes)
    flaws = [*documents.idle_actions, *placed(notes[:MAX_WARNINGS], documents)]
    if len(notes) > MAX_WARNINGS:
        message = f"{len(notes) - MAX_WARNINGS:,} more flaws are not listed; `specseek validate` has them all."
        flaws.append(Flaw(message, shown_location(documents.root.location)))
    return tuple(flaws)
