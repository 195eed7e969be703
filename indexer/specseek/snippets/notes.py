"""A field's description as a short note. It is empty if it adds no information."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from specseek.snippets.text import first_sentence, words_of

_MAX_READ = 1500
_MAX_SENTENCE = 200
_MAX_VALUES = 30
_MARK = re.compile(r"\s*(?:[\[(*]+(optional|required)[\])*.:]+|(optional|required)[.:])\s*", re.IGNORECASE)
_NAMING = re.compile(r"(?:the )?(?:[a-z]+ ){1,2}(?:of|for) (?:the|an?) [a-z]+(?: [a-z]+)?", re.IGNORECASE)
_HANDLES = frozenset({"id", "name", "owner"})
_SAME_AS = {"identifier": "id", "identifie": "id", "identify": "id"}


def plain_words(text: str) -> frozenset[str]:
    """The words of a name or a sentence, without their plural endings."""
    words = (word.removesuffix("s") for word in words_of(text))
    return frozenset([_SAME_AS.get(word, word) for word in words])


_FILLER = plain_words(
    """a an the this that of for to in on with which is are be it its your 's use used unique uniquely given specified
    specifies indicates whether or value field parameter property key request operation call client object resource
    string optional each gets sets you want"""
)
_ENUM_FILLER = _FILLER | plain_words(
    "allowed always and available can either enum following include must one options possible representing should "
    "supported type valid"
)


class Note(NamedTuple):
    text: str
    words: frozenset[str]  # without the filler
    only_names: bool  # it only names the field, as "The unique identifier of the workflow run" does

    def repeats(self, name: str, context: frozenset[str], values: Sequence[Any] = ()) -> bool:
        """Whether the note only repeats the field's name, its enum values and the operation's words."""
        named = _name_words(name[:100])
        if self.only_names and not (_HANDLES.isdisjoint(named) and _HANDLES.isdisjoint(self.words)):
            return True
        joined = name.lower()
        others = {word for word in self.words - named if len(word) < 3 or word not in joined}
        if values:
            listed = plain_words(" ".join([str(value)[:60] for value in values[:_MAX_VALUES]]))
            return others <= listed | context | _ENUM_FILLER
        # A note without the field's name explains the field, even if it uses only the operation's words.
        return not others or (len(others) < len(self.words) and others <= context)


def note_of(description: str, *, is_required: bool) -> Note:
    return _note(description[:_MAX_READ], is_required)


@lru_cache(maxsize=4096)
def _note(description: str, is_required: bool) -> Note:
    """The first sentence. A "Required" prefix stays only if the schema does not require the field; "Optional" never."""
    mark = _MARK.match(description)
    text = first_sentence(description[mark.end() :] if mark else description, _MAX_SENTENCE).replace("*/", "*∕")
    if mark and mark[mark.lastindex or 0].lower() == "required" and not is_required:
        return Note(f"Required. {text}".removesuffix(". "), frozenset({"required"}), False)
    return Note(text, plain_words(text) - _FILLER, bool(_NAMING.fullmatch(text)))


_name_words = lru_cache(maxsize=4096)(plain_words)
