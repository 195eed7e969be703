"""`specseek diff`."""

import gc
from pathlib import Path
from typing import Annotated, Literal

import typer

from specseek.cli.ignoring import IgnoreFileOption, IgnoreOption, with_ignored
from specseek.cli.options import ConfigOption, IndexOption, JsonOption
from specseek.cli.output import FOUND_SOMETHING, show, show_json, tell
from specseek.cli.source_options import AllowRefsOption, AuthEnvOption, AuthHeaderOption, AuthPrefixOption

app = typer.Typer()

_SIDE = "A file, a URL, git:REV:PATH or the name of an indexed API."


@app.command()
def diff(
    old: Annotated[str, typer.Argument(metavar="OLD", help=_SIDE)],
    new: Annotated[str, typer.Argument(metavar="NEW", help=_SIDE)],
    format: Annotated[
        Literal["text", "json", "markdown", "junit", "github"], typer.Option(help="What to print.")
    ] = "text",
    fail_on: Annotated[
        Literal["breaking", "warning", "info", "never"], typer.Option(help="Exit 1 on a change of this level or worse.")
    ] = "breaking",
    ignore: IgnoreOption = None,
    ignore_file: IgnoreFileOption = None,
    auth_env: AuthEnvOption = None,
    auth_header: AuthHeaderOption = "Authorization",
    auth_prefix: AuthPrefixOption = "",
    allow_refs: AllowRefsOption = None,
    as_json: JsonOption = False,
    index: IndexOption = None,
    config: ConfigOption = None,
) -> None:
    """Compare two specs, and show which changes break clients."""
    from specseek.freshness import change_annotations, diff_specs, formats, load_sides
    from specseek.settings import SpecAuth, load_config

    settings = with_ignored(load_config(config), ignore, ignore_file)
    auth = SpecAuth(env=auth_env, header=auth_header, prefix=auth_prefix) if auth_env else None
    gc.disable()  # two specs are millions of objects that live until the command ends
    try:
        before, after = load_sides((old, new), settings, index, auth=auth, allow_refs=allow_refs or ())
        found = diff_specs(before, after).ignoring(settings.freshness.ignore)
    finally:
        gc.freeze()  # otherwise the next collection would scan all of them
        gc.enable()
    for label, spec in (("OLD", before), ("NEW", after)):
        if flaws := spec.info.warnings:
            tell(f"warning: {label} has flaws ({len(flaws)}), which may hide changes. The first: {flaws[0]}")
    level = None if fail_on == "never" else fail_on
    if as_json or format == "json":
        show_json(formats.as_document(found))
    elif format == "junit":
        show(formats.as_junit(found, level))
    elif format == "github":
        source = after.info.source if Path(new).exists() else None
        show("\n".join([*change_annotations(found.changes, source), formats.summary(found)]))
    else:
        show(formats.as_markdown(found) if format == "markdown" else formats.as_text(found))
    if level and found.at_least(level):
        raise typer.Exit(FOUND_SOMETHING)
