"""Asks a language model, or a coding agent, for phrases, and keeps each answer in a file of phrases."""

import asyncio
import hashlib
import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from specseek.errors import InputError
from specseek.labels import Origin, PhraseEntry, author_name, editing_phrases, tidy_route
from specseek.teaching.answers import keyed_values, texts_in
from specseek.teaching.asking import ask_about, batches_of
from specseek.teaching.briefs import Briefs
from specseek.teaching.chat import Chat, Outgoing, Prompt
from specseek.teaching.phrase_prompts import EXAMPLE_PHRASES, MAX_PHRASE_CHARS, MOST_PHRASES

# A request must fit in a small context window. A printed task must fit in a coding agent's limit for command output.
_REQUEST = 20, 8_000  # operations, characters
_PRINTED = 100, 24_000


class Due(NamedTuple):
    """An operation that needs phrases."""

    briefs: Briefs
    position: int
    languages: tuple[str, ...]
    replaces: bool = True  # whether to replace the phrases that a model wrote before
    searches: tuple[str, ...] = ()  # the queries that failed to find it

    @property
    def route(self) -> str:
        return self.briefs.routes[self.position]

    @property
    def digest(self) -> str:
        """A hash of what the phrases are written from: the failed searches if there are any, or else the operation."""
        if self.searches:
            return hashlib.sha256(msgspec.json.encode(sorted(self.searches))).hexdigest()[:8]
        return self.briefs.digest(self.position)


class Enriched(msgspec.Struct):
    file: str
    operations: int = 0  # that got phrases now
    phrases: int = 0
    up_to_date: int = 0
    removed: int = 0  # operations that are gone, and have lost their model-written phrases
    missing: list[str] = msgspec.field(default_factory=list)  # operations that still lack phrases
    outgoing: Outgoing | None = None


class PhraseWriting(ABC):
    may_be_empty = False  # whether an empty list is an answer

    def __init__(self, file: Path, author: str) -> None:
        self._file, self._author = file, author_name(author)
        self._open: dict[Due, None] = {}
        self._result = Enriched(str(file))

    @abstractmethod
    def _prompt(self, asked: Sequence[Due]) -> Prompt:
        """All the operations in `asked` belong to one API, and have the same languages."""

    @property
    def due(self) -> int:
        return len(self._open)

    def result(self) -> Enriched:
        self._result.missing = [f"{due.briefs.api} {due.route}" for due in self._open]
        return self._result

    def outgoing(self, chat: Chat, batch: int | None = None) -> Outgoing:
        self._result.outgoing = chat.outgoing(self._prompt(each).text for each in self._batches(batch, _REQUEST))
        return self._result.outgoing

    def run(self, chat: Chat, batch: int | None = None, progress: Callable[[int], None] = lambda done: None) -> None:
        """Each answer is saved as it comes, so a run that is stopped loses nothing."""

        def take(asked: Sequence[Due], answer: str) -> list[Due]:
            self._keep(self._phrases_in(answer, asked))
            progress(self._result.operations)
            return [due for due in asked if due in self._open]

        async def ask() -> None:
            async with chat:
                await ask_about(chat, self._batches(batch, _REQUEST), self._prompt, take)

        if self._open:
            asyncio.run(ask())

    def next_task(self, batch: int | None = None) -> tuple[str, int, str] | None:
        """The next task for a coding agent: the API, the number of operations, and the prompt."""
        first = next(self._batches(batch, _PRINTED), None)
        return (first[0].briefs.api, len(first), self._prompt(first).text) if first else None

    def read_answer(self, answer: str) -> None:
        found = self._phrases_in(answer, list(self._open))
        apis = defaultdict(list)
        for due in found:
            apis[due.route].append(due.briefs.api)
        if shared := next((route for route, names in apis.items() if len(names) > 1), None):
            reason = f"{shared} is an operation of both {apis[shared][0]} and {apis[shared][1]}."
            raise InputError("ambiguous_answer", reason, "Name the API that the answer is for, as the task does.")
        self._keep(found)
        if not self._result.operations:
            reason = "The answer has no phrases for an operation that lacks them."
            action = 'It is one JSON object, such as {"GET /pets": ["a phrase", "another one"]}. See --print-task.'
            raise InputError("bad_answer", reason, action)

    def _batches(self, batch: int | None, default: tuple[int, float]) -> Iterator[list[Due]]:
        groups = defaultdict(list)
        for due in self._open:
            groups[due.briefs, due.languages].append(due)
        most, max_chars = (batch, math.inf) if batch else default
        return (each for group in groups.values() for each in batches_of(group, _chars, most, max_chars))

    def _phrases_in(self, answer: str, asked: Sequence[Due]) -> dict[Due, list[str]]:
        by_route = defaultdict(list)
        for due in asked:
            by_route[tidy_route(due.route)].append(due)
        found = {}
        for route, value in keyed_values(answer, lambda key: tidy_route(key) in by_route):
            texts: dict[str, str] = {}
            for text in filter(_is_phrase, texts_in(value, MAX_PHRASE_CHARS)):
                texts.setdefault(_folded(text), text)
            for due in by_route[tidy_route(route)] if texts or (self.may_be_empty and value == []) else ():
                found[due] = list(texts.values())[: MOST_PHRASES * len(due.languages)]
        return found

    def _keep(self, found: dict[Due, list[str]]) -> None:
        if not found:
            return
        kept = {}
        with editing_phrases(self._file) as file:  # read again, since people may be editing it
            for api in dict.fromkeys(due.briefs.api for due in found):
                entries = file.entries(api)
                dues = [due for due in found if due.briefs.api == api]
                # A weak model copies from its prompt. Another operation's title, as a phrase, would attract that one's
                # queries.
                own = (phrase for entry in entries.values() for phrase in entry.own)
                taken = set(map(_folded, (*own, *dues[0].briefs.titles, *EXAMPLE_PHRASES)))
                for due in dues:
                    phrases = [phrase for phrase in found[due] if _folded(phrase) not in taken]
                    if phrases or self.may_be_empty:
                        file.put(api, due.route, self._merged(entries.get(due.route, PhraseEntry()), due, phrases))
                        kept[due] = len(phrases)
        for due, count in kept.items():
            del self._open[due]
            self._result.operations += 1
            self._result.phrases += count

    def _merged(self, entry: PhraseEntry, due: Due, phrases: Sequence[str]) -> PhraseEntry:
        stays = entry.origin if entry.origin and not due.replaces else Origin((), (), "", ())
        origin = Origin(
            distinct(*stays.models, self._author),
            distinct(*stays.languages, *due.languages),
            due.digest,
            distinct(*stays.phrases, *phrases),
        )
        return PhraseEntry(distinct(*(entry.own if due.replaces else entry.phrases), *origin.phrases), origin)


def distinct(*texts: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))


def _folded(phrase: str) -> str:
    return phrase.casefold().rstrip(".。")


def _is_phrase(text: str) -> bool:
    """A query that contains a phrase gets its operation first, so a single word would match too many queries."""
    is_spaced = " " in text or text.isascii()
    return sum(any(map(str.isalpha, word)) for word in text.split()) >= 2 if is_spaced else len(text) >= 3


def _chars(due: Due) -> int:
    return len(due.briefs.of_operation(due.position, due.searches))
