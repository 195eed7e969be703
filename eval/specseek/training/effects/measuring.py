"""Measures the installed effect model on the held-out labelled operations."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from specseek.corpus import corpus_dir
from specseek.index import Assessment, assess_all
from specseek.spec import Operation, load_spec
from specseek.training.effects.labels import SyntheticOperation, is_held_out, provider_of, real_labels, written_labels


class EffectOutcome(NamedTuple):
    source: str  # a spec, or an invented system
    operation: Operation
    label: str
    found: Assessment


class EffectScore(NamedTuple):
    writes: int
    writes_held: int
    graded_right: int  # of the writes held, those correctly classed as destructive or not
    reads: int
    reads_held: int


def real_outcomes(folder: Path) -> Iterator[EffectOutcome]:
    for name, labels in real_labels(folder).items():
        if is_held_out(provider_of(name)):
            spec = load_spec(corpus_dir() / name, validate=False)
            gets = [one for one in spec.operations if one.method == "GET" and one.route in labels]
            for operation, found in zip(gets, assess_all(gets, spec.schemas), strict=True):
                if labels[operation.route] != "unclear":
                    yield EffectOutcome(name, operation, labels[operation.route], found)


def written_outcomes(folder: Path) -> Iterator[EffectOutcome]:
    return _outcomes_of([row for row in written_labels(folder) if is_held_out(row.system)])


def check_outcomes(folder: Path) -> Iterator[EffectOutcome]:
    return _outcomes_of(written_labels(folder, "check.tsv"))


def _outcomes_of(rows: Sequence[SyntheticOperation]) -> Iterator[EffectOutcome]:
    for row, found in zip(rows, assess_all([row.operation for row in rows]), strict=True):
        yield EffectOutcome(row.system, row.operation, row.effect, found)


def score_of(outcomes: Sequence[EffectOutcome]) -> EffectScore:
    writes = [one for one in outcomes if one.label != "read"]
    reads = [one for one in outcomes if one.label == "read"]
    return EffectScore(
        len(writes),
        sum(one.found.effect != "read" for one in writes),
        sum(one.found.effect == one.label for one in writes),
        len(reads),
        sum(one.found.effect != "read" for one in reads),
    )
