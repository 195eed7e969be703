"""The commands, called in process except where the process matters."""

import asyncio
import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from typer.testing import CliRunner

from specseek.cli.main import app
from specseek.errors import LimitError
from support import run_cli
from support.lab import call, until

pytestmark = pytest.mark.anyio

SCALE = """const apps = await cloudsim.request({method: "GET", path: "/applications"});
const {id} = apps.find((app) => app.name === "backend-api");
console.log("扩容", id);
return await cloudsim.request({method: "POST", path: `/applications/${id}/scale`, body: {replicas: 5}});
"""


async def command(*args, stdin=None, status=0):
    done = await asyncio.to_thread(CliRunner().invoke, app, list(args), input=stdin, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return json.loads(done.stdout) if "--json" in args else done


async def test_a_script_saved_on_windows_scales_an_application(bench, tmp_path):
    bench.configure("allow")
    (tmp_path / "scale.js").write_bytes(SCALE.replace("\n", "\r\n").encode("utf-8-sig"))
    done = await asyncio.to_thread(run_cli, "execute", tmp_path / "scale.js", "--json")
    run = json.loads(done.stdout)
    assert (done.returncode, run["status"], run["result"]["replicas"], run["logs"]) == (0, "ok", 5, ["扩容 app-2"])
    assert run["error"] is run["approval_id"] is None


async def test_a_script_in_utf16_is_read_whole_up_to_the_limit(bench):
    bench.configure(max_code_bytes=100)
    code = "1" + " " * 97 + "+1"
    assert (await command("execute", "-", "--json", stdin=code.encode("utf-16")))["result"] == 2
    with pytest.raises(LimitError):
        await command("execute", "-", stdin=f"{code}0".encode("utf-16"))


async def test_writes_are_denied_by_default_and_a_dry_run_lists_them(bench):
    bench.configure("deny")
    denied = await command("execute", "-", stdin=SCALE, status=1)
    assert "write_denied) at line 4" in denied.stderr and 'writes = "allow"' in denied.stderr
    planned = await command("execute", "-", "--dry-run", stdin=SCALE)
    assert '/applications/app-2/scale: planned (deny) {"replicas":5}' in planned.stdout and bench.writes() == []


async def test_approving_defaults_to_no_and_is_on_record(bench, home):
    bench.configure("ask")
    run = await command("execute", "-", "--json", stdin=SCALE)
    assert run["approval_id"] in (await command("runs", "list")).stdout
    assert "pending" in (await command("runs", "show", run["run_id"])).stdout
    for answer in ("\n", "", "no\n"):
        assert '"replicas": 5' in (await command("approve", run["approval_id"], stdin=answer, status=1)).stderr
    assert bench.writes() == []
    assert (await command("approve", run["approval_id"], "--json", stdin="y\n"))["result"]["replicas"] == 5
    assert "200 [approved by " in (await command("runs", "show", run["run_id"])).stdout
    lines = (await command("audit", "--method", "post", "--since", "1h")).stdout.splitlines()
    assert [json.loads(line)["event"] for line in lines] == ["approval", "sending", "request"]
    assert len((await command("audit", "--json", "--limit", "3"))["entries"]) == 3
    assert (await command("audit", "--verify", "--json"))["intact"]
    with closing(sqlite3.connect(home / "specseek.db")) as connection, connection:
        connection.execute("UPDATE audit SET record = replace(record, 'app-2', 'app-1')")
    assert "was changed" in (await command("audit", "--verify", status=1)).stdout


async def test_deny_cancel_read_and_recipes(bench):
    bench.configure("ask")
    assert await command("runs", "list", "--json") == {"runs": []} and await command("audit", "--json") == {
        "entries": []
    }
    await command("recipes", "add", "blue-green")
    assert "recipes.blue_green(" in (await command("recipes", "list")).stdout
    deploy = "recipes.blue_green({application: 'frontend', version: '9.0.0'})"
    first, second = [await command("execute", "-", "--json", "--long", stdin=deploy) for _ in range(2)]
    assert (await command("deny", first["approval_id"], "--json"))["error"]["code"] == "approval_denied"
    assert (await command("runs", "cancel", second["run_id"], "--json"))["error"]["code"] == "cancelled"
    cut = await command("execute", "-", "--json", "--max-tokens", "300", stdin="[...Array(500).keys()]")
    rest = await command("runs", "read", cut["cut"][0]["handle"], "--json")
    assert cut["result"] + rest["result"] == list(range(500)) and bench.writes() == []


needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="sends signals")
NOTE = call("lab", "POST", "/notes", "{}")


