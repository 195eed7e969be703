"""Our loader against prance, on the same files: reading, resolving every ref, and for us the quick validation too."""

import multiprocessing
import time

from prance.util.resolver import RefResolver
from prance.util.url import absurl, fetch_url

from plain import GURU, SPECS
from specseek.spec import Schema, load_spec

FILES = {
    "slack": GURU / "slack.com.json",
    "spotify": GURU / "spotify.com.json",
    "twilio": GURU / "twilio.com" / "api.json",
    **SPECS,
}
PATIENCE_SECONDS = 20


def ours(path):
    spec = load_spec(path)
    for name in spec.schemas.named:
        spec.schemas.resolve(Schema(ref=name))


def prance(path):
    """Without its validator, which only flatters it."""
    RefResolver(fetch_url(absurl(str(path))), str(path)).resolve_references()


def timed(load, path):
    start = time.perf_counter()
    try:
        load(path)
    except Exception as error:
        return f"fails ({type(error).__name__})"
    return time.perf_counter() - start


def in_own_process(load, path):
    """Seconds, or what went wrong."""
    with multiprocessing.Pool(1) as pool:
        try:
            return pool.apply_async(timed, (load, path)).get(PATIENCE_SECONDS)
        except multiprocessing.TimeoutError:
            return f"over {PATIENCE_SECONDS} s"


def main():
    print("| spec | MB | specseek | prance | ratio |\n|---|---|---|---|---|")
    for name, path in FILES.items():
        times = [in_own_process(load, path) for load in (ours, prance)]
        cells = [f"{seconds:.2f} s" if isinstance(seconds, float) else seconds for seconds in times]
        ratio = f"{times[1] / times[0]:.1f}x" if all(isinstance(seconds, float) for seconds in times) else ""
        print(f"| {name} | {path.stat().st_size / 1e6:.1f} | {' | '.join(cells)} | {ratio} |")


if __name__ == "__main__":
    main()
