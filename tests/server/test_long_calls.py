"""Calls that outlast their client's patience, are cancelled, or wait for a person."""

import asyncio
import os
import sys
from contextlib import suppress

import httpx2
import pytest
from mcp import Client, StdioServerParameters

from support.mcp_clients import WAYS, Person, connected, run
from support.serving import eventually, serve_command

pytestmark = pytest.mark.anyio

WRITE = 'await cloudsim.request({method: "POST", path: "/applications/app-2/scale", body: {replicas: 2}});'
SLOW = f"{WRITE} await sleep(100000); {WRITE}"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("specseek.server.tools.server._ANSWER_SECONDS", 1)


async def soon(check):
    return await asyncio.to_thread(eventually, check, 30)


def newest(site, who):
    return site.get("/v1/runs", who, limit=1).json()["runs"][0]


async def cancel_after_a_write(client, writes, **arguments):
    call = asyncio.create_task(run(client, code=SLOW, **arguments))
    await soon(writes)
    call.cancel()
    with suppress(asyncio.CancelledError):
        await call


async def test_a_long_run_is_answered_as_running_and_goes_on(team, way, writes, impatient):
    async with connected(team, "ops", way) as client:
        started = await run(client, code=f"{WRITE} while (!await state.get('go')) await sleep(50); {WRITE} return 7")
        assert started["status"] == "running"
        await run(client, code="await state.set('go', true)")
        assert (await run(client, run_id=started["run_id"]))["result"] == 7
    team.post("/v1/execute", "ops", code="await state.delete('go')")
    assert len(writes()) == 2


@pytest.mark.parametrize("who", ["ops", "admin"])
@pytest.mark.parametrize("has_key", [False, True])
async def test_a_cancelled_call_stops_its_run(team, way, who, has_key, writes):
    async with connected(team, who, way) as client:
        await cancel_after_a_write(client, writes, idempotency_key=str(way) if has_key else None)
        await soon(lambda: newest(team, who)["error_code"] == "cancelled")
    assert len(writes()) == 1


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_cancelled_call_stops_its_run_on_stdio(team, index, mode, writes):
    arguments = ["-m", "specseek.cli", "mcp", "--index", str(index), "--config", team.service.config.file]
    server = StdioServerParameters(command=sys.executable, args=arguments, env={**os.environ})
    async with Client(server, mode=mode) as client:
        await cancel_after_a_write(client, writes, idempotency_key=mode)
        await soon(lambda: newest(team, "admin")["error_code"] == "cancelled")


async def test_a_client_cancels_only_its_own_call_though_token_and_request_id_are_the_same(team, writes):
    async with connected(team, "ops", WAYS["handshake"]) as one, connected(team, "ops", WAYS["handshake"]) as other:
        spared = asyncio.create_task(run(other, code="while (!await state.get('end')) await sleep(100); return 1"))
        await soon(lambda: team.get("/v1/runs", "ops", status="running").json()["runs"])
        await cancel_after_a_write(one, writes)
        await soon(lambda: newest(team, "ops")["error_code"] == "cancelled")
        await run(one, code="await state.set('end', true)")
        assert (await spared)["result"] == 1


@pytest.mark.parametrize(("key", "status"), [(None, "error"), ("to come back with", "ok")])
async def test_a_caller_that_hangs_up_stops_a_run_that_it_cannot_come_back_to(team, writes, key, status):
    body = {"code": f"{WRITE} await sleep({500 if key else 100000})", "idempotency_key": key}
    async with httpx2.AsyncClient(headers=team.headers("ops"), trust_env=False) as http:
        call = asyncio.create_task(http.post(f"{team.url}/v1/execute", json=body))
        await soon(writes)
        call.cancel()
    await soon(lambda: newest(team, "ops")["status"] == status)


async def test_a_service_that_stops_still_answers_each_caller(team, index, writes):
    async def call(site, way):
        async with connected(site, "ops", way) as client:
            return await run(client, True, code=SLOW)

    with serve_command("--index", index, "--config", team.service.config.file, tokens=team.tokens) as site:
        site.wait_until_ready()
        plain = asyncio.to_thread(lambda: site.post("/v1/execute", "ops", code=SLOW).json())
        calls = asyncio.gather(plain, *(call(site, way) for way in WAYS.values()))
        await soon(lambda: len(writes()) == 4)
        site.process.terminate()
        assert [(each["error"]["code"], len(each["writes"])) for each in await calls] == [("interrupted", 1)] * 4
    assert site.process.returncode == 0


async def test_a_slow_person_still_decides_after_the_agent_has_its_answer(site, scale, writes, impatient):
    ready, person = asyncio.Event(), Person()

    async def slowly(*asked):
        await ready.wait()
        return await person(*asked)

    for way in (WAYS["handshake"], WAYS["sse"]):
        ready.clear()
        async with connected(site, "lin", way, elicitation_callback=slowly) as client:
            waiting = await run(client, code=scale(6))
            assert waiting["status"] == "pending_approval"
            ready.set()
            assert (await run(client, run_id=waiting["run_id"]))["result"]["replicas"] == 6
    assert (len(writes()), len(person.asked)) == (2, 2)


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize("over", ["http", "mcp"])
async def test_a_poll_waits_for_the_person(site, scale, over, dry_run):
    waiting = site.post("/v1/execute", "bot", code=scale(5), dry_run=dry_run).json()
    route = f"/v1/runs/{waiting['run_id']}"
    assert site.get(route, "bot", wait=0.1).json()["approval_id"] == waiting["approval_id"]
    async with connected(site, "bot") as client:
        over_http = lambda: site.get(route, "bot", wait=60).json()  # noqa: E731
        poll = asyncio.create_task(
            asyncio.to_thread(over_http) if over == "http" else run(client, run_id=waiting["run_id"])
        )
        assert not (await asyncio.wait([poll], timeout=0.4))[0]
        await asyncio.to_thread(site.post, f"/v1/approvals/{waiting['approval_id']}/approve", "lin")
        result = await poll
    assert (result["status"], len(result["writes"])) == ("ok", 1)


async def test_a_poll_asks_again_and_then_waits_where_the_client_only_declines(site, way, scale):
    person = Person("decline")
    async with connected(site, "lin", way, elicitation_callback=person) as client:
        waiting = await run(client, code=scale(5))
        poll = asyncio.create_task(run(client, True, run_id=waiting["run_id"]))
        await soon(lambda: len(person.asked) == 2)
        assert not (await asyncio.wait([poll], timeout=0.3))[0]
        await asyncio.to_thread(site.post, f"/v1/runs/{waiting['run_id']}/cancel", "lin")
        assert (await poll)["error"]["code"] == "cancelled"
