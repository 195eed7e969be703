"""What a script can call, apart from `request`: `search`, `describe`, `recipes` and `state`."""

import asyncio
import logging
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

import msgspec
from msgspec.structs import asdict, astuple, replace

from specseek.access import Caller
from specseek.errors import InputError, SpecseekError
from specseek.execute.recipes import Recipe, load_recipes, start_recipe
from specseek.gateway import Gateway
from specseek.search import Answer, Searcher, SearchRequest
from specseek.snippets import js_global
from specseek.store import values

logger = logging.getLogger(__name__)

T = TypeVar("T")
SearchFunction = Callable[[Caller, SearchRequest], Awaitable[Answer]]


class _SearchArguments(SearchRequest, frozen=True, kw_only=True):
    api: str | None = None


class _DescribeArguments(msgspec.Struct, forbid_unknown_fields=True):
    api: str
    method: str
    path: str
    part: str | None = None
    max_tokens: int = 3000


class _RecipeArguments(msgspec.Struct):
    name: str
    args: Any


class ScriptApi:
    def __init__(self, searcher: Searcher, gateway: Gateway, search: SearchFunction | None) -> None:
        """A service gives its own `search`, so that a script's searches share its queue, cache and warnings."""
        self._searcher, self._apis, self._database = searcher, gateway.apis, gateway.database
        self._search = search or self._search_directly
        self._recipes = load_recipes(self._apis.config)
        self._searching: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def reload_recipes(self, caller: Caller) -> None:
        """Recipes are reloaded only in a process that also watches the config file."""
        try:
            if self._apis.watch:
                self._recipes = load_recipes(self._apis.config)
        except SpecseekError as error:
            logger.warning("%s", error)
            raise self._apis.permissions(caller).told(error) from None

    def recipes(self, caller: Caller) -> dict[str, Recipe]:
        """The recipes whose APIs the caller may use."""
        reachable = set(self._apis.names(caller)) if self._recipes else set()
        return {name: recipe for name, recipe in self._recipes.items() if reachable.issuperset(recipe.apis)}

    def names(self, caller: Caller, code: str) -> dict[str, Any]:
        apis, recipes = self._apis.names(caller), self.recipes(caller)
        # Thousands of globals would cost milliseconds, so a large index defines only those that the code mentions.
        sources = " ".join([code, *(recipe.code for recipe in recipes.values())])
        mentioned = apis if len(apis) <= 100 else sorted(set(re.findall(r"[\w$]+", sources)).intersection(apis))
        return {"apis": "\n".join(apis), "globals": list(filter(js_global, mentioned)), "recipes": "\n".join(recipes)}

    async def answer(self, caller: Caller, kind: str, arguments: bytes) -> Any:
        def read(shape: type[T]) -> T:
            try:
                return msgspec.json.decode(arguments, type=shape)
            except msgspec.ValidationError as error:
                reason = f"{kind}: {str(error).replace('$.', '')}."
                raise InputError("invalid_call", reason, "See docs/execute.md for the arguments.") from None

        if kind == "search":
            asked = read(_SearchArguments)
            return await self._search(caller, replace(asked, apis=(*asked.apis, asked.api)) if asked.api else asked)
        if kind == "describe":
            options, permissions = asdict(read(_DescribeArguments)), self._apis.permissions(caller)
            return await self._in_turn(caller, partial(self._searcher.describe, **options, permissions=permissions))
        if kind == "recipe":
            return start_recipe(self.recipes(caller), *astuple(read(_RecipeArguments)))
        return await self._database.write(values.apply, caller.id, read(values.StateCall), self._apis.config.execute)

    async def _search_directly(self, caller: Caller, asked: SearchRequest) -> Answer:
        options: dict[str, Any] = asked.keywords() | {
            "guesses": asked.guesses,
            "permissions": self._apis.permissions(caller),
        }
        return await self._in_turn(caller, partial(self._searcher.search, asked.query, **options))

    async def _in_turn(self, caller: Caller, work: Callable[[], T]) -> T:
        """Runs one job at a time for each caller. Otherwise a script could occupy every thread."""
        async with self._searching[caller.id]:
            return await asyncio.to_thread(work)
