"""Changes entries of `phrases.toml`, and leaves the rest of the file as its owner wrote it."""

import hashlib
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import tomlkit
from filelock import FileLock

from specseek.errors import InputError
from specseek.labels.phrases import read_phrases, route_of
from specseek.labels.statements import Statement, assignment, header, statements_of
from specseek.settings import home_dir, make_private, read_text, styled_like, write_texts

# The comment on an entry that a model wrote, format 1: the operation's digest, then a checksum for each phrase.
_MARK = re.compile(r" {0,2}# written by ([^#]+) in ([\w,-]+) \[1:(\w+):(\w*)\]")
_CHECKSUM_CHARS = 6


class Origin(NamedTuple):
    """The part of an entry that language models wrote. A phrase that a person has edited is not included."""

    models: tuple[str, ...]
    languages: tuple[str, ...]
    digest: str  # of the operation as the model saw it
    phrases: tuple[str, ...]


class PhraseEntry(NamedTuple):
    phrases: tuple[str, ...] = ()
    origin: Origin | None = None

    @property
    def own(self) -> tuple[str, ...]:
        """The phrases that people wrote."""
        return tuple(phrase for phrase in self.phrases if not self.origin or phrase not in self.origin.phrases)

    def without(self, phrase: str) -> "PhraseEntry":
        rest = tuple(each for each in self.phrases if each.casefold() != phrase.casefold())
        origin = self.origin and self.origin._replace(phrases=tuple(filter(rest.__contains__, self.origin.phrases)))
        return PhraseEntry(rest, origin)


class PhraseFile:
    """A file that does not exist is empty. A route is `METHOD /path`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        exists = path.exists()
        self._apis = read_phrases(path) if exists else {}
        self._saved, self._text = (path.read_bytes(), read_text(path)) if exists else (b"", "")
        self._statements = list(statements_of(self._text))
        self._added: dict[Statement, list[Statement]] = defaultdict(list)  # by the statement that they follow
        self._removed: set[Statement] = set()
        self._locate()

    @property
    def apis(self) -> list[str]:
        return list(self._apis)

    def entries(self, api: str) -> dict[str, PhraseEntry]:
        """The API's entries by route, as they were when the file was read."""
        marks = {route: statement.comment for route, statement in self._places[api].items()}
        written = self._apis[api].operations if api in self._apis else {}
        entries: dict[str, PhraseEntry] = {}
        for key, phrases in written.items():
            route = tidy_route(key)
            entries.setdefault(route, PhraseEntry(tuple(phrases), _origin(marks.get(route, ""), phrases)))
        return entries

    def put(self, api: str, route: str, entry: PhraseEntry) -> None:
        self._expand_inline_table(api)
        if statement := self._places[api].get(route):
            statement.value = _with_phrases(statement, entry.phrases)
        else:
            last = self._last.get(api) or self._new_table(api)
            statement = self._places[api][route] = assignment(last.table, (api, "operations", route), [*entry.phrases])
            self._added[last].append(statement)
        statement.comment = _MARK.sub("", _with_note_separated(statement.comment)) + _mark(entry.origin)

    def remove(self, api: str, route: str) -> None:
        """An entry with a person's comment is emptied instead, so that the comment stays."""
        self.put(api, route, PhraseEntry())
        statement = self._places[api][route]
        if "#" not in statement.value + statement.comment:
            self._removed.add(self._places[api].pop(route))

    def save(self) -> None:
        text = "".join(statement.text() for statement in self._edited())
        try:
            tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            reason = f"{self.path} is laid out in a way that cannot be edited safely ({error})."
            raise InputError("phrases_not_written", reason, "Give each API an [API.operations] table.") from None
        if text != self._text:
            write_texts({self.path: styled_like(self._saved, text)})

    def _locate(self) -> None:
        self._places: dict[str, dict[str, Statement]] = defaultdict(dict)
        self._last: dict[str, Statement] = {}  # by API: the last statement of its operations
        self._inline: dict[str, Statement] = {}  # an inline table that holds an API's operations
        for statement in self._statements:
            match statement.keys if statement.head else ():
                case (api, "operations", key):
                    self._places[api].setdefault(tidy_route(key), statement)
                    self._last[api] = statement
                case (api,) | (api, "operations") if statement.value:
                    self._inline[api] = statement
                case (api, "operations"):
                    self._last[api] = statement

    def _expand_inline_table(self, api: str) -> None:
        """Expands an inline table, because its entries cannot have comments of their own."""
        if inline := self._inline.get(api):
            self._statements = self._edited()
            self._added.clear()
            at = self._statements.index(inline)
            self._statements[at : at + 1] = inline.expanded()
            self._locate()

    def _edited(self) -> list[Statement]:
        statements = (each for first in self._statements for each in (first, *self._added.get(first, ())))
        return [statement for statement in statements if statement not in self._removed]

    def _new_table(self, api: str) -> Statement:
        self._last[api] = header((api, "operations"))
        self._statements += [Statement((), "")] * bool(self._statements) + [self._last[api]]
        return self._last[api]


