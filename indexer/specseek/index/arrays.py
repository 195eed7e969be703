"""Named arrays in safetensors files, written atomically and mapped without a copy."""

import mmap
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save

Array = NDArray[Any]
Floats = NDArray[np.float32]

# numpy has no bfloat16, so those arrays are read as uint16, and `widen` converts them to floats.
_TYPES = {"BF16": "<u2", "F16": "<f2", "F32": "<f4", "I8": "i1", "U8": "u1", "I32": "<i4", "U32": "<u4", "I64": "<i8"}
_MOST_ON_ONE_THREAD = 1 << 18  # multiplications, in OpenBLAS


class _Stored(msgspec.Struct, gc=False):
    dtype: str = ""
    shape: tuple[int, ...] = ()
    data_offsets: tuple[int, int] = (0, 0)


_HEADER = msgspec.json.Decoder(dict[str, _Stored])


def map_arrays(path: Path) -> dict[str, Array]:
    """Returns read-only views into the file. The safetensors reader would copy the data, and rejects bfloat16."""
    with path.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    start = 8 + int.from_bytes(data[:8], "little")
    try:
        return {
            name: np.ndarray(entry.shape, _TYPES[entry.dtype], data, start + entry.data_offsets[0])
            for name, entry in _HEADER.decode(data[8:start]).items()
            if name != "__metadata__"
        }
    except TypeError as error:  # numpy raises this for an array that extends past the end of the file
        raise ValueError(str(error)) from error


def widen(values: Array) -> Floats:
    if values.dtype == np.uint16:
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.float32)


def product(left: Floats, right: Floats) -> Floats:
    """`left @ right`, a few rows at a time so that BLAS stays on one thread.

    Extra BLAS threads busy-wait. On a busy machine that makes a search twenty times slower.
    """
    rows = max(1, _MOST_ON_ONE_THREAD // max(1, right.size))
    if rows >= len(left):
        return left @ right
    return np.concatenate([left[at : at + rows] @ right for at in range(0, len(left), rows)])


def pack_arrays(arrays: Mapping[str, Array]) -> bytes:
    return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def as_bytes(data: bytes) -> Array:
    return np.frombuffer(data, np.uint8)


def file_stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116 - it runs for every search, and a Path costs several times more
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
