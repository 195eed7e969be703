"""The one home of redaction: known secrets wherever they occur, and fields that a name or a spec marks as secret."""

import base64
import functools
import html
import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, quote_plus

import msgspec

from specseek.snippets.text import words_of
from specseek.spec.schema import Schema
from specseek.spec.urls import TEMPLATE

REDACTED = "[redacted]"
# Scripts see this one, so it is told apart: written back to the API, it would replace the real value.
WITHHELD = "[redacted-credential]"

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

    def __init__(self, mark: str = WITHHELD) -> None:
        self._mark = mark
        # Each with its bytes inside a JSON string. It is replaced and never changed, as other threads read it.
        self._spellings: dict[str, bytes] = {}

    def add(self, value: str) -> None:
        if value and value not in self._spellings:
            self._spellings = self._spellings | {text: msgspec.json.encode(text)[1:-1] for text in _spellings(value)}

    def discard(self, value: str) -> None:
        gone = _spellings(value)
        self._spellings = {text: in_json for text, in_json in self._spellings.items() if text not in gone}

    def occur_in(self, data: bytes) -> bool:
        return any(len(text) >= _DISTINCTIVE and text.encode() in data for text in self._spellings)

    def scrub(self, value: Any) -> Any:
        """A JSON value without these secrets. It is walked only if one is there."""
        encoded = msgspec.json.encode(value) if self._spellings else b""
        found = sorted((text for text, in_json in self._spellings.items() if in_json in encoded), key=len, reverse=True)
        if not found:
            return value
        in_keys = [text for text in found if len(text) >= _DISTINCTIVE]
        return _map_texts(value, _remover(found, self._mark), _remover(in_keys, self._mark) if in_keys else str)


def _spellings(value: str) -> set[str]:
    in_json = [json.dumps(value, ensure_ascii=only_ascii)[1:-1] for only_ascii in (False, True)]
    in_url = quote(value, safe="")
    spellings = {value, *in_json, *(text.replace("/", "\\/") for text in in_json), html.escape(value)}
    spellings |= {in_url, quote(value), quote_plus(value), re.sub("%..", lambda code: code[0].lower(), in_url)}
    if len(value) >= _DISTINCTIVE:
        spellings.add(base64.b64encode(value.encode()).decode().rstrip("="))
    return spellings


def _remover(secrets: list[str], mark: str) -> Callable[[str], str]:
    patterns = (
        re.escape(secret) if len(secret) >= _DISTINCTIVE else rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])"
        for secret in secrets
    )
    return functools.partial(re.compile("|".join(patterns)).sub, mark)


def _map_texts(value: Any, change: Callable[[str], str], change_key: Callable[[str], str] = str) -> Any:
    """Change each string, and each integer whose digits the change touches."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change_key(key): _map_texts(item, change, change_key) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_texts(item, change, change_key) for item in value]
    if type(value) is int and (changed := change(str(value))) != str(value):
        return changed
    return value


class Marks:
    """Where the schemas that apply to one value mark it, or its parts, as secret."""

    def __init__(self, shapes: list[Schema], marks_of: Callable[..., "Marks"]) -> None:
        self.secret = any(shape.format == "password" or shape.write_only for shape in shapes)
        self._shapes, self._marks_of = shapes, marks_of

    @functools.cached_property
    def items(self) -> "Marks":
        return self._marks_of(*(shape.items for shape in self._shapes if shape.items))

    @functools.cached_property
    def others(self) -> "Marks":
        return self._marks_of(*(shape.additional for shape in self._shapes if isinstance(shape.additional, Schema)))

    @functools.cached_property
    def fields(self) -> dict[str, "Marks"]:
        versions: dict[str, list[Schema]] = {}
        for name, schema in (field for shape in self._shapes for field in (shape.properties or {}).items()):
            versions.setdefault(name, []).append(schema)
        return {name: self._marks_of(*schemas) for name, schemas in versions.items()}


_UNMARKED: Marks = Marks([], lambda: _UNMARKED)


def without_secret_fields(value: Any, found: set[str], marks: Marks = _UNMARKED) -> Any:
    """`value` without what a field's name or the spec marks as secret, which is added to `found`."""
    if marks.secret:
        return hidden(value, found)
    if isinstance(value, list):
        return [without_secret_fields(item, found, marks.items) for item in value]
    if not isinstance(value, dict):
        return value
    kept, fields, others = dict(value), marks.fields, marks.others
    for name, item in value.items():
        inner = fields.get(name, others)
        if inner.secret or is_secret_name(name):
            kept[name] = hidden(item, found)
        elif type(item) is dict or type(item) is list:
            kept[name] = without_secret_fields(item, found, inner)
    label = "value" in value and (value.get("name") or value.get("key"))  # {"name": "DB_PASSWORD", "value": ...}
    if isinstance(label, str) and is_secret_name(label):
        kept["value"] = hidden(value["value"], found)
    return kept


def shown_body(path: str, body: Any, found: set[str], marks: Marks) -> Any:
    """The body of a request to the spec's `path`, or of its answer, without its secret fields."""
    return without_secret_fields(_without_payloads(body, found) if _stores_secrets(path) else body, found, marks)


@functools.lru_cache(maxsize=1024)
def _stores_secrets(path: str) -> bool:
    """As `/repos/{repo}/secrets/{name}` does, whose secret stands under a name as plain as `data`."""
    return any(words_of(segment)[-1:] in (["secret"], ["secrets"]) for segment in TEMPLATE.sub("", path).split("/"))


def _without_payloads(value: Any, found: set[str]) -> Any:
    """Without the texts, and tables of texts, that are named `data` or `value`."""
    if isinstance(value, list):
        return [_without_payloads(item, found) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for name, item in value.items():
        is_flat = all(isinstance(part, str) for part in (item.values() if isinstance(item, dict) else [item]))
        is_payload = is_flat and name.lower().endswith(("data", "value")) and name.lower() != "metadata"
        kept[name] = hidden(item, found) if is_payload else _without_payloads(item, found)
    return kept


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
        if "=" not in text and '"' not in text and "'" not in text and "`" not in text:
            return text
        pieces, done = [], 0
        for name in _ASSIGNED.finditer(text):
            is_secret = name.start() >= done and is_secret_name(name[1] or name[2])
            if is_secret and (literal := _VALUE.match(text, name.end())):
                start, end = literal.span(2 if literal[1] else 3)
                pieces += [text[done:start], hidden(text[start:end], found)]
                done = end
        return "".join(pieces) + text[done:]

    return _map_texts(value, change)
