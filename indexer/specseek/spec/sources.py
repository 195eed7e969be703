"""Resolves the source that a user gives: a file, a folder or a URL."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import replace

from specseek.errors import InputError, NotFoundError, SpecseekError, UnavailableError
from specseek.settings import SpecAuth, expand_home
from specseek.spec.fetching import Fetcher
from specseek.spec.limits import MAX_BYTES
from specseek.spec.model import Source, SourceFile
from specseek.spec.parsing import parse
from specseek.spec.urls import is_url, origin_of

SUFFIXES = (".json", ".yaml", ".yml")
_DECLARATION = rb"""(?:openapi|swagger)["']?\s*:\s*["']?\d"""
_FIRST_JSON_KEY = re.compile(rb'(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*\{\s*"' + _DECLARATION)
_TOP_YAML_KEY = re.compile(rb"""^(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?["']?""" + _DECLARATION, re.MULTILINE)
_HEAD_BYTES = 4096


def as_source(
    given: Source | str | os.PathLike[str],
    *,
    auth: SpecAuth | None = None,
    allow_refs: Iterable[str] = (),
    overlays: Iterable[str] = (),
) -> Source:
    """Makes paths absolute, and moves a URL's `user:password` out of the location and into `login`."""
    if isinstance(given, Source):
        allowed = (*given.allow_refs, *allow_refs)
        source = as_source(
            given.location, auth=auth or given.auth, allow_refs=allowed, overlays=overlays or given.overlays
        )
        return replace(source, login=source.login or given.login)
    text = os.fspath(given).strip()
    allowed = tuple(place if is_url(place) else absolute_path(place) for place in allow_refs)
    overlays = tuple(as_source(place).location for place in overlays)
    if "://" not in text or text.startswith("file://"):
        return Source(absolute_path(text), auth, allowed, overlays=overlays)
    if not origin_of(text):
        # Hide everything before the last @, because it may be a malformed login.
        reason = f"{text.rpartition('@')[2].partition('?')[0]} is not a usable http:// or https:// URL."
        raise InputError("bad_source", reason, "Give a file, a folder or a URL.")
    parts = urlsplit(text)
    login, _, host = parts.netloc.rpartition("@")
    return Source(parts._replace(netloc=host, fragment="").geturl(), auth, allowed, login, overlays)


def absolute_path(text: str) -> str:
    if text.startswith("file:"):
        from urllib.request import url2pathname

        text = url2pathname(text.removeprefix("file:").removeprefix("//").removeprefix("localhost"))
    return os.path.normpath(expand_home(text).absolute())


def discover(source: Source | str | os.PathLike[str]) -> list[Source]:
    """For a folder: each file in it that declares `openapi` or `swagger`, sorted by path. Otherwise the source."""
    source = as_source(source)
    folder = Path(source.location)
    if is_url(source.location) or not folder.is_dir():
        return [source]
    allowed = (*source.allow_refs, source.location)
    paths = filter(_is_spec, sorted(_candidates(folder)))
    found = [replace(source, location=str(path), allow_refs=allowed) for path in paths]
    if not found:
        reason = f"No JSON or YAML file in {folder} declares `openapi` or `swagger`."
        raise NotFoundError("spec_not_found", reason, "Name a folder that holds a spec, or the spec itself.")
    return found


def _candidates(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "node_modules"]
        paths = (Path(parent, name) for name in names if name.lower().endswith(SUFFIXES) and not name.startswith("._"))
        yield from filter(Path.is_file, paths)


def _is_spec(path: Path) -> bool:
    """A file that looks like a spec but cannot be read counts as one, so that loading it reports the error."""
    try:
        with path.open("rb") as file:
            # Without its zero bytes, UTF-16 reads like ASCII.
            head = file.read(_HEAD_BYTES).replace(b"\0", b"")
            if _FIRST_JSON_KEY.match(head) or _TOP_YAML_KEY.search(head):
                return True
        if path.stat().st_size > MAX_BYTES:
            return False
        content = path.read_bytes()
        if not re.search(_DECLARATION, content.replace(b"\0", b"")):
            return False
        data = parse(content, str(path)).data
    except (OSError, SpecseekError):
        return True
    return isinstance(data, dict) and any(
        isinstance(data.get(key), str | float | int) for key in ("openapi", "swagger")
    )


def file_changed(file: SourceFile, source: Source) -> bool:
    """Whether the file has changed since it was loaded. A $ref's file that appears or disappears counts too."""
    try:
        with closing(Fetcher(as_source(source))) as fetcher:
            return fetcher.get(file.location, known=file).file.sha256 != file.sha256
    except SpecseekError as error:
        if isinstance(error, NotFoundError) and file.location != source.location:
            return bool(file.sha256)
        raise UnavailableError(error.code, error.reason, error.action) from None
