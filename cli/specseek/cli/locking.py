"""`specseek check --lock`: its own options, and what it prints."""

import re
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

import typer

from specseek.cli.output import FOUND_SOMETHING, show, show_json, tell
from specseek.errors import InputError

if TYPE_CHECKING:
    from specseek.settings import Config

_FailOn = Literal["any", "info", "warning", "breaking", "never"]
_Format = Literal["text", "json", "markdown", "github"]
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "": 86_400, "w": 604_800}

LockOption = Annotated[Path | None, typer.Option(metavar="DIR", help="Compare with this lock, and use no index.")]
MaxAgeOption = Annotated[
    str | None, typer.Option(metavar="AGE", help="With --lock --offline: how old a URL's spec may be, such as 30d.")
]
FailOnOption = Annotated[
    _FailOn | None, typer.Option(help="With --lock: exit 1 at this level or worse. The default is any.")
]
OnlyUsedOption = Annotated[
    bool,
    typer.Option("--only-used", help="With --lock: fail only on changes that affect your scripts, rules and so on."),
]
ScriptsOption = Annotated[
    list[Path] | None, typer.Option(metavar="PATH", help="With --lock: a script or a folder of them. Repeatable.")
]
SourcesOption = Annotated[
    list[str] | None, typer.Option("--source", metavar="NAME=SOURCE", help="With --lock: read the API from here.")
]
FormatOption = Annotated[_Format | None, typer.Option(help="With --lock: what to print.")]


class LockFlags(NamedTuple):
    max_age: str | None
    fail_on: _FailOn | None
    only_used: bool
    scripts: list[Path] | None
    source: list[str] | None
    format: _Format | None


def refuse(why: str, **options: object) -> None:
    """Refuses options that would have no effect, so that the user does not think that they were checked."""
    for name, value in options.items():
        if value is not None and value is not False and value != []:
            spelt = name if name.isupper() else f"--{name.replace('_', '-')}"
            raise InputError("usage", f"{spelt} {why}.", "Add --help to see how the command is used.")


def check_lock(
    folder: Path,
    config: "Config",
    flags: LockFlags,
    apis: Sequence[str],
    offline: bool,
    queries: Sequence[Path],
    report: Path | None,
    as_json: bool,
) -> None:
    from specseek import lockcheck
    from specseek.settings import write_texts

    writers = {".json": lockcheck.as_json, ".md": lockcheck.as_markdown}
    if report and report.suffix.lower() not in writers:
        raise InputError("usage", f"With --lock, {report.name} cannot be written.", "Name a .md or a .json file.")
    if bad := [text for text in flags.source or () if "=" not in text or "/" in text.partition("=")[0]]:
        raise InputError(
            "usage", f"{len(bad)} of the --source options lack the API's name.", "Write --source NAME=SOURCE."
        )
    options = lockcheck.LockOptions(
        apis=apis,
        offline=offline,
        max_age=None if flags.max_age is None else _age(flags.max_age),
        fail_on=flags.fail_on or "any",
        only_used=flags.only_used,
        scripts=flags.scripts or (),
        queries=queries,
        sources={name: source for name, _, source in (text.partition("=") for text in flags.source or ())},
    )
    found = lockcheck.check_lock(folder, config, options)
    if report:
        write_texts({report: writers[report.suffix.lower()](found.report) + "\n"})
        tell(f"Wrote {report}.")
    if as_json or flags.format == "json":
        show_json(found.report)
    elif flags.format == "github":
        show(lockcheck.as_annotations(found))
    else:
        show((lockcheck.as_markdown if flags.format == "markdown" else lockcheck.as_text)(found.report))
    if not found.report.ok:
        raise typer.Exit(FOUND_SOMETHING)


def _age(text: str) -> timedelta:
    if not (age := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhdw]?)", text.strip())):
        raise InputError("usage", f"{text!r} is not a valid age.", "Write 12h, 30d or 4w. A plain number means days.")
    return timedelta(seconds=float(age[1]) * _SECONDS[age[2]])
