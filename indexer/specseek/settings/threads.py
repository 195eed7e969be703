"""How many processors this process can keep busy."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUP = Path("/proc/self/cgroup")


def processors() -> int:
    """A container sees all its host's CPUs. Using more threads than its quota gets the whole process throttled."""
    return min([_visible(), *_quotas()])


def limit_library_threads() -> None:
    """OpenMP and OpenBLAS ignore a CPU quota, but they read `OMP_NUM_THREADS` when they load."""
    if (count := processors()) < _visible():
        os.environ.setdefault("OMP_NUM_THREADS", str(count))


def _visible() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _quotas() -> Iterator[int]:
    """The CPU quotas: under cgroup v2, from this process's group up to the root; under v1, the container's."""
    own = Path()
    with suppress(OSError):
        own = Path(_OWN_CGROUP.read_text().partition("0::/")[2].strip())
    places = [[_CGROUPS / group / "cpu.max"] for group in (own, *own.parents)]
    for files in (*places, [_CGROUPS / "cpu" / f"cpu.cfs_{name}_us" for name in ("quota", "period")]):
        with suppress(OSError, ValueError):  # an unlimited quota is "max" or -1
            quota, period = map(int, " ".join(file.read_text() for file in files).split())
            if quota > 0:
                yield math.ceil(quota / period)
