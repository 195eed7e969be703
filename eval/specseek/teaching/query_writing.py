"""Has a language model write a labelled query set, from the goals of an API's users."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from specseek.errors import InputError
from specseek.index import Index
from specseek.labels import LabelledQuery, add_queries, author_name, by_model, model_of, queries_in, query_key
from specseek.snippets import plain_text
from specseek.teaching.answers import objects_with, texts_in
from specseek.teaching.asking import ask_about
from specseek.teaching.briefs import Briefs, chosen_apis
from specseek.teaching.chat import Chat, Outgoing, Prompt
from specseek.teaching.labelling import Labeller
from specseek.teaching.languages import language_of
from specseek.teaching.query_prompts import (
    IMPOSSIBLE,
    KINDS,
    MAX_GUESS_CHARS,
    MAX_QUERY_CHARS,
    MOST_GUESSES,
    Draft,
    writing_prompt,
)

_BATCH = 20
_TOPICS = 12  # in one prompt
_GOALS = 20
_EARLIER = 60
_MAX_GOAL_CHARS = 500
# The kinds of queries in one batch. They are ordered so that a smaller batch has about the same mix.
_MIX = (
    *("intent", IMPOSSIBLE, "keyword", "field", "multi", "typo", "intent", "intent", "intent", "field"),
    *("intent", IMPOSSIBLE, "multi", "intent", "keyword", "intent", "field", "multi", IMPOSSIBLE, "intent"),
)


class Written(msgspec.Struct):
    file: str
    queries: int = 0  # added now
    kinds: dict[str, int] = msgspec.field(default_factory=dict)
    already_there: int = 0
    missing: int = 0  # wanted, but the model gave nothing usable
    outgoing: Outgoing | None = None


class _Round(NamedTuple):
    """Queries that are written, labelled and saved together."""

    briefs: Briefs
    labeller: Labeller
    kinds: Sequence[str]
    language: str
    topics: Sequence[str]
    goals: Sequence[str]
    earlier: list[str]  # the API's model-written queries so far

    def prompt(self, kinds: Sequence[str]) -> Prompt:
        return writing_prompt(self.briefs, kinds, self.language, self.topics, self.goals, self.earlier[-_EARLIER:])


class QueryWriting:
    """Adds queries to the file until it has `count` model-written ones for each API. Existing queries are kept."""

    def __init__(
        self,
        index: Index,
        apis: Sequence[str],
        file: Path,
        *,
        author: str,
        count: int,
        languages: Sequence[str] = (),
        goals: Sequence[str] = (),
    ) -> None:
        self._index, self._file, self._author = index, file, by_model(author_name(author))
        self._languages, self._apis = languages, chosen_apis(index, apis)
        self._goals = [text for goal in goals if (text := plain_text(goal, _MAX_GOAL_CHARS))]
        known = queries_in(file)
        self._seen = {query_key(query.query, query.scope) for query in known}
        # Other queries may come from real use, so they are not sent to the model.
        written = [query for query in known if model_of(query.author)]
        self._earlier = {api: [query.query for query in written if query.scope == (api,)] for api in self._apis}
        # The API -> the numbers of the queries that it lacks.
        self._lacking = {api: range(len(self._earlier[api]), count) for api in self._apis if index.segment(api).size}
        self.due = sum(map(len, self._lacking.values()))
        self._result = Written(str(file), already_there=sum(map(len, self._earlier.values())))

    def result(self) -> Written:
        return self._result

    def outgoing(self, chat: Chat) -> Outgoing:
        """An estimate, since what is sent for labelling depends on the first answers."""
        prompts: list[str] = []
        likely: dict[str, list[str]] = {api: [] for api in self._apis}
        for each in self._rounds(_BATCH):
            drafts = [
                Draft("", f"a query of the usual length, about as long as this one {n}", ())
                for n in range(len(each.kinds))
            ]
            earlier = [*each.earlier, *likely[each.briefs.api]]
            prompts += [each._replace(earlier=earlier).prompt(each.kinds).text, *each.labeller.likely_prompts(drafts)]
            likely[each.briefs.api] += [draft.query for draft in drafts]
        self._result.outgoing = chat.outgoing(prompts)
        return self._result.outgoing

    def run(self, chat: Chat, progress: Callable[[int], None] = lambda done: None) -> None:
        async def ask() -> None:
            async with chat:
                for each in self._rounds(_BATCH):
                    labelled = await each.labeller.label(chat, await self._drafts(chat, each))
                    self._keep([self._by_language(query, each.language) for query in labelled.values()])
                    progress(self._result.queries)

        if self.due:
            asyncio.run(ask())
        self._result.missing = self.due - self._result.queries

    def next_task(self) -> tuple[str, int, str] | None:
        """The next task for a coding agent: the API, the number of queries, and the prompt."""
        first = next(self._rounds(max(1, self.due), whole=True), None)
        return (first.briefs.api, len(first.kinds), first.prompt(first.kinds).text) if first else None

    def read_answer(self, answer: str) -> str:
        """Saves labelled queries. If the queries have no labels yet, returns the task of labelling them."""
        if len(self._apis) > 1:
            raise InputError("ambiguous_answer", "The answer may be for several APIs.", "Name the one that it is for.")
        labeller = Labeller(Briefs(self._apis[0], self._index))
        items = {draft: item for item in objects_with(answer, "query") if (draft := _draft_of(item))}
        if not items:
            action = 'It is JSON, such as {"queries": [{"kind": "intent", "query": "..."}]}. See --print-task.'
            raise InputError("bad_answer", "The answer contains no query.", action)
        if not any("needs" in item for item in items.values()):
            return labeller.task(list(items))
        labelled = {draft: "needs" in item and labeller.query_of(draft, item) for draft, item in items.items()}
        if bad := [draft.query for draft, query in labelled.items() if not query]:
            reason = (
                f"These have no `needs`, or name an operation that the API lacks: {'; '.join(map(repr, bad[:10]))}."
            )
            raise InputError("bad_answer", reason, "Fix them, and submit the answer again. Nothing was written.")
        self._keep([query for query in labelled.values() if query])
        return ""

    def _rounds(self, size: int, *, whole: bool = False) -> Iterator[_Round]:
        """The languages share the queries evenly. Each round gets different topics and goals; `whole` gives it all."""
        for api, lacking in self._lacking.items():
            if not lacking:
                continue
            briefs = Briefs(api, self._index)
            labeller, languages = Labeller(briefs), self._languages or [language_of(briefs.titles)]
            topics = [plain_text(noun, 60) for noun in self._index.segment(api).nouns]
            share = -(-lacking.stop // len(languages))
            for at, language in enumerate(languages):
                numbers = range(max(lacking.start, at * share), min(lacking.stop, (at + 1) * share))
                for start in numbers[::size]:
                    kinds = [_MIX[n % share % len(_MIX)] for n in range(start, min(start + size, numbers.stop))]
                    turn = start // size + at
                    subjects = (
                        (topics, self._goals)
                        if whole
                        else (_part(topics, turn, _TOPICS), _part(self._goals, turn, _GOALS))
                    )
                    yield _Round(briefs, labeller, kinds, language, *subjects, self._earlier[api])

    async def _drafts(self, chat: Chat, each: _Round) -> list[Draft]:
        drafts: list[Draft] = []

        def take(kinds: Sequence[str], answer: str) -> list[str]:
            lacking = list(kinds)
            for draft in filter(None, map(_draft_of, objects_with(answer, "query"))):
                key = query_key(draft.query, [each.briefs.api])
                if draft.kind in lacking and key not in self._seen:
                    lacking.remove(draft.kind)
                    self._seen.add(key)
                    drafts.append(draft)
                    each.earlier.append(draft.query)
            return lacking

        await ask_about(chat, [each.kinds], each.prompt, take)
        return drafts

    def _by_language(self, query: LabelledQuery, language: str) -> LabelledQuery:
        """Each language after the first becomes the query's kind, so that a report has a row for it."""
        return replace(query, kind=language) if query.needs and language in self._languages[1:] else query

    def _keep(self, queries: Sequence[LabelledQuery]) -> None:
        added = add_queries(self._file, [replace(query, author=self._author) for query in queries])
        self._result.queries += len(added)
        self._result.kinds = dict(Counter(self._result.kinds) + Counter(query.kind for query in added))


def _draft_of(item: dict[str, Any]) -> Draft | None:
    texts = texts_in([item["query"]], MAX_QUERY_CHARS)
    if not (texts and any(map(str.isalpha, texts[0]))):
        return None
    kind, guesses = str(item.get("kind")).lower(), texts_in(item.get("guesses"), MAX_GUESS_CHARS)
    return Draft(kind if kind in KINDS else "intent", texts[0], tuple(dict.fromkeys(guesses))[:MOST_GUESSES])


def _part(items: Sequence[str], turn: int, size: int) -> Sequence[str]:
    """The next `size` items for each turn, wrapping around at the end."""
    return items if len(items) <= size else list(islice(cycle(items), turn * size, (turn + 1) * size))
