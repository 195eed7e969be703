"""Labelled queries from the database: those that people marked, and searches that a successful call followed."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import NamedTuple

from specseek.index import Index
from specseek.labels import FROM_USE, Label, LabelledQuery, by_person, query_key
from specseek.settings import Config
from specseek.store import Database, usage
from specseek.teaching.briefs import chosen_apis

HOW_TO_COLLECT = (
    "Mark the right operations in the console, or set `from_use = true` under [teaching]. See docs/teaching.md."
)

# A search that comes this soon after another, with no call between them, may be the same question in other words.
_REWORDING_SECONDS = 120


class _Episode(NamedTuple):
    """One caller's searches, and the calls that came before their next search."""

    searches: list[usage.StoredSearch]
    calls: list[usage.SentRequest]


def collected_queries(config: Config, index: Index, apis: Sequence[str] = (), since: float = 0) -> list[LabelledQuery]:
    """Returns each query once, with the operations that are still indexed. A person's label overrides one from use."""
    wanted = {api: index.segment(api).positions for api in chosen_apis(index, apis)}
    with closing(Database(config)) as database:
        if not database.exists:
            return []
        with database.transaction(write=False) as connection:
            marks, searches = usage.marks(connection, since), usage.searches(connection, since)
            calls = usage.successful_calls(connection, searches[0].at) if searches else []

    def query_of(
        asked: usage.StoredSearch | usage.Mark, routes: Sequence[usage.Route], kind: str, author: str
    ) -> LabelledQuery:
        labels = tuple(Label(api=api, method=method, path=path) for api, method, path in routes)
        scope = tuple(api for api in asked.scope if api in index.apis)
        guesses = asked.guesses if isinstance(asked, usage.StoredSearch) else ()
        return LabelledQuery(
            asked.query, (labels,), query_key(asked.query, scope), kind, scope, guesses=guesses, author=author
        )

    def is_wanted(route: usage.Route) -> bool:
        return route[1:] in wanted.get(route[0], ())

    used, marked = defaultdict(list), defaultdict(list)
    for search, route in chain.from_iterable(map(_labels, _episodes(searches, calls))):
        if is_wanted(route):
            used[query_key(search.query, search.scope)].append((search, route))
    for mark in marks:
        if is_wanted(mark.route):
            marked[query_key(mark.query, mark.scope)].append(mark)

    queries = []
    for key, alike in used.items():
        route = Counter(route for _, route in alike).most_common(1)[0][0]
        search = next(search for search, called in alike if called == route)
        queries += [query_of(search, [route], "use" if route in search.hits else "use-unlisted", FROM_USE)] * (
            key not in marked
        )
    for same in marked.values():
        routes = list(dict.fromkeys(mark.route for mark in same))
        queries.append(query_of(same[-1], routes, "marked", by_person(same[-1].caller)))
    return queries


def _episodes(searches: Sequence[usage.StoredSearch], calls: Sequence[usage.SentRequest]) -> Iterator[_Episode]:
    latest: dict[str, _Episode] = {}
    events: list[usage.StoredSearch | usage.SentRequest] = [*searches, *calls]
    for event in sorted(events, key=lambda event: event.at):
        if episode := latest.get(event.caller):
            is_late = event.at - episode.searches[-1].at > usage.FOLLOW_UP_SECONDS
            if is_late or (episode.calls and isinstance(event, usage.StoredSearch)):
                yield latest.pop(event.caller)
        if isinstance(event, usage.StoredSearch):
            latest.setdefault(event.caller, _Episode([], [])).searches.append(event)
        elif event.caller in latest:
            latest[event.caller].calls.append(event)
    yield from latest.values()


def _labels(episode: _Episode) -> Iterator[tuple[usage.StoredSearch, usage.Route]]:
    """A call labels the search that ranked it highest. A search without a call gets the label of its rewording."""
    if not episode.calls:
        return
    searches = [each for each in episode.searches if episode.calls[0].at - each.at <= usage.FOLLOW_UP_SECONDS]
    own: dict[usage.StoredSearch, list[usage.SentRequest]] = defaultdict(list)
    for call in {call.route: call for call in episode.calls}.values():
        own[min(reversed(searches), key=lambda search: _rank(search, call))].append(call)
    label, labelled_at = None, 0.0
    for search in reversed(searches):
        if search in own:
            label, labelled_at = _main_call(search, own[search]).route, search.at
        if label and labelled_at - search.at <= _REWORDING_SECONDS and label[0] in (search.scope or label[:1]):
            yield search, label


def _main_call(search: usage.StoredSearch, calls: Sequence[usage.SentRequest]) -> usage.SentRequest:
    """The first hit, if it was called. Otherwise a write, since reads often only look up what a write needs."""
    return min(calls, key=lambda call: (_rank(search, call) > 0, not call.is_write, _rank(search, call)))


def _rank(search: usage.StoredSearch, call: usage.SentRequest) -> float:
    return search.hits.index(call.route) if call.route in search.hits else float("inf")
