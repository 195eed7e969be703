"""The way in to search, for Python programs and for every other interface."""

import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from specseek.errors import InputError, UnavailableError
from specseek.index import Index, Progress
from specseek.index.arrays import Floats
from specseek.index.build import upgraded
from specseek.index.catalog import FEW_APIS
from specseek.index.derive import recipe_of
from specseek.index.encoder import Encoder, open_encoder
from specseek.index.snapshot import IndexPlace, unknown_api
from specseek.search.acronyms import spelt_out
from specseek.search.answer import DEFAULT_TOKENS, Answer, compose
from specseek.search.pasted import pasted_operations, read_pasted
from specseek.search.phrases import Phrases
from specseek.search.query import checked, parse_query
from specseek.search.ranking import Evidence, Ranker, Ranking, gather_evidence, rank
from specseek.search.routing import Router
from specseek.search.scope import Filter, Scope
from specseek.search.weights import shipped_weights
from specseek.settings import Config, load_config
from specseek.snippets import describe

if TYPE_CHECKING:
    from specseek.snippets import Description

MAX_LIMIT = 50
MAX_OFFSET = 1000
MIN_TOKENS = 100
_WARMING_SEARCHES = 4  # the encoder loads all of itself only once it is asked again and again

Names = str | Iterable[str] | None


@dataclass(frozen=True)
class _Ready:
    """One generation of the index, with all that searching it takes."""

    index: Index
    encoder: Encoder
    router: Router
    phrases: Phrases
    names: list[str]


