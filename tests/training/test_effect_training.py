import importlib.util

import numpy as np

from specseek.index.effects.network import EffectNetwork, Says
from specseek.index.effects.wording import Wording
from specseek.training.effects.examples import examples_in
from specseek.training.effects.lexicon import Lexicon
from support import ROOT, require

LABELS = ROOT / "corpora/effects"


def test_what_is_fitted_is_what_runs(guru):
    require(importlib.util.find_spec("torch"), "needs the extra `models`")
    from specseek.training.effects.fitting import EffectSettings, fit
    from specseek.training.effects.vocabulary import Words

    lexicon = Lexicon(LABELS)
    examples = examples_in(LABELS, lexicon, lambda provider: provider in ("browshot", "gitlab", "wms"))
    assert examples.written and examples.labelled and examples.by_method["gitlab"]
    words = sorted(lexicon.forms())
    # The words mean nothing at the start, so all that the network gets right it has learnt.
    embeddings = np.random.default_rng(0).normal(size=(len(words), 32)).astype(np.float32)
    settings = EffectSettings(
        members=2, steps=150, learning_rate=0.02, forgetting=0, dropout=0, made_up=48, by_method=16, written=8
    )
    network = EffectNetwork(fit(examples, lexicon, Words(words, embeddings), settings, lambda _: None))
    predictions = network.read([Wording(f"{verb} a project") for verb in ("Get", "Create", "Delete")])
    assert [np.argmax(each.probabilities) for each in predictions] == [Says.READ, Says.WRITE, Says.DESTRUCTIVE]
