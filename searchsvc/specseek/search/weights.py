"""The ranker's fitted models, which ship in `weights.json`."""

from collections.abc import Collection, Sequence
from functools import cache, cached_property
from pathlib import Path

import msgspec
import numpy as np

from specseek.index.arrays import Floats

WEIGHTS = Path(__file__).with_name("weights.json")


class Model(msgspec.Struct, dict=True):
    """A weighted sum of the signals, plus one small layer for the ways in which they depend on each other."""

    signals: Sequence[str]
    linear: list[float]
    intercept: float
    hidden: list[list[float]]  # unit -> a weight for each signal, then its bias and its output weight

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats, Floats, Floats]:
        units = np.array(self.hidden, np.float32).reshape(-1, len(self.signals) + 2)
        return np.array(self.linear, np.float32), units[:, :-2].T.copy(), units[:, -2], units[:, -1]

    @cached_property
    def _parts(self) -> tuple[list[str], Floats]:
        owners = [name.partition(":")[0] for name in self.signals]
        parts = [part for part in dict.fromkeys(owners) if part != "query"]
        return parts, np.array([[owner == part for part in parts] for owner in owners], np.float32)

    def score(self, signals: Floats) -> Floats:
        linear, inward, bias, outward = self._arrays
        return signals @ linear + np.maximum(signals @ inward + bias, 0) @ outward + np.float32(self.intercept)

    def levelled(self, signals: Floats, parts: Collection[str]) -> Floats:
        """With these parts the same for every candidate, so that they decide nothing."""
        columns = [name.partition(":")[0] in parts for name in self.signals]
        return np.where(columns, signals.mean(axis=-2, keepdims=True), signals) if any(columns) else signals

    def credits(self, signals: Floats, usual: Floats) -> dict[str, Floats]:
        """Splits each row's lead over the `usual` signals among the parts. They add up to exactly that lead."""
        linear, inward, bias, outward = self._arrays
        here, there = signals @ inward + bias, usual @ inward + bias
        slopes = (np.maximum(here, 0) - np.maximum(there, 0)) / np.where(here == there, 1, here - there)
        parts, membership = self._parts
        return dict(
            zip(parts, ((signals - usual) * (linear + (slopes * outward) @ inward.T) @ membership).T, strict=True)
        )


class Weights(msgspec.Struct):
    relevance: Model
    order: Model
    confidence: Model


class WeightsFile(msgspec.Struct):
    builtin: Weights
    external: Weights  # for any other model, which has had no adapter
    format: int = 1


@cache
def shipped_weights(model: str | None) -> Weights:
    weights = msgspec.json.decode(WEIGHTS.read_bytes(), type=WeightsFile)
    return weights.builtin if model is None else weights.external