class Searcher:
    """Searches an index, and follows it as it changes. One can serve many threads.

    `apis` limits it to those names. `progress` hears of a rebuild, which an index from another release may need.
    """

    def __init__(
        self,
        index: IndexPlace = None,
        *,
        apis: Names = None,
        config: Config | None = None,
        progress: Callable[[Progress], None] | None = None,
    ) -> None:
        self._index = Index.open(index)
        self._only = None if apis is None else frozenset(_listed(apis))
        self._config = config or load_config()
        self._progress = progress
        self._ready: _Ready | None = None
        self._preparing = threading.Lock()

    @property
    def index(self) -> Index:
        return self._index

    def refresh(self) -> bool:
        """Take up a new generation of the index, and say whether there was one. Each search does so itself."""
        if self._index.is_current():
            return False
        self._index = Index.open(self._index.folder)
        return True

    def follow(self, config: Config) -> None:
        """Take up a config that names another file of phrases."""
        with self._preparing:
            self._config, self._ready = config, None

    def warm_up(self) -> None:
        """Load now what the first search would wait for."""
        self.refresh()
        if names := self.api_names():
            for _ in range(_WARMING_SEARCHES):
                self.search("warm up", apis=() if len(names) > FEW_APIS else names[:1])

    def api_names(self, visible: Collection[str] | None = None) -> list[str]:
        return _among(_among(list(self._index.apis), self._only), visible)

    def search(
        self,
        query: str,
        *,
        apis: Names = (),
        limit: int = 5,
        max_tokens: int = DEFAULT_TOKENS,
        methods: Names = (),
        tags: Names = (),
        offset: int = 0,
        visible: Collection[str] | None = None,
    ) -> Answer:
        """The `limit` best operations, after the first `offset`. APIs that are not `visible` act as if absent."""
        return self.search_many(
            [query],
            apis=apis,
            limit=limit,
            max_tokens=max_tokens,
            methods=methods,
            tags=tags,
            offset=offset,
            visible=visible,
        )[0]

    def search_many(
        self,
        queries: Sequence[str],
        *,
        apis: Names = (),
        limit: int = 5,
        max_tokens: int = DEFAULT_TOKENS,
        methods: Names = (),
        tags: Names = (),
        offset: int = 0,
        visible: Collection[str] | None = None,
    ) -> list[Answer]:
        """The same answers as from `search`, sooner."""
        _check_range("limit", limit, 1, MAX_LIMIT)
        _check_range("offset", offset, 0, MAX_OFFSET)
        _check_range("max_tokens", max_tokens, MIN_TOKENS, 1_000_000)
        wanted = Filter(frozenset(map(str.upper, _listed(methods))), frozenset(map(str.casefold, _listed(tags))))
        ready, count = self._prepared(), offset + limit + 1  # one more tells whether there are more
        return [
            compose(
                ready.index, _ranking(ready, each, Ranker(), count), offset=offset, limit=limit, max_tokens=max_tokens
            )
            for each in self._evidence(ready, queries, _allowed(ready, apis, visible), wanted, count)
        ]

    def rank(self, query: str, *, apis: Names = (), limit: int = 20, ranker: Ranker | None = None) -> Ranking:
        """The ranking alone, without the snippets."""
        ready = self._prepared()
        evidence = self._evidence(ready, [query], _allowed(ready, apis, None), Filter(), limit)[0]
        return _ranking(ready, evidence, ranker or Ranker(), limit)

    def describe(
        self,
        api: str,
        method: str,
        path: str,
        *,
        part: str | None = None,
        max_tokens: int = 3000,
        visible: Collection[str] | None = None,
    ) -> "Description":
        """One operation in full, or one named part of it. It loads no model."""
        self.refresh()
        index = self._index
        if api not in (names := self.api_names(visible)):
            raise unknown_api(api, names)
        return describe(api, index.operation(api, method, path), index.spec(api), part=part, max_tokens=max_tokens)

    def _prepared(self) -> _Ready:
        self.refresh()
        if (ready := self._ready) and ready.index is self._index and ready.phrases.is_current():
            return ready
        with self._preparing:
            index = self._index
            if self._ready and self._ready.index is index and self._ready.phrases.is_current():
                return self._ready
            if not index.apis:
                reason = f"There is no API in the index at {index.folder}."
                raise UnavailableError("no_apis", reason, "Run `specseek index SOURCE`, or `specseek demo --keep`.")
            encoder = open_encoder(index.manifest.model)
            encoder.warm_up()
            if index.manifest.recipe != recipe_of(encoder):
                index = self._index = upgraded(index, encoder, self._progress)
            phrases = Phrases(self._config)
            self._ready = _Ready(index, encoder, Router(index), phrases, _among(list(index.apis), self._only))
            return self._ready

    def _evidence(
        self, ready: _Ready, texts: Sequence[str], allowed: list[str], wanted: Filter, count: int
    ) -> list[Evidence | None]:
        texts = [checked(text) for text in texts]
        queries = [parse_query(ready.phrases.translated(text, allowed)) for text in texts]
        import faiss  # noqa: F401 - while the encoder still loads

        found: list[Evidence | None] = []
        vectors: list[Floats] = ready.encoder.encode_queries([query.texts for query in queries]) if queries else []
        for text, query, rows in zip(texts, queries, vectors, strict=True):
            pasted = read_pasted(text)
            priors = ready.router.route(query, pasted, rows[0], allowed, wanted, count) if allowed else {}
            priors = (
                dict.fromkeys(sorted(ready.phrases.apis_called_for(query.text).intersection(allowed)), 0.0) | priors
            )
            scope = Scope(ready.index, priors, wanted)
            if (spelt := spelt_out(query.text, scope)) != query.text:
                query = parse_query(spelt)
                rows = ready.encoder.encode_queries([query.texts])[0]
            told = {
                "pasted": pasted_operations(pasted, scope),
                "taught": ready.phrases.taught(query, rows, scope, ready.encoder),
            }
            found.append(gather_evidence(query, scope, rows, count, told) if scope.size else None)
        return found


def _ranking(ready: _Ready, evidence: Evidence | None, ranker: Ranker, count: int) -> Ranking:
    return rank(evidence, shipped_weights(ready.encoder.model), ranker, count) if evidence else Ranking(False, 0, [])


def _allowed(ready: _Ready, apis: Names, visible: Collection[str] | None) -> list[str]:
    chosen = list(dict.fromkeys(_listed(apis)))
    if not chosen:
        return _among(ready.names, visible)
    for name in chosen:
        if name not in ready.names or (visible is not None and name not in visible):
            raise unknown_api(name, _among(ready.names, visible))
    return chosen


def _listed(names: Names) -> Iterable[str]:
    return [names] if isinstance(names, str) else names or ()


def _among(names: list[str], permitted: Collection[str] | None) -> list[str]:
    return names if permitted is None else [name for name in names if name in permitted]


def _check_range(name: str, value: int, least: int, most: int) -> None:
    if not least <= value <= most:
        raise InputError("out_of_range", f"{name} is {value}.", f"Give a number from {least} to {most:,}.")
