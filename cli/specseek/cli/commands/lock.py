"""`specseek lock`."""

from pathlib import Path
from typing import Annotated

import typer

from specseek.cli.commands.index import finish, tell_warnings
from specseek.cli.options import ConfigOption, JsonOption
from specseek.cli.output import show
from specseek.cli.source_options import AllowRefsOption, AuthEnvOption, AuthHeaderOption, AuthPrefixOption

app = typer.Typer()


@app.command()
def lock(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The lock's folder, to be committed.")],
    sources: Annotated[list[str] | None, typer.Argument(metavar="[[NAME=]SOURCE]...", show_default=False)] = None,
    remove: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Remove this API. Repeatable.")] = None,
    allow_refs: AllowRefsOption = None,
    auth_env: AuthEnvOption = None,
    auth_header: AuthHeaderOption = "Authorization",
    auth_prefix: AuthPrefixOption = "",
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Record specs for `check --lock` and `index --lock`. With no SOURCE: update all in the lock and the config."""
    from specseek.lock import write_lock
    from specseek.settings import SpecAuth, load_config

    report = write_lock(
        folder,
        sources or (),
        config=load_config(config),
        auth=SpecAuth(env=auth_env, header=auth_header, prefix=auth_prefix) if auth_env else None,
        allow_refs=allow_refs or (),
        remove=remove or (),
    )
    for api in report.locked:
        tell_warnings(api.name, api.warnings)
        if not as_json:
            show(f"{api.name}: {api.operations} operations, {'locked' if api.changed else 'unchanged'}")
    for name in () if as_json else report.removed:
        show(f"Removed {name}.")
    finish({"apis": [api._asdict() for api in report.locked], "removed": report.removed}, report.failed, as_json)
