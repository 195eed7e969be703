"""The commands, called in process except where the process matters."""

import asyncio
import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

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


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
async def test_ctrl_c_ends_the_run_and_loses_no_record(bench, tmp_path):
    bench.configure("allow")
    (tmp_path / "slow.js").write_text(
        f"await {call('lab', 'POST', '/notes', '{}')}; await {call('lab', 'GET', '/gate')}"
    )
    arguments = [sys.executable, "-m", "specseek.cli", "execute", tmp_path / "slow.js"]

    def restore_sigint():  # a test run in the background inherits it ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, preexec_fn=restore_sigint) as running:
        await until(lambda: "GET /gate" in bench.received())
        running.send_signal(signal.SIGINT)
        assert "Traceback" not in running.communicate()[1]
    [run] = (await command("runs", "list", "--json"))["runs"]
    shown = await command("runs", "show", run["run_id"], "--json")
    assert (shown["error"]["code"], shown["requests"][0]["status"]) == ("cancelled", 201)
