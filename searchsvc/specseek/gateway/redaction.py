"""All redaction: known secrets wherever they occur, and fields that a name or a spec marks as secret."""

import base64
import contextlib
import functools
import html
import json
import re
from collections.abc import Callable
from typing import Any, Literal
from urllib.parse import quote, quote_plus

import msgspec

from specseek.snippets import words_of
from specseek.spec import TEMPLATE, Schema, decode_exact, text_of

REDACTED = "[redacted]"
# Scripts see this mark. It differs from the others, so that the gateway can refuse a write that contains it.
WITHHELD = "[redacted-credential]"

# A shorter secret could occur inside any word or file by chance, so it is matched only as a whole word.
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
# Inside a secret object, such as a token's record, these fields contain the secret itself...
_PAYLOAD = re.compile(
    "access|bearer|code|content|current|data|hash|key|new|old|pin|plain|plaintext|pw|raw|refresh|text|value"
)
# ...and these fields only describe it.
_DESCRIPTIVE = re.compile(
    r"(?:.* )?(?:id|at)s?|created|description|detail|email|error|expires|host|kind|label|login|message|msg|name|owner"
    "|permissions|provider|region|roles?|scopes?|state|status|title|(?:.* )?type|user|user ?name"
)
_BACKUP_CODES = re.compile("(?:backup|recovery) codes")

_WORD = re.compile(r"[A-Z]?[a-z]{1,13}|[A-Z]{1,13}|\d{1,8}")
_NAME_BEFORE = re.compile(r"""([\w-]+?)(?: is|为|是)?[\\"']*[ \t]*[:=>：]?[ \t]*[\\"']*$""")

# Most texts contain none of these hints, so the slower patterns are skipped for them.
_HINT = re.compile(
    "pass|pwd|secret|token|key|authoriz|bearer|credential|cookie|jwt|otp|cvv|cvc|ssn|sig|密|令|钥|eyj"
    r"|gh[opsur]_|github_pat|glpat|xox|k_live|sk-|://[^\s/]{1,400}@|@tcp|@unix"
)
_NAMED = re.compile(
    r"""(?<![\w-])(?P<declared>(?:const|let|var)\ )?(?P<name>[\w-]{2,64}+)
    (?:\\?["'`]?\]?[ \t]{0,9}(?P<sign>=>|[:=：])[ \t]{0,9} | (?P<tag>>)(?=[^<]{1,4096}+</) | (?<=\w)\ (?=[^\s-]))""",
    re.VERBOSE,
)
_QUOTED = re.compile(r"""(["'`])(?P<secret>(?:(?!\1|\$\{)[^\\\n]|\\.)++)(?=\1)""")
_IN_URL = re.compile(r"""(?P<secret>(?:(?!\$\{)[^\s&#"'`<>])++)""")
_IN_TAG = re.compile(r"(?P<secret>[^<]++)")
_IN_CONNECTION_STRING = re.compile(r"""(?P<secret>\{[^}\n]{1,200}\}|(?:(?!\$\{)[^;\n"'`])++)""")
_BARE = re.compile(
    r"""(?i:(?:bearer|basic|token) +)?+(?!(?i:true|false|null|none|undefined)\b|[\[{])"""
    r"""(?P<secret>(?:(?!\$\{|\\n|;(?:\s|$|[\w ]{1,30}=))[^\s"'`])++)"""
)
_SECRET_FORMATS = re.compile(
    r"""-----BEGIN\ [A-Z ]{0,20}PRIVATE\ KEY[A-Z ]{0,9}-----
        ((?:[\s\\]*+(?:Proc-Type:\ \S+|DEK-Info:\ \S+|[A-Za-z0-9+/=]++(?!\ [^\sA-Za-z0-9+/-])))++)
    | ://[^\s/?#:@\\"'`]{0,200}+:((?:(?!\$\{)[^\s/?#\\"'`]){1,200})@  # postgres://user:password@host
    | ://([\w-]{20,200}+)@  # a token as the user
    | (?<![\w.-])[\w.-]{1,64}+:([^\s"'`]{1,200})@(?:tcp|unix)\(  # Go's form of the same
    | (?<![\w-])(eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]++  # a JWT, and vendors' tokens
        | (?:gh[opsur]_|github_pat_|glpat-|xox[abprs]-|[sr]k_live_|sk-(?=proj-|ant-|\w{32}))[\w-]{16,}+)""",
    re.VERBOSE,
)
# Text with these characters could be a shell command, so it is not hidden from an approver.
_SHELL_SYNTAX = re.compile(r"[\s;|`<>]|&&|\$[({]")
_TEXT_IN_CODE = re.compile(r"""//[^\n]*|(?<!\\)(["'`])(?:\\.|(?!\1)[^\\])*+\1""", re.DOTALL)


