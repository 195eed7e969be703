"""A running service follows its config."""

import os
import shutil
import sys
import threading
from types import SimpleNamespace

import pytest
from mcp import Client, StdioServerParameters

from specseek.index import Index, build_index
from specseek.onboarding.adding import add_api
from support import write_spec
from support.gateway import answer, recording
from support.mcp_clients import run
from support.serving import eventually, make_tokens, serving, write_config

OK = {"responses": {"200": {"description": "ok"}}}
READ, WRITE = (f'await one.request({{method: "{method}", path: "/pets"}});' for method in ("GET", "POST"))
TOGETHER = f"await Promise.all([1, 2].map(async () => {{ {WRITE} }}))"
NO_WRITES = '\n[[rules]]\neffect = "deny"\nmethod = "POST"'


def pets(path, server):
    paths = {"/pets": {"get": {"summary": "List pets", **OK}, "post": {"summary": "Add a pet", **OK}}}
    return write_spec(path, paths, servers=[{"url": server.url}])


@pytest.fixture(scope="module")
def servers():
    with recording() as production, recording() as staging:
        yield production, staging


@pytest.fixture(scope="module")
def first_index(tmp_path_factory, servers):
    folder = tmp_path_factory.mktemp("following")
    build_index({"one": pets(folder / "one.json", servers[0])}, folder / "index")
    return folder / "index"


@pytest.fixture
def live(tmp_path, servers, first_index):
    """The spec of `one` names production, and the config staging, where writes are allowed."""
    production, staging = servers
    staging.reset()
    production.reset()

    def configure(more="", writes="allow", url=staging.url):
        return write_config(tmp_path, f'[apis.one]\nbase_url = "{url}"\nwrites = "{writes}"\n{more}')

    def execute(code, who="bot", **options):
        return site.post("/v1/execute", who, code=code, **options).json()

    def refusal(code, who="bot"):
        return execute(code, who)["error"]["code"]

    config, index = configure(), shutil.copytree(first_index, tmp_path / "index")
    with serving(config, index, tokens=make_tokens(config, bot="agent", lin="approver", ops="ops")) as site:
        file = tmp_path / "specseek.toml"
        yield SimpleNamespace(**locals())
    assert not production.seen


def test_an_added_api_is_never_without_its_settings(live, tmp_path, monkeypatch):
    monkeypatch.setenv("TWO_KEY", "hush-hush-hush")
    done, call = threading.Event(), 'await two.request({path: "/pets"})'

    def keep_calling():
        while not done.is_set():
            live.execute(call)

    def written_first(*arguments, **options):
        report = build_index(*arguments, **options)
        assert "[apis.two]" in live.file.read_text() and "two" in Index.open(live.index).apis
        return report

    monkeypatch.setattr("specseek.onboarding.adding.build_index", written_first)
    (caller := threading.Thread(target=keep_calling)).start()
    try:
        settings = {"base_url": live.staging.url, "auth": {"env": "TWO_KEY"}}
        spec = pets(tmp_path / "two.json", live.production)
        add_api("two", str(spec), settings, index=live.index, config_file=live.file, read=False)
        assert live.execute(call)["status"] == "ok"
    finally:
        done.set()
        caller.join()
    assert {seen.headers["authorization"] for seen in live.staging.seen} == {"Bearer hush-hush-hush"}


def test_a_spec_that_is_written_into_the_config_is_indexed_for_the_next_request(live, tmp_path):
    pets(tmp_path / "two.json", live.production)
    live.configure(f'[apis.two]\nspec = "two.json"\nbase_url = "{live.staging.url}"')
    assert live.execute('await two.request({path: "/pets"})')["status"] == "ok"
    live.configure(f'[apis.two]\nspec = "missing.json"\nbase_url = "{live.staging.url}"')
    assert live.refusal('await two.request({path: "/pets"})') == "not_ready"


def test_rules_roles_limits_recipes_and_phrases_hold_from_the_next_request(live, tmp_path):
    site = live.site
    assert live.execute(WRITE)["status"] == "ok" and site.get("/v1/apis", "ops").json()["apis"] == []
    live.configure(NO_WRITES)
    assert live.refusal(WRITE) == "write_denied"

    live.configure('[roles.ops]\napis = ["one"]\napprove = true\n[roles.agent]\napis = []')
    assert site.get("/v1/apis").status_code == 401 and site.get("/v1/me", "ops").json()["may_approve"]
    assert (site.routes("list pets", "ops")[0], site.routes("list pets", "bot")) == ("one GET /pets", [])

    hungry = "return new Uint8Array(40e6).length"
    assert live.execute(hungry)["status"] == "ok"
    live.configure('[execute]\nmemory_mb = 16\nmax_requests = 1\nrecipes = "mine"')
    assert (live.refusal(hungry), live.refusal(READ * 2)) == ("memory_limit", "request_limit")
    (tmp_path / "mine").mkdir()
    for value in (1, 22):
        (tmp_path / "mine/give.js").write_text(f'/*---\ndescription = "Gives"\n---*/\nreturn {value}')
        assert live.execute("return recipes.give({})")["result"] == value

    for route in ("POST /pets", "GET /pets"):
        (tmp_path / route[0]).write_text(f'[one.operations]\n"{route}" = ["the frobnicator"]')
        write_config(tmp_path, f'phrases = "{route[0]}"')
        assert site.routes("the frobnicator")[0] == f"one {route}"


