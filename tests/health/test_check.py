"""`specseek check` as a whole."""

import asyncio
import json
import select
import shutil
import socket

import pytest
from typer.testing import CliRunner

from specseek.access import local_operator
from specseek.cli.main import app
from specseek.cloudsim import SPEC_PATH, running
from specseek.errors import SpecseekError
from specseek.execute import Executor
from specseek.index import build_index
from specseek.search import Searcher
from specseek.settings import load_config
from support import run_cli
from support.browser import chromium
from support.drift import PLANTED, drifted_cloudsim, refusing_url

MARKUP = "<script>document.title='hacked'</script><img src=x>"


@pytest.fixture
def spec(tmp_path):
    path = shutil.copy(SPEC_PATH, tmp_path / "cloudsim.json")
    build_index({"cloudsim": path})
    return path


def release(spec):
    """Two operations go, and a third gains a required parameter."""
    document = json.loads(spec.read_bytes())
    del document["paths"]["/databases"]["get"], document["paths"]["/applications/{id}/logs"]
    required = {"name": MARKUP, "in": "query", "required": True, "schema": {"type": "string"}}
    document["paths"]["/applications"]["get"]["parameters"].append(required)
    spec.write_text(json.dumps(document), encoding="utf-8")


def aim_at(url, home):
    settings = f"[freshness]\nlive_requests_per_second = 1000\n[apis.cloudsim]\nbase_url = '{url}'\nretries = 0\n"
    (home / "specseek.toml").write_text(settings)


def check(*args):
    result = CliRunner().invoke(app, ["check", "--json", *map(str, args)], catch_exceptions=False)
    report = json.loads(result.stdout)
    assert result.exit_code == (0 if report["ok"] else 1)
    return report


def test_the_real_command_passes_when_fresh_and_fails_when_stale(spec):
    fresh = run_cli("check", "--offline")
    assert (fresh.returncode, fresh.stdout.splitlines()[-1]) == (0, "Passed.")
    assert "indexed just now" in fresh.stdout
    release(spec)
    stale = run_cli("check", "--no-health")
    assert (stale.returncode, stale.stdout.splitlines()[-1]) == (1, "FAILED: cloudsim is stale.")
    assert "GET /databases: removed" in stale.stdout


def test_offline_without_the_model_downloads_nothing_and_says_what_it_left_out(spec, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as hub:
        env = {"SPECSEEK_CACHE": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}"}
        result = run_cli("check", "--offline", env=env | {"HF_HUB_CACHE": str(tmp_path)})
        assert select.select([hub], [], [], 0)[0] == []
    assert result.returncode == 0
    assert "Health leaves out whether search finds each operation" in result.stdout


def test_offline_leaves_the_database_server_of_the_environment_alone(spec):
    with socket.create_server(("127.0.0.1", 0)) as server:
        env = {"SPECSEEK_DATABASE": f"postgresql://me@127.0.0.1:{server.getsockname()[1]}/runs"}
        result = run_cli("check", "--offline", "--no-health", env=env)
        assert select.select([server], [], [], 0)[0] == []
    assert "the audit log on the database server was not read" in result.stdout


def test_operations_that_agents_call_come_most_used_first_also_after_indexing_again(spec, home):
    async def use():
        executor = Executor(Searcher(), load_config())
        paths = ["/databases"] + ["/applications"] * 3 + ["/applications/app-1"] * 5
        await executor.execute(f"for (const path of {paths}) await cloudsim.request({{path}})", local_operator("olga"))
        await executor.aclose()

    with running() as url:
        aim_at(url, home)
        asyncio.run(use())
    assert check("--no-health")["apis"][0]["hurt_operations"] == []
    release(spec)
    hurt = check("--no-health")["apis"][0]["hurt_operations"]
    assert [(each["operation"], each["calls"]) for each in hurt] == [("GET /applications", 3), ("GET /databases", 1)]
    build_index({"cloudsim": spec})
    (gone,) = check("--no-health")["apis"][0]["hurt_operations"]
    assert (gone["operation"], gone["changes"]) == ("GET /databases", ["no longer in the spec"])


def test_a_labelled_query_that_lost_its_answer_fails_the_check_also_after_indexing_again(spec, tmp_path):
    needs = {"kept": ["/applications"], "lost": ["/databases"], "half": ["/applications/{id}/logs", "/applications"]}
    lines = [
        json.dumps(
            {
                "id": name,
                "query": name,
                "needs": [[{"api": "cloudsim", "method": "GET", "path": path} for path in paths]],
            }
        )
        for name, paths in needs.items()
    ]
    (tmp_path / "queries.jsonl").write_text("\n".join(lines))
    options = ("--no-health", "--queries", tmp_path / "queries.jsonl")
    assert check(*options)["ok"]
    release(spec)
    for _ in range(2):
        report = check(*options)
        assert [(each["id"], each["unanswerable"]) for each in report["hurt_queries"]] == [
            ("lost", True),
            ("half", False),
        ]
        assert not report["ok"]
        build_index({"cloudsim": spec})


def test_a_config_that_names_another_source_is_told_of(spec, home):
    (home / "specseek.toml").write_text("[apis.cloudsim]\nspec = 'next.json'\n[apis.new]\nspec = 'new.json'\n")
    moved, missing = check("--no-health")["notes"]
    assert "next.json, which was not checked" in moved
    assert missing.startswith("new is in the config but not in the index")


def test_min_score_gates(spec):
    document = json.loads(spec.read_bytes())
    document["paths"] |= {f"/x{number}": {"get": {}} for number in range(10)}
    spec.write_text(json.dumps(document))
    build_index({"cloudsim": spec})
    assert check("--min-score", 70)["ok"]
    assert "under 90" in check("--min-score", 90)["failures"][0]


def test_a_live_api_that_cannot_be_reached_does_not_pass(spec, home):
    with running() as url:
        aim_at(url, home)
        assert check("--live", "--no-health")["ok"]
    with refusing_url() as url:
        aim_at(url, home)
        assert check("--live", "--no-health")["failures"] == ["No operation of the live cloudsim could be checked."]


@pytest.mark.parametrize(
    ("args", "cause"),
    [(["--live", "--offline"], "only one"), (["--api", "clodsim"], "cloudsim"), (["--index", "none"], "no API")],
)
def test_what_cannot_run_says_why(spec, args, cause, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")  # so that what --offline sets is undone
    with pytest.raises(SpecseekError, match=cause):
        check(*args)


def test_the_report_is_one_page_that_shows_it_all_as_text(spec, home, tmp_path):
    release(spec)
    with running(drifted_cloudsim()) as url:
        aim_at(url, home)
        check("--live", "--report", tmp_path / "new" / "check.html")
    with chromium() as browser:
        page, requests = browser.new_page(viewport={"width": 390, "height": 800}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "new" / "check.html").as_uri())
        assert (len(requests), page.title()) == (1, "Freshness check · specseek")
        assert page.locator("script, img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        text = page.inner_text("main")
    for expected in ("cloudsim is stale", MARKUP, "Health for agents", *(place for _, place in PLANTED)):
        assert expected in text
