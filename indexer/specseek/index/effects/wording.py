"""Extracts the words from which the model predicts an operation's effect."""

import re
from enum import IntEnum
from typing import NamedTuple

from specseek.index.terms import UNSPACED
from specseek.snippets import first_sentence, plain_text, words_of
from specseek.spec import TEMPLATE, Operation, Schema, Schemas

MOST_CHARS = 200
_ACTION_IN_PATH = re.compile(r"[#?&](?:action|x-amz-target)=([^&#]+)", re.IGNORECASE)
_GENERATED_ENDING = re.compile(r"(?:Using[A-Z]{3,7})?(?:_\d+)?$")  # Springfox's saveUsingGET_2
_PIECE = re.compile(rf"[{UNSPACED}]+|[^\W_{UNSPACED}]+|\{{\}}|[-_/.:;,|?#=&()\[\]–—，。：、（）【】]")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_PAGING = re.compile(r"\W?(?:page\w*|per_?page|limit|offset|cursor|top)", re.IGNORECASE)

BREAK, VALUE = "|", "{}"


class Part(IntEnum):
    TITLE = 0
    NAME = 1
    PATH = 2
    DESCRIPTION = 3


class Wording(NamedTuple):
    """The text of each `Part`, and whether the operation looks like a listing."""

    title: str = ""
    name: str = ""
    path: str = ""
    description: str = ""
    lists: bool = False


# How many words of each part are kept, from its start and from its end.
_KEPT = {Part.TITLE: (20, 4), Part.NAME: (7, 7), Part.PATH: (0, 12), Part.DESCRIPTION: (16, 0)}


def wording_of(operation: Operation, schemas: Schemas | None = None) -> Wording:
    action = action_in(operation.path)
    name = action or _GENERATED_ENDING.sub("", operation.operation_id[:MOST_CHARS], count=1)
    title, description = plain_text(operation.summary, MOST_CHARS), first_sentence(operation.description, MOST_CHARS)
    if title == name:  # generators copy the name when there is no summary
        title = ""
    if not title or title.rstrip(".") == description:
        title, description = description, ""
    return Wording(title, name, operation.template[-MOST_CHARS:], description, _is_listing(operation, schemas))


def deciding_words(operation: Operation, schemas: Schemas | None) -> Wording:
    """If the path names an action, only that name is used, since the description often starts with what it returns."""
    action = action_in(operation.path)
    return Wording(name=action) if action else wording_of(operation, schemas)


def action_in(path: str) -> str:
    """AWS names an operation in its path, as in `/#Action=DeleteTopic`."""
    action = _ACTION_IN_PATH.search(path)
    return action[1].rpartition(".")[2][:MOST_CHARS] if action else ""


def is_unspaced(word: str) -> bool:
    return not word.isascii() and bool(_UNSPACED.match(word))


def words_in_part(part: Part, text: str) -> list[str]:
    """Lower-case words, with a `BREAK` between phrases. In Chinese, each character is a word."""
    if part is Part.PATH:
        text = TEMPLATE.sub(VALUE, text)
    # In `Line_StopPoints` an underscore ends a group's name. In `stop_words` it only joins two words.
    joiners = "" if part is Part.NAME and not text.islower() else "_" if part is Part.TITLE else "-_"
    words: list[str] = []
    for piece in _PIECE.findall(text):
        if piece == VALUE:
            words.append(piece)
        elif is_unspaced(piece):
            words += piece
        elif piece[0].isalnum():
            words += words_of(piece)
        elif piece not in joiners and words and words[-1] != BREAK:
            words.append(BREAK)
    if words[-1:] == [BREAK]:
        words.pop()
    first, last = _KEPT[part]
    return words if len(words) <= first + last else words[:first] + words[len(words) - last :]


def _is_listing(operation: Operation, schemas: Schemas | None) -> bool:
    if any(each.location == "query" and _PAGING.fullmatch(each.name) for each in operation.parameters):
        return True
    success = operation.success
    if schemas is None or not (success and success.contents):
        return False
    answer = schemas.resolve(success.contents[0].schema)
    return bool(answer.items or schemas.resolve((answer.properties or {}).get("data", Schema())).items)