@functools.lru_cache(maxsize=8192)
def is_secret_name(name: str) -> bool:
    """The name's last word decides, so `client_secret` is secret and `secret_name` is not."""
    words = [word.rstrip("0123456789") if word not in _FORMS_OF_VALUE else word for word in words_of(name[-80:])]
    while words and (not words[-1] or words[-1] in _FORMS_OF_VALUE):
        words.pop()
    before, last = ["", "", *words][-2:]
    if last == "key":
        return before in _KINDS_OF_KEY
    return bool(_SECRET_WORD.search(last)) and before not in _KINDS_OF_CURSOR


@functools.lru_cache(maxsize=8192)
def _names_several_secrets(name: str) -> bool:
    """True for names such as `apiKeys` and `token_list`."""
    words = " ".join(words_of(name[-80:]))
    single = re.sub("s$|s? (?:list|map)$", "", words)
    return (single != words and is_secret_name(single)) or bool(_BACKUP_CODES.search(words))


def is_ordinary(text: str) -> bool:
    """Whether ordinary data is likely to contain this text by coincidence."""
    return len(text) < 6 or bool(_WORD.fullmatch(text))


class Secrets:
    """Secret values, with the spellings in which an API may echo them."""

    def __init__(self, mark: str = WITHHELD, part_of: "Secrets | None" = None) -> None:
        self._mark, self._part_of = mark, part_of
        # Maps each spelling to its bytes in a JSON string. Other threads read these, so they are never changed in
        # place.
        self._spellings: dict[str, bytes] = {}
        self._ordinary: frozenset[str] = frozenset()
        self._names = frozenset({"bearer"})

    def add(self, value: str) -> None:
        if value and value not in self._spellings:
            self._spellings = self._spellings | {text: msgspec.json.encode(text)[1:-1] for text in _spellings(value)}

    def add_credential(self, value: str, *, sent_as: str = "", is_password: bool = False) -> None:
        """An ordinary word such as `admin` is redacted only where a name marks it as the credential."""
        if is_ordinary(value) and (is_password or len(value) < _DISTINCTIVE):
            self._ordinary, self._names = self._ordinary | {value}, self._names | ({sent_as.lower()} - {""})
        self.add(value)
        if self._part_of:
            self._part_of.add_credential(value, sent_as=sent_as, is_password=is_password)

    def discard(self, value: str) -> None:
        gone = _spellings(value)
        self._spellings = {text: in_json for text, in_json in self._spellings.items() if text not in gone}
        if self._part_of:
            self._part_of.discard(value)

    def occur_in(self, data: bytes) -> bool:
        return any(
            len(text) >= _DISTINCTIVE and text.encode() in data for text in self._spellings.keys() - self._ordinary
        )

    def scrub(self, value: Any) -> Any:
        """Returns a JSON value without these secrets. It walks the value only if a secret occurs in it."""
        encoded = msgspec.json.encode(value) if self._spellings else b""
        found = sorted((text for text, in_json in self._spellings.items() if in_json in encoded), key=len, reverse=True)
        if anywhere := [text for text in found if text not in self._ordinary]:
            remove, in_keys = _pattern_of(anywhere).sub, [text for text in anywhere if len(text) >= _DISTINCTIVE]
            change_key = functools.partial(_pattern_of(in_keys).sub, self._mark) if in_keys else str
            value = _map_texts(value, lambda text, _: remove(self._mark, text), change_key)
        if words := [text for text in found if text in self._ordinary]:
            value = _map_texts(value, functools.partial(self._without_named, _pattern_of(words, as_words=True)))
        return value

    def _without_named(self, words: re.Pattern[str], text: str, field: str) -> str:
        def replacement(word: re.Match[str]) -> str:
            before = text[max(word.start() - 40, 0) : word.start()]
            name = field if word[0] == text else found[1] if (found := _NAME_BEFORE.search(before)) else ""
            is_named = name.lower() in self._names or is_secret_name(name) or _names_several_secrets(name)
            in_url = before.endswith(":") and text.startswith("@", word.end())
            return self._mark if is_named or in_url else word[0]

        return words.sub(replacement, text)


