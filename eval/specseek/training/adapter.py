"""Trains a low-rank adapter so that a query, and each of its clauses, lies nearest to the operation that it needs."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.functional import normalize

from specseek.training.lesson import Example, Lesson

_MARK, _PADDING = 0, 1
_NEVER = -1e4
_REPORT_EVERY = 40


@dataclass(frozen=True)
class Recipe:
    rank: int = 56
    runs: int = 6  # trained apart, and averaged
    epochs: int = 4
    learning_rate: float = 2e-3
    scale: float = 25.0
    apis_a_step: int = 4
    queries_an_api: int = 48
    neighbours: int = 64  # wrong operations that stand next to the right ones in the spec
    strangers: int = 2  # queries of other APIs, which ought to find nothing
    dropout: float = 0.1
    seed: int = 0


class Group(NamedTuple):
    """Queries of one API and the documents that they are set against."""

    documents: list[list[int]]
    examples: list[Example]


class Trainer:
    def __init__(self, model: Any, recipe: Recipe) -> None:
        """`model` is a SentenceTransformer, and is changed in place."""
        torch.manual_seed(recipe.seed)
        self.recipe = recipe
        self.chance = random.Random(recipe.seed)
        self.device = model.device
        self.network = model[0].auto_model.float().requires_grad_(False)
        self.factors: dict[str, torch.Tensor] = {}
        for name, module in self.network.encoder.named_modules(prefix="encoder"):
            if isinstance(module, torch.nn.Linear):
                self._adapt(name, module)
        for module in self.network.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = recipe.dropout
        # The cosine at which "no operation does this" competes, which makes cosines comparable between queries.
        self.threshold = torch.tensor(0.6, device=self.device, requires_grad=True)
        # After the last attention only the marks matter, which saves an eighth of the work.
        self._places = torch.empty(0)
        self.network.encoder.layer[-1].attention.output.register_forward_pre_hook(
            lambda _, inputs: tuple(states.take_along_dim(self._places, dim=1) for states in inputs)
        )

    def _adapt(self, name: str, linear: Any) -> None:
        down = (torch.rand(self.recipe.rank, linear.in_features) * 2 - 1) * linear.in_features**-0.5
        up = torch.zeros(linear.out_features, self.recipe.rank)
        down, up = (factor.to(self.device).requires_grad_() for factor in (down, up))
        self.factors |= {f"{name}.weight.down": down, f"{name}.weight.up": up}

        def forward(states: torch.Tensor) -> torch.Tensor:
            rows = states.flatten(0, 1)
            changed = torch.addmm(torch.addmm(linear.bias, rows, linear.weight.T), rows @ down.T, up.T)
            return changed.unflatten(0, states.shape[:2])

        linear.forward = forward

    def fit(self, lessons: Sequence[Lesson], report: Callable[[str], None]) -> None:
        recipe = self.recipe
        trained = [self.threshold, *self.factors.values()]
        optimizer = torch.optim.AdamW(trained, recipe.learning_rate)
        for epoch in range(recipe.epochs):
            groups = [group for lesson in lessons for group in self.groups(lesson, lessons)]
            self.chance.shuffle(groups)
            self.network.train()
            losses = []
            for start in range(0, len(groups), recipe.apis_a_step):
                done = (epoch + start / len(groups)) / recipe.epochs
                optimizer.param_groups[0]["lr"] = recipe.learning_rate * min(done * 20 + 0.01, 1 - done)
                loss = self.loss(groups[start : start + recipe.apis_a_step])
                loss.backward()
                torch.nn.utils.clip_grad_norm_(trained, 1.0)
                optimizer.step()
                optimizer.zero_grad()
                losses.append(loss.detach())
                if len(losses) % _REPORT_EVERY == 0:
                    report(f"{done:.0%} trained, loss {torch.stack(losses[-_REPORT_EVERY:]).mean():.3f}")

    def arrays(self) -> dict[str, np.ndarray]:
        """For each adapted weight, the two factors of its change."""
        return {name: factor.detach().cpu().numpy().astype(np.float16) for name, factor in self.factors.items()}

    def encode(self, texts: Sequence[list[int]]) -> tuple[torch.Tensor, torch.Tensor]:
        """Text, mark -> its vector, and which of those marks there are."""
        counts = torch.tensor([text.count(_MARK) for text in texts])
        marks = int(counts.max())
        # A processor pays for every padded token, and a GPU for every call.
        size = 2048 if self.device.type == "cuda" else 16
        order = sorted(range(len(texts)), key=lambda at: len(texts[at]))
        batches = ([texts[at] for at in order[start : start + size]] for start in range(0, len(order), size))
        vectors = torch.cat([self._at_marks(batch, marks) for batch in batches])[torch.tensor(order).argsort()]
        return normalize(vectors.float(), dim=-1), (torch.arange(marks) < counts[:, None]).to(self.device)

    def _at_marks(self, texts: Sequence[list[int]], marks: int) -> torch.Tensor:
        padded = np.full((len(texts), max(marks, *map(len, texts))), _PADDING)
        for row, text in zip(padded, texts, strict=True):
            row[: len(text)] = text
        tokens = torch.from_numpy(padded).to(self.device)
        self._places = (tokens == _MARK).byte().argsort(dim=1, descending=True, stable=True)[:, :marks, None]
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.device.type == "cuda"):
            return self.network(input_ids=tokens, attention_mask=tokens != _PADDING).last_hidden_state

    def groups(self, lesson: Lesson, lessons: Sequence[Lesson]) -> Iterator[Group]:
        """Queries for one part of the spec go together: their operations are hard to tell apart, and are read once."""
        size = len(lesson.documents)
        turn = self.chance.randrange(size)

        def place(example: Example) -> float:
            at = self.chance.choice(example.needs)[0] if example.needs else self.chance.randrange(size)
            return (at + turn + self.chance.gauss(0, size / 20)) % size

        ordered = sorted(lesson.examples, key=place)
        count = max(1, round(len(ordered) / self.recipe.queries_an_api))
        for part in range(count):
            batch = ordered[part * len(ordered) // count : (part + 1) * len(ordered) // count]
            right = {self.chance.choice(step) for example in batch for step in example.needs}
            near = sorted({*range(size)} - right, key=lambda at: self._distance(at, right))
            places = {at: place for place, at in enumerate([*right, *near[: self.recipe.neighbours]])}
            examples = [
                Example(tokens, [[places[at] for at in step if at in places] for step in needs])
                for tokens, needs in batch
            ]
            for other in self.chance.sample(lessons, min(len(lessons), self.recipe.strangers)):
                if other.api != lesson.api:
                    examples.append(Example(self.chance.choice(other.examples).tokens, []))
            yield Group([lesson.documents[at] for at in places], examples)

    def _distance(self, at: int, right: set[int]) -> float:
        return min((abs(at - each) for each in right), default=0) + self.chance.random() * 3

    def loss(self, groups: Sequence[Group]) -> torch.Tensor:
        """Each step must win among the API's operations, for the whole query and for at least one of its clauses."""
        owners, right, rivals, weights = (torch.from_numpy(each).to(self.device) for each in _targets(groups))
        cosines, has_view = self.cosines(groups)
        cosines = torch.cat([cosines, self.threshold.expand(*cosines.shape[:2], 1)], dim=2)
        logits = cosines[owners] * self.recipe.scale  # step, view, document
        wins = logits.masked_fill(~right[:, None], _NEVER).logsumexp(dim=2)
        wins = wins - logits.masked_fill(~rivals[:, None], _NEVER).logsumexp(dim=2)
        if wins.shape[1] == 1:
            return -(wins[:, 0] * weights).sum() / weights.sum()
        has_clause = has_view[owners, 1:]
        by_clause = wins[:, 1:].masked_fill(~has_clause, _NEVER).max(dim=1).values
        is_split = has_clause[:, 0] & ~right[:, -1]
        return -(torch.where(is_split, (wins[:, 0] + by_clause) / 2, wins[:, 0]) * weights).sum() / weights.sum()

    def cosines(self, groups: Sequence[Group]) -> tuple[torch.Tensor, torch.Tensor]:
        """Query, view, document."""
        queries, has_view = self.encode([example.tokens for group in groups for example in group.examples])
        documents = self.encode([document for group in groups for document in group.documents])[0][:, 0]
        return queries @ documents.T, has_view


