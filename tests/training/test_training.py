import importlib.util
import json

import numpy as np
import pytest

from specseek.errors import InputError
from specseek.index import Index, build_index
from specseek.index.encoder import open_encoder
from specseek.index.encoder.builtin import BuiltinEncoder
from specseek.search import Ranker
from specseek.search.ranking import rank
from specseek.search.signals import CONFIDENCE, ORDER, RELEVANCE
from specseek.search.weights import shipped_weights
from specseek.training.corpus import training_apis
from support import ROOT, require
from support.shops import write_shop

RESERVED = (
    "github stripe kubernetes digitalocean linode jira ec2 docker twilio netlify tmdb spotify box slack calendar gitea"
)
# Words that mean nothing until they are learned.
NONSENSE = {
    "zorp": ("GET", "/vans"),
    "blick": ("POST", "/vans"),
    "quaz": ("GET", "/boats"),
    "frell": ("POST", "/boats"),
}


@pytest.fixture
def data(tmp_path):
    write_shop(tmp_path / "depot.json", "van", "boat")
    (tmp_path / "apis.json").write_text('{"depot": "depot.json"}')
    lines = [
        {"query": form.format(word), "scope": ["depot"], "needs": [[{"api": "depot", "method": method, "path": path}]]}
        for word, (method, path) in NONSENSE.items()
        for form in ("{}", "please {}", "do a {} now")
    ]
    lines += [{"query": query, "scope": ["depot"], "needs": []} for query in ("bake a cake", "translate this poem")]
    (tmp_path / "train.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return tmp_path


@pytest.fixture
def models():
    require(importlib.util.find_spec("sentence_transformers"), "needs the extra `models`")


def test_a_trained_adapter_is_merged_into_the_encoder(models, data):
    from specseek.training.adapter import Recipe
    from specseek.training.pipeline import train_adapter

    recipe = Recipe(rank=8, runs=2, epochs=12, learning_rate=4e-3, apis_a_step=1, dropout=0)
    train_adapter(training_apis(data), recipe, data / "adapter", lambda _: None)
    build_index([data / "depot.json"])
    segment, encoder = Index.open().segment("depot"), BuiltinEncoder(data / "adapter")
    documents = np.vstack(list(encoder.encode_documents(segment.texts())))
    nearest = [(documents @ rows[0]).argmax() for rows in encoder.encode_queries([[word] for word in NONSENSE])]
    assert nearest == [segment.positions[route] for route in NONSENSE.values()]


def test_a_fitted_ranker_learns_what_the_labels_prefer(models, data):
    from specseek.training.cases import cases_of
    from specseek.training.ranker import fit_weights

    build_index([data / "depot.json"])
    cases = list(cases_of(Index.open(), "depot", open_encoder(), training_apis(data)[0].queries, seed=0))
    cases = cases[:14]  # the labelled ones; those made from the spec also ask for single vans and boats
    weights = fit_weights(cases, seed=0)
    assert weights == fit_weights(cases, seed=0)

    def first_paths(used):
        return {rank(case.evidence, used, Ranker(), 1).hits[0].path for case in cases[:12]}

    def mean_place(used):
        rankings = (rank(case.evidence, used, Ranker(), 8).hits for case in cases[:12])
        wanted = (route for route in NONSENSE.values() for _ in range(3))
        return np.mean([[hit[1:3] for hit in hits].index(route) for hits, route in zip(rankings, wanted, strict=True)])

    assert first_paths(weights) <= {"/vans", "/boats"}
    assert mean_place(weights) < mean_place(shipped_weights(None)) / 2


def test_an_api_that_is_measured_on_is_never_trained_on(data):
    (data / "dev.jsonl").write_bytes((data / "train.jsonl").read_bytes())
    with pytest.raises(InputError, match="also measured on"):
        training_apis(data)


def test_our_training_data_leaves_the_reserved_apis_alone(guru):
    words = {word for api in training_apis(ROOT / "corpora" / "agent-queries") for word in api.name.split("-")}
    assert words.isdisjoint(RESERVED.split())


@pytest.mark.parametrize("model", [None, "another"])
def test_the_shipped_weights_were_fitted_on_todays_signals(model):
    weights = shipped_weights(model)
    fitted = (weights.relevance, weights.order, weights.confidence)
    assert [tuple(each.signals) for each in fitted] == [RELEVANCE, ORDER, CONFIDENCE]
