"""Options that many commands take."""

from pathlib import Path
from typing import Annotated

import typer

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document on stdout.")]
IndexOption = Annotated[Path | None, typer.Option("--index", metavar="DIR", help="The index folder (SPECSEEK_INDEX).")]
ConfigOption = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="The config (SPECSEEK_CONFIG).")]
ApisOption = Annotated[list[str] | None, typer.Option("--api", metavar="NAME", help="Only this API. Repeatable.")]
