"""Stores a search from the command line, if `from_use` is on."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing

from specseek.access import local_operator
from specseek.cli.output import tell
from specseek.errors import SpecseekError
from specseek.gateway import Gateway, store_searches
from specseek.search import Answer, Question, Searcher
from specseek.settings import Config
from specseek.store import usage


def store_search(searcher: Searcher, config: Config, question: Question, scope: Sequence[str], answer: Answer) -> None:
    async def store() -> None:
        async with aclosing(Gateway(searcher, config)) as gateway:
            await store_searches(gateway, usage.to_store(local_operator().name, question, scope, answer))

    try:
        asyncio.run(store())
    except SpecseekError as error:
        tell(f"warning: The search was not stored. {error.reason}")
