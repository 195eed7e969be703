"""A merged view of many APIs, which tells the few that a query is about. It is derived, and can always be rebuilt."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

from specseek.errors import UnavailableError
from specseek.index.arrays import Array, Floats, map_arrays, pack_arrays, write_atomically
from specseek.index.documents import Field
from specseek.index.manifest import segment_path
from specseek.index.segment import Segment
from specseek.index.snapshot import Index
from specseek.spec.urls import TEMPLATE

# Up to this many APIs are searched one by one.
FEW_APIS = 8


def name_key(text: str) -> int:
    """Of a method, a tag, an operationId or a literal path segment."""
    return crc32(b"=" + text.casefold().encode())


class Catalog:
    def __init__(self, index: Index, vectors: Any, arrays: Mapping[str, Array]) -> None:
        self.names = list(index.apis)
        self._vectors = vectors
        self._ends = np.cumsum([record.operations for record in index.apis.values()])
        self._terms = arrays["terms"]
        self._owners = arrays["owners"]

    @classmethod
    def open(cls, index: Index) -> "Catalog":
        import faiss

        path = _place(index)
        try:
            vectors = faiss.read_index(str(path.with_suffix(".faiss")), faiss.IO_FLAG_MMAP_IFC)
            return cls(index, vectors, map_arrays(path))
        except (OSError, RuntimeError, ValueError, LookupError):
            return cls(index, *_merge(index))

    def nearest(self, vector: Floats, allowed: Array | None, count: int) -> tuple[Array, Floats]:
        """For the nearest operations, their API's position and their cosine."""
        import faiss

        options = None
        if allowed is not None:
            bits = np.packbits(np.repeat(allowed, np.diff(self._ends, prepend=0)), bitorder="little")
            options = faiss.SearchParameters()
            options.sel = selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))  # noqa: F841 - keeps it alive
        cosines, rows = self._vectors.search(vector[None], count, params=options)
        return self._ends.searchsorted(rows[rows >= 0], side="right"), cosines[rows >= 0]

    def having(self, term: int) -> Array:
        """The positions of the APIs with this term or `name_key`."""
        key = np.uint32(term)
        return self._owners[self._terms.searchsorted(key) : self._terms.searchsorted(key, side="right")]


def store_catalog(index: Index) -> None:
    path = _place(index)
    if len(index.apis) > FEW_APIS and not path.exists():
        import faiss

        vectors, arrays = _merge(index)
        path.parent.mkdir(exist_ok=True)
        write_atomically(path.with_suffix(".faiss"), faiss.serialize_index(vectors).data)
        write_atomically(path, pack_arrays(arrays))
    for other in (*path.parent.glob("*.faiss"), *path.parent.glob("*.safetensors")):
        if other.stem != path.stem:
            with suppress(OSError):
                other.unlink()


def _place(index: Index) -> Path:
    digest = hashlib.sha256(" ".join(record.segment for record in index.apis.values()).encode())
    return index.folder / "catalog" / f"{digest.hexdigest()[:32]}.safetensors"


def _merge(index: Index) -> tuple[Any, dict[str, Array]]:
    import faiss

    blocks: list[Array | int] = []
    terms = []
    for name, record in index.apis.items():
        try:
            segment = Segment(segment_path(index.folder, record), name)
        except UnavailableError:  # it is reported when it is searched, and must not hide the others
            blocks.append(record.operations)
            terms.append(np.zeros(0, np.uint32))
        else:
            blocks.append(segment.vectors().astype(np.float16) if segment.size else 0)
            terms.append(_telling_terms(segment))

    whole = [block for block in blocks if not isinstance(block, int)] or [np.zeros((1, 1))]
    width = whole[0].shape[1]
    vectors = faiss.IndexScalarQuantizer(width, faiss.ScalarQuantizer.QT_8bit, faiss.METRIC_INNER_PRODUCT)
    vectors.train(np.array([bound(block, axis=0) for block in whole for bound in (np.min, np.max)], np.float32))
    for block in blocks:
        vectors.add(np.zeros((block, width), np.float32) if isinstance(block, int) else block.astype(np.float32))

    owners = np.repeat(np.arange(len(terms), dtype=np.int32), [len(each) for each in terms])
    merged = np.concatenate(terms)
    order = merged.argsort(kind="stable")
    return vectors, {"terms": merged[order], "owners": owners[order]}


def _telling_terms(segment: Segment) -> Array:
    postings = segment.postings
    named = postings.counts[:, [Field.TITLE, Field.PATH, Field.DESCRIPTION, Field.INPUTS, Field.OUTPUTS]].any(axis=1)
    names = {name for card in segment.cards for name in (card.method, card.operation_id, *card.tags)}
    names.update(part for card in segment.cards for part in TEMPLATE.sub("", card.path).split("/"))
    return np.union1d(postings.terms[named], np.array([name_key(name) for name in names], np.uint32))
