"""Loads a changed file of phrases in the background. Searches use the previous phrases until it is ready."""

from specseek.search import Phrases, Searcher
from specseek.server.background import SharedJob
from specseek.settings import Config

_SMALL_CHANGE_BYTES = 20_000  # about 500 phrases
_PATIENCE_SECONDS = 2.0


class ServedPhrases:
    def __init__(self, searcher: Searcher, config: Config) -> None:
        self._searcher, self._config = searcher, config
        self._loading = SharedJob(self._load, _PATIENCE_SECONDS)
        self._in_use = self._wanted = searcher.phrases = Phrases(config)

    async def catch_up(self, config: Config) -> None:
        """Waits briefly for a small change, so that a phrase that was just added applies to the next search."""
        # Twice, since a load that was already in progress may have read the file before its latest change.
        for _ in range(2):
            if config is not self._config or not self._wanted.is_current():
                self._config, self._wanted = config, Phrases(config)
            if self._wanted.version == self._in_use.version:
                return
            if self._wanted.size - self._in_use.size > _SMALL_CHANGE_BYTES:
                self._loading.start()
            else:
                await self._loading.join()

    def _load(self) -> None:
        phrases = self._wanted
        try:
            phrases.prepare(self._searcher.index)
        except Exception:  # each search then tries again, and reports the error
            if not phrases.is_current():  # the file was read while it was being written
                return
        self._searcher.phrases = self._in_use = phrases
