"""One API in one immutable file: its normalised spec, embedded texts, vectors and terms."""

import hashlib
import mmap
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar, overload
from zlib import crc32

import msgspec
import numpy as np

from specseek.errors import UnavailableError
from specseek.index.arrays import Array, Floats, as_bytes, file_stamp, map_arrays, pack_arrays
from specseek.index.effects import Assessment, Effect, assess, fingerprint
from specseek.index.fields import IS_VALUE
from specseek.index.postings import Postings, spread
from specseek.settings import write_atomically
from specseek.spec import Operation, Schema, Schemas, Spec, SpecInfo, is_plain_path

T = TypeVar("T")
_CHECKSUM = "checksum"


class Card(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Enough of an operation to list, filter and identify it without decoding it."""

    method: str
    path: str
    title: str
    operation_id: str
    tags: tuple[str, ...]
    deprecated: bool
    effect: Effect = "write"  # old segments lack this: search rebuilds them, and other code uses `assessment`


class Snippet(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What an answer shows of an operation. It is stored, since generating it would double the time of a search."""

    signature: str
    call: str


class SureLookup(msgspec.Struct, frozen=True, gc=False):
    parameter: str
    provider: int
    relation: int
    is_acted_on: bool  # the parameter is the id of the resource that the operation acts on


def spec_arrays(spec: Spec) -> dict[str, Array]:
    """The part of a segment that all the rest is derived from."""
    return {
        "info": json_array(spec.info),
        "schema_names": json_array(list(spec.schemas.named)),
        **record_arrays("operations", spec.operations),
        **record_arrays("schemas", spec.schemas.named.values()),
    }


def json_array(value: object) -> Array:
    return as_bytes(msgspec.json.encode(value))


def record_arrays(name: str, values: Iterable[object]) -> dict[str, Array]:
    """Each value is encoded by itself, so that one can be read without the others."""
    blobs = [msgspec.json.encode(value) for value in values]
    return {name: as_bytes(b"".join(blobs)), f"{name}.starts": np.cumsum([0, *map(len, blobs)], dtype=np.int64)}


def operation_id_key(folded: str) -> int:
    return crc32(folded.encode(errors="replace"))


def digest_of(arrays: Mapping[str, Array]) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[name]).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def write_segment(path: Path, arrays: Mapping[str, Array]) -> None:
    write_atomically(path, pack_arrays({**arrays, _CHECKSUM: _checksum(arrays)}))


def _checksum(arrays: Mapping[str, Array]) -> Array:
    value = 0
    for name in sorted(arrays.keys() - {_CHECKSUM}):
        value = crc32(np.ascontiguousarray(arrays[name]).reshape(-1).view(np.uint8).data, crc32(name.encode(), value))
    return np.array([value], np.uint32)


@lru_cache(maxsize=1 << 14)
def _verify(path: Path, stamp: object) -> None:
    """Runs once per version of the file, on a separate mapping, so that APIs that are never searched use no memory."""
    arrays = map_arrays(path)
    if _checksum(arrays)[0] != arrays[_CHECKSUM][0]:
        raise ValueError("its checksum is wrong")


