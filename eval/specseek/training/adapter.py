"""Trains the adapter, so that a query's vector is nearest to the operation and the field that it asks for."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from specseek.index import DESTROYS_SCALE, END, FIELD_BAR, FIELD_SCALE, MARK, PREFIX, Array
from specseek.training.batches import QueryBatch, batches_of, targets_of
from specseek.training.fitting import NEVER
from specseek.training.network import TrainableEncoder, bf16_matmul, padded
from specseek.training.samples import ApiSamples

_REPORT_EVERY = 40
_WEIGHT_OF_NO_FIELD = 0.1


@dataclass(frozen=True)
class AdapterSettings:
    rank: int = 96
    runs: int = 3  # each run continues from the previous one, and their results are averaged
    epochs: int = 2
    strength: float = 0.88  # applying slightly less than the full update works better on unseen APIs
    learning_rate: float = 1.2e-3
    heads_learning_rate: float = 4e-3
    weight_decay: float = 0.05
    scale: float = 25.0
    queries_a_step: int = 200
    dropout: float = 0.1  # of word pieces
    seed: int = 0


class Trainer:
    def __init__(self, start: Mapping[str, Array], settings: AdapterSettings) -> None:
        torch.manual_seed(settings.seed)
        self.settings = settings
        self.network = TrainableEncoder(start, settings.rank)
        # The cosine assigned to "no operation does this". It makes cosines comparable between queries.
        self._threshold = torch.tensor(0.5, requires_grad=True)

    def fit(self, apis: Sequence[ApiSamples], report: Callable[[str], None]) -> None:
        settings, rng = self.settings, random.Random(self.settings.seed)
        factors = [factor for pair in self.network.factors.values() for factor in pair]
        heads = [self._threshold, *self.network.heads.values()]
        groups = [{"params": factors, "weight_decay": settings.weight_decay}, {"params": heads, "weight_decay": 0}]
        optimizer = torch.optim.AdamW(groups, fused=True)
        losses = []
        for epoch in range(settings.epochs):
            steps = _in_steps(batches_of(apis, settings.dropout, rng), settings.queries_a_step)
            for number, step in enumerate(steps):
                done = (epoch + number / len(steps)) / settings.epochs
                for group, rate in zip(
                    optimizer.param_groups, (settings.learning_rate, settings.heads_learning_rate), strict=True
                ):
                    group["lr"] = rate * min(done * 20 + 0.02, 1 - done)
                losses.append(self._find_gradients(step))
                torch.nn.utils.clip_grad_norm_([*factors, *heads], 2.0)
                optimizer.step()
                optimizer.zero_grad()
                if len(losses) % _REPORT_EVERY == 0:
                    report(f"{done:.0%} trained, loss {np.mean(losses[-_REPORT_EVERY:]):.3f}")

    def _find_gradients(self, step: Sequence[QueryBatch]) -> float:
        """Accumulates gradients over the batches. The factors are merged once, and one batch is in memory at a time."""
        merged = self.network.merged()
        leaves = {name: weight.detach().requires_grad_() for name, weight in merged.items()}
        total = 0.0
        for batch in step:
            loss = self._loss(batch, leaves)
            (loss / self.settings.queries_a_step).backward()
            total += loss.item()
        torch.autograd.backward(list(merged.values()), [leaf.grad for leaf in leaves.values()])
        return total / sum(len(batch.examples) for batch in step)

    def _loss(self, batch: QueryBatch, merged: Mapping[str, Tensor]) -> Tensor:
        texts = [example.tokens for example in batch.examples]
        ids, states = padded(texts), self.network.states(texts, merged)
        counts = (ids == MARK).sum(dim=1, keepdim=True)
        marks = (ids == MARK).byte().argsort(dim=1, descending=True, stable=True)[:, : int(counts.max())]
        views, has_view = states.take_along_dim(marks[:, :, None], dim=1), torch.arange(marks.shape[1]) < counts
        cosines = views @ self.network.states(batch.documents, merged, first_only=True)[:, 0].T
        return (
            self._operation_loss(batch, cosines, has_view)
            + self._field_loss(batch, ids, states)
            + self._destroying_loss(batch, views[:, 0])
        )

    def _operation_loss(self, batch: QueryBatch, cosines: Tensor, has_view: Tensor) -> Tensor:
        """Each step must rank first among the API's operations, for the whole query and for at least one clause."""
        owners, right, rivals, weights = map(torch.from_numpy, targets_of(batch))
        cosines = torch.cat([cosines, self._threshold.expand(*cosines.shape[:2], 1)], dim=2)
        wins = _log_probability(cosines[owners] * self.settings.scale, right[:, None], rivals[:, None])  # step, view
        if wins.shape[1] == 1:
            return -(wins[:, 0] * weights).sum()
        has_clause = has_view[owners, 1:]
        by_clause = wins[:, 1:].masked_fill(~has_clause, NEVER).max(dim=1).values
        is_split = has_clause[:, 0] & ~right[:, -1]
        return -(torch.where(is_split, (wins[:, 0] + by_clause) / 2, wins[:, 0]) * weights).sum()

    def _field_loss(self, batch: QueryBatch, ids: Tensor, states: Tensor) -> Tensor:
        """The right field must outscore the operation's other fields, and "no field", whose log odds are zero."""
        known = {
            at: (np.concatenate([batch.api.fields[batch.chosen[place]] for place in needs[0]]), wanted)
            for at, (_, needs, wanted) in enumerate(batch.examples)
            if wanted is not None and len(needs) == 1
        }
        fields = np.unique(np.concatenate([np.zeros(0, np.int64), *(own for own, _ in known.values())]))
        known = {at: (own, wanted) for at, (own, wanted) in known.items() if not wanted or np.isin(wanted, own).any()}
        if not (len(fields) and known):
            return torch.zeros(())
        ids, states = ids[list(known)], states[list(known)]
        owners, columns = (ids > END).nonzero(as_tuple=True)
        words = self.network.words(states[owners, columns], ids[owners, columns])
        vectors = self.network.fields(
            torch.from_numpy(batch.api.pieces[fields]).long(), torch.from_numpy(batch.api.is_output[fields])
        )
        odds = (bf16_matmul(words, vectors.T) * FIELD_SCALE - FIELD_BAR).clamp(max=40).exp()
        log_odds = torch.zeros(len(known), len(fields)).index_add(0, owners, odds).clamp(min=1e-9).log()
        right = torch.tensor(np.array([[*np.isin(fields, wanted), not wanted] for _, wanted in known.values()]))
        rivals = torch.tensor(np.array([np.append(np.isin(fields, own), True) for own, _ in known.values()]))
        weights = torch.where(right[:, -1], _WEIGHT_OF_NO_FIELD, 1.0)
        return -(_log_probability(functional.pad(log_odds, (0, 1)), right & rivals, rivals) * weights).sum()

    def _destroying_loss(self, batch: QueryBatch, queries: Tensor) -> Tensor:
        single = [at for at, example in enumerate(batch.examples) if len(example.needs) == 1]
        destroys = [batch.api.is_destructive[batch.chosen[batch.examples[at].needs[0][0]]] for at in single]
        head = self.network.heads["destroys"]
        log_odds = (queries[single] @ head[:-1] + head[-1]) * DESTROYS_SCALE
        return (
            functional.binary_cross_entropy_with_logits(log_odds, torch.tensor(destroys).float(), reduction="sum") / 4
        )


