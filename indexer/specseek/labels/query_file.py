"""Writes labelled queries as JSON lines."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import msgspec

from specseek.errors import InputError
from specseek.labels.queries import LabelledQuery, read_queries
from specseek.settings import decode_text, read_text, styled_like, write_texts

_FIELDS = ("id", "kind", "query", "guesses", "scope", "needs", "field", "author")


def query_key(text: str, scope: Iterable[str]) -> str:
    """An id for a query. It does not depend on spacing or case."""
    return hashlib.sha256(msgspec.json.encode([text.casefold().split(), sorted(scope)])).hexdigest()[:10]


def query_record(query: LabelledQuery) -> dict[str, object]:
    return {name: value for name in _FIELDS if (value := getattr(query, name)) or name == "needs"}


def query_lines(queries: Iterable[LabelledQuery]) -> str:
    return "".join(
        msgspec.json.format(msgspec.json.encode(query_record(each)), indent=0).decode() + "\n" for each in queries
    )


def queries_in(path: Path) -> list[LabelledQuery]:
    """The queries of a file that `add_queries` appends to. The file may be missing or empty."""
    if path.suffix.lower() != ".jsonl":
        raise InputError(
            "bad_queries", f"Cannot write queries to {path.name}: they are JSON lines.", "End the name in .jsonl."
        )
    return read_queries(path) if path.exists() and decode_text(path.read_bytes(), "replace").strip() else []


def add_queries(path: Path, queries: Iterable[LabelledQuery]) -> list[LabelledQuery]:
    """Appends the queries that the file lacks, and returns them. Existing lines are kept, as people edit them."""
    before = queries_in(path)
    taken = {key for query in before for key in (query.id, query_key(query.query, query.scope))}
    keyed = {query_key(query.query, query.scope): query for query in queries}
    new = [msgspec.structs.replace(query, id=key) for key, query in keyed.items() if key not in taken]
    if new:
        saved, kept = (path.read_bytes(), read_text(path).rstrip() + "\n") if before else (b"", "")
        write_texts({path: styled_like(saved, kept + query_lines(new))})
    return new
