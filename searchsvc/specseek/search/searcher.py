"""The entry point of search, for Python programs and for every other interface."""

import threading
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from specseek.access import Permissions, local_operator
from specseek.errors import UnavailableError
from specseek.index import FEW_APIS, Index, IndexPlace, Progress, open_encoder, recipe_of, unknown_api, upgraded
from specseek.search.answer import Answer
from specseek.search.budget import MOST_HITS, compose, no_hits
from specseek.search.hits import HitWriter
from specseek.search.phrases import Phrases
from specseek.search.ranking import Ranker, Ranking, rank
from specseek.search.read_ahead import read_ahead
from specseek.search.request import Names, Question, SearchOptions, listed
from specseek.search.retrieval import Bounds, Retriever
from specseek.search.scope import Filter
from specseek.search.weights import shipped_weights
from specseek.settings import Config, load_config
from specseek.snippets import describe

if TYPE_CHECKING:
    from specseek.snippets import Description


class Searcher:
    """Searches an index, and reloads it when it changes. It is thread-safe.

    `apis` limits it to those names. `progress` is called during a rebuild, which an index from another release may
    need.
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
        self._only = None if apis is None else frozenset(listed(apis))
        self._config = config or load_config()
        self._operator = Permissions(self._config, local_operator())
        self._progress = progress
        self._ready: tuple[Retriever, Phrases] | None = None
        self._preparing = threading.Lock()
        self.phrases: Phrases | None = None  # if set, searches use these and do not follow changes to the file

    @property
    def index(self) -> Index:
        return self._index

    def refresh(self) -> bool:
        """Load a new generation of the index, and return whether there was one. Each search calls this itself."""
        if self._index.is_current():
            return False
        self._index = Index.open(self._index.folder)
        return True

    def warm_up(self) -> None:
        """Preload the model and the index, so that the first searches are fast. Call it if you search many times."""
        self.load_model()
        self.read_ahead()

    def load_model(self) -> None:
        """The part of `warm_up` that every search needs."""
        self.refresh()
        if names := self.api_names():
            self._prepared().encoder.load_whole()
            self.search("warm up", guesses="Get a status", apis=() if len(names) > FEW_APIS else names[:1])

    def read_ahead(self, *callers: Permissions) -> None:
        """The rest of `warm_up`, after `load_model`. It can run concurrently with the first searches.

        `callers` are the permissions that searches will use, besides the operator's.
        """
        if self.api_names():
            retriever = self._prepared()
            retriever.encoder.encode_queries([["warm up"]])  # a single query uses a separate session of the model
            read_ahead(retriever.index, _among(list(retriever.index.apis), self._only), [self._operator, *callers])

    def api_names(self, visible: Collection[str] | None = None) -> list[str]:
        return _among(_among(list(self._index.apis), self._only), visible)

    def search(self, query: str, *, guesses: Names = (), **options: Any) -> Answer:
        """`guesses` are titles that the API's docs might give the operations. `options` are as for `search_many`."""
        return self.search_many([Question(query, listed(guesses))], **options)[0]

    def search_many(
        self, queries: Sequence[str | Question], *, permissions: Permissions | None = None, **options: Any
    ) -> list[Answer]:
        """Gives the same answers as `search`, but faster. `options` are the fields of `SearchOptions`.

        `permissions` say which APIs the caller sees, and give each hit its policy. By default they are the operator's.
        """
        permissions = permissions or self._operator
        asked, retriever = SearchOptions.of(**options), self._prepared()
        index, weights = retriever.index, shipped_weights(retriever.encoder.model)
        wanted = Filter(frozenset(map(str.upper, asked.methods)), frozenset(map(str.casefold, asked.tags)))
        count = asked.offset + (asked.limit or MOST_HITS) + 1  # one extra hit shows whether there is a next page
        questions = [Question(each) if isinstance(each, str) else each for each in queries]
        return [
            compose(
                HitWriter(index, found.evidence, weights.focus, permissions),
                rank(found, weights, Ranker(), count),
                asked,
            )
            if found
            else no_hits(asked.offset)
            for found in retriever.retrieve(
                questions, Bounds(self._allowed(index, asked.apis, permissions.visible), wanted, count)
            )
        ]

    def rank(
        self, query: str, *, guesses: Names = (), apis: Names = (), limit: int = 20, ranker: Ranker | None = None
    ) -> Ranking:
        """The ranking alone, without the snippets."""
        retriever, ranker = self._prepared(), ranker or Ranker()
        bounds = Bounds(self._allowed(retriever.index, listed(apis), None), Filter(), limit)
        (found,) = retriever.retrieve([Question(query, listed(guesses))], bounds, ranker.without)
        return rank(found, shipped_weights(retriever.encoder.model), ranker, limit) if found else Ranking(False, 0, [])

    def describe(
        self,
        api: str,
        method: str,
        path: str,
        *,
        part: str | None = None,
        max_tokens: int = 3000,
        permissions: Permissions | None = None,
    ) -> "Description":
        """One operation in full, or one named part of it. It loads no model."""
        self.refresh()
        index, permissions = self._index, permissions or self._operator
        if api not in (names := self.api_names(permissions.visible)):
            raise unknown_api(api, names)
        operation = index.operation(api, method, path)
        settings = replace(permissions.config.api(api), auth=permissions.credentials(api))
        return describe(api, operation, index.spec(api), part=part, max_tokens=max_tokens, settings=settings)

    def _prepared(self) -> Retriever:
        self.refresh()
        if retriever := self._current():
            return retriever
        with self._preparing:
            if retriever := self._current():
                return retriever
            index = self._index
            if not index.apis:
                reason = f"There is no API in the index at {index.folder}."
                raise UnavailableError("no_apis", reason, "Run `specseek index SOURCE`, or `specseek demo --keep`.")
            encoder = open_encoder(index.manifest.model)
            encoder.warm_up()
            if index.manifest.recipe != recipe_of(encoder):
                index = self._index = upgraded(index, encoder, self._progress)
            phrases = self.phrases or Phrases(self._config)
            self._ready = Retriever(index, encoder, phrases.indexed(encoder)), phrases
            return self._ready[0]

    def _current(self) -> Retriever | None:
        ready = self._ready
        is_current = ready and (ready[1] is self.phrases if self.phrases else ready[1].is_current())
        return ready[0] if ready and is_current and ready[0].index is self._index else None

    def _allowed(self, index: Index, chosen: Sequence[str], visible: Collection[str] | None) -> list[str]:
        for name in chosen:
            if not all(among is None or name in among for among in (index.apis, self._only, visible)):
                raise unknown_api(name, self.api_names(visible))
        return list(dict.fromkeys(chosen)) or _among(_among(list(index.apis), self._only), visible)


def _among(names: list[str], permitted: Collection[str] | None) -> list[str]:
    return names if permitted is None else [name for name in names if name in permitted]
