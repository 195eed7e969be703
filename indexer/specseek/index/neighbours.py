"""Exact nearest-neighbour search: by FAISS, or on macOS by NumPy, with the same results.

On macOS, FAISS and torch each bring an OpenMP runtime, and a process that loads both crashes. The extra `models` or the
user's own program may load torch at any time, so FAISS is never loaded there. Only this module may import it.
"""

import math
import sys
from collections.abc import Sequence
from functools import cache, reduce
from importlib import import_module
from itertools import accumulate
from types import ModuleType

import numpy as np

from specseek.index.arrays import Array, Floats, product

_CACHED_ROWS = 512


@cache
def load_faiss() -> ModuleType | None:
    """Imports FAISS on first use, since the import is slow. Returns None on macOS."""
    return None if sys.platform == "darwin" else import_module("faiss")


def inner_products(vectors: Floats, blocks: Sequence[Floats]) -> Floats:
    """The inner product of each vector with each row of the blocks. It uses one thread, and copies no block."""
    if not (faiss := load_faiss()):
        return np.concatenate([product(block, vectors.T) for block in blocks]).T
    vectors, pointer = np.ascontiguousarray(vectors), faiss.swig_ptr
    products, start = np.empty((len(vectors), sum(map(len, blocks))), np.float32), 0
    if len(vectors) > 1:  # a small block stays in the CPU cache while all the vectors scan it
        blocks = [block[at : at + _CACHED_ROWS] for block in blocks for at in range(0, len(block), _CACHED_ROWS)]
    for block in blocks:
        count, width = block.shape
        if width != vectors.shape[1]:  # FAISS gets bare pointers, and cannot check this
            raise ValueError(f"Vectors of {vectors.shape[1]} numbers cannot be compared with vectors of {width}.")
        for at in range(len(vectors)):
            row = pointer(products[at, start:])
            faiss.fvec_inner_products_ny(row, pointer(vectors[at]), pointer(block), width, count)
        start += count
    return products


def split_bits(rows: Array) -> list[Array]:
    """FAISS compares rows of 32 or 16 bytes several times more quickly than the usual rows of 48."""
    return [rows[:, at : at + 32].copy() for at in range(0, rows.shape[1], 32)]


def nearest_bits(bits: Array, known: Sequence[Array], count: int) -> Array:
    """The rows with the least Hamming distance to `bits`, nearest first. All are packed in bytes.

    The arrays of `known` hold the rows' bytes side by side, as `split_bits` gives them.
    """
    ends = accumulate(each.shape[1] for each in known)
    parts = (_hamming_distances(bits[end - each.shape[1] : end], each) for end, each in zip(ends, known, strict=True))
    distances = reduce(np.add, parts)
    if count >= len(distances):
        return distances.argsort(kind="stable")
    rows = (distances <= np.partition(distances, count)[count]).nonzero()[0]
    return np.asarray(rows[distances[rows].argsort(kind="stable")[:count]])


def _hamming_distances(bits: Array, known: Array) -> Array:
    """Computes only distances. FAISS's own search is slower, and its threads busy-wait and slow the encoder down."""
    count, width = known.shape
    if (faiss := load_faiss()) and width % 8 == 0 and width == len(bits):
        distances, pointer = np.empty(count, np.int32), faiss.swig_ptr
        faiss.hammings(pointer(bits), pointer(known), 1, count, width, pointer(distances))
        return distances
    word = f"u{math.gcd(width, 8)}"
    return np.asarray(np.einsum("rw->r", np.bitwise_count(known.view(word) ^ bits.view(word)), dtype=np.int32))
