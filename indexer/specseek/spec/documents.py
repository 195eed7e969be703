"""The parsed files of one spec. Resolves each `$ref`, and checks that the spec may read its target."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote, urljoin

from specseek.errors import DeniedError, InputError, LimitError, NotFoundError, SpecseekError, UnavailableError
from specseek.settings import expand_home
from specseek.spec.fetching import Fetcher
from specseek.spec.limits import MAX_FILES
from specseek.spec.model import Flaw, Source, SourceFile
from specseek.spec.parsing import parse
from specseek.spec.pointers import LoosePointers, containers, descend, keys_of, pointer_to
from specseek.spec.raw import Raw, is_ref, sequence, table, text
from specseek.spec.sources import SUFFIXES, absolute_path
from specseek.spec.syntax import Parsed
from specseek.spec.urls import is_url, origin_of, shown_location

if TYPE_CHECKING:
    from specseek.spec.overlays import Overlay

OVERLAY_INVALID = "overlay_invalid"  # fails the whole load, while a broken file affects only the refs into it
SCHEMA_SECTIONS = ("/components/schemas/", "/definitions/")
_MAX_HOPS = 20
_PROJECT_MARKERS = ((".git", ".hg", ".svn"), ("pyproject.toml", "package.json", "go.mod", "pom.xml", "Cargo.toml"))
_SCHEMA_NAME = re.compile(r"(?:/?(?:components/schemas|definitions)/)?(.+)")
_SCOPE_KEYWORDS = (b"$id", b"$self", b"$anchor", b"$dynamicAnchor")


class Document(NamedTuple):
    location: str
    base: str  # the base location for its relative refs
    data: Any
    content: bytes
    version: str


class RefTarget(NamedTuple):
    node: Any
    location: str
    pointer: str


class Note(NamedTuple):
    """A flaw in a parsed mapping or list, or at one of its keys. Its line is looked up only when it is reported."""

    message: str
    node: Any
    key: str | int | None = None


class _Scope(NamedTuple):
    """The base of a ref: its file, and the nearest enclosing `$id`, if there is one."""

    document: Document
    identifier: str = ""


class DocumentSet:
    """Reads each file when a ref first points to it. `overlays` is keyed by the file that they change."""

    def __init__(self, source: Source, fetcher: Fetcher, overlays: Mapping[str, Sequence["Overlay"]]) -> None:
        self.source = source
        self.notes: list[Note] = []
        self.unresolved: list[Note] = []  # the message of each is the ref itself
        self.denied: set[str] = set()  # unresolved refs to places that this spec may not read
        self.misspelt: list[Note] = []  # refs that break the standard, and were repaired
        self.files: list[SourceFile] = []
        self.loaded: dict[str, Document] = {}
        self.idle_actions: list[Flaw] = []  # overlay actions that changed nothing
        self._fetcher, self._overlays = fetcher, overlays
        self._failed: dict[str, SpecseekError] = {}
        self._scopes: dict[int, _Scope] = {}  # by id() of a mapping; usually without the root file's
        self._identified: dict[str, RefTarget] = {}  # by `$id` or `$anchor`
        self._targets: dict[tuple[str, str, str], RefTarget | str] = {}
        self._pointers = LoosePointers()
        self._followed: dict[int, tuple[Raw, Raw | None]] = {}
        self._origins = {origin_of(place) for place in (source.location, *source.allow_refs)} - {""}
        self._folders = [] if is_url(source.location) else _reachable_folders(source)
        self.root = self._load(source.location)
        self._root_scope = _Scope(self.root)

    def warn(self, message: str, node: Any, key: str | int | None = None) -> None:
        self.notes.append(Note(message, node, key))

    def follow(self, node: Any) -> Raw | None:
        """The mapping that `node` is or refers to, overridden by the ref's sibling keys. None if there is none."""
        chain: dict[int, Raw] = {}
        while is_ref(node):
            if id(node) in self._followed:
                node = self._followed[id(node)][1]
                break
            if id(node) in chain:
                self.warn(f"The $ref {node['$ref']!r} is part of a cycle of refs.", node)
                self.unresolved.append(Note(node["$ref"], node))
                node = None
                break
            chain[id(node)] = node
            holder, node = node, self._target_node(node)
            if not isinstance(node, dict | bool | None):
                self.warn(f"The $ref {holder['$ref']!r} does not point to a mapping.", holder)
                self.unresolved.append(Note(holder["$ref"], holder))
        found = node if type(node) is dict else None
        for link in reversed(chain.values()):
            if len(link) > 1:
                found = (found or {}) | {key: value for key, value in link.items() if key != "$ref"}
            self._followed[id(link)] = (link, found)
        return found

    def lookup(self, holder: Raw, ref: str) -> RefTarget | None:
        """Resolves a ref that is written in `holder`. A broken ref adds a warning."""
        target = self.find(holder, ref)
        if isinstance(target, str):
            self.warn(f"Cannot resolve the $ref {shown_location(ref)!r}: {target}", holder)
            self.unresolved.append(Note(ref, holder))
            return None
        return target

    def dereference(self, node: Any) -> Any:
        """What `node` is or refers to, without the ref's sibling keys. A broken ref is returned, with no warning."""
        for _ in range(_MAX_HOPS):
            if not (is_ref(node) and isinstance(target := self.find(node, node["$ref"]), RefTarget)):
                break
            node = target.node
        return node

    def peek(self, node: Any) -> Raw:
        """Like `dereference`, for a mapping. It is empty if the ref is broken."""
        node = self.dereference(node)
        return {} if is_ref(node) else table(node)

    def listed(self, node: Any) -> list[Any]:
        """The list that `node` is or refers to."""
        return sequence(self._target_node(node) if is_ref(node) else node)

    def prose(self, node: Any) -> str:
        """The text that `node` is or refers to. It reads only JSON and YAML, so a spec cannot include other files."""
        if not is_ref(node):
            return text(node)
        address = node["$ref"].partition("#")[0]
        return text(self._target_node(node)) if not address or address.lower().endswith(SUFFIXES) else ""

    def _target_node(self, holder: Raw) -> Any:
        target = self.lookup(holder, holder["$ref"])
        return target and target.node

    def find(self, holder: Raw, ref: str) -> RefTarget | str:
        """The target of a ref, or the reason why it cannot be resolved."""
        scope = self._scopes.get(id(holder), self._root_scope)
        key = (scope.document.location, scope.identifier, ref)
        if key not in self._targets:
            try:
                self._targets[key] = self._find(scope, ref)
            except (LimitError, UnavailableError):
                # A temporary outage must not look like a spec that has lost some of its files.
                raise
            except SpecseekError as error:
                if error.code == OVERLAY_INVALID:
                    raise
                self._targets[key] = str(error) if isinstance(error, DeniedError) else error.reason
                if isinstance(error, DeniedError):
                    self.denied.add(ref)
            except ValueError:
                self._targets[key] = "it is not a path or URL."
            is_broken = isinstance(self._targets[key], str) and ref not in self.denied
            if is_broken and (repaired := self._repair_ref(scope, ref)):
                self._targets[key] = repaired
                message = f"The $ref {shown_location(ref)!r} cannot be resolved as it is written"
                self.misspelt.append(Note(f"{message}; it is read as {'#' + repaired.pointer!r}.", holder))
        return self._targets[key]

    def _find(self, scope: _Scope, ref: str) -> RefTarget | str:
        address, _, fragment = ref.strip().partition("#")
        if self._identified:
            resource = join_location(scope.identifier or scope.document.base, address)
            # Some vendors give a schema an `$id`, but still mean `#/components/...` relative to the file.
            if resource in self._identified and (target := self._resolve_fragment(resource, fragment)):
                return target
        document = self._document(join_location(scope.document.base, address)) if address else scope.document
        whole = RefTarget(document.data, document.location, "")
        target = self._resolve_fragment(document.base, fragment, whole)
        return target or f"{shown_location(document.location)} has no such part."

    def _repair_ref(self, scope: _Scope, ref: str) -> RefTarget | None:
        """Retries a broken ref with other escaping, and as a schema's name. None unless exactly one target fits."""
        address, mark, fragment = ref.strip().partition("#")
        document: Document | None = scope.document
        if mark and address:
            with suppress(ValueError):
                document = self.loaded.get(join_location(scope.document.base, address))
        if document is None:
            return None
        places = self._pointers.places(document.data, fragment if mark else address)
        if not places and (name := _SCHEMA_NAME.fullmatch(fragment if mark else address)):
            pointers = (section + name[1] for section in SCHEMA_SECTIONS)
            places = [place for pointer in pointers for place in self._pointers.places(document.data, pointer)]
        if len(places) != 1 or len(places[0]) < 2:
            return None
        return RefTarget(descend(document.data, places[0]), document.location, pointer_to(places[0]))

    def _resolve_fragment(self, resource: str, fragment: str, start: RefTarget | None = None) -> RefTarget | None:
        if fragment and not fragment.startswith("/"):
            return self._identified.get(f"{resource}#{fragment}")
        start = start or self._identified[resource]
        # The standard requires a percent-encoded fragment, but many specs do not encode it.
        for keys in (keys_of(unquote(fragment)), keys_of(fragment)):
            try:
                return RefTarget(descend(start.node, keys), start.location, start.pointer + pointer_to(keys))
            except LookupError:
                continue
        return None

    def _document(self, location: str) -> Document:
        if location == self.root.base:
            return self.root
        if location not in self.loaded and location not in self._failed:
            if not self._may_reach(location):
                reason = f"{shown_location(location)} is outside the folder or origin that this spec may read."
                raise DeniedError("ref_not_allowed", reason, "Allow it with --allow-refs if you trust it.")
            if len(self.files) >= MAX_FILES:
                reason = f"{shown_location(self.root.location)} refers to more than the limit of {MAX_FILES:,} files."
                raise LimitError("spec_too_large", reason, "Bundle it into fewer files.")
            try:
                self._load(location)
            except (NotFoundError, InputError, DeniedError) as error:
                if error.code == OVERLAY_INVALID:
                    raise
                self._failed[location] = error
                if isinstance(error, NotFoundError):
                    self.files.append(SourceFile(location, ""))
        if location in self._failed:
            raise self._failed[location].with_traceback(None)
        return self.loaded[location]

    def _may_reach(self, location: str) -> bool:
        if "://" in location:
            return origin_of(location) in self._origins
        # Looking at a Windows network path already contacts its host, so the drive is compared first.
        path = Path(location)
        drives = {place.drive for place in (Path(self.source.location), *self._folders)}
        return path.drive in drives and any(map(Path(os.path.realpath(path)).is_relative_to, self._folders))

    def _load(self, location: str) -> Document:
        is_root = not self.loaded
        fetched = self._fetcher.get(location, may_reach=is_url if is_root else self._may_reach)
        self.files.append(fetched.file)
        parsed = self._with_overlays(parse(fetched.content, shown_location(location)), location)
        document = self.loaded[location] = Document(
            location, fetched.base, parsed.data, fetched.content, parsed.version
        )
        for mapping, key in parsed.repeated:
            self.warn(f"The key {key!r} is written twice.", mapping, key)
        if b"$ref: #" in fetched.content:
            for node, _ in containers(parsed.data):
                if type(node) is dict and node.get("$ref", "") is None:
                    self.warn("This $ref is empty, since # starts a comment in YAML. Put it in quotes.", node, "$ref")
                    self.unresolved.append(Note("#", node))
        if is_root and is_url(fetched.base):
            self._origins.add(origin_of(fetched.base))
        if not is_root or self._overlays or any(mark in fetched.content for mark in _SCOPE_KEYWORDS):
            self._record_scopes(document)
        return document

    def _with_overlays(self, parsed: Parsed, location: str) -> Parsed:
        if location not in self._overlays or not isinstance(parsed.data, dict | list):
            return parsed

        def version() -> object:
            return table(table(parsed.data).get("info")).get("version")

        before = version()
        for overlay in self._overlays[location]:
            self.files.append(overlay.file)
            self.idle_actions += overlay.apply(parsed.data)
        return parsed if version() == before else parsed._replace(version="")

    def _record_scopes(self, document: Document) -> None:
        scopes = [_Scope(document)]  # by depth
        for node, keys in containers(document.data):
            del scopes[len(keys) + 1 :]
            scope = scopes[-1]
            if type(node) is dict:
                written = node.get("$id" if keys else "$self", node.get("$id"))
                if type(written) is str and (identifier := _identifier(scope, written)):
                    scope = _Scope(document, identifier)
                    self._identified.setdefault(identifier, RefTarget(node, document.location, pointer_to(keys)))
                if type(anchor := node.get("$anchor", node.get("$dynamicAnchor"))) is str:
                    target = RefTarget(node, document.location, pointer_to(keys))
                    self._identified.setdefault(f"{scope.identifier or document.base}#{anchor}", target)
                self._scopes[id(node)] = scope
            scopes.append(scope)


