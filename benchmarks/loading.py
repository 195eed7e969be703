"""Loads all of APIs.guru, and GitHub's spec at up to ten times its size. Validation is included."""

import tempfile
import time
from pathlib import Path

import orjson

from plain import GURU, SPECS
from specseek.errors import SpecseekError
from specseek.spec import discover, load_spec


def multiplied(path, times):
    """The spec with that many copies of its paths and components, each copy with refs of its own."""
    text = path.read_text(encoding="utf-8")
    whole = orjson.loads(text)
    for number in range(1, times):
        renamed = text
        for section in whole["components"]:
            renamed = renamed.replace(f"#/components/{section}/", f"#/components/{section}/{number}-")
        copy = orjson.loads(renamed)
        whole["paths"] |= {f"/{number}{route}": item for route, item in copy["paths"].items()}
        for section, entries in copy["components"].items():
            whole["components"][section] |= {f"{number}-{name}": entry for name, entry in entries.items()}
    return orjson.dumps(whole)


def row(name, paths):
    """Prints one row, and returns the failures."""
    operations, failures = 0, []
    start = time.perf_counter()
    for path in paths:
        try:
            operations += len(load_spec(path).operations)
        except SpecseekError as error:
            failures.append(error.reason)
    seconds, megabytes = time.perf_counter() - start, sum(path.stat().st_size for path in paths) / 1e6
    loaded = f"{len(paths) - len(failures):,} of {len(paths):,}"
    print(
        f"| {name} | {loaded} | {operations:,} | {megabytes:.0f} | {seconds:.2f} | {1000 * seconds / megabytes:.0f} |"
    )
    return failures


def main():
    print("| input | specs loaded | operations | MB | seconds | ms per MB |\n|---|---|---|---|---|---|")
    failures = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "github.json")
        for times in (1, 3, 10):
            path.write_bytes(multiplied(SPECS["github"], times))
            failures += row(f"GitHub x{times}", [path])
    failures += row("APIs.guru", [Path(source.location) for source in discover(GURU)])
    print(*failures, sep="\n")


if __name__ == "__main__":
    main()
