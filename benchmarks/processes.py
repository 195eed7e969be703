"""Times whole processes, as a user waits for them."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

SPECSEEK = (sys.executable, "-m", "specseek.cli")


class Spent(NamedTuple):
    seconds: float
    megabytes: float  # the most that was resident
    output: str


def timed(*command, statuses=(0,)):
    started = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if os.waitstatus_to_exitcode(status) not in statuses:
        sys.exit(f"failed: {command}\n{output[-2000:]}")
    return Spent(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), output)


def median_run(*command, runs=3, statuses=(0,)):
    return sorted(timed(*command, statuses=statuses) for _ in range(runs))[runs // 2]
