"""Text -> the built-in model's token ids."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from specseek.index.encoder.prepare import VOCABULARY
from specseek.index.encoder.vocabulary import open_pieces

DOCUMENT_TOKENS = 96
QUERY_TOKENS = 192
_WINDOW_TOKENS = 48
MARK, END, _UNKNOWN = 0, 2, 3


class Tokenizer:
    """The model gives a vector for each `MARK`. One starts the text and, with several clauses, one starts each."""

    def __init__(self, pieces: Any, ids: Sequence[int]) -> None:
        self._pieces = pieces
        self._ids = ids

    @classmethod
    def whole(cls, folder: Path) -> "Tokenizer":
        pieces = open_pieces((folder / VOCABULARY).read_bytes())
        return cls(pieces, range(len(pieces)))

    def document(self, text: str) -> list[int]:
        return [MARK, *self.ids(text)[: DOCUMENT_TOKENS - 2], END]

    def query(self, clauses: Sequence[str], window: int = _WINDOW_TOKENS) -> list[list[int]]:
        """A long query is encoded in several windows, since many clauses in one window blur each other."""
        if len(clauses) == 1:
            return [[MARK, *self.ids(clauses[0])[: QUERY_TOKENS - 2], END]]
        windows = [[MARK]]
        for clause in clauses:
            ids = [MARK, *self.ids(clause)[: QUERY_TOKENS - 3]]
            if len(windows[-1]) > 1 and len(windows[-1]) + len(ids) >= window:
                windows.append([MARK])
            windows[-1] += ids
        return [[*ids, END] for ids in windows]

    def ids(self, text: str) -> list[int]:
        """The model's ids are one higher than sentencepiece's."""
        return [self._ids[piece] + 1 if piece else _UNKNOWN for piece in self._pieces.encode(text)]
