"""The APIs that requests may be sent to, according to the current config and index."""

import asyncio
import contextlib
from collections.abc import Callable

from specseek.access import Caller, Permissions, unknown_role
from specseek.errors import SpecseekError, UnavailableError
from specseek.gateway.endpoints import IndexedApi
from specseek.index import unknown_api
from specseek.search import Searcher
from specseek.settings import Config, ConfigWatch
from specseek.spec import as_source

_MAX_APIS_KEPT = 128


class ApiRegistry:
    """Has the same APIs as the searcher. With a `ConfigWatch`, it picks up changes to the config file."""

    def __init__(self, searcher: Searcher, config: Config | ConfigWatch, on_config: Callable[[Config], None]) -> None:
        self.watch = config if isinstance(config, ConfigWatch) else None
        self.config = config.config if isinstance(config, ConfigWatch) else config
        if mistake := unknown_role(self.config):
            raise mistake
        self._searcher, self._on_config = searcher, on_config
        self._opened: dict[str, IndexedApi] = {}
        self._generation = ""
        on_config(self.config)

    @property
    def config_error(self) -> SpecseekError | None:
        return self.watch.error if self.watch else None

    def permissions(self, caller: Caller) -> Permissions:
        return Permissions(self.config, caller)

    def names(self, caller: Caller) -> list[str]:
        return self._searcher.api_names(self.permissions(caller).visible)

    def require_config(self, caller: Caller) -> None:
        if self.config_error:
            raise self.permissions(caller).told(self.config_error)

    def open(self, caller: Caller, name: str) -> IndexedApi:
        """Returns the same object until the config or the index changes. Raises if nothing may be sent to this API."""
        self.require_config(caller)
        index = self._searcher.index
        if name not in (names := self.names(caller)) or name not in index.apis:
            raise unknown_api(name, names)
        if index.generation != self._generation:
            self._generation, self._opened = index.generation, {}
        if (api := self._opened.pop(name, None)) is None:
            self._check_paired(name, index.apis[name].source.location)
            api = IndexedApi(index, name, self.config.api(name))
        self._opened[name] = api
        if len(self._opened) > _MAX_APIS_KEPT:
            del self._opened[next(iter(self._opened))]
        if mistake := self.permissions(caller).mistake_for(index, name):
            raise mistake
        return api

    async def refresh(self) -> None:
        """The config is read last, so it is never older than the index."""
        try:
            await self._refresh_index()
        finally:
            if self.watch and await self.watch.settled() is not self.config:
                self.config, self._opened = self.watch.config, {}
                self._on_config(self.config)
                await self._refresh_index()  # an API may have been removed from both config and index

    async def catch_up(self) -> None:
        """Like `refresh`, but for requests in progress: they continue with the last index that could be opened."""
        with contextlib.suppress(SpecseekError):
            await self.refresh()

    async def _refresh_index(self) -> None:
        if not self._searcher.index.is_current():
            await asyncio.to_thread(self._searcher.refresh)

    def _check_paired(self, name: str, indexed_from: str) -> None:
        """The config and the index change one after the other. In between, a request could go to the wrong server."""
        config, settings = self.config, self.config.api(name)
        if self.watch and name in self.watch.had_base_url and name not in config.apis:
            reason = f"[apis.{name}] was removed from the config, so its requests would now go to the spec's server."
            action = "The operator should restore the table. Without `base_url`, it uses that server."
            raise UnavailableError("config_invalid", reason, action)
        has_moved = self.watch and name in self.watch.moved
        has_secret = settings.auth or any(role.auth.get(name) for role in config.roles.values())
        if not (settings.spec and (has_moved or (has_secret and not settings.base_url))):
            return
        if not indexed_from.startswith(as_source(config.locate(settings.spec)).location):  # which may be a folder
            reason = f"The config names a new spec for {name}, which is not indexed yet."
            action = f"Try again shortly. If that fails, the operator should run `specseek index {name}` or fix `spec`."
            raise UnavailableError("not_ready", reason, action)
