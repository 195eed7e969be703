"""Parses a query, without looking at any API."""

import math
import re
import unicodedata
from typing import NamedTuple

from specseek.index import STOP_WORDS, UNSPACED, runs_in, term_of, words_in

MAX_CLAUSES = 24

CUES = tuple(f"query:{cue}" for cue in ("gives_id", "gives_name", "asks", "length", "not_english"))

_BREAK = re.compile(
    r"(?<=[.!?;,])\s+|(?<=[。！？])|(?<=[，；])|\s*\n\s*|(?<!\band)\s+(?=(?:and|then)\s)|"
    r"(?<![合归])(?=并(?![发行列集]))|(?=然后|接着|之后再|以及)",
    re.IGNORECASE,
)
_UNSPACED = re.compile(f"[{UNSPACED}]")
_ID = re.compile(r"(?<![$€£.,\d])\d{2,}(?![,.]\d|\s*%)|#\d|[a-z]+_[A-Za-z]*[A-Z\d]|[A-Za-z]{2,}[-_]\d", re.ASCII)
_NAME = re.compile(
    rf"[\"“「『《].+?[\"”」』》]|(?<!\w)'[^']+'(?!\w)|(?<=[a-z,] )[A-Z][a-z]|\b(?:named|called)\b|名为|叫|\w@\w|"
    rf"[{UNSPACED}] ?[A-Za-z][a-z]|[a-z]{{2,}}-[a-z]{{2,}}"
)
_QUESTION = re.compile(r"[?？吗]|哪|什么|多少|^\W*(?:what|which|who|how|when|where|is|are|does|did)\b", re.IGNORECASE)
_LONGEST_JOIN = 4


class Clause(NamedTuple):
    text: str
    words: list[str]  # without stop words
    joins: list[int]  # neighbouring words as one term: "merge commit" may be the field merge_commit
    identifiers: list[int]  # terms that are written as code, and so must match exactly


class Query(NamedTuple):
    text: str
    clauses: list[Clause]
    cues: list[float]

    @property
    def texts(self) -> list[str]:
        return [clause.text for clause in self.clauses]


def parse_query(text: str) -> Query:
    clauses = [read_clause(part) for part in split_clauses(text)]
    text = unicodedata.normalize("NFKC", text)
    cues = [
        bool(_ID.search(text)),
        bool(_NAME.search(text)),
        bool(_QUESTION.search(text)),
        math.log1p(sum(len(clause.words) for clause in clauses)) / 2,
        not text.isascii() and any(not char.isascii() and char.isalpha() for char in text),
    ]
    return Query(text, clauses, [float(cue) for cue in cues])


def split_clauses(text: str) -> list[str]:
    """Splitting too much does little harm, since the encoder reads each clause beside the others."""
    clauses: list[str] = []
    for part in filter(None, map(str.strip, _BREAK.split(text))):
        if clauses and (_length(part) < 3 or _length(clauses[-1]) < 2):
            clauses[-1] += f" {part}"
        else:
            clauses.append(part)
    step = math.ceil(len(clauses) / MAX_CLAUSES) or 1
    return [" ".join(clauses[at : at + step]) for at in range(0, len(clauses), step)] or [text]


def _length(text: str) -> float:
    return len(text.split()) + len(_UNSPACED.findall(text)) / 2


def read_clause(text: str) -> Clause:
    words = words_in(text)
    joins = [
        term_of(joined)
        for start, word in enumerate(words)
        if word.isalpha() and word.isascii()
        for end in range(start + 2, min(start + _LONGEST_JOIN, len(words)) + 1)
        if words[end - 1] not in STOP_WORDS or end - start == 2
        if (joined := "".join(words[start:end])).isascii()
    ]
    written = (words_in(run) for run in runs_in(text) if run.isascii() and not (run.isalpha() and run[1:].islower()))
    identifiers = [term_of("".join(parts)) for parts in written if len(parts) > 1]
    return Clause(text, [word for word in words if word not in STOP_WORDS], joins, identifiers)
