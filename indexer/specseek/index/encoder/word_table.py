"""The model's embeddings of word pieces: a memory-mapped table of 190 MB. A process usually needs few of its rows."""

import mmap
from collections.abc import Sequence

import numpy as np

from specseek.index.arrays import Array, Floats, widen

_MOST_COPIED = 20_000
_READS_PER_RELEASE = 200


class WordTable:
    """Copies the rows in use and releases the pages, since reading one row makes the OS map its neighbours too."""

    def __init__(self, table: Array) -> None:
        self._table = table
        self._copied: dict[int, bytes] = {}
        self._reads = 0

    def rows(self, ids: Sequence[int]) -> Floats:
        copied = self._copied.get
        data = b"".join([copied(each) or self._read(each) for each in ids])
        return widen(np.frombuffer(data, self._table.dtype)).reshape(len(ids), -1)

    def _read(self, row: int) -> bytes:
        if len(self._copied) >= _MOST_COPIED:
            self._copied.clear()
        data: bytes = self._table[row].tobytes()
        self._copied[row] = data
        self._reads += 1
        if self._reads % _READS_PER_RELEASE == 0 and hasattr(mmap, "MADV_DONTNEED"):  # Windows lacks it
            assert isinstance(self._table.base, mmap.mmap)
            self._table.base.madvise(mmap.MADV_DONTNEED)
        return data
