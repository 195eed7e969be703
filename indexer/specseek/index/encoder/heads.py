"""The small layers that the adapter adds to the model. They compute the vectors of fields without running the model.

A large API has thousands of fields, so each vector is only a sum over the field's word pieces, then one small layer.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np

from specseek.index.arrays import Array, Floats, product, widen
from specseek.index.encoder.base import Encoded
from specseek.index.encoder.tokens import END, MARK, Tokenizer
from specseek.index.fields import Field
from specseek.snippets import words_of

PREFIX = "heads."
# The columns that hold the word pieces of a field's name, its value, its parent's name and its note.
ROLES = [slice(*ends) for ends in pairwise(accumulate((0, 8, 6, 5, 14)))]
FULL_LENGTH = 254  # the length of a unit vector in 8 bits; components stay well below half of it
# The log odds that a word means a field are: (word vector @ field vector) * FIELD_SCALE - FIELD_BAR.
FIELD_SCALE, FIELD_BAR = 10, 4
DESTROYS_SCALE = 5
_CHUNK = 2048


def field_texts(fields: Sequence[Field]) -> dict[str, str]:
    """Maps each name, value and note to the text that is tokenised for it."""
    names = {name for field in fields for name in (field.name, field.value, field.parent)}
    return {field.note: field.note for field in fields} | {name: " ".join(words_of(name[:60])) for name in names}


def field_pieces(fields: Sequence[Field], texts: Mapping[str, str], tokenizer: Tokenizer) -> Array:
    """Field -> the ids of its word pieces by role, padded with zeros."""
    longest = max(role.stop - role.start for role in ROLES)
    table = np.zeros((len(texts), longest), np.int32)
    for row, text in zip(table, texts.values(), strict=True):
        ids = tokenizer.ids(text)[:longest]
        row[: len(ids)] = ids
    places = {text: at for at, text in enumerate(texts)}
    roles = ((field.name, field.value, field.parent, field.note) for field in fields)
    rows = np.array([[places[text] for text in each] for each in roles], np.int64).reshape(-1, len(ROLES))
    return np.hstack([table[rows[:, at], : role.stop - role.start] for at, role in enumerate(ROLES)])


def unit(vectors: Floats) -> Floats:
    lengths: Floats = np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
    return vectors / (lengths + np.float32(1e-9))


def in_8_bits(unit_vectors: Floats) -> Array:
    return np.rint(unit_vectors * FULL_LENGTH).clip(-127, 127).astype(np.int8)


def field_log_odds(words: Floats, fields: Array) -> Floats:
    """For each stored field vector, the log odds that a query with these words is about that field."""
    if not words.size:
        return np.zeros(len(fields), np.float32)
    each = product(fields.astype(np.float32), words.T * (FIELD_SCALE / FULL_LENGTH))
    return np.asarray(np.log(np.einsum("fw->f", np.exp(np.minimum(each, 40))) + 1e-9) - FIELD_BAR)


class Heads:
    def __init__(self, adapter: Mapping[str, Array], pieces: Array) -> None:
        """`pieces` is the model's table of word embeddings."""
        self._weights = {name.removeprefix(PREFIX): widen(value) for name, value in adapter.items() if PREFIX in name}
        self._pieces = pieces

    def query(self, windows: Sequence[list[int]], outputs: Sequence[tuple[Floats, Floats]]) -> Encoded:
        """Builds the result from the tokens of a query's windows, and the graph's two outputs for each window."""
        if len(windows) == 1:
            ids, (vectors, words) = np.array(windows[0]), outputs[0]
            views = vectors[ids == MARK]
        else:
            ids, (vectors, words) = np.concatenate(windows), map(np.concatenate, zip(*outputs, strict=True))
            # Each window starts with a mark for the whole query.
            marks, opens = vectors[ids == MARK], np.cumsum([0, *(window.count(MARK) for window in windows[:-1])])
            views = np.vstack([unit(marks[opens].mean(axis=0)), np.delete(marks, opens, axis=0)])
        return Encoded(views, words[ids > END], self._destroys(views))

    def guess(self, views: Floats) -> Encoded:
        """Builds the result from the vector of the guess's first mark."""
        return Encoded(views, views[:0], self._destroys(views))

    def _destroys(self, views: Floats) -> float:
        weights = self._weights["destroys"]
        return float(max((views @ weights[:-1]).tolist()) + weights.item(-1)) * DESTROYS_SCALE

    def fields(self, pieces: Array, is_output: Array) -> Array:
        weights = self._weights
        sums = weights["sides"][is_output.astype(np.int64)]
        for role, projection in zip(ROLES, weights["roles"], strict=True):
            ids, places = np.unique(pieces[:, role], return_inverse=True)
            table = (self._embedded(ids) * (ids > 0)[:, None]) @ projection
            counts = np.sqrt(np.maximum((pieces[:, role] > 0).sum(axis=1, keepdims=True), 1), dtype=np.float32)
            for rows in _chunks(len(pieces)):
                sums[rows] += table[places[rows]].sum(axis=1) / counts[rows]
        vectors = unit(sums + np.maximum(sums @ weights["inward"], 0) @ weights["outward"])
        return in_8_bits(vectors)

    def _embedded(self, ids: Array) -> Floats:
        return unit(widen(self._pieces.take(ids, axis=0)) - self._weights["middle"])


def _chunks(count: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, count, _CHUNK))
