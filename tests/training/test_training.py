import importlib.util
import json

import numpy as np
import pytest

from specseek.errors import InputError
from specseek.index import Index, build_index
from specseek.index.arrays import map_arrays
from specseek.index.encoder import open_encoder
from specseek.index.encoder.builtin import BuiltinEncoder
from specseek.index.encoder.heads import FULL_LENGTH, field_log_odds, field_pieces, field_texts
from specseek.index.encoder.prepare import ADAPTER, fetch_model
from specseek.index.encoder.tokens import Tokenizer
from specseek.index.fields import Field
from specseek.labels import read_queries
from specseek.search import Ranker
from specseek.search.phrases import Phrases
from specseek.search.ranking import rank
from specseek.search.retrieval import Retrieved, Retriever
from specseek.search.weights import shipped_weights
from specseek.settings import Config
from specseek.training.corpus import spanning_tasks, training_apis
from support import ROOT, require
from support.shops import body, operation, write_shop

RESERVED = (
    "github stripe kubernetes digitalocean linode jira ec2 docker twilio netlify tmdb spotify box slack calendar gitea "
    "discord harbor prefect resend noosh ix sentry pagerduty intercom gsmtasks xtrf"
)
# Words that mean nothing until they are learned.
NONSENSE = {
    "zorp": ("GET", "/vans"),
    "blick": ("POST", "/vans"),
    "quaz": ("GET", "/boats"),
    "frell": ("POST", "/boats"),
}
FIELD_WORDS = {"snarf": "colour", "grumple": "seats"}


