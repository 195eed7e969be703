"""`phrases.toml`: the users' own words for an API and its operations."""

from pathlib import Path

import msgspec

from specseek.errors import InputError
from specseek.settings import Section, convert_table, read_tables

_MAX_MB = 64  # about a million phrases


class ApiPhrases(Section, frozen=True):
    synonyms: dict[str, str] = msgspec.field(default_factory=dict)  # the users' word -> the spec's
    operations: dict[str, list[str]] = msgspec.field(default_factory=dict)  # "METHOD /path" -> ways to ask for it


def read_phrases(path: Path) -> dict[str, ApiPhrases]:
    """The phrases of each API, by its name."""
    if path.is_file() and path.stat().st_size > _MAX_MB << 20:
        raise InputError("too_large", f"{path} is larger than {_MAX_MB} MB.", "Keep a few phrases for each operation.")
    apis = {name: _converted(table, f"{path}, [{name}]") for name, table in read_tables(path).items()}
    for api, taught in apis.items():
        if bad := [text for text in taught.operations if not route_of(text)[1]]:
            reason = f"{path}, [{api}.operations]: {bad[0]!r} names no operation."
            raise InputError("config_invalid", reason, 'Write it as "METHOD /path".')
    return apis


def _converted(table: object, where: str) -> ApiPhrases:
    try:
        return convert_table(table, ApiPhrases, where)
    except InputError as error:
        # The error leaves out the entry's key, and a file may have thousands of entries.
        for group, entries in table.items() if isinstance(table, dict) else ():
            if f"`{group}[...]" in error.reason:
                for key, value in entries.items():
                    convert_table({group: {key: value}}, ApiPhrases, f"{where}, entry {key[:200]!r}")
        raise


def route_of(text: str) -> tuple[str, str]:
    """The method and the path that a key of `operations` names."""
    # Split at any whitespace: Chinese input methods type wide spaces.
    method, path, *_ = *text.split(maxsplit=1), "", ""
    return method.upper(), path.strip()
