"""A service with `execute = false`."""

import subprocess
import sys

from support import ROOT

SESSION = """
import asyncio, sys
from pathlib import Path
from mcp import Client
from support.serving import make_tokens, serving, write_config

async def over_mcp(url):
    async with Client(url) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["search"]
        assert "/scale" in (await client.call_tool("search", {"query": "scale an application"})).content[0].text
        assert (await client.call_tool("execute", {"code": "1"})).is_error

config = write_config(Path(sys.argv[1]), "server.execute = false\\nrules = [{effect = 'deny', path = '/billing/*'}]")
with serving(config, Path(sys.argv[2]), tokens=make_tokens(config, ann="approver")) as site:
    assert site.routes("scale an application", "ann")
    assert site.post("/v1/execute", "ann", code="1").status_code == 404
    assert not site.get("/v1/me", "ann").json()["may_execute"]
    assert "/v1/execute" not in site.get("/openapi.json").json()["paths"]
    asyncio.run(over_mcp(f"{site.url}/mcp"))
print(*sys.modules)
"""


def test_it_searches_and_loads_no_gateway_or_sandbox(tmp_path, index):
    done = subprocess.run(
        [sys.executable, "-c", SESSION, tmp_path, index], cwd=ROOT / "tests", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    loaded = done.stdout.split()
    assert "specseek.server.tools.http" in loaded
    assert [
        name for name in loaded if name.startswith(("specseek.gateway", "specseek.sandbox", "specseek.execute."))
    ] == []
