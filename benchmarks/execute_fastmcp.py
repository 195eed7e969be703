"""FastMCP's CodeMode over one API. It runs in the peer's environment.

python execute_fastmcp.py SPEC URL                    serves MCP on stdio
python execute_fastmcp.py SPEC URL CODE COUNT PAUSE   prints the seconds of each direct request and call, in process
"""

import asyncio
import json
import sys
import time
from pathlib import Path

import httpx2
from fastmcp import FastMCP
from fastmcp.experimental.transforms.code_mode import CodeMode

client = httpx2.AsyncClient(base_url=sys.argv[2], trust_env=False)
server = FastMCP.from_openapi(json.loads(Path(sys.argv[1]).read_bytes()), client)
server.add_transform(CodeMode())


async def time_calls(code, count, pause):
    direct, calls = [], []
    for _ in range(count):
        started = time.perf_counter()
        (await client.get("/applications/app-2")).json()
        between = time.perf_counter()
        result = await server.call_tool("execute", {"code": code})
        direct.append(between - started)
        calls.append(time.perf_counter() - between)
        assert "backend-api" in result.content[0].text, result
        await asyncio.sleep(pause)
    print(json.dumps([direct, calls]))


if sys.argv[3:]:
    asyncio.run(time_calls(sys.argv[3], int(sys.argv[4]), float(sys.argv[5])))
else:
    server.run(show_banner=False, log_level="ERROR")
