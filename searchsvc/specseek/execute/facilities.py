"""What the runs of one process share, and the calls other than requests that a script can make."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import msgspec

from specseek.execute.gateway import Caller, Gateway, Prepared, visible_apis
from specseek.execute.recipes import start_recipe
from specseek.execute.records import Recipe, RequestEvent
from specseek.execute.sandbox import Call, ChildPool
from specseek.execute.store import Database, runs, state
from specseek.index import Index
from specseek.index.snapshot import unknown_api
from specseek.settings import Config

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


class Facilities(msgspec.Struct, frozen=True):
    config: Config
    searcher: "Searcher"
    database: Database
    gateway: Gateway
    children: ChildPool
    recipes: dict[str, Recipe]
    on_request: Callable[[RequestEvent], None] | None
    on_search: "Callable[[str, Answer], None] | None"

    def api_names(self, caller: Caller) -> list[str]:
        return self.searcher.api_names(visible_apis(self.config, caller))

    def prepare(self, index: Index, caller: Caller, api: str, call: dict[str, Any]) -> Prepared:
        """A service that was given sources serves only those, whatever else its index holds."""
        if api not in (names := self.api_names(caller)):
            raise unknown_api(api, names)
        return self.gateway.prepare(index, caller, api, call)

    async def current_index(self) -> Index:
        if not self.searcher.index.is_current():
            await asyncio.to_thread(self.searcher.refresh)
        return self.searcher.index

    def recipes_for(self, caller: Caller) -> dict[str, Recipe]:
        """Those whose APIs the caller can reach."""
        reachable = set(self.api_names(caller)) if self.recipes else set()
        return {name: recipe for name, recipe in self.recipes.items() if reachable.issuperset(recipe.apis)}

    async def answer(self, call: Call, caller: Caller) -> Any:
        visible = visible_apis(self.config, caller)
        if call.kind == "search":
            options = msgspec.structs.asdict(msgspec.json.decode(call.arguments, type=_SearchCall))
            if api := options.pop("api"):
                options["apis"] += (api,)
            found = await asyncio.to_thread(self.searcher.search, **options, visible=visible)
            if self.on_search:
                self.on_search(caller.name, found)
            return found
        if call.kind == "describe":
            options = msgspec.structs.asdict(msgspec.json.decode(call.arguments, type=_DescribeCall))
            return await asyncio.to_thread(self.searcher.describe, **options, visible=visible)
        if call.kind == "recipe":
            wanted = msgspec.json.decode(call.arguments, type=_RecipeCall)
            return start_recipe(self.recipes_for(caller), wanted.name, wanted.args)
        change = msgspec.json.decode(call.arguments, type=state.StateCall)
        return await self.database.write(state.apply, runs.holder_of(caller), change, self.config.execute)
