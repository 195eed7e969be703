"""One API's file in a lock: the spec as specseek reads it, as JSON that is laid out for a line-by-line review."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import asdict, replace

from specseek.lock.entries import Entry, entry_of, file_hashes, real_place, spelt_place, without_login
from specseek.settings import decode_text
from specseek.spec import Operation, Schema, Schemas, Server, Source, SourceFile, Spec, SpecInfo, is_url

T = TypeVar("T")

FORMAT = 1
_LINE_BYTES = 120  # a longer list or table gets a line for each member
_CACHED_BYTES = 4096
_START = b'{\n"format": %d,\n"checksum": "%b",\n'
_START_WHEN_SORTED = b'{\n"checksum"'
_START_BYTES = len(_START % (FORMAT, b"0" * 64))
# Splits a JSON object or array into its members, which stay encoded.
_members_of = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw]).decode


class _Lifecycle(msgspec.Struct, gc=False):
    deprecated: bool = False
    sunset: str = ""


class _Refs(msgspec.Struct):
    broken_refs: dict[str, bool] = {}


class Outline(msgspec.Struct):
    """The part of the file that is needed to check the hashes. Decoding it skips the rest of the file."""

    read_from: Entry
    files: dict[str, str]  # place -> SHA-256, or empty for a missing file. The root file is first
    info: _Refs
    operations: dict[str, _Lifecycle]


class Contents(msgspec.Struct):
    read_from: Entry
    files: dict[str, str]
    info: SpecInfo
    operations: dict[str, Operation]  # by route. `servers` is left out if it equals the spec's
    schemas: dict[str, Schema]


def portable(spec: Spec) -> Spec:
    """The spec without a login in any server's URL, which the gateway never sends."""

    def cleaned(servers: Iterable[Server]) -> tuple[Server, ...]:
        return tuple(replace(server, url=without_login(server.url)) for server in servers)

    operations = [replace(each, servers=cleaned(each.servers)) for each in spec.operations]
    return Spec(replace(spec.info, servers=cleaned(spec.info.servers)), operations, spec.schemas)


def contents_of(spec: Spec, folder: Path, before: Contents | None) -> Contents:
    spec = portable(spec)
    root, *others = ((spelt_place(file.location, folder), _portable_hash(file)) for file in spec.info.files)
    webhooks = tuple(sorted(spec.info.webhooks, key=_path_and_method))
    info = replace(spec.info, source=Source(""), files=(), warnings=(), webhooks=webhooks)
    operations = {
        each.route: replace(each, servers=()) if each.servers == info.servers else each
        for each in sorted(spec.operations, key=_path_and_method)
    }
    return Contents(
        replace(entry_of(spec.info.source, folder), auth=None),
        dict([root, *sorted(others)]),
        _as_before(info, before.info) if before else info,
        _each_as_before(operations, before.operations if before else {}),
        _each_as_before(spec.schemas.named, before.schemas if before else {}),
    )


def spec_of(contents: Contents, source: Source, folder: Path) -> Spec:
    root, *others = (SourceFile(real_place(place, folder), sha256) for place, sha256 in contents.files.items())
    files = (replace(root, location=source.location), *others)
    info = replace(contents.info, source=replace(source, login=""), files=files)
    operations = [
        each if each.servers else replace(each, servers=info.servers) for each in contents.operations.values()
    ]
    return Spec(info, operations, Schemas(contents.schemas))


def as_text(contents: Contents) -> str:
    unsigned = _laid_out({"format": FORMAT, "checksum": "0" * 64, **asdict(contents)})
    return (_start_for(unsigned) + unsigned[_START_BYTES:]).decode()


def decoded(data: bytes, kind: type[T]) -> T:
    """Raises ValueError if the file was edited. Changes to its line ends and spacing are allowed."""
    for text in _as_it_was_written(data):
        if text.startswith(_start_for(text)):
            return msgspec.json.decode(text, type=kind)
    if text.startswith(_START_WHEN_SORTED):
        raise ValueError("its keys were sorted, so keep the lock's folder away from JSON formatters that sort keys")
    raise ValueError("its checksum is wrong")


def _start_for(text: bytes) -> bytes:
    """The first three lines. They contain the checksum of the rest of the file."""
    return _START % (FORMAT, hashlib.sha256(memoryview(text)[_START_BYTES:]).hexdigest().encode())


def _as_it_was_written(data: bytes) -> Iterator[bytes]:
    """The file as it is, then with its original line ends, and then with its original layout."""
    yield data
    yield data.replace(b"\r\n", b"\n")
    yield _laid_out(msgspec.json.decode(decode_text(data), type=dict[str, object]))


def _laid_out(document: Mapping[str, object]) -> bytes:
    """JSON in which a short value stays on one line, and a long one has a line for each member."""
    pieces: list[bytes] = []
    _expand(msgspec.json.encode(document), b"", pieces)
    return b"".join([*pieces, b"\n"])


def _expand(text: bytes, indent: bytes, pieces: list[bytes]) -> None:
    """Appends the object or array in `text` to `pieces`, with each member on its own line."""
    members, separator = _members_of(text), text[:1] + b"\n"
    for key, raw in members.items() if isinstance(members, dict) else ((None, item) for item in members):
        pieces += separator, indent if key is None else b"%b%b: " % (indent, msgspec.json.encode(key))
        value, separator = bytes(raw), b",\n"
        if len(value) <= (_LINE_BYTES if indent else len("{}")) or not _may_expand(key, value):
            pieces.append(value)
        elif len(value) <= _CACHED_BYTES:
            pieces.append(_expanded(value, indent + b"\t"))
        else:
            _expand(value, indent + b"\t", pieces)
    pieces.append(b"\n" + indent[1:] + text[-1:])


@lru_cache(maxsize=1024)  # many operations have the same parameters and responses
def _expanded(text: bytes, indent: bytes) -> bytes:
    pieces: list[bytes] = []
    _expand(text, indent, pieces)
    return b"".join(pieces)


def _may_expand(key: str | None, value: bytes) -> bool:
    """A list of examples stays on one line, however long it is."""
    return value.startswith(b"{") or (value.startswith(b"[") and key != "examples")


def _path_and_method(operation: Operation) -> tuple[str, str]:
    return operation.path, operation.method


def _portable_hash(file: SourceFile) -> str:
    if is_url(file.location) or not file.sha256:
        return file.sha256
    hashes = list(file_hashes(Path(file.location)))
    return hashes[-1] if hashes[0] == file.sha256 else file.sha256  # the file may have changed since loading


def _as_before(new: T, old: T | None) -> T:
    """Some generators write their keys in a different order each time. That must not show up in a review."""
    is_same = msgspec.json.encode(new, order="deterministic") == msgspec.json.encode(old, order="deterministic")
    return old if old is not None and is_same else new


def _each_as_before(new: Mapping[str, T], old: Mapping[str, T]) -> dict[str, T]:
    return {key: _as_before(value, old[key]) if key in old else value for key, value in new.items()}
