"""Labelled queries, from JSON lines or from a spreadsheet's CSV."""

import csv
import io
import json
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import msgspec
from msgspec.structs import replace

from specseek.errors import InputError, LimitError
from specseek.settings import decode_text, syntax_hint

MAX_FILE_BYTES = 100 * 2**20

_HEADINGS = {
    "query": ("query", "queries", "question", "查询", "问题"),
    "method": ("method", "httpmethod", "verb", "方法", "请求方法"),
    "path": ("path", "endpoint", "operation", "路径", "接口"),
    "api": ("api",),
    "id": ("id", "queryid", "编号"),
    "kind": ("kind", "类型"),
    "scope": ("scope", "范围"),
    "guesses": ("guesses", "guess", "猜测"),
    "field": ("field", "字段"),
    "author": ("author", "作者"),
    "step": ("step", "步骤"),
}
_COLUMNS = {heading: column for column, headings in _HEADINGS.items() for heading in headings}
_HEADER_WITHIN_ROWS = 50
_METHOD_AND_PATH = re.compile(r"([A-Za-z-]+)\s+(/.*)")
_FORMATS = 'Give JSON lines with "query" and "needs", or a CSV file with the headings query, method and path.'


class Label(msgspec.Struct, frozen=True, kw_only=True):
    """An operation. `api` is empty where the file names none; `check_labels` fills it in."""

    api: str = ""
    method: str
    path: str

    def __str__(self) -> str:
        return f"{self.api} {self.method} {self.path}".lstrip()


class LabelledQuery(msgspec.Struct, frozen=True):
    """`needs` has a list of equally correct operations for each step. It is empty if the API has no answer."""

    query: str
    needs: tuple[tuple[Label, ...], ...]
    id: str = ""
    kind: str = ""
    scope: tuple[str, ...] = ()  # empty: every API
    place: str = ""  # the file and line, for messages
    guesses: tuple[str, ...] = ()
    field: str = ""  # the field that the query is about, such as `state.type` or `state.type=FAILED`
    author: str = ""


class _JsonQuery(msgspec.Struct):
    query: str
    needs: list[list[Label]]
    id: str | int | None = None
    kind: str | None = None
    scope: list[str] | str | None = None
    guesses: list[str] | str | None = None
    field: str | None = None
    author: object = None  # only a string is used; a file may store other data here


def read_queries(path: str | os.PathLike[str]) -> list[LabelledQuery]:
    """The file's queries, each with a unique id. An error names the line."""
    file = Path(path)
    text = _read_text(file)
    is_json = text.lstrip().startswith(("{", "[")) or file.suffix.lower() in (".json", ".jsonl")
    queries: dict[str, LabelledQuery] = {}
    for query in map(_cleaned, (_from_json if is_json else _from_table)(text, file.name)):
        query = replace(query, id=query.id or f"{file.stem}-{len(queries) + 1}")
        if query.id in queries:
            raise _bad(query.place, f"the id {query.id!r} is also on {queries[query.id].place}", "Make ids unique.")
        queries[query.id] = query
    if not queries:
        raise _bad(file.name, "there are no queries", _FORMATS)
    return list(queries.values())


def read_query_files(files: Sequence[Path], default_scope: Sequence[str] = ()) -> list[LabelledQuery]:
    """Reads several files as one set. An id that an earlier file has used gets its file's number as a prefix."""
    queries: dict[str, LabelledQuery] = {}
    for number, file in enumerate(files, 1):
        for query in read_queries(file):
            identifier = query.id
            while identifier in queries:
                identifier = f"{number}:{identifier}"
            queries[identifier] = replace(query, id=identifier, scope=query.scope or tuple(default_scope))
    return list(queries.values())


def _bad(place: str, fault: str, action: str) -> InputError:
    return InputError("bad_queries", f"{place}: {fault}.", action)