def averaged(adapters: Sequence[Mapping[str, np.ndarray]], rank: int) -> dict[str, np.ndarray]:
    """The mean of the changes, cut back to `rank`. Each run overfits in its own way, and the mean much less."""
    arrays: dict[str, np.ndarray] = {}
    for name in (key.removesuffix(".up") for key in adapters[0] if key.endswith(".up")):
        changes = [each[f"{name}.up"].astype(np.float32) @ each[f"{name}.down"].astype(np.float32) for each in adapters]
        left, sizes, right = np.linalg.svd(np.mean(changes, axis=0), full_matrices=False)
        roots = np.sqrt(sizes[:rank])
        arrays |= {f"{name}.up": left[:, :rank] * roots, f"{name}.down": roots[:, None] * right[:rank]}
    return {name: np.ascontiguousarray(factor, np.float16) for name, factor in arrays.items()}


def _targets(groups: Sequence[Group]) -> tuple[np.ndarray, ...]:
    """For each step: its query, its right documents, all that it is set against, and its weight.

    The last column stands for no operation. The right answers of a query's other steps are no rivals.
    """
    width = sum(len(group.documents) for group in groups) + 1
    owners, right, rivals, weights = [], [], [], []
    start = query = 0
    for group in groups:
        for example in group.examples:
            steps = [[start + document for document in step] for step in example.needs] or [[width - 1]]
            for step in steps:
                row, field = np.zeros(width, bool), np.zeros(width, bool)
                field[start : start + len(group.documents)] = field[-1] = True
                field[[document for other in steps for document in other]] = False
                row[step] = field[step] = True
                owners.append(query)
                right.append(row)
                rivals.append(field)
                weights.append(len(steps) ** -0.5)
            query += 1
        start += len(group.documents)
    return np.array(owners), np.array(right), np.array(rivals), np.array(weights, np.float32)
