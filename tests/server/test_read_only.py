"""The marks by which a client decides whether to ask its user."""

import asyncio
import os
import sys
import tomllib
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from types import SimpleNamespace

import pytest
from mcp import Client, StdioServerParameters

from specseek.access import Permissions, token_holder
from specseek.settings import config_path, parse_config
from support.mcp_clients import WAYS, Person, connected, run, text_of
from support.serving import make_tokens, serving, write_config

READ = 'return (await cloudsim.request({path: "/applications"})).length'
ALLOWED = '[apis.shop]\nwrites = "allow"\n'

pytestmark = pytest.mark.anyio


async def marks(client):
    tools = (await client.list_tools()).tools
    return {tool.name: (tool.annotations.read_only_hint, tool.annotations.destructive_hint) for tool in tools}


def rule(effect, **conditions):
    return f'[[rules]]\neffect = "{effect}"\n' + "".join(f"{key} = {value!r}\n" for key, value in conditions.items())


@pytest.mark.parametrize(
    ("config", "may_write"),
    [
        ("", False),
        ('[apis.shop]\nwrites = "ask"', True),
        (ALLOWED + rule("deny", role="agent"), False),
        (ALLOWED + rule("deny", role="approver"), True),
        (ALLOWED + rule("deny", method=["POST", "PUT", "PATCH", "DELETE"]), True),  # GET /users/{name}/ban
        (rule("allow", method="PUT", path="/users/ann"), True),
        (rule("allow", method="PUT", role="approver"), False),
        (rule("ask", path="/users/me"), True),  # PUT /users/{name}
        (rule("ask", method="GET", path="/users/me"), False),
        (rule("read", path="/items/search"), False),
        ('[apis.coming]\nwrites = "allow"', True),
    ],
)
def test_who_can_write_nowhere(shop_index, config, may_write):
    permissions = Permissions(parse_config(tomllib.loads(config), config_path()), token_holder("bot", "agent"))
    assert permissions.may_write(shop_index, ["shop", *["coming"] * ("coming" in config)]) == may_write


async def test_the_read_only_tool_reads_and_never_writes(team, scale, writes):
    async with connected(team, "admin", elicitation_callback=(person := Person())) as client:
        assert await marks(client) == {"search": (True, False), "execute": (False, True), "execute_read": (True, False)}
        assert '"status":"ok"' in await text_of(client, "execute_read", code=READ)
        for extra in ({}, {"read_only": False}, {"dry_run": True}):
            assert '"code":"read_only"' in await text_of(client, "execute_read", True, code=scale(4), **extra)
        waiting = await run(client, code="await sleep(60000)", background=True)
        assert "cannot stop" in await text_of(client, "execute_read", True, run_id=waiting["run_id"], cancel=True)
        await run(client, True, run_id=waiting["run_id"], cancel=True)
    assert (writes(), person.asked) == ([], [])


def test_a_read_only_run_over_http_asks_nobody(site, scale, writes):
    result = site.post("/v1/execute", "bot", code=scale(4), read_only=True, idempotency_key="only-read").json()
    assert (result["status"], result["error"]["code"], writes()) == ("error", "read_only", [])
    [request] = site.get(f"/v1/runs/{result['run_id']}/audit", "bot").json()["requests"]
    assert request["outcome"] == "refused"
    assert site.post("/v1/execute", "bot", code=scale(4), idempotency_key="only-read").status_code == 409


@asynccontextmanager
async def notified(site, who, way):
    """A client, and an event that is set when it is told to list the tools again."""
    changed = asyncio.Event()

    async def listen(message):
        if getattr(message, "method", "") == "notifications/tools/list_changed":
            changed.set()

    async with connected(site, who, way, message_handler=listen) as client:
        assert client.server_capabilities.tools.list_changed
        async with client.listen(tools_list_changed=True) if way[1] == "auto" else nullcontext():
            yield client, changed


async def test_each_client_over_http_is_told_when_its_caller_may_write(tmp_path, index, monkeypatch):
    monkeypatch.setattr("specseek.server.tools.list_changes._POLL_SECONDS", 0.02)
    config = write_config(tmp_path, roles := "[roles.reader]\n")
    with serving(config, index, tokens=make_tokens(config, bot="agent", lin="approver", eve="reader")) as site:
        async with AsyncExitStack() as stack:
            ways = [("bot", way) for way in WAYS.values()] + [("lin", WAYS["handshake"])]
            writers = [await stack.enter_async_context(notified(site, *each)) for each in ways]
            _, other = await stack.enter_async_context(notified(site, "eve", WAYS["2026"]))
            for client, changed in writers:
                assert ((await marks(client))["execute"], changed.is_set()) == ((True, False), False)
            write_config(tmp_path, roles + '[apis.cloudsim]\nwrites = "ask"\n' + rule("deny", role="reader"))
            for client, changed in writers:
                await asyncio.wait_for(changed.wait(), 60)
                assert (await marks(client))["execute"] == (False, True)
            assert not other.is_set()


async def test_a_stream_that_opens_after_the_change_is_told_too(site):
    for way in (WAYS["handshake"], WAYS["2026"]):
        async with notified(site, "bot", way) as (_, changed):
            await asyncio.wait_for(changed.wait(), 60)


async def test_a_subscription_ends_when_the_service_stops(site, monkeypatch):
    monkeypatch.setattr("specseek.server.tools.list_changes.AppStatus", status := SimpleNamespace(should_exit=False))
    async with connected(site) as client, client.listen(tools_list_changed=True) as events, asyncio.timeout(60):
        status.should_exit = True
        assert [event async for event in events] == []


async def test_a_client_on_stdio_is_told_when_writes_become_possible(index, home):
    changed = asyncio.Event()

    async def listen(message):
        if getattr(message, "method", "") == "notifications/tools/list_changed":
            changed.set()

    arguments = ["-m", "specseek.cli", "mcp", "--index", str(index)]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    async with Client(server, mode="legacy", message_handler=listen) as client:
        assert await marks(client) == {"search": (True, False), "execute": (True, False)}
        (home / "specseek.toml").write_text('[apis.cloudsim]\nwrites = "ask"\n')
        await asyncio.wait_for(changed.wait(), 60)
        assert (await marks(client))["execute"] == (False, True)
