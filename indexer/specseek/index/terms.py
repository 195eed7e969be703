"""Text -> the terms that BM25 counts. Specs and queries both pass through here."""

import re
import threading
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from zlib import crc32

import Stemmer

from specseek.snippets import words_of

# Chinese and Japanese have no spaces, and Korean attaches particles to words, so these scripts are split into bigrams.
UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_RUNS = re.compile(f"[{UNSPACED}]+|[^\\W{UNSPACED}]+")
_UNSPACED = re.compile(f"[{UNSPACED}]")
STOP_WORDS = frozenset(
    "a an and any are as at be been but by can could did do does for from had has have how i if in into is it its of "  # noqa: SIM905
    "on or our please s should so than that the their them then there these they this those to us was we were what "
    "when which who whose will with would you your".split()
)
_per_thread = threading.local()  # a stemmer is not thread-safe


def words_in(text: str) -> list[str]:
    """Lower-case words in order, with identifiers taken apart."""
    return [word for run in runs_in(text) for word in _words_of_run(run)]


def runs_in(text: str) -> list[str]:
    """Words and identifiers as written."""
    return _RUNS.findall(text if text.isascii() else unicodedata.normalize("NFKC", text))


def terms_in(text: str) -> list[int]:
    return [term for run in runs_in(text) for term in _terms_of_run(run)]


def terms_of(words: Iterable[str]) -> list[int]:
    return [term_of(word) for word in words if word not in STOP_WORDS]


@lru_cache(maxsize=1 << 16)
def term_of(word: str) -> int:
    """Hashes the word's stem. Unlike a vocabulary, a hash needs no loading and is the same in every segment."""
    return crc32(stem(word).encode())


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    if not hasattr(_per_thread, "stemmer"):
        _per_thread.stemmer = Stemmer.Stemmer("english", 0)
    return str(_per_thread.stemmer.stemWord(word))


def misspellings(word: str) -> list[int]:
    """Hashes of the word and of its one-letter deletions.

    Two words that share a hash differ by a letter that is left out, added, changed or swapped.
    """
    return [crc32(form.encode()) for form in {word, *(word[:at] + word[at + 1 :] for at in range(len(word)))}]


def _words_of_run(run: str) -> list[str]:
    if run.isascii():
        return [run] if run.isalpha() and run.islower() else words_of(run)
    if _UNSPACED.match(run):
        return [run[at : at + 2] for at in range(max(1, len(run) - 1))]
    return [word.lower() for word in words_of(run)]


@lru_cache(maxsize=1 << 16)
def _terms_of_run(run: str) -> tuple[int, ...]:
    """An identifier also counts as one word, so that `storageClass` matches `storageclasses`."""
    words = _words_of_run(run)
    joined = ["".join(words)] if len(words) > 1 and run.isascii() else []
    return tuple(terms_of(words + joined))
