"""Jobs that a thread pool shares with the thread that needs their results."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from typing import TypeVar, overload

T = TypeVar("T")


class PooledResults(Sequence[T]):
    """The jobs' results. The pool starts at once on all jobs but the first.

    The reader runs a job itself when the pool has not started it, so it never sleeps while there is work to do.
    """

    def __init__(self, jobs: Sequence[Callable[[], T]], pool: Executor) -> None:
        self._jobs = jobs
        self._futures = [pool.submit(job) if at else Future[T]() for at, job in enumerate(jobs)]
        self._own: dict[int, T] = {}

    def __len__(self) -> int:
        return len(self._jobs)

    @overload
    def __getitem__(self, at: int) -> T: ...
    @overload
    def __getitem__(self, at: slice) -> list[T]: ...
    def __getitem__(self, at: int | slice) -> T | list[T]:
        place = range(len(self))[at]
        if isinstance(place, range):
            return [self[each] for each in place]
        self._take_over(place)
        for later in range(place + 1, len(self)):
            if not self._futures[place].running():
                break
            self._take_over(later)
        return self._own[place] if place in self._own else self._futures[place].result()

    def _take_over(self, place: int) -> None:
        if place not in self._own and self._futures[place].cancel():
            self._own[place] = self._jobs[place]()
