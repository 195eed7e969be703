"""Proposes phrases from failed searches. They stay in a file that search does not read until a person accepts them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from specseek.errors import InputError
from specseek.index import Index
from specseek.labels import Label, PhraseEntry, PhraseFile, editing_phrases
from specseek.search import Searcher
from specseek.settings import Config
from specseek.teaching.briefs import Briefs
from specseek.teaching.chat import Prompt
from specseek.teaching.collection import HOW_TO_COLLECT, collected_queries
from specseek.teaching.languages import language_of
from specseek.teaching.phrase_prompts import proposal_prompt
from specseek.teaching.phrase_writing import Due, Enriched, PhraseWriting, distinct

_SEARCHES = 8  # how many of an operation's latest searches are used


class Proposals(PhraseWriting):
    may_be_empty = True  # the searches may not ask for that operation at all

    def __init__(self, index: Index, apis: Sequence[str], file: Path, *, author: str, config: Config) -> None:
        super().__init__(file, author)
        _check_apart(file, Path(config.locate(config.phrases)))
        if not (queries := collected_queries(config, index, apis)):
            raise InputError("no_searches", "No labelled query is stored.", HOW_TO_COLLECT)
        searcher, earlier = Searcher(index.folder, config=config), PhraseFile(file)
        missed: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for query in queries:
            (right,) = query.needs
            first = searcher.rank(query.query, apis=query.scope, limit=1).hits[:1]
            if not any(Label(api=hit.api, method=hit.method, path=hit.path) in right for hit in first):
                missed[right[0].api][f"{right[0].method} {right[0].path}"].append(query.query)
        for api, by_route in missed.items():
            self._plan(Briefs(api, index), by_route, earlier.entries(api))

    def _prompt(self, asked: Sequence[Due]) -> Prompt:
        return proposal_prompt(asked[0].briefs, {due.position: due.searches for due in asked})

    def _plan(self, briefs: Briefs, missed: dict[str, list[str]], entries: dict[str, PhraseEntry]) -> None:
        for at in (at for at in briefs.by_path if briefs.routes[at] in missed):
            searches = distinct(*missed[briefs.routes[at]])[-_SEARCHES:]
            due = Due(briefs, at, (language_of(searches),), searches=searches)
            origin = entries.get(briefs.routes[at], PhraseEntry()).origin
            if origin and origin.digest == due.digest:
                self._result.up_to_date += 1
            else:
                self._open[due] = None


def proposals_beside(phrases: Path) -> Path:
    return phrases.with_name(f"{phrases.stem}.proposed.toml")


def accept_proposals(proposals: Path, phrases: Path, apis: Sequence[str] = ()) -> Enriched:
    """The phrases become the user's own. Their entries stay in the file, empty, so that they are not proposed again."""
    _check_apart(proposals, phrases)
    result, waiting = Enriched(str(phrases)), PhraseFile(proposals)
    entries = [(api, *each) for api in apis or waiting.apis for each in waiting.entries(api).items() if each[1].phrases]
    with editing_phrases(phrases) as file:
        known = {api: file.entries(api) for api in {api for api, _, _ in entries}}
        for api, route, proposed in entries:
            entry = known[api].get(route, PhraseEntry())
            merged = distinct(*entry.phrases, *proposed.phrases)
            file.put(api, route, entry._replace(phrases=merged))
            waiting.put(api, route, PhraseEntry((), proposed.origin and proposed.origin._replace(phrases=())))
            result.operations += 1
            result.phrases += len(merged) - len(entry.phrases)
    waiting.save()
    return result


def _check_apart(proposals: Path, phrases: Path) -> None:
    if proposals.resolve() == phrases.resolve():
        raise InputError("usage", f"Search reads {phrases}, so proposals cannot be stored there.", "Name another file.")
