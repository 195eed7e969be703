"""`specseek train`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

import typer

from specseek.cli.options import JsonOption
from specseek.cli.output import show, show_json, tell

app = typer.Typer()


@app.command()
def train(
    data: Annotated[
        Path,
        typer.Argument(
            help="A folder with train*.jsonl and apis.json, or with the labels of the effect model.", show_default=False
        ),
    ],
    only: Annotated[
        Literal["adapter", "ranker", "effects"] | None,
        typer.Option(help="Rebuild only this part. The effect model is rebuilt only if you name it here."),
    ] = None,
    afresh: Annotated[bool, typer.Option("--afresh", help="Start from the bare model, not the adapter.")] = False,
    seed: int = 0,
    as_json: JsonOption = False,
) -> None:
    """Retrain the adapter and the ranker. This changes this installation, and indexes are then rebuilt."""
    from specseek.errors import UnavailableError

    if not find_spec("sentence_transformers"):
        reason = "Training needs sentence-transformers."
        raise UnavailableError("extra_missing", reason, "Install the extra: pip install '.[models]'")
    from specseek.index import ADAPTER, EFFECT_MODEL
    from specseek.search import WEIGHTS
    from specseek.training import (
        AdapterSettings,
        spanning_tasks,
        train_adapter,
        train_effects,
        train_ranker,
        training_apis,
    )

    written = []
    if only == "effects":
        train_effects(data, seed, EFFECT_MODEL, tell)
        written.append(str(EFFECT_MODEL))
    else:
        apis = training_apis(data)
        if only != "ranker":
            train_adapter(apis, AdapterSettings(seed=seed), None if afresh else ADAPTER, ADAPTER, tell)
            written.append(str(ADAPTER))
        if only != "adapter":
            train_ranker(apis, spanning_tasks(data), seed, WEIGHTS, tell)
            written.append(str(WEIGHTS))
    show_json({"written": written}) if as_json else show("\n".join(written))
