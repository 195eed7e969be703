"""Fits one of the ranker's small models by minimising a loss."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from specseek.index import Array, Floats
from specseek.search import Model

NEVER = -1e4  # the logit of a masked entry


class FitSettings(NamedTuple):
    units: int
    decay: float
    rounds: int = 250


class CandidateTable:
    """The candidates of all cases, both as one list of rows and as a padded table with a row for each case."""

    def __init__(self, signals: Sequence[Floats]) -> None:
        self.rows = torch.from_numpy(np.concatenate(signals))
        self._width = max(map(len, signals))
        self._filled = self.padded([np.ones(len(each), bool) for each in signals])

    def padded(self, flags: Sequence[Array]) -> Tensor:
        table = np.zeros((len(flags), self._width), bool)
        for row, each in zip(table, flags, strict=True):
            row[: len(each)] = each
        return torch.from_numpy(table)

    def spread(self, scores: Tensor) -> Tensor:
        return torch.full(self._filled.shape, NEVER).masked_scatter(self._filled, scores)


def fit(names: Sequence[str], rows: Tensor, loss: Callable[[Tensor], Tensor], fitting: FitSettings) -> Model:
    middle = rows.mean(dim=0)
    rows = rows - middle
    linear, intercept, bias = (torch.zeros(size, requires_grad=True) for size in (len(names), 1, fitting.units))
    inward = (torch.randn(len(names), fitting.units) * 0.1).requires_grad_()
    outward = (torch.randn(fitting.units) * 0.1).requires_grad_()
    optimizer = torch.optim.Adam([linear, intercept, inward, bias, outward], 0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, fitting.rounds)
    for _ in range(fitting.rounds):
        optimizer.zero_grad()
        scores = rows @ linear + (rows @ inward + bias).relu() @ outward + intercept * 4
        penalty = linear.square().sum() + inward.square().sum() + outward.square().sum()
        (loss(scores) + fitting.decay * penalty).backward()
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        used = outward.abs() > 1e-3
        weights = map(_rounded, torch.cat([linear[:, None], inward[:, used]], dim=1))
        offset = round(float(intercept * 4 - middle @ linear), 4)
        return Model(
            dict(zip(names, weights, strict=True)),
            offset,
            _rounded((bias - middle @ inward)[used]),
            _rounded(outward[used]),
        )


def _rounded(values: Tensor) -> list[float]:
    return [round(value, 4) + 0.0 for value in values.tolist()]
