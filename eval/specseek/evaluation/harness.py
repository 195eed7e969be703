"""One evaluation, from labelled queries to a report."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from specseek.evaluation.independence import Taught
from specseek.evaluation.indexes import OnProgress, apis_named, with_model
from specseek.evaluation.labels import check_labels
from specseek.evaluation.report import Report, build_report
from specseek.evaluation.runs import (
    BASELINES,
    DEFAULT,
    WITH_GUESSES,
    WITH_WRONG_GUESSES,
    run_queries,
    with_wanted,
    with_wrong_guesses,
)
from specseek.evaluation.trec import write_trec
from specseek.labels import LabelledQuery
from specseek.search import VARIANTS, Searcher
from specseek.settings import Config, load_config


def evaluate(
    queries: Sequence[LabelledQuery],
    searcher: Searcher,
    *,
    title: str = "queries",
    ablations: bool = False,
    unscoped: bool = False,
    models: Sequence[str] = (),
    trec: Path | None = None,
    config: Config | None = None,
    progress: OnProgress = None,
    on_ranking: Callable[[str], None] = lambda name: None,
) -> Report:
    """Runs each query with the default ranking and the baselines, and again with its guesses if it has any.

    `ablations` also ranks with each part turned off, and `models` with other encoders. `unscoped` searches every API.
    `config` must be the searcher's config, since it names the file of phrases.
    """
    queries = check_labels(queries, searcher.index)
    misled = with_wrong_guesses(queries)
    if unscoped:
        queries, misled = ([replace(query, scope=()) for query in each] for each in (queries, misled))
    runs = {}
    for variant in VARIANTS if ablations else (DEFAULT, *BASELINES):
        on_ranking(variant)
        runs[variant] = run_queries(searcher, queries, variant)
    runs[DEFAULT] = [with_wanted(searcher, *pair) for pair in zip(queries, runs[DEFAULT], strict=True)]
    for name, guessed in ((WITH_GUESSES, queries), (WITH_WRONG_GUESSES, misled)):
        if any(query.guesses for query in guessed):
            on_ranking(name)
            runs[name] = run_queries(searcher, guessed, guesses=True)
    for model in models:
        on_ranking(model)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            apis = apis_named(queries) or searcher.api_names()
            other = Searcher(with_model(searcher.index, apis, model, Path(folder), progress).folder, config=config)
            name = Path(model).name
            runs[f"default on {name}"] = run_queries(other, queries)
            runs[f"vectors on {name}"] = run_queries(other, queries, "vectors")
    if trec:
        write_trec(trec, queries, runs)
    config = config or load_config()
    return build_report(title, queries, runs, Taught(Path(config.locate(config.phrases)), queries))
