"""Builds a small tokenizer with only the pieces that some texts need. Loading all 250,000 takes half a second."""

from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

from specseek.index.arrays import Array, as_bytes, map_arrays, pack_arrays
from specseek.index.encoder.prepare import VOCABULARY
from specseek.index.postings import spread
from specseek.settings import write_atomically

_TABLE = "pieces-1.safetensors"
_SPECIAL_PIECES = 3  # unknown, start and end
_LONGEST_PIECE = 16
_SPACE = "▁"


def open_pieces(model: bytes) -> Any:
    from sentencepiece import SentencePieceProcessor

    return SentencePieceProcessor(model_proto=model)


class Vocabulary:
    def __init__(self, folder: Path) -> None:
        if not (folder / _TABLE).exists():
            write_atomically(folder / _TABLE, pack_arrays(_table((folder / VOCABULARY).read_bytes())))
        self._table = map_arrays(folder / _TABLE)
        self._normaliser = self._model(np.arange(_SPECIAL_PIECES + 1))

    def covering(self, text: str) -> tuple[Any, list[int]]:
        """A smaller tokenizer that splits `text` exactly like the full one, and the full one's ids for its pieces."""
        words = [_SPACE + word for word in set(self._normaliser.normalize(text).split(_SPACE))]
        parts = {
            word[start:end]
            for word in words
            for start in range(len(word))
            for end in range(start + 1, min(start + _LONGEST_PIECE, len(word)) + 1)
        }
        wanted, hashes = np.fromiter((crc32(part.encode()) for part in parts), np.uint32), self._table["hashes"]
        rows, _ = spread(hashes.searchsorted(wanted), hashes.searchsorted(wanted, side="right"))
        ids = np.array(sorted({*range(_SPECIAL_PIECES), *self._table["ids"][rows].tolist()}))
        return self._model(ids), ids.tolist()

    def _model(self, ids: Array) -> Any:
        """Builds a tokenizer with these pieces, in this order. Concatenated protobuf messages parse as one message."""
        starts = self._table["starts"]
        places, _ = spread(starts[ids], starts[ids + 1])
        return open_pieces(self._table["pieces"][places].tobytes() + self._table["settings"].tobytes())


def _table(whole: bytes) -> dict[str, Array]:
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

    model = ModelProto.FromString(whole)
    pieces = [ModelProto(pieces=[piece]).SerializeToString() for piece in model.pieces]
    hashes = np.array([crc32(piece.piece.encode()) for piece in model.pieces], np.uint32)
    order = hashes.argsort().astype(np.int32)
    model.ClearField("pieces")
    return {
        "hashes": hashes[order],
        "ids": order,
        "pieces": as_bytes(b"".join(pieces)),
        "starts": np.cumsum([0, *map(len, pieces)], dtype=np.int64),
        "settings": as_bytes(model.SerializeToString()),
    }
