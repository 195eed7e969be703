"""Trains the network that `specseek.index.effects.network` runs."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate
from random import Random
from typing import Any

import numpy as np
import torch
from torch import nn

from specseek.index import DILATIONS, FORMAT, PLACES, RESERVED_ROWS, Array, Batch, Part, Says, Vocabulary, word_key
from specseek.training.effects.examples import Examples, varied, written_uses
from specseek.training.effects.lexicon import READS, EffectExample, Lexicon
from specseek.training.effects.phrases import OperationGenerator
from specseek.training.effects.vocabulary import Words


@dataclass(frozen=True)
class EffectSettings:
    seed: int = 0
    members: int = 3
    steps: int = 11000
    word_width: int = 16
    width: int = 64
    learning_rate: float = 0.005
    dropout: float = 0.12
    # How often a word gets only the encoder's embedding, like a word that is in no training example.
    forgetting: float = 0.25
    # A word gets a trained vector if it is in the lexicon, among the `usual_words` most frequent, or in `usual_from`
    # synthetic examples.
    usual_words: int = 300
    usual_from: int = 4
    weight_decay: float = 0.2
    smoothing: float = 0.01
    guidance: float = 0.05
    # The number of examples of each kind in a batch.
    made_up: int = 48
    by_method: int = 56
    labelled: int = 20
    written: int = 76


class TrainableEffectModel(nn.Module):  # type: ignore[misc]
    def __init__(self, words: Words, labelled: set[str], settings: EffectSettings) -> None:
        super().__init__()
        self.settings = settings
        self.embeddings = torch.from_numpy(np.pad(words.embeddings, ((RESERVED_ROWS, 0), (0, 0))))
        self.projection = nn.Sequential(
            nn.Dropout(2 * settings.dropout),
            nn.Linear(words.embeddings.shape[1], 128),
            nn.GELU(),
            nn.Linear(128, settings.word_width),
        )
        self.corrections = nn.Parameter(torch.zeros(len(self.embeddings), settings.word_width))
        # A trained vector for a rare word would overfit its few examples.
        is_own = [at < settings.usual_words or word in labelled for at, word in enumerate(words.words)]
        self.is_corrected = torch.tensor([True] * RESERVED_ROWS + is_own)
        width = settings.width
        self.layers = nn.ModuleDict(
            {
                "widen": nn.Linear(settings.word_width, width),
                "places": nn.Embedding(PLACES, width),
                "convolutions": nn.ModuleList(nn.Linear(3 * width, width) for _ in DILATIONS),
                "part": nn.Linear(width, width),
                "whole": nn.Linear(len(Part) * width + 1, width),
                "token": nn.Linear(width, width),
                "scores": nn.Linear(width, 1 + len(Says)),
            }
        )
        nn.init.normal_(self.layers["places"].weight, std=0.1)

    def table(self, rows: Any) -> Any:
        is_kept = (torch.rand(len(rows)) >= self.settings.forgetting * self.training) | (rows < RESERVED_ROWS)
        is_kept &= self.is_corrected[rows]
        vectors = self.projection(self.embeddings[rows]) + self.corrections[rows] * is_kept[:, None]
        return vectors * (rows > 0)[:, None]

    def forward(self, batch: Batch, is_verb: Any) -> tuple[Any, Any]:
        """Each operation's logits, and the share of its attention that went to the tokens in `is_verb`."""
        layers = self.layers
        sizes = np.diff(batch.starts, append=len(batch.words))
        part_of = torch.from_numpy(batch.parts)
        operation_of, count = part_of // len(Part), len(batch.lists)
        rows, inverse = torch.from_numpy(batch.rows).unique(return_inverse=True)
        embeddings = nn.functional.dropout(self.table(rows), self.settings.dropout, self.training)
        hidden = layers["widen"](nn.functional.embedding(inverse, embeddings).sum(1))
        hidden = hidden + layers["places"](torch.from_numpy(batch.places)).sum(1)
        for convolution, step in zip(layers["convolutions"], DILATIONS, strict=True):
            near = [hidden.roll(by, 0) * (part_of.roll(by) == part_of)[:, None] for by in (step, -step)]
            hidden = hidden + convolution(torch.cat([hidden, *near], 1)).relu()
        parts = torch.segment_reduce(hidden, "max", lengths=torch.from_numpy(sizes))
        parts = nn.functional.dropout(parts, self.settings.dropout, self.training)
        whole = torch.cat([parts.reshape(count, -1), torch.from_numpy(batch.lists)[:, None].float()], 1)
        context = layers["part"](parts).index_select(0, part_of) + layers["whole"](whole).index_select(0, operation_of)
        scores = layers["scores"]((layers["token"](hidden) + context).relu())
        highest = torch.segment_reduce(scores[:, 0].detach(), "max", lengths=operation_of.bincount())
        attention = (scores[:, 0] - highest[operation_of]).exp()[:, None]
        weighted = attention * torch.cat([torch.ones_like(attention), is_verb[:, None], scores[:, 1:]], 1)
        sums = torch.zeros(count, 2 + len(Says)).index_add(0, operation_of, weighted)
        return sums[:, 2:] / sums[:, :1], sums[:, 1] / sums[:, 0]


