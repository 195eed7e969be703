"""What a run adds to a direct request, against FastMCP's CodeMode; and what runaway scripts do to the others.

python benchmarks/execute.py [overhead|runaway]

The API is CloudSim, in a process of its own. Each round is one direct request, on a connection that is kept alive,
and one run. A short pause follows, in which the used sandbox is replaced; one row goes without it. Limits are the
defaults, and a run's time includes its audit and rate count in SQLite.
"""

import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from environments import peer_python
from load import make_tokens, serve_command, write_config
from specseek.access import local_operator
from specseek.cloudsim import SPEC_PATH
from specseek.execute import Executor
from specseek.index import build_index
from specseek.search import Searcher

PATH = "/applications/app-2"
OURS = f'return await cloudsim.request({{method: "GET", path: "{PATH}"}})'
THEIRS = 'return await call_tool("get_application", {"id": "app-2"})'
WARM_UP, CALLS, PAUSE = 30, 300, 0.015
RUNAWAYS = [
    "while (true) {}",
    "await sleep(1); while (true) {}",
    "const again = () => { Promise.resolve().then(again) }; again(); await new Promise(() => {})",
    "const kept = []; for (;;) kept.push({n: [kept.length]})",
    "/(a+)+$/.test('a'.repeat(60) + 'b')",
] * 2


@contextmanager
def cloudsim_process():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "specseek.cloudsim", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def added_ms(direct, calls):
    return (median(calls[WARM_UP:]) - median(direct[WARM_UP:])) * 1000


async def overhead_of(url, call, pause=PAUSE):
    """`call` makes one run, and gives its answer as text."""
    direct, calls = [], []
    async with httpx2.AsyncClient(base_url=url, trust_env=False) as client:
        for _ in range(WARM_UP + CALLS):
            started = time.perf_counter()
            (await client.get(PATH)).json()
            between = time.perf_counter()
            answer = await call()
            calls.append(time.perf_counter() - between)
            direct.append(between - started)
            assert "backend-api" in answer, answer
            await asyncio.sleep(pause)
    return added_ms(direct, calls)


async def in_process(url, config, pause):
    async with Executor(Searcher(config=config), config) as executor:

        async def call():
            return (await executor.execute(OURS, local_operator("benchmark"))).text()

        return await overhead_of(url, call, pause)


async def over_mcp(url, command, code):
    server = StdioServerParameters(command=str(command[0]), args=list(map(str, command[1:])), env=dict(os.environ))
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        async with Client(stdio_client(server, errlog=nowhere), validate_tool_results=False) as client:

            async def call():
                return (await client.call_tool("execute", {"code": code})).content[0].text

            await call()
            await asyncio.sleep(3)  # whatever it loads in the background
            return await overhead_of(url, call)


def client_of(site):
    return httpx2.AsyncClient(base_url=site.url, headers=site.headers("bot"), timeout=170, trust_env=False)


async def over_http(url, site):
    async with client_of(site) as client:

        async def call():
            return (await client.post("/v1/execute", json={"code": OURS})).text

        return await overhead_of(url, call)


def print_overhead(url, config, site):
    peer = [peer_python("fastmcp"), Path(__file__).with_name("execute_fastmcp.py"), SPEC_PATH, url]

    def both_in_process(pause):
        timed = subprocess.run([*peer, THEIRS, str(WARM_UP + CALLS), str(pause)], capture_output=True, check=True)
        return asyncio.run(in_process(url, config, pause)), added_ms(*json.loads(timed.stdout))

    rows = {
        "in process": both_in_process(PAUSE),
        "in process, without a pause": both_in_process(0),
        "over MCP on stdio": (
            asyncio.run(over_mcp(url, [sys.executable, "-m", "specseek.cli", "mcp"], OURS)),
            asyncio.run(over_mcp(url, peer, THEIRS)),
        ),
    }
    print("| a run with one request, median time over the direct request | specseek | FastMCP CodeMode | ratio |")
    print("|---|---|---|---|")
    for name, (ours, theirs) in rows.items():
        print(f"| {name} | {ours:.1f} ms | {theirs:.1f} ms | {theirs / ours:.1f}x |")
    print(f"| over HTTP | {asyncio.run(over_http(url, site)):.1f} ms | | |\n")


async def print_runaways(site):
    async def timed(route, **body):
        started = time.perf_counter()
        response = await client.post(route, json=body)
        return response, time.perf_counter() - started

    async with client_of(site) as client:
        scripts = [code for runaway in RUNAWAYS for code in (runaway, *[OURS] * 4)]
        everything = asyncio.gather(*(timed("/v1/execute", code=code) for code in scripts))
        searches = []
        while not everything.done():
            searches.append(await timed("/v1/search", query=f"scale the application to {len(searches)} replicas"))
            await asyncio.sleep(0.1)
    runs = [(code, run.json(), seconds) for code, (run, seconds) in zip(scripts, everything.result(), strict=True)]
    good = [seconds for code, run, seconds in runs if code == OURS and run.get("status") == "ok"]
    endings = Counter(run["error"]["code"] for code, run, _ in runs if code != OURS)
    answered = sorted(seconds * 1000 for response, seconds in searches if response.is_success)
    print(f"| {len(scripts)} runs at once, {len(RUNAWAYS)} of them runaway | |\n|---|---|")
    print(f"| ordinary runs that succeeded | {len(good)} of {scripts.count(OURS)}, the last after {max(good):.2f} s |")
    print(f"| runaways ended by | {', '.join(f'{code} ({count})' for code, count in endings.most_common())} |")
    print(f"| searches answered meanwhile | {len(answered)} of {len(searches)} |")
    print(f"| their median and p95 | {median(answered):.0f} ms, {answered[len(answered) * 95 // 100]:.0f} ms |")


def main(parts):
    with tempfile.TemporaryDirectory() as home, cloudsim_process() as url:
        os.environ["SPECSEEK_HOME"] = home
        config = write_config(Path(home), f"[apis.cloudsim]\nbase_url = '{url}'")
        build_index({"cloudsim": SPEC_PATH})
        with serve_command(tokens=make_tokens(config, bot="agent"), stderr=subprocess.DEVNULL) as site:
            site.wait_until_ready()
            time.sleep(3)
            if "overhead" in parts:
                print_overhead(url, config, site)
            if "runaway" in parts:
                asyncio.run(print_runaways(site))


if __name__ == "__main__":
    main(sys.argv[1:] or ["overhead", "runaway"])
