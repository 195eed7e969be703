"""The ranker's fitted models, which ship in `weights.json`."""

from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from specseek.index import Floats
from specseek.search.signals import Signals

WEIGHTS = Path(__file__).with_name("weights.json")


class _Bound(NamedTuple):
    """A model's weights in the order of one table's columns."""

    linear: Floats
    inward: Floats
    bias: Floats
    outward: Floats
    parts: list[str]
    membership: Floats  # shape: (signals, parts)


class Model(msgspec.Struct, dict=True):
    """A weighted sum of the signals, plus one small hidden layer for their interactions."""

    signals: dict[str, list[float]]  # name -> its weight in the sum, then in each unit of the layer
    intercept: float
    bias: list[float]
    outward: list[float]

    @cached_property
    def _bindings(self) -> dict[tuple[str, ...], _Bound]:
        return {}

    def _bound(self, names: tuple[str, ...]) -> _Bound:
        if (bound := self._bindings.get(names)) is None:
            if differing := self.signals.keys() ^ set(names):
                raise LookupError(f"The ranker was fitted on other signals. Train it again for: {sorted(differing)}")
            weights = np.array([self.signals[name] for name in names], np.float32)
            owners = [name.partition(":")[0] for name in names]
            parts = [part for part in dict.fromkeys(owners) if part != "query"]
            membership = np.array([[owner == part for part in parts] for owner in owners], np.float32)
            bias, outward = np.array([self.bias, self.outward], np.float32)
            bound = _Bound(weights[:, 0].copy(), weights[:, 1:].copy(), bias, outward, parts, membership)
            self._bindings[names] = bound
        return bound

    def score(self, signals: Signals) -> Floats:
        linear, inward, bias, outward, _, _ = self._bound(signals.names)
        table = signals.table
        return table @ linear + np.maximum(table @ inward + bias, 0) @ outward + np.float32(self.intercept)

    def credits(self, signals: Signals, usual: Floats) -> dict[str, Floats]:
        """Splits each row's lead over the `usual` signals among the parts. The credits add up to exactly that lead."""
        linear, inward, bias, outward, parts, membership = self._bound(signals.names)
        here, there = signals.table @ inward + bias, usual @ inward + bias
        slopes = (np.maximum(here, 0) - np.maximum(there, 0)) / np.where(here == there, 1, here - there)
        by_signal = (signals.table - usual) * (linear + (slopes * outward) @ inward.T)
        return dict(zip(parts, (by_signal @ membership).T, strict=True))


class Weights(msgspec.Struct):
    relevance: Model  # how relevant a candidate is to the whole query, or to one clause
    phrases: Model  # what an operation's phrases add to its relevance
    task: Model  # whether the task needs a candidate
    confidence: Model
    guess: Model  # whether a guess means a candidate
    guided: Model  # like `task`, but with the guesses
    guided_confidence: Model
    focus: Model  # whether the query is about a field of a hit


class WeightsFile(msgspec.Struct):
    builtin: Weights
    external: Weights  # for any other encoder, which has no adapter
    format: int = 2


@cache
def shipped_weights(model: str | None) -> Weights:
    weights = msgspec.json.decode(WEIGHTS.read_bytes(), type=WeightsFile)
    return weights.builtin if model is None else weights.external