@pytest.fixture
def data(tmp_path):
    changes = body(colour={"type": "string"}, seats={"type": "integer"})
    write_shop(
        tmp_path / "depot.json", "van", "boat", extra={"/fleet": {"put": operation("Save", requestBody=changes)}}
    )
    (tmp_path / "apis.json").write_text('{"depot": "depot.json"}')
    lines = [
        {"query": form.format(word), "scope": ["depot"], "needs": [[{"api": "depot", "method": method, "path": path}]]}
        for word, (method, path) in NONSENSE.items()
        for form in ("{}", "please {}", "do a {} now")
    ]
    lines += [{"query": query, "scope": ["depot"], "needs": []} for query in ("bake a cake", "translate this poem")]
    lines += [
        {"query": f"{word} it", "scope": ["depot"], "needs": [[{"method": "PUT", "path": "/fleet"}]], "field": field}
        for word, field in FIELD_WORDS.items()
    ]
    lines = [{**line, "guesses": ["Do the thing"]} for line in lines]
    (tmp_path / "phrases.toml").write_text('[depot.operations]\n"GET /vans" = ["a zorp"]\n"POST /boats" = ["frell"]')
    (tmp_path / "train.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return tmp_path


@pytest.fixture
def models():
    require(importlib.util.find_spec("sentence_transformers"), "needs the extra `models`")


def test_a_trained_adapter_is_merged_into_the_encoder(models, data):
    from specseek.training.adapter import AdapterSettings
    from specseek.training.pipeline import train_adapter

    settings = AdapterSettings(rank=8, runs=2, epochs=12, learning_rate=4e-3, queries_a_step=1, dropout=0)
    train_adapter(training_apis(data), settings, None, data / "adapter", lambda _: None)
    build_index([data / "depot.json"])
    segment, encoder = Index.open().segment("depot"), BuiltinEncoder(data / "adapter")
    documents = np.vstack(list(encoder.encode_documents(segment.texts())))
    nearest = [(documents @ each.views[0]).argmax() for each in encoder.encode_queries([[word] for word in NONSENSE])]
    assert nearest == [segment.positions[route] for route in NONSENSE.values()]
    fields = encoder.encode_fields([Field(name, "", "", "", False) for name in FIELD_WORDS.values()])
    asked = encoder.encode_queries([[f"{word} it"] for word in FIELD_WORDS])
    assert [field_log_odds(each.words, fields).argmax() for each in asked] == [0, 1]


def test_training_goes_on_from_the_very_encoder_that_search_runs(models):
    import torch

    from specseek.training.network import TrainableEncoder

    network, tokenizer = TrainableEncoder(map_arrays(ADAPTER), 96), Tokenizer.whole(fetch_model())
    fields = [Field("state", "FAILED", "run", "", False), Field("dueDate", "", "", "When it must be paid", True)]
    (ids,) = tokenizer.query(["which runs have failed"])
    with torch.no_grad():
        states = network.states([ids], network.merged())[0]
        words = network.words(states[1:-1], torch.tensor(ids[1:-1])).numpy()
        vectors = network.fields(
            torch.tensor(field_pieces(fields, field_texts(fields), tokenizer)).long(), torch.tensor([0, 1])
        )
    (encoded,) = open_encoder().encode_queries([["which runs have failed"]])
    assert encoded.views[0] @ states[0].numpy() > 0.98
    assert np.corrcoef(encoded.words.ravel(), words.ravel())[0, 1] > 0.98
    assert np.allclose(open_encoder().encode_fields(fields) / FULL_LENGTH, vectors.numpy(), atol=0.02)


def test_a_fitted_ranker_learns_what_the_labels_prefer(models, data):
    from specseek.training.cases import cases_of
    from specseek.training.phrase_cases import phrase_cases
    from specseek.training.ranker import fit_weights

    build_index([data / "depot.json"])
    retriever = Retriever(Index.open(), open_encoder(), Phrases(Config()).indexed(open_encoder()))
    (api,) = training_apis(data)
    cases = cases_of(retriever, {"depot": api.queries}, [], seed=0)
    phrased = phrase_cases(Index.open(), open_encoder(), {"depot": api.phrases}, {"depot": api.queries}, seed=0)
    # The labelled ones; those made from the spec also ask for single vans and boats.
    cases = cases._replace(plain=cases.plain[:14], phrased=phrased)
    cases = cases._replace(guessed=[each for each in cases.guessed if each.evidence.query.text[-3:] != " it"])
    weights = fit_weights(cases, seed=0)
    assert weights == fit_weights(cases, seed=0)

    def first_paths(used):
        return {rank(Retrieved(case.evidence), used, Ranker(), 1).hits[0].path for case in cases.plain[:12]}

    def mean_place(used):
        rankings = (rank(Retrieved(case.evidence), used, Ranker(), 8).hits for case in cases.plain[:12])
        wanted = (route for route in NONSENSE.values() for _ in range(3))
        return np.mean(
            [
                [(hit.method, hit.path) for hit in hits].index(route)
                for hits, route in zip(rankings, wanted, strict=True)
            ]
        )

    assert first_paths(weights) <= {"/vans", "/boats"}
    assert mean_place(weights) < mean_place(shipped_weights(None)) / 2


def test_an_api_that_is_measured_on_is_never_trained_on(data):
    (data / "dev.jsonl").write_bytes((data / "train.jsonl").read_bytes())
    with pytest.raises(InputError, match="both training queries and test queries"):
        training_apis(data)


def test_our_training_data_leaves_the_reserved_apis_alone(guru):
    corpora = ROOT / "corpora"
    apis = training_apis(corpora / "agent-queries")
    vendors = (api.name.removesuffix("-github-io") for api in apis)  # that only says where its docs are hosted
    assert {word for vendor in vendors for word in vendor.split("-")}.isdisjoint(RESERVED.split())
    measured = {label.api for each in read_queries(corpora / "many-apis/queries.jsonl") for label in each.needs[0]}
    assert measured.isdisjoint(api.name for api in apis)
    unseen = {api.name for api in apis if api.is_held_out}
    assert all(unseen.issuperset(task.scope) for task in spanning_tasks(corpora / "agent-queries"))


def test_the_fields_that_a_request_calls_for_become_cases_of_the_focus_model(models, data):
    from specseek.training.cases import wanted_field_cases

    route = {"api": "depot", "method": "PUT", "path": "/fleet"}
    labels = {"paint it and add a bench": ["colour", "seats"], "add a bench": ["seats"], "store it": []}
    lines = [json.dumps({"query": query, **route, "fields": fields}) for query, fields in labels.items()]
    (data / "wanted-fields").mkdir()
    (data / "wanted-fields" / "train.jsonl").write_text("\n".join(lines))
    build_index([data / "depot.json"])
    retriever = Retriever(Index.open(), open_encoder(), Phrases(Config()).indexed(open_encoder()))
    (api,) = training_apis(data)
    cases = list(wanted_field_cases(retriever, api.name, api.wanted_fields))
    assert [case.right.tolist() for case in cases[::2]] == [[True, True], [False, True], [False, False]]