def _identifier(scope: _Scope, written: str) -> str:
    if written.startswith("#"):
        return ""
    try:
        return join_location(scope.identifier or scope.document.base, written.rstrip("#"))
    except ValueError:
        return ""


def join_location(base: str, address: str) -> str:
    """If `base` is a URL, the result is always a URL, so that a remote file cannot refer to a local one."""
    if not address:
        return base
    if "://" in base:
        joined = urljoin(base, address)
        return joined if "://" in joined else f"unknown://{joined}"
    if address.startswith("file:"):
        return absolute_path(address)
    if "://" in address:
        return address
    return os.path.normpath(Path(base, "..", unquote(address).replace("\\", "/")))


def _reachable_folders(source: Source) -> list[Path]:
    folder = Path(os.path.realpath(Path(source.location).parent))
    allowed = [Path(os.path.realpath(place)) for place in source.allow_refs if not is_url(place)]
    return [_project_of(folder), *allowed]


def _project_of(folder: Path) -> Path:
    """The repository or package that contains `folder`, or else `folder`. The home folder never counts as one."""
    home = expand_home("~")
    too_wide = {home, *home.parents}
    around = [place for place in (folder, *folder.parents) if place not in too_wide]
    marked = (place for marks in _PROJECT_MARKERS for place in around if any(os.path.lexists(place / m) for m in marks))
    return next(marked, folder)
