"""The one home of redaction: known secrets wherever they occur, and fields that a name or a spec marks as secret."""

import base64
import functools
import html
import re
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import quote, quote_plus

import msgspec

from specseek.snippets.text import words_of
from specseek.spec.schema import Schema

REDACTED = "[redacted]"
Shapes = Callable[[Schema], list[Schema]]

# A shorter secret could be part of any word or file by chance, so it counts only as a word of a text.
_DISTINCTIVE = 8

_SECRET_WORD = re.compile(
    "(?:password|passwd|passphrase|passcode|secret|token|apikey|credentials?|authorization|cookie"
    "|密码|口令|密钥|秘钥|令牌)$|^(?:pwd|pass|cvv|cvc|ssn|otp|totp|jwt)$"
)
_KINDS_OF_KEY = frozenset(
    {"access", "account", "admin", "api", "app", "auth", "client", "encryption", "license", "master", "primary"}
    | {"private", "secondary", "secret", "session", "shared", "signing", "subscription"}
)
_KINDS_OF_CURSOR = frozenset({"continuation", "cursor", "next", "page", "pagination", "paging", "skip", "sync"})
_FORMS_OF_VALUE = frozenset({"b64", "base64", "confirm", "confirmation", "data", "hash", "pem", "string", "value"})
_ASSIGNED = re.compile(r"""(?<![\w-])([\w-]{2,64}+)["'`]?\]?\s{0,9}[:=]\s{0,9}(?=["'`])|(?<=[?&])([\w-]{2,64}+)=""")
_VALUE = re.compile(r"""(["'`])((?:(?!\1|\$\{)[^\\\n]|\\.)++)(?=\1)|((?:(?!\$\{)[^\s&#"'`<>])++)""")


@functools.lru_cache(maxsize=8192)
def is_secret_name(name: str) -> bool:
    """By the word that the name ends in, so `client_secret` is one and `secret_name` is not."""
    words = [word.rstrip("0123456789") if word not in _FORMS_OF_VALUE else word for word in words_of(name[-80:])]
    while words and (not words[-1] or words[-1] in _FORMS_OF_VALUE):
        words.pop()
    before, last = ["", "", *words][-2:]
    if last == "key":
        return before in _KINDS_OF_KEY
    return bool(_SECRET_WORD.search(last)) and before not in _KINDS_OF_CURSOR


class Secrets:
    """Secret values, with the spellings in which an API may echo them."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._spellings: dict[str, bytes] = {}  # each with its bytes inside a JSON string
        for value in values:
            self.add(value)

    def __len__(self) -> int:
        return len(self._spellings)

    def add(self, value: str) -> None:
        if not value or value in self._spellings:
            return
        in_json = msgspec.json.encode(value).decode()[1:-1]
        in_url = quote(value, safe="")
        spellings = {value, in_json, in_json.replace("/", "\\/"), html.escape(value), in_url, quote(value)}
        spellings |= {quote_plus(value), re.sub("%..", lambda code: code[0].lower(), in_url)}
        if len(value) >= _DISTINCTIVE:
            spellings.add(base64.b64encode(value.encode()).decode().rstrip("="))
        self._spellings = self._spellings | {text: msgspec.json.encode(text)[1:-1] for text in spellings}

    def occur_in(self, data: bytes) -> bool:
        return any(len(text) >= _DISTINCTIVE and text.encode() in data for text in self._spellings)

    def scrub(self, value: Any) -> Any:
        """A JSON value without these secrets. It is walked only if one is there."""
        encoded = msgspec.json.encode(value) if self._spellings else b""
        found = sorted((text for text, in_json in self._spellings.items() if in_json in encoded), key=len, reverse=True)
        if not found:
            return value
        pattern = re.compile("|".join(map(_pattern_of, found)))
        return _map_texts(value, lambda text: pattern.sub(REDACTED, text), min(map(len, found)) >= _DISTINCTIVE)


def _pattern_of(secret: str) -> str:
    return re.escape(secret) if len(secret) >= _DISTINCTIVE else rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])"


def _map_texts(value: Any, change: Callable[[str], str], everywhere: bool) -> Any:
    """Change each string; and numbers, where the change touches their digits; and keys too if `everywhere`."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change(key) if everywhere else key: _map_texts(item, change, everywhere) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_texts(item, change, everywhere) for item in value]
    if type(value) is int and (changed := change(str(value))) != str(value):
        return changed
    return value


def without_secret_fields(
    value: Any, found: set[str], schema: Schema | None = None, shapes_of: Shapes | None = None
) -> Any:
    """`value` without what a field's name or `schema` marks as secret, which is added to `found`."""

    def walk(value: Any, schemas_here: list[Schema]) -> Any:
        shapes = [shape for schema in schemas_here for shape in shapes_of(schema)] if shapes_of else []
        if any(shape.format == "password" or shape.write_only for shape in shapes):
            return hidden(value, found)
        if isinstance(value, list):
            items = [shape.items for shape in shapes if shape.items]
            return [walk(item, items) for item in value]
        if not isinstance(value, dict):
            return value
        label = value.get("name") or value.get("key")  # {"name": "DB_PASSWORD", "value": ...}
        labelled = isinstance(label, str) and is_secret_name(label)
        return {
            name: hidden(item, found)
            if is_secret_name(name) or (labelled and name == "value")
            else walk(
                item, [shape.properties[name] for shape in shapes if shape.properties and name in shape.properties]
            )
            for name, item in value.items()
        }

    return walk(value, [schema] if schema else [])


def hidden(value: Any, found: set[str]) -> Any:
    """Every text and number of `value` redacted, and added to `found`."""
    if isinstance(value, dict):
        return {name: hidden(item, found) for name, item in value.items()}
    if isinstance(value, list):
        return [hidden(item, found) for item in value]
    if value is None or value == "" or isinstance(value, bool):
        return value
    found.add(str(value))
    return REDACTED


def without_assigned_secrets(value: Any, found: set[str]) -> Any:
    """Without the values of `password: "..."` and `?token=...` in code, log lines and URLs. They join `found`."""

    def change(text: str) -> str:
        pieces, done = [], 0
        for name in _ASSIGNED.finditer(text):
            is_secret = name.start() >= done and is_secret_name(name[1] or name[2])
            if is_secret and (literal := _VALUE.match(text, name.end())):
                start, end = literal.span(2 if literal[1] else 3)
                pieces += [text[done:start], hidden(text[start:end], found)]
                done = end
        return "".join(pieces) + text[done:]

    return _map_texts(value, change, everywhere=False)
