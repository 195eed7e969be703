"""Changes as workflow commands, which GitHub shows beside the lines of a pull request."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from specseek.freshness.changes import Change
from specseek.freshness.formats import headline
from specseek.freshness.rules import Level
from specseek.spec import Source, SpecPart, is_url, lines_of, positions_of

_COMMANDS: dict[Level, str] = {"breaking": "error", "warning": "warning", "info": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})
_OPERATIONS_SHOWN = 10
_OWN_WORDS = re.compile(r"^\w+ parameter |^request body|^response |(?<= )header | body\b|\[\d*\]|<[^>]*>")


def annotation(level: Level, title: str, message: str, file: str = "", line: int = 1) -> str:
    path = shown_path(file, os.environ.get("GITHUB_WORKSPACE")).translate(_IN_PROPERTY) if file else ""
    place = f"file={path},line={line}," if path else ""
    return f"::{_COMMANDS[level]} {place}title={title.translate(_IN_PROPERTY)}::{message.translate(_IN_MESSAGE)}"


def shown_path(file: str | Path, top: str | None = None) -> str:
    """The path relative to `top`, if it is inside it. `top` is the current folder by default."""
    path, folder = Path(os.path.normpath(Path(file).absolute())), Path(top or Path.cwd())
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def change_annotations(
    changes: Sequence[Change], source: Source | None, lock_file: Path | None = None
) -> Iterator[str]:
    """Each annotation points to a line of the new spec, or to a line of the lock if the spec is not a local file."""
    parts = [_part(change) for change in changes]
    positions = positions_of(source, parts) if parts and source and not is_url(source.location) else []
    if not positions and lock_file:
        keys: list[tuple[str | int, ...]] = [
            ("schemas", _schema_names(each)[0]) if each.schema else ("operations", *each.operations[:1])
            for each in changes
        ]
        lines = lines_of(lock_file.read_bytes(), set(keys)) if keys else {}
        positions = [(str(lock_file), lines[each]) for each in keys]
    for change, (file, line) in zip(changes, positions or [("", 1)] * len(changes), strict=True):
        routes = [route for route in change.operations if route != change.place]
        more = [f"and {len(routes) - _OPERATIONS_SHOWN} more"] * (len(routes) > _OPERATIONS_SHOWN)
        message = "\n".join([headline(change), *routes[:_OPERATIONS_SHOWN], *more])
        title = f"{change.level}: {change.id} {change.fingerprint}"
        yield annotation(change.level, title, message, "" if is_url(file) else file, line)


def _schema_names(change: Change) -> tuple[str, str]:
    """The schema's old name and its new name."""
    old, _, new = change.schema.partition(" (now ")
    return old, new.removesuffix(")") or old


def _part(change: Change) -> SpecPart:
    route = (
        change.message.removeprefix("moved to ") if change.id == "operation-moved" else "".join(change.operations[:1])
    )
    inner = change.place.removeprefix(f"schema {change.schema}") if change.schema or change.sides else ""
    return SpecPart(_schema_names(change)[1], route, re.findall(r"[^ .]+", _OWN_WORDS.sub(" ", inner)))
