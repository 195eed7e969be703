"""Trains the effect model on corpora/effects, and writes its file."""

from collections.abc import Callable
from pathlib import Path

from specseek.index import pack_arrays
from specseek.settings import write_atomically
from specseek.training.effects.examples import examples_in
from specseek.training.effects.fitting import EffectSettings, fit
from specseek.training.effects.labels import is_held_out
from specseek.training.effects.lexicon import Lexicon
from specseek.training.effects.vocabulary import known_words


def train_effects(folder: Path, seed: int, target: Path, report: Callable[[str], None]) -> None:
    lexicon = Lexicon(folder)
    examples = examples_in(folder, lexicon, lambda provider: not is_held_out(provider))
    labelled, others = len(examples.labelled) + len(examples.written), sum(map(len, examples.by_method.values()))
    report(f"{labelled:,} labelled operations, and {others:,} that are known by their method")
    words = known_words(examples, lexicon)
    report(f"{len(words.words):,} words")
    write_atomically(target, pack_arrays(fit(examples, lexicon, words, EffectSettings(seed=seed), report)))
