"""Maps words to rows of the effect model's embedding table."""

import re
from collections.abc import Sequence
from functools import lru_cache
from math import log
from typing import NamedTuple
from zlib import crc32

import numpy as np

from specseek.index.arrays import Array
from specseek.index.effects.wording import Part, Wording, is_unspaced, words_in_part

# The table's first rows are reserved for these. An ending distinguishes `approved` from `approve`, whose embeddings are
# nearly the same.
_NOTHING, _UNKNOWN, _JOINED = 0, 1, 2
_ENDINGS = ("ed", "ing", "ion", "ment", "able", "er", "ss", "us", "s")
RESERVED_ROWS = 3 + len(_ENDINGS)
_INFLECTION = re.compile(r"(?<=\w{3})(?:ed|ing)$")
_MAX_DISTANCE = 5
PLACES = 2 * len(Part) * (_MAX_DISTANCE + 1)
_SHORTEST_PIECE, _LONGEST_JOINED = 3, 32


class WordToken(NamedTuple):
    word: str
    row: int
    second_row: int  # the row of its ending; in Chinese, of the pair of characters that it starts


class Batch(NamedTuple):
    """The tokens of many operations in one sequence, with a blank token before each part."""

    words: list[str]
    rows: Array  # token, 2
    places: Array  # token, 2: how far it is from its part's start and end
    parts: Array  # token -> operation * Part
    starts: Array  # operation * Part -> its blank token
    lists: Array  # for each operation


def word_key(word: str) -> int:
    return crc32(word.encode(errors="replace"))


class Vocabulary:
    """`keys` has the hash of each known word, most frequent first."""

    def __init__(self, keys: Array) -> None:
        self._rows = dict(zip(keys.tolist(), range(RESERVED_ROWS, RESERVED_ROWS + len(keys)), strict=True))
        self._tokens_of_word = lru_cache(maxsize=1 << 15)(self._tokenize_word)

    def batch(self, wordings: Sequence[Wording]) -> Batch:
        parts = [self.tokens(part, text) for one in wordings for part, text in zip(Part, one[:4], strict=True)]
        tokens = [token for part in parts for token in (_BLANK, *part)]
        sizes = np.array([len(part) + 1 for part in parts])
        starts = sizes.cumsum() - sizes
        owner = np.repeat(np.arange(len(parts)), sizes)
        offset = np.arange(len(tokens)) - starts[owner]
        distances = np.minimum(np.stack([offset, sizes[owner] - 1 - offset], axis=1), _MAX_DISTANCE)
        places = distances + (2 * (owner % len(Part))[:, None] + np.arange(2)) * (_MAX_DISTANCE + 1)
        words, *rows = zip(*tokens, strict=True)
        return Batch(list(words), np.array(rows).T, places, owner, starts, np.array([one.lists for one in wordings]))

    def tokens(self, part: Part, text: str) -> list[WordToken]:
        words = words_in_part(part, text)
        tokens: list[WordToken] = []
        for word, following in zip(words, [*words[1:], ""], strict=False):
            if is_unspaced(word):
                pair = self._row(word + following) if is_unspaced(following) else _NOTHING
                tokens.append(WordToken(word, self._row(word) or _UNKNOWN, pair))
            else:
                tokens += self._tokens_of_word(word)
        return tokens

    def _row(self, word: str) -> int:
        return self._rows.get(word_key(word), _NOTHING)

    def _tokenize_word(self, word: str) -> tuple[WordToken, ...]:
        ending = next((at for at, each in enumerate(_ENDINGS, _JOINED + 1) if word.endswith(each)), _NOTHING)
        root = _INFLECTION.sub("", word)
        stems = (word, word.removesuffix("s")) if root == word else (word, root, f"{root}e", root[:-1])
        if row := next(filter(None, map(self._row, stems)), _NOTHING):
            return (WordToken(word, row, ending),)
        pieces = self._pieces(word, 3) if len(word) <= _LONGEST_JOINED else []
        if not pieces:
            return (WordToken(word, _UNKNOWN, ending),)
        return tuple(WordToken(piece, self._row(piece), _JOINED) for piece in pieces)

    def _pieces(self, word: str, most: int) -> list[str]:
        """Splits a compound such as `addwebhook` into at most `most` known words. It prefers frequent words."""
        if self._row(word):
            return [word]
        ways = [
            [word[:cut], *rest]
            for cut in range(_SHORTEST_PIECE, len(word) - _SHORTEST_PIECE + 1)
            if most > 1 and self._row(word[:cut]) and (rest := self._pieces(word[cut:], most - 1))
        ]
        return min(ways, key=lambda way: sum(log(self._row(piece)) for piece in way), default=[])


_BLANK = WordToken("", _NOTHING, _NOTHING)
