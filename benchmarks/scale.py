"""The whole of APIs.guru in one index, and how time and memory grow on the way there.

python benchmarks/scale.py FOLDER [growth|index|search]...

The indexes stay in FOLDER, so `search` can be repeated. `growth` needs `index`'s figures, and draws docs/scale.png.
"""

import asyncio
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median, quantiles

import psutil
from matplotlib.figure import Figure
from mcp import Client

import plain
from load import ROOT, queries_of, send_all, serve_command, write_config
from plain import GURU, METHODS, SPECS
from processes import SPECSEEK, timed
from specseek.cloudsim import SPEC_PATH
from specseek.index import Index, build_index
from specseek.labels import read_queries
from specseek.search import Searcher

QUERIES = ROOT / "corpora" / "agent-queries"
VENDORS = {"github": "GitHub", "stripe": "Stripe", "kubernetes": "Kubernetes", "digitalocean": "DigitalOcean"}
NAMINGS = ("In {vendor}, {query}", "{vendor} {query}", "{query} ({lower})")


def indexed(index, *sources):
    """Operations, seconds and megabytes of a first index."""
    shutil.rmtree(index, ignore_errors=True)
    spent = timed(*SPECSEEK, "index", *sources, "--index", index, "--json", statuses=(0, 2))
    report = json.loads(spent.output)
    operations, embedded = (sum(api[key] for api in report["apis"]) for key in ("operations", "embedded"))
    print(f"{len(report['apis'])} APIs, {operations:,} operations, {embedded:,} embedded: ", end="")
    print(f"{spent.seconds:.1f} s, {spent.megabytes:.0f} MB", flush=True)
    for failure in report["failed"]:
        print(f"not loaded: {failure['name']}: {failure['error']['reason']}")
    return operations, spent.seconds, spent.megabytes


def index_all(folder):
    (folder / "all.json").write_text(json.dumps(indexed(folder / "all", GURU)))
    print(f"{sum(file.stat().st_size for file in (folder / 'all').rglob('*')) / 1e6:.0f} MB on disk")


def enlarged(times):
    """GitHub's spec with every path and schema there several times, each copy with texts of its own."""
    whole = json.loads(SPECS["github"].read_bytes())
    text, whole["paths"], whole["components"] = json.dumps(whole), {}, {}
    for number in range(times):
        copy = json.loads(text.replace("#/components/schemas/", f"#/components/schemas/c{number}-"))
        for path, item in copy["paths"].items():
            for operation in (item[method] for method in METHODS if method in item):
                operation["summary"] += f" in zone {number}"
                operation["operationId"] += str(number)
            whole["paths"][f"/zone{number}{path}"] = item
        copy["components"]["schemas"] = {
            f"c{number}-{key}": each for key, each in copy["components"]["schemas"].items()
        }
        for kind, entries in copy["components"].items():
            whole["components"].setdefault(kind, {}).update(entries)
    return json.dumps(whole)


def growth(folder):
    records = list(Index.open(folder / "all").apis.values())
    random.Random(0).shuffle(records)
    series = {"many specs": [], "one spec": []}
    for wanted in (1000, 10_000):
        sample, size = [], 0
        for record in records:
            if size + record.operations <= wanted:
                sample.append(f"{record.name}={record.source.location}")
                size += record.operations
        series["many specs"].append(indexed(folder / "part", *sample))
    series["many specs"].append(json.loads((folder / "all.json").read_text()))
    for times in (1, 3, 10):
        (folder / "large.json").write_text(enlarged(times))
        series["one spec"].append(indexed(folder / "part", folder / "large.json"))
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    for column, (axes, label) in enumerate(zip(figure.subplots(1, 2), ("seconds", "peak MB"), strict=True), 1):
        for name, points in series.items():
            axes.loglog([point[0] for point in points], [point[column] for point in points], "o-", label=name)
        (least, *first), most = series["many specs"][0], series["many specs"][-1][0]
        axes.loglog([least, most], [first[column - 1], first[column - 1] * most / least], ":k", label="in proportion")
        axes.set(xlabel="operations indexed", ylabel=label)
        axes.legend()
    figure.savefig(ROOT / "docs" / "scale.png", dpi=100)


