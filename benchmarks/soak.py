"""100,000 distinct searches at 32 connections on GitHub and Stripe, while an indexer keeps swapping the index.

python benchmarks/soak.py [REQUESTS [SWAPS]]
"""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import quantiles

import psutil

from load import queries_of, send_all, serve_command
from service import APIS, CONNECTIONS, KEPT
from specseek.index import build_index


def main(requests=100_000, rounds=20):
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        os.environ["SPECSEEK_HOME"] = folder
        assert not build_index(APIS, KEPT / "index").failed
        shutil.copytree(KEPT / "index", home / "index")
        github, queries = json.loads(APIS["github"].read_bytes()), queries_of("train.jsonl")
        loads, memory = [], []
        with (home / "log").open("w") as log, serve_command(stderr=log) as site:
            site.wait_until_ready()
            for number in range(rounds):
                github["paths"]["/zen"]["get"]["summary"] = f"Get the Zen of GitHub, edition {number}"
                (home / "github.json").write_text(json.dumps(github))
                index = [sys.executable, "-m", "specseek.cli", "index", f"github={home / 'github.json'}"]
                with subprocess.Popen(index, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as indexer:
                    places = range(number, requests, rounds)
                    distinct = (f"{queries[place % len(queries)]} {place // len(queries) or ''}" for place in places)
                    loads.append(asyncio.run(send_all(site.url, distinct, CONNECTIONS)))
                assert indexer.returncode == 0
                zen = site.get("/v1/operation", api="github", method="GET", path="/zen").json()
                assert zen["summary"].endswith(f"edition {number}"), "the new generation was not taken up"
                memory.append(psutil.Process(site.process.pid).memory_info())
        swaps = (home / "log").read_text().count('"index_swapped"')
    latencies = [seconds for load in loads for seconds in load.latencies]
    failed = sum(load.failed for load in loads)
    print("| requests | failed | index swaps | a second | p99 | memory at each quarter | without mapped files |")
    print("|--:" * 7 + "|")
    quarters = [memory[(rounds * quarter - 1) // 4] for quarter in (1, 2, 3, 4)]
    resident = ", ".join(f"{each.rss / 1e6:.0f}" for each in quarters)
    own = ", ".join(f"{(each.rss - getattr(each, 'shared', 0)) / 1e6:.0f}" for each in quarters)  # only Linux tells
    rate, p99 = len(latencies) / sum(load.seconds for load in loads), quantiles(latencies, n=100)[-1]
    print(f"| {len(latencies):,} | {failed} | {swaps} | {rate:.0f} | {p99 * 1000:.0f} ms | {resident} MB | {own} MB |")
    return failed


if __name__ == "__main__":
    sys.exit(bool(main(*map(int, sys.argv[1:]))))
