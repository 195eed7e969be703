"""A merged index of many APIs, used to pick the few that a query is about. It can always be rebuilt."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from zlib import crc32

import numpy as np

from specseek.errors import UnavailableError
from specseek.index.arrays import Array, Floats, map_arrays, pack_arrays
from specseek.index.documents import Zone
from specseek.index.manifest import segment_path
from specseek.index.neighbours import inner_products, nearest_bits, split_bits
from specseek.index.postings import spread
from specseek.index.segment import Segment
from specseek.index.snapshot import Index
from specseek.settings import write_atomically
from specseek.spec import TEMPLATE

# Up to this many APIs are searched one by one.
FEW_APIS = 8
_SHORTLIST = 1000


def name_key(text: str) -> int:
    """The hash of a method, a tag, an operationId or a literal path segment."""
    return crc32(b"=" + text.casefold().encode())


class Catalog:
    def __init__(self, index: Index, arrays: Mapping[str, Array]) -> None:
        self._sizes = np.array([record.operations for record in index.apis.values()])
        self._ends = self._sizes.cumsum()
        self._starts, self._rows = self._ends - self._sizes, np.arange(self._ends[-1])
        self._middle, self._steps, self._codes, self._terms, self._owners = (
            arrays[name] for name in ("middle", "steps", "codes", "terms", "owners")
        )
        self._signs = split_bits(arrays["signs"])

    @classmethod
    def open(cls, index: Index) -> "Catalog":
        try:
            return cls(index, map_arrays(_place(index)))
        except (OSError, ValueError, LookupError):
            return cls(index, _merge(index))

    def nearest(self, vectors: Floats, allowed: Array | None) -> Floats:
        """The cosine of each API's nearest operation, or 0 if none is shortlisted. Shape: (vectors, APIs)."""
        rows = self._rows if allowed is None else spread(self._starts[allowed], self._ends[allowed])[0]
        if len(rows) > _SHORTLIST:
            signs = self._signs if allowed is None else [each.take(rows, axis=0) for each in self._signs]
            counts = (_SHORTLIST, *[_SHORTLIST // 4] * (len(vectors) - 1))
            rows = rows[_distinct(np.concatenate(list(map(partial(self._shortlist, signs), vectors, counts))))]
        codes = self._codes.take(rows, axis=0).astype(np.float32)
        cosines = inner_products(vectors * self._steps, [codes]) + (vectors @ self._middle)[:, None]
        owners = self._ends.searchsorted(rows, side="right")
        starts = _opens_a_run(owners).nonzero()[0]
        best = np.zeros((len(vectors), len(self._sizes)), np.float32)
        if len(rows):
            best[:, owners[starts]] = np.maximum.reduceat(cosines, starts, axis=1)
        return best

    def _shortlist(self, signs: Sequence[Array], vector: Floats, count: int) -> Array:
        """The approximately nearest rows, by Hamming distance with one bit for each dimension."""
        shared = self._middle * (vector @ self._middle) / (self._middle @ self._middle)
        return nearest_bits(np.packbits(vector > shared), signs, count)

    def having(self, term: int) -> Array:
        """The positions of the APIs with this term or `name_key`."""
        key = np.uint32(term)
        return self._owners[self._terms.searchsorted(key) : self._terms.searchsorted(key, side="right")]


def _distinct(values: Array) -> Array:
    """The distinct values, sorted. `np.unique` takes several times as long."""
    values.sort()
    return np.asarray(values[_opens_a_run(values)])


def _opens_a_run(values: Array) -> Array:
    return np.concatenate([np.ones(min(1, len(values)), bool), values[1:] != values[:-1]])


def store_catalog(index: Index) -> None:
    path = _place(index)
    if len(index.apis) > FEW_APIS and not path.exists():
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, pack_arrays(_merge(index)))
    for other in set(path.parent.glob("*.safetensors")) - {path}:
        with suppress(OSError):
            other.unlink()


def _place(index: Index) -> Path:
    digest = hashlib.sha256(" ".join(record.segment for record in index.apis.values()).encode())
    return index.folder / "catalog" / f"{digest.hexdigest()[:32]}.safetensors"


def _merge(index: Index) -> dict[str, Array]:
    blocks: list[Array | int] = []
    terms = []
    for name, record in index.apis.items():
        try:
            segment = Segment(segment_path(index.folder, record), name)
        except UnavailableError:  # a search in this API reports the damage; the other APIs must still work
            blocks.append(record.operations)
            terms.append(np.zeros(0, np.uint32))
        else:
            blocks.append(segment.vectors().copy() if segment.size else 0)
            terms.append(_telling_terms(segment))

    whole = [block for block in blocks if not isinstance(block, int)] or [np.zeros((1, 8), np.float32)]
    middle = np.mean([block.mean(axis=0) for block in whole], axis=0)
    steps = np.max([np.abs(block - middle).max(axis=0) for block in whole], axis=0) / 127 + 1e-9
    codes = np.concatenate(
        [
            np.zeros((block, len(middle)), np.int8)
            if isinstance(block, int)
            else np.rint((block - middle) / steps).astype(np.int8)
            for block in blocks
        ]
    )
    vectors = {"middle": middle, "steps": steps, "codes": codes, "signs": np.packbits(codes > 0, axis=1)}

    owners = np.repeat(np.arange(len(terms), dtype=np.int32), [len(each) for each in terms])
    merged = np.concatenate(terms)
    order = merged.argsort(kind="stable")
    return vectors | {"terms": merged[order], "owners": owners[order]}


def _telling_terms(segment: Segment) -> Array:
    postings = segment.postings
    named = postings.counts[:, [Zone.TITLE, Zone.PATH, Zone.DESCRIPTION, Zone.INPUTS, Zone.OUTPUTS]].any(axis=1)
    names = {name for card in segment.cards for name in (card.method, card.operation_id, *card.tags)}
    names.update(part for card in segment.cards for part in TEMPLATE.sub("", card.path).split("/"))
    return np.union1d(postings.terms[named], np.array([name_key(name) for name in names], np.uint32))
