"""Writes the few messages of onnx.proto that the encoder's graph needs.

The library `onnx` would add 23 MB to the install for this alone. A test checks that it writes the same bytes.
"""

import struct
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import DTypeLike

from specseek.index.arrays import Array

_IR_VERSION = 9
_ELEMENT_TYPES = {"float32": 1, "int8": 3, "int64": 7}
_FLOAT_ATTRIBUTE, _INT_ATTRIBUTE = 1, 2
_VARINT, _LENGTH_DELIMITED, _FIXED_32 = 0, 2, 5  # protobuf's wire types


def model(graph: bytes, opsets: Mapping[str, int]) -> bytes:
    imports = [_message({1: domain, 2: version}) for domain, version in opsets.items()]
    return _message({1: _IR_VERSION, 7: graph, 8: imports})


def graph(name: str, nodes: list[bytes], constants: list[bytes], inputs: list[bytes], outputs: list[bytes]) -> bytes:
    return _message({1: nodes, 2: name, 5: constants, 11: inputs, 12: outputs})


def node(kind: str, inputs: Iterable[str], output: str, domain: str, attributes: Mapping[str, float]) -> bytes:
    written = [_attribute(name, value) for name, value in sorted(attributes.items())]
    return _message({1: list(inputs), 2: output, 4: kind, 5: written, 7: domain})


def tensor(name: str, value: Array) -> bytes:
    return _message({1: list(value.shape), 2: _ELEMENT_TYPES[value.dtype.name], 8: name, 9: value.tobytes()})


def value_info(name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> bytes:
    """A string in `shape` names a dynamic dimension."""
    sizes = [_message({1 if isinstance(size, int) else 2: size}) for size in shape]
    tensor_type = _message({1: _ELEMENT_TYPES[np.dtype(dtype).name], 2: _message({1: sizes})})
    return _message({1: name, 2: _message({1: tensor_type})})


def _attribute(name: str, value: float) -> bytes:
    typed = {3: value, 20: _INT_ATTRIBUTE} if isinstance(value, int) else {2: value, 20: _FLOAT_ATTRIBUTE}
    return _message({1: name, **typed})


def _message(fields: Mapping[int, object]) -> bytes:
    """The keys are the field numbers in onnx.proto. A list is a repeated field."""
    parts = []
    for number, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                parts += [_varint(number << 3 | _VARINT), _varint(value)]
            elif isinstance(value, float):
                parts += [_varint(number << 3 | _FIXED_32), struct.pack("<f", value)]
            else:
                content = value if isinstance(value, bytes) else str(value).encode()
                parts += [_varint(number << 3 | _LENGTH_DELIMITED), _varint(len(content)), content]
    return b"".join(parts)


def _varint(value: int) -> bytes:
    """Seven bits per byte, the lowest first. A negative number is written as its 64-bit two's complement."""
    rest, low = divmod(value % 2**64, 128)
    return bytes([low | 128]) + _varint(rest) if rest else bytes([low])
