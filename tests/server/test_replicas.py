"""Two processes on one PostgreSQL and one index, alone and behind the nginx config of docs/deployment.md."""

import asyncio
import json
import re
import shutil
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx2
import pytest
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import ElicitResult, InputRequiredResult

from support import ROOT, require
from support.postgres import postgres_cluster
from support.serving import Site, eventually, make_tokens, serve_command, write_config

SCALED = [("POST", "/applications/app-2/scale")]
YES = ElicitResult(action="accept", content={"approve": True})


@pytest.fixture(scope="module")
def cluster():
    with postgres_cluster() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def replicas(cluster, tmp_path_factory, index, cloud):
    text = f'[server]\nallowed_hosts = ["seek.example.com"]\n[apis.cloudsim]\nbase_url = "{cloud.url}"\nwrites = "ask"'
    config = write_config(tmp_path_factory.mktemp("replicas"), text, cluster.new_database())
    tokens = make_tokens(config, bot="agent", lin="approver", wei="approver")
    with ExitStack() as stack:
        options = ("--index", index, "--config", config.file)
        sites = [stack.enter_context(serve_command(*options, tokens=tokens)) for _ in range(2)]
        for site in sites:
            site.wait_until_ready()
        yield sites


def test_a_run_starts_on_one_and_is_approved_on_the_other(replicas, scale, writes):
    first, second = replicas
    run = first.post("/v1/execute", "bot", code=scale(5)).json()
    assert second.post(f"/v1/approvals/{run['approval_id']}/approve", "lin").json()["status"] == "ok"
    assert first.get(f"/v1/runs/{run['run_id']}", "bot").json()["result"]["replicas"] == 5
    assert writes() == SCALED


def test_two_approvers_at_once_send_one_write(replicas, scale, writes):
    for count in range(1, 6):
        run = replicas[0].post("/v1/execute", "bot", code=scale(count)).json()
        routes = [f"/v1/approvals/{run['approval_id']}/approve"] * 2
        with ThreadPoolExecutor() as threads:
            statuses = sorted(answer.status_code for answer in threads.map(Site.post, replicas, routes, ["lin", "wei"]))
        assert (statuses, writes()) == ([200, 409], SCALED * count)


def test_one_replica_asks_and_the_other_takes_the_answer(replicas, scale, writes):
    async def never(*_):
        raise AssertionError

    async def call(site, **rest):
        async with (
            httpx2.AsyncClient(headers=site.headers("lin"), timeout=120, trust_env=False) as http,
            Client(streamable_http_client(f"{site.url}/mcp", http_client=http), elicitation_callback=never) as client,
        ):
            return await client.session.call_tool("execute", {"code": scale(3)}, allow_input_required=True, **rest)

    asked = asyncio.run(call(replicas[0]))
    assert isinstance(asked, InputRequiredResult) and not writes()
    answer = {"input_responses": dict.fromkeys(asked.input_requests, YES), "request_state": asked.request_state}
    for site in reversed(replicas):  # the second is a client's retry
        assert json.loads(asyncio.run(call(site, **answer)).content[0].text)["status"] == "ok"
    assert writes() == SCALED


def test_a_call_is_cancelled_through_the_other_replica(replicas):
    headers = replicas[0].headers("bot") | {"Accept": "application/json, text/event-stream", "Mcp-Session-Id": "one"}
    call = {"id": 7, "method": "tools/call", "params": {"name": "execute", "arguments": {"code": "await sleep(1e5)"}}}
    cancel = {"method": "notifications/cancelled", "params": {"requestId": 7}}

    def post(site, message):
        return site.http.post("/mcp", json={"jsonrpc": "2.0", **message}, headers=headers)

    with ThreadPoolExecutor() as threads:
        answer = threads.submit(post, replicas[0], call)
        [run] = eventually(lambda: replicas[1].get("/v1/runs", "bot", status="running").json()["runs"])
        assert post(replicas[1], cancel).status_code == 202 and "cancelled" in answer.result().text
    assert replicas[1].get(f"/v1/runs/{run['run_id']}", "bot", wait=30).json()["error"]["code"] == "cancelled"