class Segment:
    def __init__(self, path: Path, api: str) -> None:
        try:
            self.arrays = map_arrays(path)
            _verify(path, file_stamp(str(path)))
        except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError) as error:
            reason = f"The index's file for {api} is missing or damaged ({error})."
            raise UnavailableError("index_damaged", reason, f"Run `specseek index {api}`.") from error
        self.size = len(self.arrays["operations.starts"]) - 1
        self._sure_lookups: dict[int, list[SureLookup]] = {}

    @cached_property
    def spec(self) -> Spec:
        names = self.decode("schema_names", list[str])
        schemas = _Named(names, _Records(self.arrays, "schemas", Schema))
        return Spec(self.decode("info", SpecInfo), _Records(self.arrays, "operations", Operation), Schemas(schemas))

    @cached_property
    def cards(self) -> list[Card]:
        return self.decode("cards", list[Card])

    @cached_property
    def snippets(self) -> Sequence[Snippet]:
        return _Records(self.arrays, "snippets", Snippet)

    def has_fields(self, at: int) -> bool:
        return any(self.arrays["trees"][at].tolist())

    def field_rows(self, at: int) -> tuple[Array, Array]:
        """The rows of an operation's entries in the field trees, and the section of each."""
        trees, starts = self.arrays["trees"][at], self.arrays["trees.starts"]
        return spread(starts[trees], starts[1:][trees])

    def field_at(self, row: int) -> tuple[tuple[str, ...], str]:
        """An entry's path of names, and its value if the entry is an enum value."""
        path: tuple[str, ...] = ()
        value, up, entries = "", -1, self.arrays["trees.entries"]
        while up:
            field, up, _, _, flags = entries[row].tolist()
            name, its_value = self._field_names[field]
            path, value = (path, its_value) if flags & IS_VALUE else ((name, *path), value)
            row -= up
        return path, value

    @cached_property
    def _field_names(self) -> Sequence[tuple[str, str]]:
        """Field -> its name and, for an enum value, that value."""
        return _Records(self.arrays, "fields.names", tuple[str, str])

    @cached_property
    def positions(self) -> dict[tuple[str, str], int]:
        return {(card.method, card.path): at for at, card in enumerate(self.cards)}

    @cached_property
    def postings(self) -> Postings:
        return Postings.of(self.arrays)

    @cached_property
    def nouns(self) -> list[str]:
        return self.decode("nouns", list[str])

    @cached_property
    def acronyms(self) -> dict[str, str]:
        return self.decode("acronyms", dict[str, str])

    @cached_property
    def shown_twins(self) -> dict[int, int]:
        """Operation -> the twin that search shows instead. Empty for an old segment that is not rebuilt yet."""
        return self.decode("twins.shown", dict[int, int]) if "twins.shown" in self.arrays else {}

    @cached_property
    def lookup_parameters(self) -> list[str]:
        return self.decode("lookups.parameters", list[str])

    def sure_lookups(self, at: int) -> list[SureLookup]:
        if at not in self._sure_lookups:
            table = self.arrays["lookups"]
            start, end = self.lookup_starts[at : at + 2].tolist()
            self._sure_lookups[at] = [
                SureLookup(self.lookup_parameters[row], provider, relation, bool(is_last and is_opaque))
                for row, (_, provider, relation, is_last, is_opaque, is_sure) in enumerate(
                    table[start:end].tolist(), start
                )
                if is_sure
            ]
        return self._sure_lookups[at]

    @cached_property
    def lookup_starts(self) -> Array:
        """Operation -> its first row in the look-ups. An extra entry marks the end."""
        return self.arrays["lookups"][:, 0].searchsorted(np.arange(self.size + 1))

    def with_operation_id(self, folded: str) -> list[int]:
        """The operations whose case-folded operationId is this."""
        likely = (self.arrays["operation_ids"] == operation_id_key(folded)).nonzero()[0].tolist() if folded else ()
        return [at for at in likely if self.cards[at].operation_id.casefold() == folded]

    @cached_property
    def common_parameters(self) -> frozenset[tuple[str, str]]:
        """As `snippets.common_parameters` gives them, but without decoding any operation."""
        return self.decode("snippets.common", frozenset[tuple[str, str]])

    @property
    def spec_bytes(self) -> int:
        return self.arrays["operations"].size + self.arrays["schemas"].size

    def load_cards(self) -> None:
        """Preloads what every search in this segment needs."""
        _ = self.cards, self.lookup_starts

    def load_spec(self) -> None:
        """Preloads what a hit needs, for every operation."""
        _ = list(self.spec.operations), list(self.spec.schemas.named.values()), list(self.snippets)
        for at in range(self.size):
            self.sure_lookups(at)
        for name, array in self.arrays.items():
            if name.startswith(("postings", "fields", "trees", "vectors")):
                array.reshape(-1).view(np.uint8)[:: mmap.PAGESIZE].sum()  # maps the pages in

    def template(self, at: int) -> str:
        """The same as `Operation.template`, but usually without decoding the operation."""
        path = self.cards[at].path
        return path if is_plain_path(path) and "={" not in path else self.spec.operations[at].template

    def assessment(self, at: int) -> Assessment:
        """The stored assessment. It is recomputed if an old segment has none, or has one from an older model."""
        stored = self._assessments
        return stored[at] if stored else assess(self.spec.operations[at], self.spec.schemas)

    @cached_property
    def _assessments(self) -> Sequence[Assessment]:
        is_current = "effects" in self.arrays and self.decode("effects.model", str) == fingerprint()
        return _Records(self.arrays, "effects", Assessment) if is_current else ()

    def texts(self) -> list[str]:
        return self.decode("texts", list[str])

    def vectors(self) -> Floats:
        return self.arrays["vectors"]

    def decode(self, name: str, kind: type[T]) -> T:
        decoded: T = _decoder(kind).decode(self.arrays[name].data)
        return decoded


# Each open segment uses memory and a file descriptor, so few stay open. Large ones are slow to open and decode again.
# Each size class therefore has its own cache, so that the many small segments cannot evict the large ones.
_SIZE_CLASSES = 50, 800  # operations
ALL_KEPT_OPEN = 80  # an index of no more APIs than this needs no classes
_open_by_size = [lru_cache(kept)(Segment) for kept in (ALL_KEPT_OPEN, 40, 10)]


def open_segment(path: Path, api: str, operations: int = 0) -> Segment:
    """A file name always has the same content, so generations of the index share open segments."""
    return _open_by_size[bisect_right(_SIZE_CLASSES, operations)](path, api)


def close_segments() -> None:
    for opened in _open_by_size:
        opened.cache_clear()


class _Records(Sequence[T], Generic[T]):
    def __init__(self, arrays: Mapping[str, Array], name: str, kind: type[T]) -> None:
        self._data = arrays[name].data
        self._starts = arrays[f"{name}.starts"]
        self._places = range(len(self._starts) - 1)
        self._decode = _decoder(kind).decode
        self._decoded: dict[int, T] = {}

    def __len__(self) -> int:
        return len(self._places)

    @overload
    def __getitem__(self, at: int) -> T: ...
    @overload
    def __getitem__(self, at: slice) -> list[T]: ...
    def __getitem__(self, at: int | slice) -> T | list[T]:
        if isinstance(at, int) and at in self._decoded:
            return self._decoded[at]
        place = self._places[at]
        if isinstance(place, range):
            return [self[each] for each in place]
        if place not in self._decoded:
            start, end = self._starts[place : place + 2].tolist()
            # Callers cache by object identity, so keep the first object if two threads decode it.
            self._decoded.setdefault(place, self._decode(self._data[start:end]))
        return self._decoded[place]


# Without this cache, msgspec would analyse a type such as `list[str]` again at every call.
_decoder: Callable[[Any], msgspec.json.Decoder[Any]] = cache(msgspec.json.Decoder)


class _Named(Mapping[str, Schema]):
    def __init__(self, names: list[str], schemas: Sequence[Schema]) -> None:
        self._places = {name: at for at, name in enumerate(names)}
        self._schemas = schemas

    def __getitem__(self, name: str) -> Schema:
        return self._schemas[self._places[name]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)
