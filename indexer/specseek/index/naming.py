"""Turns the user's arguments into a unique name and a source for each API."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Protocol
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from specseek.errors import InputError, SpecseekError
from specseek.settings import Config
from specseek.spec import Source, as_source, discover, load_spec, shown_location

Given = str | os.PathLike[str] | Source
Sources = Given | Iterable[Given] | Mapping[str, Given]

_NAME = re.compile(r"\w[\w.-]{0,149}")
_WORD = re.compile(r"[^\W_]+")
_EXTENSION = re.compile(r"\.(?:json|ya?ml|txt)$", re.IGNORECASE)
_VERSION = re.compile(r"(?<![^\W_])(?:v\d+(?:\.\d+)*[a-z\d]*|\d+(?:\.\d+)+|\d{4}-\d\d(?:-\d\d)?)(?![^\W_])")
_DOMAIN_ENDING = re.compile(r"\.(?:com|org|net|io|co|dev|local|cloud|app|ai|gov|edu|[a-z]{2})(?=[./]|$)")
_GENERIC = re.compile(
    r"(?:openapi|swagger|oas|spec)\d*|apis?|specs|specification|docs?|documentation|index|schema|rest|public|www|"
    r"bundled?|latest|main|root|json|ya?ml"
)


class Failed(NamedTuple):
    name: str
    source: str
    error: SpecseekError


class HasSource(Protocol):
    @property
    def source(self) -> Source: ...


class _NameRequest(NamedTuple):
    source: Source
    names: list[str]  # shortest first
    is_given: bool


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        reason = f"{name[:200]!r} cannot be an API's name."
        raise InputError("bad_name", reason, "Use up to 150 letters, digits, '-', '_' and '.'.")
    return name


def name_sources(
    sources: Sources,
    config: Config | None = None,
    indexed: Mapping[str, HasSource] | None = None,
    failed: list[Failed] | None = None,
    open_source: Callable[[str], Source] = as_source,
) -> dict[str, Source]:
    """A source keeps its name from the config or the index.

    If `failed` is given, errors go there and are not raised.
    """
    known = {name: record.source for name, record in (indexed or {}).items()}
    config = config or Config()
    known |= configured_sources(config, every=True)
    known_as = {source.location: name for name, source in known.items()}
    requests: list[_NameRequest] = []
    for name, given in _pairs(sources):
        try:
            if name is None and isinstance(given, str) and given in known and not Path(given).is_file():
                name, given = given, known[given]
            root = given if isinstance(given, Source) else open_source(os.fspath(given))
            requests += _name_requests(name, root, known, known_as)
        except SpecseekError as error:
            if failed is None:
                raise
            failed.append(Failed(name or "", shown_location(getattr(given, "location", str(given))), error))
    return {name: with_overlays(source, name, config) for name, source in _assign_names(requests, set(known)).items()}


def configured_sources(config: Config, *, every: bool = False) -> dict[str, Source]:
    """The config's APIs that are indexed automatically, or all of them with `every`."""
    return {
        check_name(name): as_source(
            config.locate(api.spec),
            auth=config.spec_auth(name),
            allow_refs=map(config.locate, api.allow_refs),
            overlays=map(config.locate, api.overlays),
        )
        for name, api in config.apis.items()
        if api.spec and (every or api.auto_index)
    }


def with_overlays(source: Source, name: str, config: Config) -> Source:
    """Adds the overlays from the API's table in the config, even if its spec was given elsewhere."""
    return replace(source, overlays=tuple(as_source(config.locate(one)).location for one in config.api(name).overlays))


def _pairs(sources: Sources) -> list[tuple[str | None, Given]]:
    if isinstance(sources, Mapping):
        return list(sources.items())
    items = [sources] if isinstance(sources, str | os.PathLike | Source) else sources
    return [split_named(item) if isinstance(item, str) else (None, item) for item in items]


def split_named(text: str) -> tuple[str | None, str]:
    """Splits `NAME=SOURCE`, unless the `=` is part of a file name or a URL."""
    name, sign, rest = text.partition("=")
    return (name, rest) if sign and not re.search(r"[/\\]", name) and not os.path.exists(text) else (None, text)  # noqa: PTH110


def _name_requests(
    name: str | None, root: Source, known: Mapping[str, Source], known_as: Mapping[str, str]
) -> list[_NameRequest]:
    found = discover(root)
    requests = []
    for source in found:
        is_alone = name is not None and len(found) == 1
        fixed = name if is_alone else None if name else known_as.get(source.location)
        before = known.get(fixed or "")
        if before and before.location == source.location and not (root.auth or root.allow_refs or root.login):
            source = before  # keep its auth header and allowed folders
        names = [check_name(fixed)] if fixed else _candidates(source, root, name)
        requests.append(_NameRequest(source, names, bool(fixed or name)))
    return requests


def _candidates(source: Source, root: Source, prefix: str | None) -> list[str]:
    url = urlsplit(source.location) if "://" in source.location else None
    path = PurePosixPath(unquote(url.path) if url else Path(source.location).as_posix())
    inside = path.name if source.location == root.location else os.path.relpath(source.location, root.location)
    label = _EXTENSION.sub("", inside.replace("\\", "/")).lower()
    if not _slug(_VERSION.sub("", label)):
        with suppress(SpecseekError):  # indexing reports it
            label = f"{load_spec(source, validate=False).info.title.lower()[:60]}/{label}"
    if not _slug(_VERSION.sub("", label)):
        label = f"{(url.hostname if url else path.parent.name) or ''}/{label}".lower()
    short = _DOMAIN_ENDING.sub("", label)
    slugs = [
        *(_slug(_VERSION.sub("", short)), _slug(short)),
        "-".join(dict.fromkeys(_WORD.findall(short))) if _slug(short) else "",
        *(_slug(label), "-".join(_WORD.findall(label))),
    ]
    names = [slug[:120] for slug in slugs if slug] or ["service"]
    return [check_name(f"{prefix}-{name}") for name in names] if prefix else names


def _slug(label: str) -> str:
    words = (word for word in _WORD.findall(label) if not _GENERIC.fullmatch(word))
    seen: set[str] = set()
    return "-".join(word for word in words if word.isdigit() or not (word in seen or seen.add(word)))  # type: ignore[func-returns-value]


def _assign_names(requests: list[_NameRequest], taken: set[str]) -> dict[str, Source]:
    """If APIs would get the same name, all of them get a longer one, so that no name depends on their order."""
    waiting = list({(request.source.location, request.names[0]): request for request in requests}.values())
    order = {request.source.location: at for at, request in enumerate(waiting)}
    named: dict[str, Source] = {}
    for attempt in range(5):
        wanted = [request.names[min(attempt, len(request.names) - 1)] for request in waiting]
        counts = Counter(wanted)
        given = Counter(name for request, name in zip(waiting, wanted, strict=True) if request.is_given)
        unsettled = []
        for request, name in zip(waiting, wanted, strict=True):
            is_free = given[name] == 1 if request.is_given else counts[name] == 1 and name not in taken
            if is_free and name not in named:
                named[name] = request.source
            else:
                unsettled.append(request)
        waiting = unsettled
    for request in waiting:
        if request.is_given and len(request.names) == 1:
            reason = f"The name {request.names[0]!r} is given to more than one source."
            raise InputError("name_collision", reason, "Give each source a name of its own.")
        numbered = (f"{request.names[0]}-{number}" if number > 1 else request.names[0] for number in count(1))
        named[next(name for name in numbered if name not in named and name not in taken)] = request.source
    return dict(sorted(named.items(), key=lambda item: order[item[1].location]))