def _read_text(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise _bad(str(file), f"cannot be read ({error.strerror})", "Check the path.") from error
    if len(data) > MAX_FILE_BYTES:
        raise LimitError("too_large", f"{file.name} is over {MAX_FILE_BYTES >> 20} MB.", "Split it, or take a sample.")
    try:
        return decode_text(data)
    except UnicodeDecodeError as error:
        action = 'Save it as UTF-8; a spreadsheet calls that "CSV UTF-8".'
        line = data.count(b"\n", 0, error.start) + 1
        raise _bad(f"{file.name}, line {line}", "this is not UTF-8 text", action) from error


def _cleaned(query: LabelledQuery) -> LabelledQuery:
    if not query.query.strip():
        raise _bad(query.place, "the query is empty", "Fill it in, or remove the line.")
    if not all(query.needs):
        raise _bad(query.place, "a step of `needs` is empty", 'Write "needs": [] where the API has no answer.')
    steps = (
        dict.fromkeys(Label(api=x.api.strip(), method=x.method.strip().upper(), path=x.path.strip()) for x in step)
        for step in query.needs
    )
    return replace(
        query,
        query=_normalised(query.query),
        needs=tuple(dict.fromkeys(map(tuple, steps))),
        kind=_normalised(query.kind),
        scope=tuple(map(str.strip, query.scope)),
        guesses=tuple(dict.fromkeys(filter(None, map(_normalised, query.guesses)))),
        field=query.field.strip(),
        author=_normalised(query.author),
    )


def _normalised(text: str) -> str:
    """Normalises to NFC. macOS may store an accent separately from its letter, so equal texts would differ."""
    return unicodedata.normalize("NFC", text.strip())


def _from_json(text: str, name: str) -> Iterator[LabelledQuery]:
    for place, value in _json_values(text, name):
        try:
            line = msgspec.convert(value, _JsonQuery)
            msgspec.json.encode(line)  # rejects an escaped lone surrogate, which is not valid text
        except (msgspec.ValidationError, UnicodeError) as error:
            action = 'A line is {"query": "...", "needs": [[{"api": "...", "method": "GET", "path": "/..."}]]}.'
            raise _bad(place, str(error), action) from error
        yield LabelledQuery(
            line.query,
            tuple(map(tuple, line.needs)),
            id="" if line.id is None else str(line.id),
            kind=line.kind or "",
            scope=_listed(line.scope),
            guesses=_listed(line.guesses),
            field=line.field or "",
            place=place,
            author=line.author if isinstance(line.author, str) else "",
        )


def _listed(texts: list[str] | str | None) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(texts or ())


def _json_values(text: str, name: str) -> Iterator[tuple[str, object]]:
    """Each object with its file and line. An object may span several lines, or be an item of one array."""
    text = io.StringIO(text, newline=None).read()
    decoder, between = json.JSONDecoder(), re.compile(r"[\s,\[\]\ufeff]*+")
    start, end, line = 0, 0, 1
    while (position := between.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, start = line + text.count("\n", start, position), position
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            why, hint = "too deep or too long", ""
            if isinstance(error, json.JSONDecodeError):
                why, hint = error.msg, syntax_hint(text, "JSON", error.lineno, error.colno)
            raise _bad(f"{name}, line {line}", f"this is not JSON ({why})", hint or _FORMATS) from error
        yield f"{name}, line {line}", value


def _from_table(text: str, name: str) -> Iterator[LabelledQuery]:
    """Rows with the same id are the steps of one query. Without ids, rows with the same query and API are."""
    queries: dict[tuple[str, ...], tuple[LabelledQuery, dict[str, list[Label]]]] = {}
    for place, row in _rows(text, name):
        api, identifier = row.get("api", ""), row.get("id", "")
        row["query"] = _normalised(row["query"])
        key = (identifier,) if identifier else (row["query"], row.get("scope", api))
        scope = tuple(re.findall(r"[^\s,;，；、]+", row.get("scope", "")))
        new = LabelledQuery(
            row["query"], (), identifier, row.get("kind", ""), scope, place, author=row.get("author", "")
        )
        query, steps = queries.setdefault(key, (new, {}))
        if row["query"] not in ("", query.query):
            raise _bad(place, f"the id {identifier!r} is also on {query.place}", "Give each query its own id.")
        if api and "scope" not in row and api not in query.scope:
            query = replace(query, scope=(*query.scope, api))
        guesses = (*query.guesses, *re.split(r"[\n;；|]", row.get("guesses", "")))
        queries[key] = (replace(query, guesses=guesses, field=query.field or row.get("field", "")), steps)
        if label := _label(row, place):
            steps.setdefault(row.get("step") or place, []).append(label)
    return (replace(query, needs=tuple(map(tuple, steps.values()))) for query, steps in queries.values())


def _label(row: dict[str, str], place: str) -> Label | None:
    method, path = row.get("method", ""), row["path"]
    if not method and (both := _METHOD_AND_PATH.fullmatch(path)):
        method, path = both.groups()
    if bool(method) != bool(path):
        action = "Fill in both, or leave both empty where the API has no answer."
        raise _bad(place, f"the {'path' if method else 'method'} is missing", action)
    return Label(api=row.get("api", ""), method=method, path=path) if path else None


def _rows(text: str, name: str) -> Iterator[tuple[str, dict[str, str]]]:
    """The non-empty rows below the header. Each has all the header's known columns."""
    delimiter, header_line, headings = _header(text, name)
    columns = _columns(headings)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            row = {column: cells[at].strip() if at < len(cells) else "" for column, at in columns.items()}
            if line > header_line and any(row.values()) and _columns(cells) != columns:
                if any(map(str.strip, cells[len(headings) :])):
                    action = f"Put quotes around a text that holds {delimiter!r}, or give the column a heading."
                    raise _bad(f"{name}, line {line}", "the row has more cells than the header", action)
                if len(cells) <= columns["path"] and not row.get("method"):
                    action = "Remove it if it is a note. A query with no answer has empty cells for method and path."
                    raise _bad(f"{name}, line {line}", "the row ends before its path", action)
                yield f"{name}, line {line}", row
            line = reader.line_num + 1
    except csv.Error as error:
        raise _bad(f"{name}, line {line}", str(error), "Look for a quote that is not closed.") from error


def _header(text: str, name: str) -> tuple[str, int, list[str]]:
    """The delimiter, the header's line number, and its cells. There may be a title above the header."""
    for number, line in enumerate(islice(io.StringIO(text, newline=""), _HEADER_WITHIN_ROWS), 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            if {"query", "path"} <= _columns(cells).keys():
                return delimiter, number, cells
    raise _bad(name, "no row has the headings query and path", _FORMATS)


def _columns(cells: list[str]) -> dict[str, int]:
    headings = [re.sub(r"[\W_]", "", cell[:40].lower()) for cell in cells]
    return {_COLUMNS[heading]: at for at, heading in reversed(list(enumerate(headings))) if heading in _COLUMNS}
