"""`specseek index`, `list` and `remove`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from specseek.cli.locking import refuse
from specseek.cli.options import ConfigOption, IndexOption, JsonOption
from specseek.cli.output import COULD_NOT_RUN, show, show_json, tell
from specseek.cli.source_options import AllowRefsOption, AuthEnvOption, AuthHeaderOption, AuthPrefixOption

if TYPE_CHECKING:
    from specseek.index import Failed
    from specseek.spec import Flaw

app = typer.Typer()
_WARNINGS_SHOWN = 5


@app.command("index")
def index_sources(
    sources: Annotated[list[str] | None, typer.Argument(metavar="[[NAME=]SOURCE]...", show_default=False)] = None,
    model: Annotated[
        str | None, typer.Option(help="A sentence-transformers model or folder, or `default`. The index keeps it.")
    ] = None,
    allow_refs: AllowRefsOption = None,
    auth_env: AuthEnvOption = None,
    auth_header: AuthHeaderOption = "Authorization",
    auth_prefix: AuthPrefixOption = "",
    accept_origins: Annotated[
        bool, typer.Option("--accept-origins", help="Allow requests to new servers that the spec names.")
    ] = False,
    lock: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Index the specs in this lock, without their sources.")
    ] = None,
    index: IndexOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Index specs, for search. It adds or updates these APIs and keeps the rest. With no SOURCE: all in the config."""
    from specseek.cli.progress import showing_progress
    from specseek.cli.warning import warn_of_config
    from specseek.index import Index, build_index
    from specseek.lock import index_lock
    from specseek.search import Phrases
    from specseek.settings import SpecAuth, load_config

    settings = load_config(config)
    phrases = Phrases(settings)
    phrases.read()  # a bad file stops the command before the long work
    with showing_progress() as progress:
        if lock:
            refuse(
                "cannot be used with --lock, which reads no source",
                SOURCE=sources,
                auth_env=auth_env,
                allow_refs=allow_refs,
            )
            report, gone = index_lock(
                lock, index, model=model, config=settings, progress=progress, accept_origins=accept_origins
            )
            for name in gone:
                tell(f"Removed {name}, which is no longer in the lock.")
        else:
            report = build_index(
                sources or (),
                index,
                model=model,
                config=settings,
                auth=SpecAuth(env=auth_env, header=auth_header, prefix=auth_prefix) if auth_env else None,
                allow_refs=allow_refs or (),
                progress=progress,
                accept_origins=accept_origins,
            )
    for api in report.indexed:
        tell_warnings(api.name, api.warnings)
        if not as_json:
            show(
                f"{api.name}: {api.operations} operations, {f'{api.embedded} embedded' if api.changed else 'unchanged'}"
            )
    built = Index.open(index)
    if not (sources or lock) and (kept := [name for name, api in built.apis.items() if api.lock]):
        tell(f"Skipped, because they come from a lock: {', '.join(kept)}. `specseek index --lock DIR` updates these.")
    for unmatched in phrases.unmatched(built):
        tell(f"warning: {unmatched}")
    phrases.prepare(built)
    warn_of_config(index, config)
    finish({"apis": [api._asdict() for api in report.indexed]}, report.failed, as_json)


def finish(document: dict[str, object], failures: Sequence["Failed"], as_json: bool) -> None:
    """Reports the sources that failed, prints the JSON result if asked, and exits 2 if any failed."""
    for failure in failures:
        tell(f"error: {failure.name or failure.source}: {failure.error.reason}\n{failure.error.action}")
    if as_json:
        failed = [{**failure._asdict(), "error": failure.error.as_dict()} for failure in failures]
        first = {"error": failed[0]["error"]} if failed else {}
        show_json({**document, "failed": failed, **first})
    if failures:
        raise typer.Exit(COULD_NOT_RUN)


def tell_warnings(name: str, warnings: Sequence["Flaw"]) -> None:
    for flaw in warnings[:_WARNINGS_SHOWN]:
        tell(f"warning: {flaw}")
    if (more := len(warnings) - _WARNINGS_SHOWN) > 0:
        tell(f"warning: {more} more in {name}; --json lists them all.")


@app.command("list")
def list_apis(index: IndexOption = None, config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """List the APIs in the index."""
    from specseek.index import Index
    from specseek.snippets import plain_text
    from specseek.spec import shown_location

    current = Index.open(index)
    apis = [
        {
            **{
                name: getattr(api, name) for name in ("name", "operations", "title", "version", "indexed_at", "origins")
            },
            "source": shown_location(api.source.location),
        }
        for api in current.apis.values()
    ]
    if as_json:
        show_json({"apis": apis, "model": current.manifest.model or "default"})
    elif not apis:
        tell(f"There is no API in {current.folder}. Run `specseek index SOURCE`.")
    else:
        width = max(map(len, current.apis))
        for api in apis:
            title = plain_text(f"{api['title']} {api['version']}", 60)
            show(f"{api['name']:{width}} {api['operations']:6} operations  {title}  {api['source']}")


@app.command()
def remove(name: str, index: IndexOption = None, config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Remove an API from the index. Its config entry stays, and gets auto_index = false."""
    from specseek.onboarding import withdraw_api

    edited = withdraw_api(name, index=index, config_file=config)
    show_json({"removed": name}) if as_json else show(f"Removed {name}.")
    if edited:
        tell(f"[apis.{name}] in {edited} now has auto_index = false, so it will not be indexed again.")
