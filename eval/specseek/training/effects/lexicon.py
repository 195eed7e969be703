"""The labelled words of corpora/effects/words.tsv. Only training reads them."""

from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from specseek.index import Says, Wording
from specseek.training.effects.labels import rows_of

SAID_BY_KIND = {
    "action": Says.WRITE,
    "change": Says.WRITE,
    "destruction": Says.DESTRUCTIVE,
    "removal": Says.DESTRUCTIVE,
    "reading": Says.READ,
}
DETERMINERS = frozenset({"a", "all", "an", "one", "the", "this", "your"})
READS = frozenset({Says.NOTHING, Says.READ})
WRITES = frozenset({Says.WRITE, Says.DESTRUCTIVE})


class EffectExample(NamedTuple):
    wording: Wording
    answers: frozenset[Says]  # any of these is right


class LexiconRow(NamedTuple):
    kind: str
    chinese: list[str]
    english: list[str]  # with a space between the words of a phrase


class Lexicon:
    def __init__(self, folder: Path) -> None:
        self.rows = [
            LexiconRow(row["kind"], row["chinese"].split(), [word.replace("_", " ") for word in row["english"].split()])
            for row in rows_of(folder / "words.tsv")
        ]
        self.by_kind: dict[str, list[LexiconRow]] = defaultdict(list)
        for row in self.rows:
            self.by_kind[row.kind].append(row)
        self._verbs = {
            form: SAID_BY_KIND[row.kind]
            for row in self.rows
            for verb in row.english
            for form in (verb, with_s(verb))
            if row.kind in SAID_BY_KIND
        }

    def forms(self) -> set[str]:
        """Each English word in its forms, and each character and pair of characters."""
        english = {form(phrase) for row in self.rows for phrase in row.english for form in (with_s, with_ed, str)}
        chinese = {word for row in self.rows for word in row.chinese}
        pieces = {piece for word in chinese for piece in (*word, *map("".join, pairwise(word)))}
        return pieces | {word for phrase in english for word in phrase.split()}

    def chinese_verbs(self) -> dict[str, Says]:
        return {word: SAID_BY_KIND[row.kind] for row in self.rows if row.kind in SAID_BY_KIND for word in row.chinese}

    def said_by(self, words: list[str]) -> Says | None:
        """The effect of the English verb that these words start with."""
        return self._verbs.get(" ".join(words[:2])) or self._verbs.get(words[0]) if words else None


def with_s(phrase: str) -> str:
    """`copy` -> `copies`, `turn on` -> `turns on`."""
    word, space, rest = phrase.partition(" ")
    if word.endswith("y") and word[-2:-1] not in "aeiou":
        return f"{word[:-1]}ies{space}{rest}"
    return f"{word}{'es' if word.endswith(('s', 'sh', 'ch', 'x')) else 's'}{space}{rest}"


def with_ed(phrase: str) -> str:
    word, space, rest = phrase.partition(" ")
    if word.endswith("y") and word[-2:-1] not in "aeiou":
        return f"{word[:-1]}ied{space}{rest}"
    return f"{word.removesuffix('e')}ed{space}{rest}"
