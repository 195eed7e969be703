"""Shows how far indexing is, on stderr."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from specseek.cli.output import tell

if TYPE_CHECKING:
    from specseek.index import Progress

_QUIET_SECONDS = 1
_LOG_EVERY_SECONDS = 15


@contextmanager
def showing_progress() -> Iterator[Callable[["Progress"], None]]:
    """A bar on a terminal, else a line now and then. Quick work shows neither."""
    is_terminal = sys.stderr.isatty()
    due = time.monotonic() + (_QUIET_SECONDS if is_terminal else _LOG_EVERY_SECONDS)
    bar = None

    def show(progress: "Progress") -> None:
        nonlocal due, bar
        if time.monotonic() < due:
            return
        left = "" if progress.seconds_left is None else f", {_duration(progress.seconds_left)} left"
        text = f"indexing {progress.api} ({progress.done + 1} of {progress.total}){left}"
        if not is_terminal:
            due = time.monotonic() + _LOG_EVERY_SECONDS
            tell(f"{progress.share:.0%} {text}")
            return
        if bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TextColumn

            columns = BarColumn(), TextColumn("{task.description}", markup=False)
            bar = stack.enter_context(Progress(*columns, console=Console(stderr=True), transient=True))
            bar.add_task("", total=1)
        bar.update(bar.task_ids[0], completed=progress.share, description=text)

    with ExitStack() as stack:
        yield show


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