@pytest.fixture
def nginx(replicas, tmp_path):
    """The page's own config, with a loopback port and this test's certificate."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    require(program and shutil.which("openssl"), "needs nginx and openssl")
    names = ["-subj", "/CN=seek.example.com", "-addext", "subjectAltName=IP:127.0.0.1"]
    certify = ["openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", "-keyout", "seek.key", "-out", "seek.crt"]
    subprocess.run([*certify, *names], cwd=tmp_path, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    text = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/deployment.md").read_text(encoding="utf-8"), re.S)[1]
    swaps = {f"127.0.0.1:800{n}": site.url.removeprefix("http://") for n, site in enumerate(replicas, 1)}
    for old, new in (swaps | {"listen 443": f"listen 127.0.0.1:{port}", "/etc/ssl": str(tmp_path)}).items():
        assert old in text
        text = text.replace(old, new)
    temporary = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    main = f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {temporary} {text} }}"
    (tmp_path / "nginx.conf").write_text(main)
    trusted = ssl.create_default_context(cafile=tmp_path / "seek.crt")

    def is_up():
        with suppress(httpx2.TransportError):
            return httpx2.get(f"https://127.0.0.1:{port}/readyz", verify=trusted, trust_env=False).is_success

    with subprocess.Popen([program, "-p", tmp_path, "-e", "stderr", "-c", "nginx.conf"]) as process:
        try:
            eventually(is_up, 30)
            yield f"https://127.0.0.1:{port}", trusted
        finally:
            process.terminate()


def test_behind_nginx(nginx, replicas, scale, writes):
    url, trusted = nginx
    browser = {"Host": "seek.example.com", "Origin": "https://seek.example.com"}

    def client_for(headers, **_):
        return httpx2.AsyncClient(headers=headers, verify=trusted, timeout=120, trust_env=False)

    async def agree(*_):
        return YES

    async def use():
        headers = replicas[0].headers("lin") | browser
        async with client_for(browser) as nobody:
            assert (await nobody.post(f"{url}/v1/search", json={"query": "x"})).status_code == 401
            assert (await nobody.get(url)).status_code == 200
        async with client_for(headers) as http:
            for transport, mode in (
                (streamable_http_client(f"{url}/mcp", http_client=http), "auto"),
                (streamable_http_client(f"{url}/mcp", http_client=http), "legacy"),
                (sse_client(f"{url}/sse", headers, httpx_client_factory=client_for), "legacy"),
            ):
                async with Client(transport, mode=mode, elicitation_callback=agree) as client:
                    assert not (await client.call_tool("execute", {"code": scale(2)})).is_error

    asyncio.run(use())
    assert writes() == SCALED * 3


def test_with_the_database_down_search_answers_and_writes_are_refused(cluster, replicas, scale, writes):
    site = replicas[0]
    waiting = site.post("/v1/execute", "bot", code=scale(4)).json()
    approve = f"/v1/approvals/{waiting['approval_id']}/approve"
    cluster.stop()
    try:
        eventually(lambda: site.metric("specseek_database_up", "bot") == 0)
        assert site.routes("list salaries", "bot")[0] == "payroll GET /salaries"
        assert site.get("/readyz").status_code == 200
        for refused in (site.post("/v1/execute", "bot", code=scale(4)), site.post(approve, "lin")):
            assert (refused.status_code, refused.json()["error"]["code"]) == (503, "database_unavailable")
        assert not writes()
    finally:
        cluster.start()
    eventually(lambda: site.metric("specseek_database_up", "bot") == 1)
    assert (site.post(approve, "lin").json()["status"], writes()) == ("ok", SCALED)
