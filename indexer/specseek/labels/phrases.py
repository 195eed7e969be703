"""`phrases.toml`: the users' own words for an API and its operations."""

from pathlib import Path

import msgspec

from specseek.settings import Section, convert_table, read_tables


class ApiPhrases(Section, frozen=True):
    synonyms: dict[str, str] = msgspec.field(default_factory=dict)  # the users' word -> the spec's
    operations: dict[str, list[str]] = msgspec.field(default_factory=dict)  # "METHOD /path" -> ways to ask for it


def read_phrases(path: Path) -> dict[str, ApiPhrases]:
    """By API."""
    return {name: convert_table(table, ApiPhrases, f"{path}, [{name}]") for name, table in read_tables(path).items()}
