"""Trains the adapter and the ranker, and writes the files that ship in the package."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
from safetensors.numpy import load_file

from specseek.errors import InputError
from specseek.index import Index, Tokenizer, build_index, fetch_model, open_encoder, pack_arrays
from specseek.labels import LabelledQuery
from specseek.search import PhraseIndex, Retriever, WeightsFile, phrase_arrays
from specseek.settings import Config, cache_dir, write_atomically
from specseek.spec import load_spec
from specseek.training.adapter import AdapterSettings, Trainer, packed
from specseek.training.cases import Cases, cases_of, wanted_field_cases
from specseek.training.corpus import TrainingApi
from specseek.training.phrase_cases import phrase_cases
from specseek.training.ranker import fit_weights
from specseek.training.samples import ApiSamples, samples_of

# Represents the external models that users choose. It supports only English.
TYPICAL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def adapter_samples(apis: Sequence[TrainingApi], seed: int) -> list[ApiSamples]:
    tokenizer = Tokenizer.whole(fetch_model())
    taught = (api for api in apis if not api.is_held_out)
    samples = (
        samples_of(api.name, load_spec(api.spec, validate=False), api.queries, tokenizer, seed) for api in taught
    )
    return [each for each in samples if each.examples]


def train_adapter(
    apis: Sequence[TrainingApi],
    settings: AdapterSettings,
    start: Path | None,
    target: Path,
    report: Callable[[str], None],
) -> None:
    """Continues from the adapter in `start`, or else from the base model."""
    if not (samples := adapter_samples(apis, settings.seed)):
        raise _too_few("adapter")
    report(f"{sum(len(each.examples) for each in samples):,} examples on {len(samples)} APIs")
    changes, adapter = [], load_file(start) if start else {}
    for run in range(settings.runs):
        report(f"run {run + 1} of {settings.runs}")
        trainer = Trainer(adapter, replace(settings, seed=settings.seed + run))
        trainer.fit(samples, report)
        changes.append(trainer.network.changes())
        adapter = packed(changes[-1:], settings.rank)
    write_atomically(target, pack_arrays(packed(changes, settings.rank, settings.strength)))


def train_ranker(
    apis: Sequence[TrainingApi],
    spanning: Sequence[LabelledQuery],
    seed: int,
    target: Path,
    report: Callable[[str], None],
) -> None:
    held_out = [api for api in apis if api.is_held_out]
    if not held_out:
        raise _too_few("ranker")
    if not any(query.guesses for api in held_out for query in api.queries):
        raise InputError("no_training_data", "No query of the ranker's APIs has guesses.", "Add `guesses` to some.")
    if not any(api.phrases for api in held_out):
        raise InputError("no_training_data", "None of the ranker's APIs has phrases.", "Add some to phrases.toml.")
    fitted = []
    for model in (None, TYPICAL_MODEL):
        cases = ranker_cases(held_out, spanning, model, seed)
        report(f"fitting the ranker for {model or 'the built-in encoder'} on {len(cases.plain):,} queries")
        fitted.append(fit_weights(cases, seed=seed))
    write_atomically(target, msgspec.json.encode(WeightsFile(fitted[0], fitted[1])) + b"\n")


def _too_few(part: str) -> InputError:
    reason = f"No API is left for the {part}: about one in seven goes to the ranker, and the others to the adapter."
    return InputError("no_training_data", reason, "Give queries of more APIs.")


def ranker_cases(apis: Sequence[TrainingApi], spanning: Sequence[LabelledQuery], model: str | None, seed: int) -> Cases:
    folder = cache_dir() / "training" / ("external" if model else "builtin")
    if failed := build_index({api.name: api.spec for api in apis}, folder, model=model, config=Config()).failed:
        raise failed[0].error
    encoder = open_encoder(model)
    encoder.load_whole()
    retriever = Retriever(Index.open(folder), encoder, PhraseIndex(phrase_arrays({}, encoder, {})))
    labelled = {api.name: [each for each in api.queries if model is None or each.query.isascii()] for api in apis}
    cases = cases_of(retriever, labelled, [each for each in spanning if model is None or each.query.isascii()], seed)
    for api in apis:
        wanted = [each for each in api.wanted_fields if model is None or each.query.isascii()]
        cases.focus.extend(wanted_field_cases(retriever, api.name, wanted))
    phrases = {api.name: api.phrases for api in apis if api.phrases}
    return cases._replace(phrased=phrase_cases(retriever.index, encoder, phrases, labelled, seed))