def fit(
    examples: Examples, lexicon: Lexicon, words: Words, settings: EffectSettings, report: Callable[[str], None]
) -> dict[str, Array]:
    """The arrays of the model's file. The ensemble's members are trained separately, so their errors differ."""
    keys = np.array([word_key(word) for word in words.words], np.uint32)
    vocabulary = Vocabulary(keys)
    vocabulary.tokens = lru_cache(1 << 17)(vocabulary.tokens)  # type: ignore[method-assign]
    models = []
    for member in range(settings.members):
        report(f"network {member + 1} of {settings.members}")
        own = replace(settings, seed=settings.seed * settings.members + member)
        models.append(_trained(examples, lexicon, words, vocabulary, own, report).eval())
    # The members share one embedding table, which keeps the principal components of their own tables.
    tables = torch.cat([model.table(torch.arange(len(model.embeddings))) for model in models], 1).detach()
    components = torch.linalg.svd(tables, full_matrices=False).Vh[: settings.word_width]
    table = tables @ components.T
    steps = table.abs().amax(0) / 127
    arrays = {"format": np.array([FORMAT], np.int32), "keys": keys, "table": (table / steps).round().char().numpy()}
    layers = [model.layers.state_dict() for model in models]
    for own_layers, back in zip(layers, components.split(settings.word_width, 1), strict=True):
        own_layers["widen.weight"] = own_layers["widen.weight"] @ back.T * steps
    return arrays | {name: torch.stack([each[name] for each in layers]).half().numpy() for name in layers[0]}


def _trained(
    examples: Examples,
    lexicon: Lexicon,
    words: Words,
    vocabulary: Vocabulary,
    settings: EffectSettings,
    report: Callable[[str], None],
) -> TrainableEffectModel:
    torch.manual_seed(settings.seed)
    usual = {word for word, count in written_uses(examples.written).items() if count >= settings.usual_from}
    model = TrainableEffectModel(words, lexicon.forms() | usual, settings)
    chinese = lexicon.chinese_verbs()
    verbs = np.array([0] * RESERVED_ROWS + [chinese.get(word) or lexicon.said_by([word]) or 0 for word in words.words])
    optimizer = torch.optim.AdamW(
        model.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, settings.learning_rate, settings.steps, pct_start=0.05)
    for step, chosen in enumerate(_batches(examples, lexicon, words, settings), 1):
        batch = vocabulary.batch([example.wording for example in chosen])
        is_right = torch.tensor([[says in example.answers for says in Says] for example in chosen])
        said = verbs[batch.rows].max(axis=1)
        logits, on_verbs = model(batch, is_right[batch.parts // len(Part), said] * torch.from_numpy(said > 0))
        chances = logits.log_softmax(1)
        losses = -chances.masked_fill(~is_right, -math.inf).logsumexp(1) - settings.smoothing * chances.mean(1)
        # This term draws attention to the deciding verb, because the reason quotes the word with the most attention.
        loss = (losses - settings.guidance * (on_verbs + 0.01).log()).mean()
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
        if step % 1000 == 0:
            report(f"step {step:,} of {settings.steps:,}: loss {loss.item():.3f}")
    return model


def _weight(example: EffectExample) -> float:
    """The sampling weight. Few real GETs write, and a read without a read verb teaches the model most."""
    return 1 if example.answers == {Says.READ} else 4 if example.answers <= READS else 0.6


def _batches(
    examples: Examples, lexicon: Lexicon, words: Words, settings: EffectSettings
) -> Iterator[list[EffectExample]]:
    random = Random(settings.seed)
    phrases = OperationGenerator(lexicon, examples, words.words, random)
    providers = examples.by_method.values()
    by_method = [one for provider in providers for one in provider]
    # Weight each provider by the square root of its size. Otherwise a few large clouds would dominate the data.
    shares = list(accumulate(_weight(one) / math.sqrt(len(provider)) for provider in providers for one in provider))
    for _ in range(settings.steps):
        real = [
            *random.choices(by_method, cum_weights=shares, k=settings.by_method),
            *random.choices(examples.labelled, k=settings.labelled),
        ]
        written = random.choices(examples.written, k=settings.written)
        yield [
            *(varied(one, lexicon, random) for one in real),
            *(varied(one, lexicon, random, is_written=True) for one in written),
            *(phrases.example() for _ in range(settings.made_up)),
        ]