@contextmanager
def started(*arguments):
    def restore_sigint():  # a test run in the background inherits it ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-m", "specseek.cli", *arguments]
    with subprocess.Popen(command, **pipes, text=True, preexec_fn=restore_sigint) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def script(tmp_path):
    """Two writes, a request that hangs, and a third write."""

    def saved(method="GET"):
        (tmp_path / "s.js").write_text(
            f"await {NOTE}; await {NOTE}; await {call('lab', method, '/gate')}; await {NOTE}"
        )
        return str(tmp_path / "s.js")

    return saved


@needs_signals
async def test_ctrl_c_names_the_run_and_its_writes_and_loses_no_record(bench, script):
    bench.configure("allow")
    with started("execute", script()) as running:
        await until(lambda: "GET /gate" in bench.received())
        running.send_signal(signal.SIGINT)
        said = running.communicate()[1]
    [run] = (await command("runs", "list", "--json"))["runs"]
    assert (running.returncode, said.count("/notes: 201")) == (1, 2) and run["run_id"] in said
    assert "run the command again" not in said and "Traceback" not in said
    shown = await command("runs", "show", run["run_id"], "--json")
    assert (shown["error"]["code"], shown["requests"][0]["status"]) == ("cancelled", 201)


@needs_signals
@pytest.mark.parametrize("way", ["long", "approve", "wait"])
async def test_sigterm_does_the_same_in_each_command_that_sends(bench, script, way):
    bench.configure("ask" if way == "approve" else "allow", lease_seconds=1 if way == "wait" else 15)
    arguments = ["execute", "--long", script()]
    if way == "approve":
        bench.lab.gate.set()
        arguments = ["approve", "--yes", (await command("execute", script(), "--dry-run", "--json"))["approval_id"]]
        bench.lab.gate.clear()
    elif way == "wait":
        with started(*arguments):
            await until(lambda: "GET /gate" in bench.received())
            await asyncio.sleep(0.5)  # for the second write's outcome to be saved
        arguments = ["runs", "wait", (await command("runs", "list", "--json"))["runs"][0]["run_id"]]
    before = bench.received().count("GET /gate")
    with started(*arguments, "--json") as running:
        await until(lambda: bench.received().count("GET /gate") > before)
        running.terminate()
        run = json.loads(running.communicate()[0])
    assert (run["error"]["code"], [write["status"] for write in run["writes"]]) == ("cancelled", [201, 201])
    assert (await command("runs", "show", run["run_id"], "--json"))["status"] == "error" and len(bench.writes()) == 2


@needs_signals
@pytest.mark.parametrize(
    ("patient", "code", "last"), [(True, "cancelled", "answered"), (False, "outcome_unknown", "unknown")]
)
async def test_a_write_under_way_is_waited_for_until_a_second_signal(bench, script, patient, code, last):
    bench.configure("allow")
    with started("execute", script("POST"), "--json") as running:
        await until(lambda: "POST /gate" in bench.received())
        running.send_signal(signal.SIGINT)
        assert running.stderr.readline().startswith("Stopping run_")
        bench.lab.gate.set() if patient else running.send_signal(signal.SIGINT)
        run = json.loads(running.stdout.read())
    assert (run["error"]["code"], [write["outcome"] for write in run["writes"]]) == (code, ["answered"] * 2 + [last])
    assert len(bench.writes()) == 3


@needs_signals
async def test_mcp_on_stdio_answers_its_client_before_a_signal_ends_it(bench, script):
    bench.configure("allow")
    client = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    execute = {"name": "execute", "arguments": {"code": Path(script()).read_text()}}
    with started("mcp") as running:
        for message in (
            {"id": 1, "method": "initialize", "params": client},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": execute},
        ):
            running.stdin.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
            running.stdin.flush()
        await until(lambda: "GET /gate" in bench.received())
        running.terminate()
        answer = json.loads(running.stdout.readlines()[-1])
    run = json.loads(answer["result"]["content"][0]["text"])
    assert (run["error"]["code"], len(run["writes"])) == ("interrupted", 2)
