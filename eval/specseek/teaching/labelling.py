"""Asks a language model which operations each query needs.

The model sees every operation. Search is not used, because the set would then contain only what search already finds.
"""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import accumulate
from typing import Any

from specseek.labels import Label, LabelledQuery, route_of, tidy_route
from specseek.teaching.answers import objects_with, texts_in
from specseek.teaching.asking import ask_about, batches_of
from specseek.teaching.briefs import Briefs
from specseek.teaching.chat import Chat, Prompt
from specseek.teaching.query_prompts import (
    IMPOSSIBLE,
    MOST_CANDIDATES,
    MOST_STEPS,
    Draft,
    labelling_prompt,
    labelling_task,
    shortlist_prompt,
)

_PAGE_CHARS = 16_000  # of operations in one prompt
_MAX_ROUTE_CHARS = 4000

Page = tuple[int, ...]


class Labeller:
    """The model sees a small API in full. For a large API, it first picks candidates from each page of titles."""

    def __init__(self, briefs: Briefs) -> None:
        self._briefs = briefs
        self._size_of = cache(lambda at: len(briefs.of_operation(at)))

    async def label(self, chat: Chat, drafts: Sequence[Draft]) -> dict[Draft, LabelledQuery]:
        """Returns the drafts for which the model gave a usable label."""
        candidates = (
            await self._shortlists(chat, drafts) if self._pages else dict.fromkeys(drafts, self._briefs.by_path)
        )
        labelled = {
            draft: query
            for draft in candidates
            if not candidates[draft] and (query := self.query_of(draft, {"needs": []}))
        }

        def take(asked: Sequence[Draft], answer: str) -> list[Draft]:
            for at, item in _numbered_items(answer, "needs", len(asked)):
                if query := self.query_of(asked[at], item):
                    labelled.setdefault(asked[at], query)
            return [draft for draft in asked if draft not in labelled]

        def prompt(asked: Sequence[Draft]) -> Prompt:
            shown = {at for draft in asked for at in candidates[draft]}
            return labelling_prompt(self._briefs, [at for at in self._briefs.by_path if at in shown], asked)

        await ask_about(
            chat, self._batches({each: candidates[each] for each in candidates if candidates[each]}), prompt, take
        )
        return {draft: labelled[draft] for draft in drafts if draft in labelled}

    def likely_prompts(self, drafts: Sequence[Draft]) -> list[str]:
        """Approximately what `label` would send for drafts like these."""
        every = self._briefs.by_path
        candidates = {
            draft: [every[(number * MOST_CANDIDATES + at) % len(every)] for at in range(MOST_CANDIDATES)]
            if self._pages
            else every
            for number, draft in enumerate(drafts)
        }
        prompts = [shortlist_prompt(self._briefs, page, drafts) for page in self._pages]
        for batch in self._batches(candidates):
            prompts.append(
                labelling_prompt(self._briefs, list({at for each in batch for at in candidates[each]}), batch)
            )
        return [prompt.text for prompt in prompts]

    def task(self, drafts: Sequence[Draft]) -> str:
        shown = self._briefs.heading_of if self._pages else self._briefs.of_operation
        return labelling_task(self._briefs, list(map(shown, self._briefs.by_path)), drafts)

    def query_of(self, draft: Draft, item: dict[str, Any]) -> LabelledQuery | None:
        """None if the label is malformed or names an operation that the API lacks. The label decides the kind."""
        needs = item["needs"]
        if not isinstance(needs, list) or len(needs) > MOST_STEPS:
            return None
        steps = [
            [self._positions.get(tidy_route(text), -1) for text in texts_in(step, _MAX_ROUTE_CHARS)]
            for step in needs
            if step != []
        ]
        if not all(step and min(step) >= 0 for step in steps):
            return None
        labels = tuple(dict.fromkeys(tuple(map(self._label_at, dict.fromkeys(step))) for step in steps))
        field = self._field(item.get("field"), [at for step in steps for at in step])
        fits = {"field": bool(field), "multi": len(labels) > 1, IMPOSSIBLE: False}.get(draft.kind, True)
        kind = IMPOSSIBLE if not labels else draft.kind if fits else "intent"
        return LabelledQuery(
            draft.query, labels, kind=kind, scope=(self._briefs.api,), guesses=draft.guesses, field=field
        )

    async def _shortlists(self, chat: Chat, drafts: Sequence[Draft]) -> dict[Draft, list[int]]:
        """Covers only the drafts that the model has compared with every page."""
        found: dict[tuple[Page, Draft], list[int]] = {}

        def take(asked: Sequence[tuple[Page, Draft]], answer: str) -> list[tuple[Page, Draft]]:
            for at, item in _numbered_items(answer, "candidates", len(asked)):
                routes = map(tidy_route, texts_in(item["candidates"], _MAX_ROUTE_CHARS)[:MOST_CANDIDATES])
                known = [self._positions[route] for route in routes if route in self._positions]
                if known or item["candidates"] == []:
                    found.setdefault(asked[at], known)
            return [each for each in asked if each not in found]

        def prompt(asked: Sequence[tuple[Page, Draft]]) -> Prompt:
            return shortlist_prompt(self._briefs, asked[0][0], [draft for _, draft in asked])

        left = await ask_about(chat, ([(page, draft) for draft in drafts] for page in self._pages), prompt, take)
        unsure = {draft for _, draft in left}
        return {
            draft: [at for page in self._pages for at in found[page, draft]] for draft in drafts if draft not in unsure
        }

    def _batches(self, candidates: dict[Draft, list[int]]) -> Iterator[list[Draft]]:
        def size(draft: Draft) -> int:
            return sum(map(self._size_of, candidates[draft])) if self._pages else 0

        return batches_of(candidates, size, len(candidates), _PAGE_CHARS)

    def _label_at(self, at: int) -> Label:
        method, path = route_of(self._briefs.routes[at])
        return Label(api=self._briefs.api, method=method, path=path)

    def _field(self, said: object, positions: Sequence[int]) -> str:
        """The full path of the field that the model named, if one of the operations has that field."""
        if not (isinstance(said, str) and said.strip()):
            return ""
        paths = [path for at in positions for path in self._briefs.field_paths(at)]
        names = (said.strip(), said.partition("=")[0].strip())
        return next((path for name in names for path in paths if f".{path}".endswith(f".{name}")), "")

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {tidy_route(route): at for at, route in enumerate(self._briefs.routes)}

    @cached_property
    def _pages(self) -> list[Page]:
        """Empty if the whole API fits in one prompt."""
        every = self._briefs.by_path
        if all(total <= _PAGE_CHARS for total in accumulate(map(self._size_of, every))):
            return []
        pages = batches_of(every, lambda at: len(self._briefs.heading_of(at)), len(every), _PAGE_CHARS)
        return list(map(tuple, pages))


def _numbered_items(answer: str, key: str, count: int) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields each item with the position of its query."""
    places = {str(number): number - 1 for number in range(1, count + 1)}
    return ((places[n], item) for item in objects_with(answer, key) if (n := str(item.get("n"))) in places)
