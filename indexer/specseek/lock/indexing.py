"""Builds an index from a lock, without fetching or opening any spec."""

import os
from collections.abc import Callable

from msgspec.structs import replace

from specseek.index import Index, IndexPlace, IndexReport, LockedSpecs, Progress, build_index, remove_api
from specseek.lock.folder import Lock
from specseek.lock.places import current_sources
from specseek.settings import Config, load_config


def index_lock(
    folder: str | os.PathLike[str],
    index: IndexPlace = None,
    *,
    model: str | None = None,
    config: Config | None = None,
    progress: Callable[[Progress], None] | None = None,
    accept_origins: bool = False,
) -> tuple[IndexReport, list[str]]:
    """Also removes the APIs that came from this lock but are no longer in it, and returns their names."""
    lock, config = Lock(folder), config or load_config()
    # Restore the secret parts of each URL, since the gateway compares the config's `spec` with the index's.
    current = current_sources(lock, config)
    sources = {name: replace(lock.source(name), location=source.location) for name, source in current.items()}
    specs = LockedSpecs(str(lock.folder), sources, lock.spec)
    report = build_index(specs, index, model=model, config=config, progress=progress, accept_origins=accept_origins)
    gone = [name for name, api in Index.open(index).apis.items() if api.lock == specs.folder and name not in sources]
    for name in gone:
        remove_api(name, index)
    return report, gone
