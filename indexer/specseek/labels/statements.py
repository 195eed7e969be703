"""Splits TOML into statements, so that one can be changed and every other byte is kept.

tomlkit can do that too, but takes many seconds on a file with an entry for each operation of a large API.
"""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import tomlkit

Keys = tuple[str, ...]

_TOKEN = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|#[^\n]*|[\[\]{}=\n]''', re.DOTALL
)


@dataclass(eq=False, slots=True)
class Statement:
    """A table's header, a key with its value, or a line without either. Its text is `head + value + comment`."""

    table: Keys  # the table that contains it, or that it opens
    head: str  # with a value, this ends in the equals sign
    value: str = ""
    comment: str = ""  # with the space before it

    @property
    def keys(self) -> Keys:
        """Its full key, from the top of the file."""
        return self.table + _keys_in(f"{self.head}0") if self.value else self.table

    def parsed(self) -> Any:
        return tomllib.loads(f"value={self.value}")["value"]

    def text(self) -> str:
        return f"{self.head}{self.value}{self.comment}\n"

    def inner_comments(self) -> list[str]:
        """The comments inside its multi-line value."""
        return [token for token in _TOKEN.findall(self.value) if token.startswith("#")]

    def expanded(self) -> list["Statement"]:
        """Rewrites an inline table as its comments, followed by one dotted key for each value."""
        comments = filter(None, (*self.inner_comments(), self.comment.strip()))
        lines = [Statement(self.table, "", comment=comment) for comment in comments]
        return lines + [assignment(self.table, keys, value) for keys, value in _leaves(self.keys, self.parsed())]


def statements_of(text: str) -> Iterator[Statement]:
    """`text` must be valid TOML with LF line endings."""
    table: Keys = ()
    start, depth, equals, comment = 0, 0, None, None
    for token in _TOKEN.finditer(text + "\n" * bool(text and not text.endswith("\n"))):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth:
            continue
        if token[0] == "=":
            equals = token.end()
        elif token[0].startswith("#"):
            comment = token.start()
        elif token[0] == "\n":
            end = start + len(text[start : token.start() if comment is None else comment].rstrip())
            if equals is None and end > start:
                table = _keys_in(text[start:end])
            yield Statement(table, text[start : equals or end], text[equals or end : end], text[end : token.start()])
            start, equals, comment = token.end(), None, None


def header(table: Keys) -> Statement:
    return Statement(table, f"[{_dotted(table)}]")


def assignment(table: Keys, keys: Keys, value: object) -> Statement:
    """`keys` is the full key, from the top of the file."""
    return Statement(table, f"{_dotted(keys[len(table) :])} =", f" {tomlkit.item(value).as_string()}")


def _dotted(keys: Keys) -> str:
    return ".".join(tomlkit.key(key).as_string() for key in keys)


def _keys_in(text: str) -> Keys:
    keys, inner = [], tomllib.loads(text)
    while isinstance(inner, dict) and inner:
        ((key, inner),) = inner.items()
        keys.append(key)
    return tuple(keys)


def _leaves(keys: Keys, value: Any) -> Iterator[tuple[Keys, Any]]:
    if not isinstance(value, dict):
        yield keys, value
        return
    for key, inner in value.items():
        yield from _leaves((*keys, key), inner)
