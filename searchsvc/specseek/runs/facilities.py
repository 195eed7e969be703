"""What the runs of one process share, and the calls other than requests that a script can make."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import msgspec

from specseek.access import Caller, Permissions, holder_of
from specseek.errors import SpecseekError
from specseek.execute import start_recipe
from specseek.gateway import Gateway, Prepared, Reply
from specseek.index import Index
from specseek.index.snapshot import unknown_api
from specseek.runs.records import Recipe, RequestEvent
from specseek.sandbox import Call, ChildPool
from specseek.settings import Config
from specseek.settings.watch import ConfigWatch
from specseek.store import Database, state

if TYPE_CHECKING:
    from specseek.search import Answer, Searcher


class _SearchCall(msgspec.Struct, forbid_unknown_fields=True):
    query: str
    api: str | None = None
    apis: tuple[str, ...] = ()
    limit: int = 5
    max_tokens: int = 1500
    methods: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    offset: int = 0


class _DescribeCall(msgspec.Struct, forbid_unknown_fields=True):
    api: str
    method: str
    path: str
    part: str | None = None
    max_tokens: int = 3000


class _RecipeCall(msgspec.Struct):
    name: str
    args: Any


class Facilities(msgspec.Struct):
    """With a `watch`, `config` follows its file. A run keeps its limits until it stops, but not its rights."""

    config: Config
    searcher: "Searcher"
    database: Database
    gateway: Gateway
    children: ChildPool
    recipes: dict[str, Recipe]
    on_request: Callable[[RequestEvent], None] | None
    on_search: "Callable[[str, Answer], None] | None"
    watch: ConfigWatch | None = None
    searching: defaultdict[Caller, asyncio.Lock] = msgspec.field(default_factory=lambda: defaultdict(asyncio.Lock))

    @property
    def config_error(self) -> SpecseekError | None:
        return self.watch.error if self.watch else None

    def require_config(self, caller: Caller) -> None:
        if self.config_error:
            raise Permissions(self.config, caller).told(self.config_error)

    def api_names(self, caller: Caller) -> list[str]:
        return self.searcher.api_names(Permissions(self.config, caller).visible)

    def prepare(self, caller: Caller, api: str, call: dict[str, Any]) -> Prepared:
        """A service that was given sources serves only those, whatever else its index holds."""
        self.require_config(caller)
        if api not in (names := self.api_names(caller)):
            raise unknown_api(api, names)
        return self.gateway.prepare(self.searcher.index, caller, api, call)

    async def send(self, prepared: Prepared, caller: Caller, *, approved: bool, max_bytes: int) -> Reply:
        """A request may have waited for its turn, so it is judged once more if anything has changed meanwhile."""
        await self.catch_up()
        self.require_config(caller)
        prepared = self.gateway.renewed(self.searcher.index, caller, prepared)
        return await self.gateway.send(prepared, caller, approved=approved, max_bytes=max_bytes)

    async def catch_up(self) -> None:
        """For what is under way, which goes on with the last index that opened."""
        with contextlib.suppress(SpecseekError):
            await self.current_index()

    async def current_index(self) -> Index:
        """The config is read last, so it is never older than the index."""
        try:
            await self._refresh_index()
        finally:
            if self.watch and await self.watch.settled() is not self.config:
                self.config = self.watch.config
                self.gateway.follow(self.config)
                await self._refresh_index()  # an API may have left the index together with its table
        return self.searcher.index

    async def _refresh_index(self) -> None:
        if not self.searcher.index.is_current():
            await asyncio.to_thread(self.searcher.refresh)

    def recipes_for(self, caller: Caller) -> dict[str, Recipe]:
        """Those whose APIs the caller can reach."""
        reachable = set(self.api_names(caller)) if self.recipes else set()
        return {name: recipe for name, recipe in self.recipes.items() if reachable.issuperset(recipe.apis)}

    async def answer(self, call: Call, caller: Caller) -> Any:
        visible = Permissions(self.config, caller).visible
        if call.kind == "search":
            options = msgspec.structs.asdict(msgspec.json.decode(call.arguments, type=_SearchCall))
            if api := options.pop("api"):
                options["apis"] += (api,)
            async with self.searching[caller]:  # one at a time, or a script could take every thread
                found = await asyncio.to_thread(self.searcher.search, **options, visible=visible)
            if self.on_search:
                self.on_search(caller.name, found)
            return found
        if call.kind == "describe":
            options = msgspec.structs.asdict(msgspec.json.decode(call.arguments, type=_DescribeCall))
            async with self.searching[caller]:
                return await asyncio.to_thread(self.searcher.describe, **options, visible=visible)
        if call.kind == "recipe":
            wanted = msgspec.json.decode(call.arguments, type=_RecipeCall)
            return start_recipe(self.recipes_for(caller), wanted.name, wanted.args)
        change = msgspec.json.decode(call.arguments, type=state.StateCall)
        return await self.database.write(state.apply, holder_of(caller), change, self.config.execute)
