"""Start-up and shutdown of a process that exists only to serve."""

import gc
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from specseek.server.logs import log_to_stderr
from specseek.server.service import Service
from specseek.settings import Config

_EXIT_WAIT_SECONDS = 1.5
# Young objects are collected often, so that each pause is short. Full collections stay rare.
_GC_THRESHOLDS = 400, 2, 250


@contextmanager
def service_process(sources: Sequence[str], index: Path | None, config: Config) -> Iterator[Service]:
    log_to_stderr()
    service = Service(sources, index, config)
    try:
        yield service
    finally:
        ended = service.served.stop(_EXIT_WAIT_SECONDS)
        logging.shutdown()
    if not ended:
        # The indexing thread is in a download or in native code, and would crash if the interpreter shut down. Exiting
        # now is safe, since the index changes only by atomic renames.
        os._exit(0)


def freeze_heap() -> None:
    """Call this after the libraries are loaded. Otherwise each full collection walks them and pauses all requests."""
    gc.freeze()
    gc.set_threshold(*_GC_THRESHOLDS)