@pytest.mark.parametrize("text", ["[apis.one", "", "# all gone", None, "database = 'specseek.db'"])
def test_while_the_config_is_broken_or_gone_search_goes_on_and_nothing_is_sent(live, text, monkeypatch):
    monkeypatch.setattr("specseek.settings.watch._QUIET_SECONDS_IF_TRUNCATED", 0)
    live.file.unlink() if text is None else live.file.write_text(text)
    assert live.refusal(READ) == "config_invalid" and not live.staging.seen
    assert live.site.routes("list pets")[0] == "one GET /pets" and live.site.get("/readyz").status_code == 200
    live.configure()
    assert live.execute(READ)["status"] == "ok"


def test_the_first_half_of_a_file_is_not_taken_for_the_whole(live):
    live.configure(NO_WRITES)
    assert live.refusal(WRITE) == "write_denied"
    live.configure()
    with live.file.open("a") as file:
        (rest := threading.Timer(0.6, lambda: (file.write(NO_WRITES), file.flush()))).start()
        assert live.refusal(WRITE) == "write_denied"
        rest.join()


def test_a_mistake_does_not_show_hidden_names(live):
    live.configure('[roles.ops]\napis = ["one"]')
    assert live.execute(READ, "ops")["status"] == "ok"
    sound = live.file.read_text() + "\n"
    for mistake in ("[apis.payroll]\nwrite = 1", '[[rules]]\neffect = "deny"\napi = "payroll"'):
        live.file.write_text(sound + mistake)
        assert "payroll" in live.execute(READ)["error"]["reason"]
        assert live.refusal(READ, "ops") == "config_invalid" and "payroll" not in str(live.execute(READ, "ops"))


@pytest.mark.parametrize(
    ("code", "change", "outcome"),
    [
        (WRITE * 2, ("\n[execute]", f"{NO_WRITES}\n[execute]"), "write_denied"),
        (WRITE * 2, ("allow", "ask"), "pending_approval"),
        (WRITE * 2, ("[execute]", "[execute"), "config_invalid"),
        (TOGETHER, ("allow", "deny"), "write_denied"),
        (TOGETHER, ('"\nwrites', '/elsewhere"\nwrites'), "config_changed"),
    ],
    ids=["denied", "asked", "broken", "denied in the queue", "moved in the queue"],
)
def test_a_run_under_way_keeps_no_old_rights(live, code, change, outcome):
    async def edit_meanwhile(_):
        live.file.write_text(live.file.read_text().replace(*change))
        return answer(200, {})

    live.configure("[execute]\nmax_parallel_requests = 1")
    live.staging.answers.append(edit_meanwhile)
    result = live.execute(code)
    assert ((result["error"] or {}).get("code", result["status"]), len(live.staging.seen)) == (outcome, 1)


def test_a_waiting_approval_is_judged_by_the_config_of_its_decision(live):
    live.configure(writes="ask")
    approve = f"/v1/approvals/{live.execute(WRITE)['approval_id']}/approve"
    live.configure(NO_WRITES, writes="ask")
    assert live.site.post(approve, "lin").json()["error"]["code"] == "write_denied"
    live.file.write_text("[")
    assert live.site.post(approve, "lin").status_code == 503
    live.configure(writes="ask", url=f"{live.staging.url}/elsewhere")
    assert live.site.post(approve, "lin").json()["status"] == "pending_approval" and not live.staging.seen


def test_the_operator_hears_what_needs_a_restart_and_what_matches_nothing(live, tmp_path, caplog):
    rule = '[[rules]]\neffect = "deny"\npath = "/billing/*"'
    write_config(tmp_path, f"[server]\nport = 1\n{rule}", database="other.db")
    eventually(lambda: live.site.metric("specseek_config_problems") == 2)
    restart, unmatched = live.site.get("/v1/apis", "lin").json()["warnings"]
    assert "`database` and `server.port` needs a restart" in restart and "/billing/*" in unmatched
    assert live.site.get("/v1/apis", "bot").json()["warnings"] == []
    assert live.execute("1")["status"] == "ok" and not (tmp_path / "other.db").exists()
    assert {"restart_needed", "config_warning"} <= {record.msg for record in caplog.records}


@pytest.mark.anyio
async def test_on_stdio_too_where_the_agent_passes_a_warning_on_once(live):
    live.configure(preventive := '\n[[rules]]\neffect = "deny"\npath = "/billing/*"')
    arguments = ["-m", "specseek.cli", "mcp", "--index", str(live.index), "--config", str(live.file)]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env={**os.environ})) as client:
        notes = [(await run(client, code=WRITE)).get("note", "") for _ in range(3)]
        assert ["/billing/*" in note for note in notes].count(True) == 1
        live.configure(preventive + NO_WRITES)
        assert (await run(client, True, code=WRITE))["error"]["code"] == "write_denied"
