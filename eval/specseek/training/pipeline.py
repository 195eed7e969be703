"""From the training queries to the files that ship in the package."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
from sentence_transformers import SentenceTransformer

from specseek.errors import InputError
from specseek.index import Index, build_index
from specseek.index.arrays import pack_arrays
from specseek.index.encoder import open_encoder
from specseek.index.encoder.prepare import REPOSITORY, REVISION, fetch_model
from specseek.index.encoder.tokens import Tokenizer
from specseek.search.weights import Weights, WeightsFile
from specseek.settings import Config, cache_dir
from specseek.settings.files import write_atomically
from specseek.spec import load_spec
from specseek.training.adapter import Recipe, Trainer, averaged
from specseek.training.cases import cases_of
from specseek.training.corpus import TrainingApi
from specseek.training.lesson import Lesson
from specseek.training.lessons import lessons_of
from specseek.training.ranker import Case, fit_weights

# Stands in for whichever model a user brings. It knows only English.
TYPICAL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def adapter_lessons(apis: Sequence[TrainingApi], seed: int) -> list[Lesson]:
    tokenizer = Tokenizer.whole(fetch_model())
    return [
        lesson
        for api in apis
        if not api.is_held_out
        for lesson in lessons_of(api.name, load_spec(api.spec, validate=False), api.queries, tokenizer, seed)
    ]


def train_adapter(apis: Sequence[TrainingApi], recipe: Recipe, target: Path, report: Callable[[str], None]) -> None:
    lessons = adapter_lessons(apis, recipe.seed)
    if not lessons:
        raise _too_few("adapter")
    report(f"{sum(len(lesson.examples) for lesson in lessons):,} examples in {len(lessons)} lessons")
    adapters = []
    for run in range(recipe.runs):
        report(f"run {run + 1} of {recipe.runs}")
        model = SentenceTransformer(REPOSITORY, revision=REVISION, model_kwargs={"dtype": "float32"})
        trainer = Trainer(model, replace(recipe, seed=recipe.seed + run))
        trainer.fit(lessons, report)
        adapters.append(trainer.arrays())
    write_atomically(target, pack_arrays(averaged(adapters, recipe.rank)))


def train_ranker(apis: Sequence[TrainingApi], seed: int, target: Path, report: Callable[[str], None]) -> None:
    held_out = [api for api in apis if api.is_held_out]
    if not held_out:
        raise _too_few("ranker")
    fitted = WeightsFile(_weights(held_out, None, seed, report), _weights(held_out, TYPICAL_MODEL, seed, report))
    write_atomically(target, msgspec.json.encode(fitted) + b"\n")


def _too_few(part: str) -> InputError:
    reason = f"No API is left for the {part}: about one in seven goes to the ranker, and the others to the adapter."
    return InputError("no_training_data", reason, "Give queries of more APIs.")


def _weights(apis: Sequence[TrainingApi], model: str | None, seed: int, report: Callable[[str], None]) -> Weights:
    folder = cache_dir() / "training" / ("external" if model else "builtin")
    if failed := build_index({api.name: api.spec for api in apis}, folder, model=model, config=Config()).failed:
        raise failed[0].error
    index, encoder = Index.open(folder), open_encoder(model)
    cases: list[Case] = []
    for api in apis:
        queries = [query for query in api.queries if model is None or query.query.isascii()]
        cases += cases_of(index, api.name, encoder, queries, seed)
    report(f"fitting the ranker for {model or 'the built-in encoder'} on {len(cases):,} queries of {len(apis)} APIs")
    return fit_weights(cases, seed=seed)