def _spellings(value: str) -> set[str]:
    in_json = [json.dumps(value, ensure_ascii=only_ascii)[1:-1] for only_ascii in (False, True)]
    in_url = quote(value, safe="")
    spellings = {value, *in_json, *(text.replace("/", "\\/") for text in in_json), html.escape(value)}
    spellings |= {in_url, quote(value), quote_plus(value), re.sub("%..", lambda code: code[0].lower(), in_url)}
    if len(value) >= _DISTINCTIVE:
        spellings.add(base64.b64encode(data := value.encode()).decode().rstrip("="))
        # Inside a longer base64 text, the secret's encoding depends on its offset.
        for rest in (data, data[1:], data[2:]) if not is_ordinary(value) else ():
            spellings.add(base64.b64encode(rest[: len(rest) // 3 * 3]).decode())
    return spellings


def _pattern_of(secrets: list[str], *, as_words: bool = False) -> re.Pattern[str]:
    patterns = (
        rf"(?<![A-Za-z0-9]){re.escape(text)}(?![A-Za-z0-9])"
        if as_words or len(text) < _DISTINCTIVE
        else re.escape(text)
        for text in secrets
    )
    return re.compile("|".join(patterns))


def _map_texts(
    value: Any, change: Callable[[str, str], str], change_key: Callable[[str], str] = str, name: str = ""
) -> Any:
    """Applies `change` to each string, and to the digits of each integer. `change` also gets the field's name."""
    if isinstance(value, str):
        return change(value, name)
    if isinstance(value, dict):
        return {
            change_key(key): _map_texts(item, change, change_key, _name_in(value, key)) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_map_texts(item, change, change_key, name) for item in value]
    if type(value) is int and (changed := change(str(value), name)) != str(value):
        return changed
    return value


def _name_in(fields: dict[str, Any], key: str) -> str:
    """The field's name. In {"name": "DB_PASSWORD", "value": ...}, the value counts as named DB_PASSWORD."""
    label = key == "value" and isinstance(fields[key], str) and (fields.get("name") or fields.get("key"))
    return label if isinstance(label, str) and is_secret_name(label) else key


class SecretMarks:
    """Which parts of a value its schemas mark as secret."""

    def __init__(self, shapes: list[Schema], marks_of: Callable[..., "SecretMarks"]) -> None:
        self.is_password = any(shape.format == "password" for shape in shapes)
        self.is_choice = bool(shapes) and all(shape.enum for shape in shapes)  # the spec itself lists its values
        self.secret = not self.is_choice and (self.is_password or any(shape.write_only for shape in shapes))
        self._shapes, self._marks_of = shapes, marks_of

    @functools.cached_property
    def items(self) -> "SecretMarks":
        return self._marks_of(*(shape.items for shape in self._shapes if shape.items))

    @functools.cached_property
    def others(self) -> "SecretMarks":
        return self._marks_of(*(shape.additional for shape in self._shapes if isinstance(shape.additional, Schema)))

    @functools.cached_property
    def fields(self) -> dict[str, "SecretMarks"]:
        versions: dict[str, list[Schema]] = {}
        for name, schema in (field for shape in self._shapes for field in (shape.properties or {}).items()):
            versions.setdefault(name, []).append(schema)
        return {name: self._marks_of(*schemas) for name, schemas in versions.items()}


_UNMARKED: SecretMarks = SecretMarks([], lambda: _UNMARKED)

# What contains a field: the record of one secret with its metadata, or a map in which every string is a secret.
_Within = Literal["record", "secrets"] | None


class Redaction:
    """Removes from a value whatever its name, the spec or its format marks as secret, and adds that to `found`.

    An approver must see everything that is not a secret. The audit log is `strict`: it also drops possible secrets.
    """

    def __init__(self, found: set[str], *, strict: bool) -> None:
        self._found, self._strict = found, strict

    def body(self, path: str, body: Any, marks: SecretMarks) -> Any:
        """Redacts the body of a request to the spec's `path`, or the body of its response."""
        subject = TEMPLATE.sub("", path).rstrip("/").rpartition("/")[2]
        is_vault = self._strict and (is_secret_name(subject) or _names_several_secrets(subject))
        body = _without_payloads(body, self._found) if _stores_secrets(path) else body
        return self.value(body, marks, within="secrets" if is_vault else None)

    def value(self, value: Any, marks: SecretMarks = _UNMARKED, name: str = "", within: _Within = None) -> Any:
        if isinstance(value, dict):
            if marks.secret or is_secret_name(name) or _names_several_secrets(name):
                within = self._inside(name, value, marks)
            elif name and within == "secrets" and not self._strict:
                within = "record"
            fields, others = marks.fields, marks.others
            return {
                key: self.value(item, fields.get(key, others), _name_in(value, key) if key == "value" else key, within)
                for key, item in value.items()
            }
        if isinstance(value, list):
            if not self._strict and _names_several_secrets(name):  # each object is the record of one secret
                return [
                    self.value(item, marks.items, "" if isinstance(item, dict) else name, "record") for item in value
                ]
            return [self.value(item, marks if marks.secret else marks.items, name, within) for item in value]
        if not marks.is_choice and (marks.is_password or _is_secret(name, type(value) is str, marks.secret, within)):
            return hidden(value, self._found)
        return self.text(value) if isinstance(value, str) else value

    def code(self, code: str) -> str:
        """Outside strings and comments, `password: x` in code refers to a variable."""
        code = self._without_named(code, bare=False)
        return _TEXT_IN_CODE.sub(lambda text: self.text(text[0]), code)

    def text(self, text: str) -> str:
        if len(text) < 6 or not _HINT.search(text.lower()):
            return text
        if text.startswith(("{", "[")) and text.endswith(("}", "]")):
            with contextlib.suppress(ValueError, RecursionError):
                parsed = decode_exact(text)
                shown = self.value(parsed)
                return text if shown == parsed else msgspec.json.encode(shown).decode()
        return self._without_named(_SECRET_FORMATS.sub(self._without_formatted, text), bare=True)

    def _inside(self, name: str, fields: dict[str, Any], marks: SecretMarks) -> _Within:
        is_payment = name.lower().endswith("authorization")  # it more often means a payment than a credential
        is_login = name.lower().endswith("credentials") and any(map(is_secret_name, fields))
        is_all_secret = marks.is_password or (_names_several_secrets(name) and not is_login)
        return "secrets" if is_all_secret or (self._strict and not is_payment) else "record"

    def _without_formatted(self, shape: re.Match[str]) -> str:
        start, end = shape.span(shape.lastindex or 0)
        secret = shape.string[start:end]
        if shape.lastindex == 1:  # a script may split a key into its lines
            self._found.update(re.findall(r"[A-Za-z0-9+/=]{32,}", secret)[:4])
        elif not self._strict and _SHELL_SYNTAX.search(secret):
            return shape[0]
        return f"{shape.string[shape.start() : start]}{hidden(secret, self._found)}{shape.string[end : shape.end()]}"

    def _without_named(self, text: str, *, bare: bool) -> str:
        pieces, done, read = [], 0, 0
        for named in _NAMED.finditer(text):
            form = _form_after(named, bare) if named.start() >= read else None
            if not (literal := form and form.match(text, named.end())):
                continue
            read = literal.end()
            if not literal["secret"].startswith("[redacted") and (
                self._strict or not _SHELL_SYNTAX.search(literal["secret"])
            ):
                # The word after "Invalid token:" is hidden here, but is not looked for elsewhere.
                is_prose = form is _BARE and named["sign"] != "=" and is_ordinary(literal["secret"])
                mark = hidden(literal["secret"], set() if is_prose else self._found)
                pieces += [text[done : literal.start("secret")], mark]
                done = literal.end("secret")
        return "".join(pieces) + text[done:]


def _form_after(named: re.Match[str], bare: bool) -> re.Pattern[str] | None:
    """How the secret that follows a name is written. None if none follows."""
    text, name, before = named.string, named["name"], named.string[max(named.start() - 2, 0) : named.start()]
    if not (named["sign"] or named["tag"]):
        if not (bare and (name == "Bearer" or (name.startswith("--") and is_secret_name(name)))):
            return None
    elif before.endswith(("?", "&")) and named["sign"] == "=":
        return _IN_URL if is_secret_name(name) or name.lower().endswith(("sig", "signature")) else None
    elif not is_secret_name(name):
        return None
    if named["tag"]:
        return _IN_TAG
    if text.startswith(('"', "'", "`"), named.end()):
        return _QUOTED
    if not bare or named["declared"]:
        return None
    return _IN_CONNECTION_STRING if before.endswith(";") and named["sign"] == "=" else _BARE


@functools.lru_cache(maxsize=8192)
def _is_secret(name: str, is_text: bool, write_only: bool, within: _Within) -> bool:
    """Whether a field that contains a string or a number is secret."""
    if is_secret_name(name) or (is_text and _names_several_secrets(name)):
        return True
    words = " ".join(words_of(name[-80:])) if within or write_only else ""
    if is_text and (write_only or within == "secrets"):
        return not _DESCRIPTIVE.fullmatch(words)
    return bool(_PAYLOAD.fullmatch(words)) and (is_text or write_only or within == "secrets" or words == "pin")


@functools.lru_cache(maxsize=1024)
def _stores_secrets(path: str) -> bool:
    """True for paths such as `/repos/{repo}/secrets/{name}`, where a field named just `data` may be the secret."""
    return any(words_of(segment)[-1:] in (["secret"], ["secrets"]) for segment in TEMPLATE.sub("", path).split("/"))


def _without_payloads(value: Any, found: set[str]) -> Any:
    """Redacts the strings, and the maps of strings, whose names end in `data` or `value`."""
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
    """Redacts every string and number in `value`, and adds each to `found`."""
    if isinstance(value, dict):
        return {name: hidden(item, found) for name, item in value.items()}
    if isinstance(value, list):
        return [hidden(item, found) for item in value]
    if value is None or value == "" or isinstance(value, bool):
        return value
    found.add(text_of(value))
    return REDACTED
