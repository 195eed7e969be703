"""The effect model: an ensemble of networks. Each has two convolutions over the words, then attention pooling."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from specseek.index.arrays import Array, Floats, widen
from specseek.index.effects.tokens import Batch, Vocabulary
from specseek.index.effects.wording import Part, Wording, is_unspaced

# Increase this and retrain whenever the words, the tokens or the layers change.
FORMAT = 1
DILATIONS = (1, 2)
_CHUNK = 64
_QUOTED_CHARS = 12
# An operation counts as a write if its probability of changing something is at least this.
_WRITE_THRESHOLD = 0.5


class Says(IntEnum):
    NOTHING = 0  # the words only name a resource
    READ = 1
    WRITE = 2
    DESTRUCTIVE = 3


class Prediction(NamedTuple):
    probabilities: list[float]  # of each of `Says`
    part: Part  # where the deciding word is
    word: str

    @property
    def is_write(self) -> bool:
        return self.probabilities[Says.WRITE] + self.probabilities[Says.DESTRUCTIVE] >= _WRITE_THRESHOLD


class EffectNetwork:
    def __init__(self, arrays: Mapping[str, Array]) -> None:
        if arrays["format"][0] != FORMAT:
            raise ValueError(f"it has format {arrays['format'][0]}, and this release reads format {FORMAT}")
        self._vocabulary = Vocabulary(arrays["keys"])
        self._table = arrays["table"]
        layers = {name: widen(values) for name, values in arrays.items() if values.dtype == np.float16}
        self._members = [dict(zip(layers, own, strict=True)) for own in zip(*layers.values(), strict=True)]

    def read(self, wordings: Sequence[Wording]) -> list[Prediction]:
        chunks = (wordings[at : at + _CHUNK] for at in range(0, len(wordings), _CHUNK))
        return [prediction for chunk in chunks for prediction in self._read(self._vocabulary.batch(chunk))]

    def _read(self, batch: Batch) -> list[Prediction]:
        embeddings = self._table[batch.rows].sum(axis=1, dtype=np.float32)
        results = [_run(member, batch, embeddings) for member in self._members]
        probabilities, attention = (np.mean(each, axis=0) for each in zip(*results, strict=True))
        attention[[not word[:1].isalpha() for word in batch.words]] = -1
        firsts = batch.starts[:: len(Part)]
        deciding = firsts + [run.argmax() for run in np.split(attention, firsts[1:])]
        return [
            Prediction(row, Part(batch.parts[at] % len(Part)), _quoted(batch.words, at))
            for row, at in zip(probabilities.tolist(), deciding.tolist(), strict=True)
        ]


def _run(weights: Mapping[str, Floats], batch: Batch, embeddings: Floats) -> tuple[Floats, Floats]:
    """Each operation's class probabilities, and each token's share of its operation's attention."""

    def linear(name: str, values: Floats) -> Floats:
        return values @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    part_of, operation_of, firsts = batch.parts, batch.parts // len(Part), batch.starts[:: len(Part)]
    places = weights["places.weight"]
    hidden = linear("widen", embeddings) + places[batch.places[:, 0]] + places[batch.places[:, 1]]
    for layer, step in enumerate(DILATIONS):
        near = [np.roll(hidden, by, axis=0) * (np.roll(part_of, by) == part_of)[:, None] for by in (step, -step)]
        hidden += np.maximum(linear(f"convolutions.{layer}", np.hstack([hidden, *near])), 0)
    parts = np.maximum.reduceat(hidden, batch.starts)
    whole = np.hstack([parts.reshape(len(firsts), -1), batch.lists[:, None].astype(np.float32)])
    context = linear("part", parts) + linear("whole", whole).repeat(len(Part), axis=0)
    scores = linear("scores", np.maximum(linear("token", hidden) + context[part_of], 0))
    attention = np.exp(scores[:, 0] - np.maximum.reduceat(scores[:, 0], firsts)[operation_of])
    attention /= np.add.reduceat(attention, firsts)[operation_of]
    logits = np.add.reduceat(attention[:, None] * scores[:, 1:], firsts)
    probabilities = np.exp(logits - logits.max(axis=1, keepdims=True))
    return probabilities / probabilities.sum(axis=1, keepdims=True), attention


def _quoted(words: list[str], at: int) -> str:
    """The word to quote as the reason. One Chinese character says too little, so its neighbours are included."""
    if not is_unspaced(words[at]):
        return words[at]
    before = list(takewhile(is_unspaced, reversed(words[max(at - _QUOTED_CHARS // 2, 0) : at])))
    return "".join([*reversed(before), *takewhile(is_unspaced, words[at : at + _QUOTED_CHARS - len(before)])])
