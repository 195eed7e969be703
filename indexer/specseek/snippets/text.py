"""Converts a spec's text and names to plain words, and estimates token counts."""

import html
import math
import re
import string
from functools import lru_cache
from typing import NamedTuple

from specseek.spec import Operation

MAX_TITLE_CHARS = 160

# Only known tags are removed: `<token>` and `List<Item>` are part of a description's text.
_INLINE_TAGS = "a|abbr|b|big|cite|code|del|em|font|i|ins|kbd|mark|s|samp|small|span|strong|sub|sup|tt|u|var|wbr"
_BLOCK_TAGS = (
    "admonition|article|aside|blockquote|br|caption|center|dd|details|div|dl|dt|figure|fullname|h[1-6]|hr|iframe|img|"
    "important|li|note|ol|p|para|pre|section|summary|svg|table|tbody|td|tfoot|th|thead|tr|ul"
)
_UNSHOWN = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style)\b[^<]*+</\1\s*>", re.DOTALL | re.IGNORECASE)
_TAG = re.compile(rf"</?(?:{_INLINE_TAGS}|({_BLOCK_TAGS}))(?:\s[^<>]*+|/)?>", re.IGNORECASE)
_LINK = re.compile(r"!?\[([^\[\]]*)\]\((?:[^()]|\([^()]*\))*+(?:\)|\Z)")
_LINE_MARKS = re.compile(r"^[ \t]*+(?:#{1,6} |>+(?: |$)(?:\[![A-Z]+\])?|```\w*|\* |[-=*_|: ]{3,}+$)", re.MULTILINE)
_EMPHASIS = re.compile(r"(?<![\x21-\x27\x29-\x7e])([*_]{1,3})(?=[^\s*_])([^*\n]{1,200}?)(?<=\S)\1(?![A-Za-z0-9*_])")
# Controls, zero-width and direction marks, fillers, variation selectors, tag characters and lone surrogates.
INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffb\U0001d173-\U0001d17a"
    "\U000e0000-\U000e0fff]"
)
_SENTENCE_END = re.compile(r"[.!?。！？](?:(?<=[。！？])|(?= |$)(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.))")
_WORD = re.compile(r"[A-Z]{2,12}s(?![a-z])|(?:[A-Z]{0,12}[0-9]|[A-Z]?[a-z])[a-z0-9]*|[A-Z]+(?![a-z])|[^\W\x00-\x7f]+")
_LATIN_ACCENT = re.compile("[\xc0-\u024f]")


class _Price(NamedTuple):
    """The cost in tokens of one kind of UTF-8 byte. Each word and number costs extra, since it starts a new token."""

    members: bytes
    each: float
    each_run: float = 0


# Fitted to stay above the counts of the cl100k and o200k tokenizers. A non-ASCII character is priced by its first byte.
_PRICES = (
    _Price(string.ascii_lowercase.encode(), 0.1, 0.5),
    _Price(string.digits.encode(), 0.3, 1.2),
    _Price(string.ascii_uppercase.encode(), 0.95),
    _Price(b" ", 0.35),
    _Price(bytes([*range(0x20), 0x7F]) + string.punctuation.encode(), 0.6),
    _Price(bytes(range(0xC2, 0xCD)), 4),  # high, since the plain letters of words in such languages cost more too
    _Price(bytes(range(0xCD, 0xE0)), 1.2),
    _Price(bytes(range(0xE0, 0xF0)), 1.6),
    _Price(bytes(range(0xF0, 0xF8)), 3),
)
# Tables for `bytes.translate`. The first gives each byte its price as a whole number of small units.
_UNITS_A_TOKEN = 20
_UNITS = bytes(round(sum(p.each for p in _PRICES if byte in p.members) * _UNITS_A_TOKEN) for byte in range(256))
_RUNS = [
    (round(price.each_run * _UNITS_A_TOKEN), bytes(byte in price.members for byte in range(256)))
    for price in _PRICES
    if price.each_run
]


def plain_text(text: str, max_chars: int) -> str:
    """`text` on one line, without markup or anything that a reader cannot see, in at most `max_chars`."""
    text = text[: 8 * max_chars + 400]  # links and tags can be most of a text, so read more than `max_chars`
    if "&" in text and ";" in text:
        text = re.sub(r"&#?\w{1,8};", lambda entity: html.unescape(entity[0]), text)
    if not (text.isascii() and text.isprintable()):
        text = INVISIBLE.sub("", text)
    if "<" in text:
        text = _TAG.sub(lambda tag: " " if tag[1] else "", _UNSHOWN.sub(" ", text))
    if "](" in text:
        text = _LINK.sub(r"\1", text)
    if "\n" in text or text.startswith(("#", ">", "*")):
        text = _LINE_MARKS.sub("", text)
    if "*" in text or " _" in text or "\n_" in text or text.startswith("_"):
        text = _EMPHASIS.sub(r"\2", text)
    return shorten(" ".join(text.replace("`", "").split()), max_chars)


def shorten(text: str, max_chars: int) -> str:
    """Cut between words where that loses little, and mark the cut."""
    if len(text) <= max_chars:
        return text
    if max_chars < 1:
        return ""
    space = text.rfind(" ", max(max_chars - 20, max_chars // 2), max_chars)
    return text[: space if space > 0 else max_chars - 1] + "…"


def first_sentence(text: str, max_chars: int) -> str:
    """The first sentence of a description as plain text, without its full stop."""
    text = plain_text(text, max_chars)
    end = _SENTENCE_END.search(text)
    return text[: end.start()] if end else text


def title_of(operation: Operation) -> str:
    """The summary, else the description's first sentence, else the operationId in words. It may be empty."""
    return _title(operation.summary, operation.description, operation.operation_id)


@lru_cache(maxsize=16)  # a snippet asks for it several times
def _title(summary: str, description: str, operation_id: str) -> str:
    return (
        plain_text(summary, MAX_TITLE_CHARS)
        or first_sentence(description, MAX_TITLE_CHARS)
        or shorten(" ".join(words_of(operation_id)), MAX_TITLE_CHARS).capitalize()
    )


def words_of(identifier: str) -> list[str]:
    """The lower-case words of a camelCase, snake_case or kebab-case name, or of a path."""
    if not identifier.isascii() and _LATIN_ACCENT.search(identifier):
        return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-zß-ÿ])(?=[A-ZÀ-Þ])", " ", identifier).lower())
    return " ".join(_WORD.findall(identifier)).lower().split()


def count_tokens(text: str) -> int:
    """Estimates the tokens. It aims to overestimate, for prose, code, ids and encoded data alike."""
    encoded = text.encode(errors="replace")
    units, opened = sum(encoded.translate(_UNITS)), b" " + encoded
    for price, mask in _RUNS:
        units += price * opened.translate(mask).count(b"\0\1")
    return math.ceil(units / _UNITS_A_TOKEN)
