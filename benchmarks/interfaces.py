"""Each command, route, tool and Python call, on a small and a large spec that nothing was tuned to."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from load import queries_of, serve_command, write_config
from plain import GURU
from processes import SPECSEEK, timed
from specseek.index import Index
from specseek.search import Searcher

SPECS = {"Netlify": GURU / "netlify.com.json", "Microsoft Graph": GURU / "microsoft.com" / "graph.json"}
QUERIES = queries_of("train.jsonl")[::190]
GUESSES = ["List users GET /users", "Create a site", "Delete a file DELETE /files/{id}"]
SCRIPT = 'return (await search("list users")).results.length'


def typical(call):
    """The median over queries that it has not seen."""
    seconds = []
    for query in QUERIES:
        started = time.perf_counter()
        call(query)
        seconds.append(time.perf_counter() - started)
    return median(seconds)


def without_a_property(spec, target):
    document = json.loads(spec.read_bytes())
    schemas = [each for each in document["components"]["schemas"].values() if len(each.get("properties", ())) > 1]
    schemas[len(schemas) // 2]["properties"].popitem()
    target.write_text(json.dumps(document))
    return target


def command_rows(spec, home):
    def run(*arguments):
        return timed(*SPECSEEK, *arguments, statuses=(0, 1)).seconds

    yield "index", run("index", f"api={spec}")
    yield "index, unchanged", run("index", f"api={spec}")
    card = Index.open().segment("api").cards[0]
    (home / "run.js").write_text(SCRIPT)
    label = {"api": "api", "method": card.method, "path": card.path}
    (home / "queries.jsonl").write_text("\n".join(json.dumps({"query": q, "needs": [[label]]}) for q in QUERIES))
    run("runs", "list")  # makes the database
    yield "list", run("list")
    yield "search", run("search", QUERIES[0])
    yield "search, three guesses", run("search", QUERIES[0], *(f"--guess={guess}" for guess in GUESSES))
    yield "describe", run("describe", "api", card.method, card.path)
    yield "validate", run("validate", spec)
    yield "diff, unchanged", run("diff", "api", spec)
    yield "diff, one property removed", run("diff", "api", without_a_property(spec, home / "changed.json"))
    yield "check", run("check", "--offline")
    yield "policy", run("policy")
    yield "lock", run("lock", home / "lock", f"api={spec}")
    yield "check --lock", run("check", "--lock", home / "lock")
    yield "enrich --print-task", run("enrich", "--print-task")
    yield "queries write --print-task", run("queries", "write", "api", "--print-task")
    yield f"eval, {len(QUERIES)} queries", run("eval", home / "queries.jsonl")
    yield "execute", run("execute", home / "run.js")
    yield "runs list", run("runs", "list")
    yield "audit", run("audit")


def python_rows(cards):
    searcher = Searcher()
    searcher.warm_up()
    yield "search", typical(searcher.search)
    yield "search_many, 16 queries", typical(lambda _: searcher.search_many(QUERIES[:16]))
    yield "describe", typical(lambda _: searcher.describe("api", (card := next(cards)).method, card.path))


def http_rows(client, cards):
    def post(path, **body):
        client.post(path, json=body).raise_for_status()

    def open_one(_):
        card = next(cards)
        client.get("/v1/operation", params={"api": "api", "method": card.method, "path": card.path}).raise_for_status()

    yield "/v1/search", typical(lambda query: post("/v1/search", query=query))
    yield "/v1/search, three guesses", typical(lambda query: post("/v1/search", query=query, guesses=GUESSES))
    yield "/v1/tools/search", typical(lambda query: post("/v1/tools/search", query=query))
    yield "/v1/search/batch, 16 queries", typical(lambda _: post("/v1/search/batch", queries=QUERIES[:16]))
    yield "/v1/operation", typical(open_one)
    yield "/v1/execute", typical(lambda _: post("/v1/execute", code=SCRIPT))
    for path in ("/v1/apis", "/v1/policy?api=api", "/v1/runs", "/metrics"):
        yield path, typical(lambda _, path=path: client.get(path).raise_for_status())


async def mcp_rows():
    server = StdioServerParameters(command=sys.executable, args=[*SPECSEEK[1:], "mcp"], env=dict(os.environ))
    calls = {
        "search": ("search", lambda query: {"query": query}),
        "search, three guesses": ("search", lambda query: {"query": query, "guesses": GUESSES}),
        "search, detail": ("search", lambda query: {"query": query, "detail": True}),
        "execute": ("execute", lambda _: {"code": SCRIPT}),
    }
    started = time.perf_counter()
    async with Client(stdio_client(server, errlog=subprocess.DEVNULL)) as client:
        await client.list_tools()
        rows = [("start and list the tools", time.perf_counter() - started)]
        for name, (tool, arguments) in calls.items():
            seconds = []
            for query in QUERIES:
                started = time.perf_counter()
                assert not (await client.call_tool(tool, arguments(query))).is_error
                seconds.append(time.perf_counter() - started)
            rows.append((name, median(seconds)))
    return rows


def measured(spec, home):
    os.environ["SPECSEEK_HOME"] = str(home)
    write_config(home, "[server]\ncache_mb = 0\n[freshness]\ninterval_seconds = 0")
    rows = {"CLI": list(command_rows(spec, home))}
    all_cards = Index.open().segment("api").cards
    spread = all_cards[:: max(1, len(all_cards) // len(QUERIES))]
    rows["Python"] = list(python_rows(iter(spread)))
    rows["MCP"] = asyncio.run(mcp_rows())
    with serve_command(stderr=subprocess.DEVNULL) as site:
        site.wait_until_ready()
        token = timed(*SPECSEEK, "token", "create", "bench").output.strip()
        time.sleep(3)  # it is still loading MCP and execute
        with httpx2.Client(base_url=site.url, headers={"Authorization": f"Bearer {token}"}) as client:
            rows["HTTP"] = list(http_rows(client, iter(spread)))
    return {(way, name): seconds for way, each in rows.items() for name, seconds in each}, len(all_cards)


def shown(seconds):
    return f"{seconds:.1f} s" if seconds > 0.15 else f"{seconds * 1000:.1f} ms"


if __name__ == "__main__":
    columns = {}
    for title, path in SPECS.items():
        with tempfile.TemporaryDirectory() as folder:
            column, operations = measured(path, Path(folder))
            columns[f"{title}, {operations:,} operations"] = column
    print(f"| interface | call | {' | '.join(columns)} |\n|---|---|--:|--:|")
    for key in column:
        cells = (shown(each[key]) for each in columns.values())
        print(f"| {' | '.join((*key, *cells))} |")