def recall(searcher, queries, names, *, scoped):
    found = []
    for at, query in enumerate(queries):
        vendor = VENDORS[query.scope[0]]
        named = NAMINGS[at % len(NAMINGS)].format(vendor=vendor, lower=vendor.lower(), query=query.query)
        answer = searcher.search(
            query.query if scoped else named, apis=names[query.scope[0]] if scoped else (), limit=5
        )
        hits = {(hit.api, hit.method, hit.path) for hit in answer.results}
        found.append(mean(any((names[x.api], x.method, x.path) in hits for x in step) for step in query.needs))
    return mean(found)


def scoped_milliseconds(index, api):
    searcher, seconds = Searcher(index), []
    searcher.warm_up()
    for query in queries_of("dev.jsonl"):
        started = time.perf_counter()
        searcher.search(query, apis=api)
        seconds.append(time.perf_counter() - started)
    return median(seconds) * 1000


async def tool_list_bytes(url):
    async with Client(f"{url}/mcp") as client:
        return len((await client.list_tools()).model_dump_json(by_alias=True, exclude_none=True))


def plain_milliseconds(folder):
    """The plain stack's p50 on Stripe alone, in a process of its own, for the same first queries."""
    if not (folder / "plain").exists():
        timed(sys.executable, plain.__file__, "index", SPECS["stripe"], folder / "plain" / "stripe")
    questions = folder / "questions.json"
    questions.write_text(json.dumps([{"query": query} for query in queries_of("dev.jsonl")]))
    return float(
        timed(sys.executable, Path(__file__).with_name("search.py"), "plain", folder / "plain", questions).output
    )


def search(folder):
    plain_p50 = plain_milliseconds(folder)
    index, started = folder / "all", time.perf_counter()
    with serve_command("--index", index, stderr=subprocess.DEVNULL) as site:
        site.wait_until_ready()
        print(f"ready in {time.perf_counter() - started:.1f} s")
        time.sleep(3)  # it is still loading MCP and execute
        load = asyncio.run(send_all(site.url, queries_of("dev.jsonl") + queries_of("train.jsonl")[::7], 1))
        p50, p95 = (quantiles(load.latencies, n=20)[at] * 1000 for at in (9, 18))
        print(f"{len(load.latencies)} searches over HTTP, {load.failed} failed: p50 {p50:.1f} ms, p95 {p95:.1f} ms")
        first = quantiles(load.latencies[:260], n=20)[18] * 1000
        print(f"the first 260 after the start: p95 {first:.1f} ms, {first / plain_p50:.1f}x the plain stack's p50")
        print(f"the plain stack's p50 on one spec: {plain_p50:.1f} ms")
        print(f"{sum(each.memory_info().rss for each in psutil.Process().children(recursive=True)) / 1e6:.0f} MB")
        print(f"tool list: {asyncio.run(tool_list_bytes(site.url))} bytes")

    files = json.loads((QUERIES / "apis.json").read_bytes())
    by_file = {Path(record.source.location): name for name, record in Index.open(index).apis.items()}
    names = {api: by_file[GURU / files[api]] for api in VENDORS}
    queries = [query for query in read_queries(QUERIES / "dev.jsonl") if query.needs]
    scoped, named = (recall(Searcher(index), queries, names, scoped=each) for each in (True, False))
    print(f"recall@5: {scoped:.3f} scoped, {named:.3f} with the vendor's name and no scope ({named / scoped:.0%})")

    build_index({names["stripe"]: SPECS["stripe"]}, folder / "own")
    in_all, alone = (scoped_milliseconds(each, names["stripe"]) for each in (index, folder / "own"))
    print(f"search in Stripe, p50: {in_all:.1f} ms in the whole index, {alone:.1f} ms in its own")
    print(f"one search, whole process: {timed(*SPECSEEK, 'search', 'refund', '--index', index).seconds:.1f} s")
    print(f"adding one small API: {timed(*SPECSEEK, 'index', SPEC_PATH, '--index', index).seconds:.1f} s")
    print(f"removing it: {timed(*SPECSEEK, 'remove', 'cloudsim', '--index', index).seconds:.1f} s")


if __name__ == "__main__":
    parts = {"index": index_all, "growth": growth, "search": search}
    with tempfile.TemporaryDirectory() as home:
        os.environ["SPECSEEK_HOME"] = home
        write_config(Path(home), "[server]\ncache_mb = 0\n[freshness]\ninterval_seconds = 0")
        for part in sys.argv[2:] or parts:
            parts[part](Path(sys.argv[1]))
