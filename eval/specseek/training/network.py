"""The built-in encoder in torch. Only the adapter's factors and heads are trained.

It runs in bfloat16, which recent processors multiply five times as fast as float32.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from specseek.index import HEADS, LAYERS, PREFIX, ROLES, WEIGHTS, WIDTH, Array, factors_of, fetch_model, widen

PADDING = 1
_FIELD_WIDTH = 128
_FIELD_UNITS = 256
_TOKENS_AT_ONCE = 768
_COMMON_PIECES = slice(1000, 40_000)  # the vocabulary is in order of frequency


class TrainableEncoder:
    def __init__(self, start: Mapping[str, Array], rank: int) -> None:
        """Continues from the adapter `start`, which may be empty, and raises its rank to `rank`."""
        self._frozen = {name: value.bfloat16() for name, value in load_file(fetch_model() / WEIGHTS).items()}
        self._pieces = self._frozen["embeddings.word_embeddings.weight"]
        self._positions = self._frozen["embeddings.position_embeddings.weight"][PADDING + 1 :]
        self._positions = self._positions + self._frozen["embeddings.token_type_embeddings.weight"][0]
        self._middle = self._pieces[_COMMON_PIECES].float().mean(dim=0)
        linear = [name for name, value in self._frozen.items() if name.startswith("encoder.") and value.dim() == 2]
        self.factors = {name: self._initial_factors(name, start, rank) for name in linear}
        self.heads = {
            name: (torch.from_numpy(widen(start[PREFIX + name])) if PREFIX + name in start else value).requires_grad_()
            for name, value in self._initial_heads().items()
        }

    def _initial_factors(self, name: str, start: Mapping[str, Array], rank: int) -> tuple[Tensor, Tensor]:
        outputs, inputs = self._frozen[name].shape
        up, down = torch.zeros(outputs, rank), (torch.rand(rank, inputs) * 2 - 1) * inputs**-0.5
        if f"{name}.up" in start:
            known_up, known_down = map(torch.from_numpy, factors_of(name, start))
            up[:, : len(known_down)], down[: len(known_down)] = known_up[:, :rank], known_down[:rank]
        return up.requires_grad_(), down.requires_grad_()

    def _initial_heads(self) -> dict[str, Tensor]:
        """Initially a query word matches the same word in a field. The seed is fixed, so that runs can be averaged."""
        common = self._embedded(torch.arange(_COMMON_PIECES.start, _COMMON_PIECES.stop))
        axes = torch.linalg.svd(common, full_matrices=False)[2][:_FIELD_WIDTH].T.contiguous()
        seeded = torch.Generator().manual_seed(0)
        return {
            "context": torch.randn(WIDTH, _FIELD_WIDTH, generator=seeded) * 0.04,
            "word": axes,
            "roles": torch.stack([axes * weight for weight in (1, 1.5, 0.3, 0.5)]),
            "sides": torch.zeros(2, _FIELD_WIDTH),
            "inward": torch.randn(_FIELD_WIDTH, _FIELD_UNITS, generator=seeded) * 0.05,
            "outward": torch.zeros(_FIELD_UNITS, _FIELD_WIDTH),
            "destroys": torch.zeros(WIDTH + 1),
        }

    def merged(self) -> dict[str, Tensor]:
        return {
            name: torch.addmm(self._frozen[name], up.bfloat16(), down.bfloat16())
            for name, (up, down) in self.factors.items()
        }

    def changes(self) -> dict[str, Array]:
        """The full update of each adapted weight, and the heads."""
        trained = {name: up @ down for name, (up, down) in self.factors.items()}
        trained |= {PREFIX + name: value for name, value in {**self.heads, "middle": self._middle}.items()}
        return {name: value.detach().numpy() for name, value in trained.items()}

    def states(self, texts: Sequence[list[int]], merged: Mapping[str, Tensor], *, first_only: bool = False) -> Tensor:
        """The last hidden state of each token of each text, at unit length."""
        order = sorted(range(len(texts)), key=lambda at: len(texts[at]))
        width = 1 if first_only else len(texts[order[-1]])
        groups = [
            self._run(padded(group), merged, first_only) for group in _grouped_by_length([texts[at] for at in order])
        ]
        states = torch.cat([functional.pad(group, (0, 0, 0, width - group.shape[1])) for group in groups])
        return functional.normalize(states[torch.tensor(order).argsort()].float(), dim=-1)

    def words(self, states: Tensor, ids: Tensor) -> Tensor:
        return states @ self.heads["context"] + self._embedded(ids) @ self.heads["word"]

    def fields(self, pieces: Tensor, is_output: Tensor) -> Tensor:
        ids, places = torch.unique(pieces, return_inverse=True)
        embedded, sums = self._embedded(ids) * (ids > 0)[:, None], self.heads["sides"][is_output]
        for role, projection in zip(ROLES, self.heads["roles"], strict=True):
            counts = (pieces[:, role] > 0).sum(dim=1, keepdim=True).clamp(min=1).sqrt()
            pooled = functional.embedding_bag(places[:, role], bf16_matmul(embedded, projection), mode="sum")
            sums = sums + pooled / counts
        change = bf16_matmul(bf16_matmul(sums, self.heads["inward"]).relu(), self.heads["outward"])
        return functional.normalize(sums + change, dim=-1)

    def _embedded(self, ids: Tensor) -> Tensor:
        return functional.normalize(self._pieces[ids].float() - self._middle, dim=-1)

    def _run(self, ids: Tensor, merged: Mapping[str, Tensor], first_only: bool) -> Tensor:
        def linear(name: str, states: Tensor) -> Tensor:
            return functional.linear(states, merged[f"{name}.weight"], self._frozen[f"{name}.bias"])

        def by_head(name: str, states: Tensor) -> Tensor:
            return linear(name, states).unflatten(2, (HEADS, -1)).transpose(1, 2)

        def norm(name: str, states: Tensor) -> Tensor:
            gain, shift = (self._frozen[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
            return functional.layer_norm(states, (WIDTH,), gain, shift, 1e-12)

        mask = (ids == PADDING).bfloat16()[:, None, None] * -1e4
        states = norm("embeddings", self._pieces[ids] + self._positions[: ids.shape[1]])
        for number in range(LAYERS):
            layer = f"encoder.layer.{number}"
            keys, values = (by_head(f"{layer}.attention.self.{part}", states) for part in ("key", "value"))
            states = states[:, :1] if first_only and number == LAYERS - 1 else states
            logits = by_head(f"{layer}.attention.self.query", states) @ keys.transpose(2, 3) * (HEADS / WIDTH) ** 0.5
            attended = ((logits + mask).softmax(dim=-1) @ values).transpose(1, 2).flatten(2)
            states = norm(f"{layer}.attention.output", states + linear(f"{layer}.attention.output.dense", attended))
            inner = functional.gelu(linear(f"{layer}.intermediate.dense", states))
            states = norm(f"{layer}.output", states + linear(f"{layer}.output.dense", inner))
        return states


def bf16_matmul(left: Tensor, right: Tensor) -> Tensor:
    return (left.bfloat16() @ right.bfloat16()).float()


def padded(texts: Sequence[list[int]]) -> Tensor:
    width = max(map(len, texts))
    return torch.from_numpy(np.array([text + [PADDING] * (width - len(text)) for text in texts]))


def _grouped_by_length(shortest_first: Sequence[list[int]]) -> Iterator[list[list[int]]]:
    """Limits padding, since a CPU spends time on every padded token."""
    group: list[list[int]] = []
    for text in shortest_first:
        if group and (len(text) > len(group[0]) * 1.4 + 3 or len(text) * (len(group) + 1) > _TOKENS_AT_ONCE):
            yield group
            group = []
        group.append(text)
    yield group
