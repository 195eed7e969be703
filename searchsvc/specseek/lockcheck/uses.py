"""The places in the user's files that name an operation: recipes, scripts, phrases, rules and labelled queries."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from specseek.errors import InputError, LimitError, NotFoundError
from specseek.labels import read_phrases, read_queries, route_of
from specseek.settings import Config, Rule, read_text

Kind = Literal["recipe", "script", "phrase", "rule", "query"]

UNKNOWN = "\0"  # stands for a part of a path that is only known when the script runs
_SCRIPT_SUFFIXES = (".js", ".mjs")
_MOST_SCRIPT_BYTES = 2**20


class ScriptRequest(NamedTuple):
    api: str  # empty: any
    method: str  # empty: any
    path: str
    line: int
    is_guess: bool = False

    @property
    def is_followed(self) -> bool:
        return bool(re.search(r"[^\0/]", self.path.partition("?")[0])) or UNKNOWN not in self.path


class Use(NamedTuple):
    kind: Kind
    file: Path
    line: int
    label: str  # the text to show in a report
    apis: tuple[str, ...] = ()  # empty: any
    method: str = ""
    path: str = ""
    is_guess: bool = False
    rule: Rule | None = None
    others: tuple[str, ...] = ()  # a query's equally right routes
    field: str = ""  # the field that a query is about


def read_uses(config: Config, scripts: Sequence[Path], queries: Sequence[Path], notes: list[str]) -> list[Use]:
    """The config names the recipes, the phrases and the rules."""
    recipes = sorted(Path(config.locate(config.execute.recipes)).glob("[!.]*.js"))
    files: dict[Path, Kind] = {file.absolute(): "script" for place in scripts for file in _scripts_at(place)}
    files |= dict.fromkeys(recipes, "recipe")
    return [
        *(use for file, kind in files.items() for use in _script_uses(file, kind, notes)),
        *_phrase_uses(Path(config.locate(config.phrases))),
        *_rule_uses(config),
        *(use for file in dict.fromkeys(queries) for use in _query_uses(file)),
    ]


def _scripts_at(place: Path) -> list[Path]:
    if place.is_file():
        return [place]
    found = []
    for parent, folders, names in os.walk(place):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "node_modules"]
        found += [Path(parent, name) for name in names if name.endswith(_SCRIPT_SUFFIXES) and not name.startswith(".")]
    if not found:
        raise NotFoundError("no_scripts", f"There is no script at {place}.", "Name a file, or a folder with .js files.")
    return sorted(found)


def _script_uses(file: Path, kind: Kind, notes: list[str]) -> Iterator[Use]:
    from specseek.freshness import shown_path
    from specseek.lockcheck.scripts import calls_in

    if file.stat().st_size > _MOST_SCRIPT_BYTES:
        raise LimitError("too_large", f"{file} is over 1 MB, too large for a script.", "Name only your own scripts.")
    try:
        calls = calls_in(read_text(file))
    except UnicodeDecodeError:
        raise InputError("script_unreadable", f"{file} is not UTF-8 text.", "Save it as UTF-8.") from None
    for line in sorted({call.line for call in calls if not call.is_followed}):
        notes.append(f"{shown_path(file)}:{line}: this request's path is only known when the script runs.")
    for call in (call for call in calls if call.is_followed):
        label = f"{call.method} {call.path.replace(UNKNOWN, '${...}')}".strip()
        yield Use(kind, file, call.line, label, (call.api,) * bool(call.api), call.method, call.path, call.is_guess)


def _phrase_uses(file: Path) -> Iterator[Use]:
    if not file.exists():
        return
    apis, table = read_phrases(file), ""
    lines: dict[tuple[str, str], int] = {}  # (API, key) -> line. The API "" has each key's first line
    for number, line in enumerate(read_text(file).split("\n"), 1):
        if header := re.match(r"\s*\[([^\]=]*)\]\s*(?:#|$)", line):
            table = header[1]
        for found in re.finditer(r"""(["'])((?:(?!\1).)*)\1\s*=""", "" if line.lstrip().startswith("#") else line):
            owner = re.sub(r"""["'\s]""", "", f"{table}.{line[: found.start()]}").strip(".").partition(".operations")[0]
            lines.setdefault(("", found[2]), number)
            lines[owner, found[2]] = number
    for api, taught in apis.items():
        for key, phrases in taught.operations.items():
            number = lines.get((api, key)) or lines.get(("", key), 1)
            yield Use("phrase", file, number, "".join(phrases[:1]) or key, (api,), *route_of(key))


def _rule_uses(config: Config) -> Iterator[Use]:
    if not config.rules:
        return
    from specseek.access import rule_label

    file = Path(config.file)
    lines = read_text(file).split("\n") if file.is_file() else []
    starts = [at for at, line in enumerate(lines) if re.match(r"\s*\[\[\s*rules\s*\]\]", line)]
    starts = starts or [at for at, line in enumerate(lines) if re.match(r"[^#]*\{.*\beffect\s*=", line)]
    for position, rule in enumerate(config.rules):
        start, end = (
            [*starts[position : position + 2], len(lines), len(lines)][:2] if position < len(starts) else (0, 0)
        )
        naming = (at for at in range(start, end) if re.match(r"\s*(?:path|tag)\s*=", lines[at]))
        if rule.path is not None or rule.tag is not None:  # other rules do not depend on specific operations
            yield Use(
                "rule", file, next(naming, start) + 1, f"{rule_label(position + 1, rule)} ({rule.effect})", rule=rule
            )


def _query_uses(file: Path) -> Iterator[Use]:
    queries, lines = read_queries(file), read_text(file).split("\n")
    for query in queries:
        start = int(query.place.rpartition(" ")[2])
        for step in query.needs:
            for label in step:
                # A query may take several lines, as the rows of a spreadsheet do.
                line = next((at for at in range(start, len(lines) + 1) if label.path in lines[at - 1]), start)
                others = tuple(f"{each.method} {each.path}" for each in step if each is not label)
                apis = (label.api,) if label.api else query.scope
                yield Use(
                    "query", file, line, query.query, apis, label.method, label.path, others=others, field=query.field
                )
