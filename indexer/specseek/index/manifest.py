"""The manifest lists what an index contains. An index changes only by replacing this file."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from specseek.errors import UnavailableError
from specseek.settings import make_private, write_atomically
from specseek.spec import Source

FORMAT = 1
MANIFEST = "manifest.json"
SEGMENTS = "segments"
# An unused segment is kept this long. A reader of the previous generation may still open it, or another indexer may be
# about to publish it.
_GRACE_SECONDS = 3600


class ApiRecord(msgspec.Struct, frozen=True, gc=False):
    name: str
    title: str
    version: str
    operations: int
    source: Source
    indexed_at: float
    content_hash: str
    origins: tuple[str, ...]  # where `execute` may send requests; fixed when the API is added
    segment: str
    release: str  # the version of specseek that read the source
    lock: str = ""  # the folder of the lock that it was built from. If set, it is not refreshed automatically
    accepted: str = ""  # if a service has re-indexed it automatically: the last segment that a command wrote


class Manifest(msgspec.Struct):
    format: int = FORMAT
    generation: str = ""
    model: str | None = None  # None: the built-in encoder
    recipe: str = ""
    apis: dict[str, ApiRecord] = msgspec.field(default_factory=dict)


class _FormatOnly(msgspec.Struct):
    format: int


def segment_path(folder: Path, record: ApiRecord) -> Path:
    return folder / SEGMENTS / Path(record.segment).name


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        data = path.read_bytes()
        if (found := msgspec.json.decode(data, type=_FormatOnly).format) != FORMAT:
            reason = f"The index in {folder} has format {found}, and this release reads format {FORMAT}."
            raise UnavailableError("index_too_new", reason, "Upgrade specseek.")
        return msgspec.json.decode(data, type=Manifest)
    except FileNotFoundError:
        return Manifest()
    except ValueError as error:
        action = "Restore that file, or delete it and index again: the stored vectors are reused."
        raise UnavailableError("index_damaged", f"{path} is damaged ({error}).", action) from None


@contextmanager
def changing(folder: Path) -> Iterator[Manifest]:
    """Yields the current manifest, and publishes it as a new generation on exit. Only other writers wait."""
    from filelock import FileLock

    with FileLock(make_private(folder) / "write.lock"):
        manifest = read_manifest(folder)
        before = _in_use(folder, manifest)
        yield manifest
        manifest.generation = uuid.uuid4().hex
        write_atomically(folder / MANIFEST, msgspec.json.encode(manifest))
        _sweep(folder, before, _in_use(folder, manifest))


def _in_use(folder: Path, manifest: Manifest) -> set[Path]:
    names = (name for record in manifest.apis.values() for name in (record.segment, record.accepted) if name)
    return {folder / SEGMENTS / Path(name).name for name in names}


def _sweep(folder: Path, before: set[Path], now: set[Path]) -> None:
    for path in {*folder.glob(f"{SEGMENTS}/*.safetensors"), *folder.glob(f"{SEGMENTS}/*.tmp")} - now:
        with suppress(OSError):  # on Windows a mapped file stays until a later sweep
            if path in before:
                os.utime(path)
            elif path.stat().st_mtime < time.time() - _GRACE_SECONDS:
                path.unlink()