@contextmanager
def editing_phrases(path: Path) -> Iterator[PhraseFile]:
    """Locks and reads the file, and saves it atomically on exit."""
    with FileLock(make_private(home_dir()) / "phrases.lock"):
        file = PhraseFile(path)
        yield file
        file.save()


def teach_phrase(path: Path, api: str, route: str, phrase: str, *, is_right: bool = True) -> list[str]:
    """Moves the phrase to this operation, or removes it if not `is_right`. Returns the others that lost it."""
    with editing_phrases(path) as file:
        before = {route: PhraseEntry()} | file.entries(api)
        after = {name: entry.without(phrase) for name, entry in before.items() if is_right or name == route}
        if is_right:
            after[route] = after[route]._replace(phrases=(*after[route].phrases, phrase))
        changed = [name for name in after if after[name] != before[name]]
        for name in changed:
            if after[name].phrases:
                file.put(api, name, after[name])
            else:
                file.remove(api, name)
    return [name for name in changed if name != route]


def author_name(name: str) -> str:
    """A model's name in a form that a comment can hold."""
    return " ".join(re.sub(r"[^\w.:/@+()-]", " ", name).split())[:100] or "unknown"


def tidy_route(key: str) -> str:
    return " ".join(route_of(key))


def _with_phrases(statement: Statement, phrases: Sequence[str]) -> str:
    """A multi-line list keeps its layout. The comment of a removed phrase is kept."""
    old = statement.parsed()
    if old == list(phrases):
        return statement.value
    if "\n" not in statement.value:
        return f" {tomlkit.item([*phrases]).as_string()}"
    array = tomlkit.array(statement.value.strip())
    for at in reversed([at for at, phrase in enumerate(old) if phrase not in phrases]):
        del array[at]
    array.extend(phrase for phrase in phrases if phrase not in old)
    text = array.as_string()
    lost = [comment for comment in statement.inner_comments() if comment not in text]
    return " [" + "".join(f"  {comment}\n" for comment in lost) + text[1:]


def _checksum(phrase: str) -> str:
    return hashlib.sha256(phrase.encode()).hexdigest()[:_CHECKSUM_CHARS]


def _mark(origin: Origin | None) -> str:
    if not origin:
        return ""
    models, checksums = ", ".join(map(author_name, origin.models)), "".join(map(_checksum, origin.phrases))
    return f"  # written by {models} in {','.join(origin.languages)} [1:{origin.digest}:{checksums}]"


def _with_note_separated(comment: str) -> str:
    """Adds a `#` to a person's note after the mark, so that the note is still a comment if the mark is removed."""
    mark = _MARK.search(comment)
    note = comment[mark.end() :].strip() if mark else ""
    return f"{comment[: mark.end()]}  # {note.lstrip('# ')}" if mark and note else comment


def _origin(comment: str, phrases: Sequence[str]) -> Origin | None:
    if not (mark := _MARK.search(comment)):
        return None
    checksums = re.findall(f".{{{_CHECKSUM_CHARS}}}", mark[4])
    written = tuple(phrase for phrase in phrases if _checksum(phrase) in checksums)
    return Origin(tuple(mark[1].split(", ")), tuple(mark[2].split(",")), mark[3], written)