def packed(changes: Sequence[Mapping[str, Array]], rank: int, strength: float = 1) -> dict[str, Array]:
    """The mean of several runs, reduced to `rank`, in 8 bits. Runs overfit differently, so their mean overfits less."""
    arrays: dict[str, Array] = {}
    for name in changes[0]:
        mean = np.mean([each[name] for each in changes], axis=0)
        if name.startswith(PREFIX):
            arrays[name] = mean.astype(np.float16)
            continue
        left, sizes, right = np.linalg.svd(mean * strength, full_matrices=False)
        factors = [vectors[:rank] * np.sqrt(sizes[:rank, None]) for vectors in (left.T, right)]
        scales = np.array([np.abs(factor).max(axis=1) / 127 + 1e-12 for factor in factors], np.float32)
        up, down = (
            np.rint(factor / scale[:, None]).astype(np.int8) for factor, scale in zip(factors, scales, strict=True)
        )
        arrays |= {f"{name}.up": up.T, f"{name}.down": down, f"{name}.scales": scales}
    return arrays


def _log_probability(logits: Tensor, right: Tensor, rivals: Tensor) -> Tensor:
    """The log of the softmax probability of the right answers."""
    return logits.masked_fill(~right, NEVER).logsumexp(dim=-1) - logits.masked_fill(~rivals, NEVER).logsumexp(dim=-1)


def _in_steps(batches: Sequence[QueryBatch], queries: int) -> list[list[QueryBatch]]:
    steps: list[list[QueryBatch]] = [[]]
    for batch in batches:
        if sum(len(each.examples) for each in steps[-1]) >= queries:
            steps.append([])
        steps[-1].append(batch)
    return steps
