"""Writes phrases for each operation that has none, or that has changed since they were written."""

from collections.abc import Callable, Sequence
from pathlib import Path

from specseek.index import Index
from specseek.labels import PhraseEntry, PhraseFile, editing_phrases
from specseek.teaching.briefs import Briefs, chosen_apis
from specseek.teaching.chat import Chat, Prompt
from specseek.teaching.languages import language_of
from specseek.teaching.phrase_prompts import PHRASES, phrase_prompt
from specseek.teaching.phrase_writing import Due, PhraseWriting, distinct


class Enrichment(PhraseWriting):
    """With `rewrite`, phrases that another model than `author` wrote are written again."""

    def __init__(
        self,
        index: Index,
        apis: Sequence[str],
        file: Path,
        *,
        author: str,
        languages: Sequence[str] = (),
        rewrite: bool = False,
    ) -> None:
        super().__init__(file, author)
        self._rewrite = rewrite
        self._gone: list[tuple[str, str]] = []
        phrases = PhraseFile(file)
        for api in chosen_apis(index, apis):
            self._plan(Briefs(api, index), phrases.entries(api), languages)

    def run(self, chat: Chat, batch: int | None = None, progress: Callable[[int], None] = lambda done: None) -> None:
        super().run(chat, batch, progress)
        self._drop_gone()

    def read_answer(self, answer: str) -> None:
        super().read_answer(answer)
        self._drop_gone()

    def _prompt(self, asked: Sequence[Due]) -> Prompt:
        return phrase_prompt(asked[0].briefs, [due.position for due in asked], asked[0].languages)

    def _plan(self, briefs: Briefs, entries: dict[str, PhraseEntry], asked: Sequence[str]) -> None:
        origins = {route: entry.origin for route, entry in entries.items() if entry.origin}
        earlier = dict.fromkeys(code for origin in origins.values() for code in origin.languages)
        languages = tuple(asked or earlier or [language_of(briefs.titles)])
        for at in briefs.by_path:
            if due := self._lacking(Due(briefs, at, languages), entries.get(briefs.routes[at])):
                self._open[due] = None
            else:
                self._result.up_to_date += 1
        self._gone += [(briefs.api, route) for route in origins.keys() - set(briefs.routes)]

    def _lacking(self, whole: Due, entry: PhraseEntry | None) -> Due | None:
        if entry is None:
            return whole
        if not entry.phrases:  # an empty list: the user wants no phrases for it
            return None
        if not (origin := entry.origin):
            return whole if len(entry.phrases) < PHRASES * len(whole.languages) else None
        if origin.digest != whole.digest or (self._rewrite and origin.models != (self._author,)):
            return whole._replace(languages=distinct(*whole.languages, *origin.languages))
        lacking = tuple(code for code in whole.languages if code not in origin.languages)
        return whole._replace(languages=lacking, replaces=False) if lacking else None

    def _drop_gone(self) -> None:
        if not self._gone:
            return
        with editing_phrases(self._file) as file:
            entries = {api: file.entries(api) for api in {api for api, _ in self._gone}}
            for api, route in self._gone:
                if entry := entries[api].get(route):
                    file.put(api, route, PhraseEntry(entry.own)) if entry.own else file.remove(api, route)
        self._result.removed, self._gone = len(self._gone), []
