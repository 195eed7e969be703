"""`specseek check` as a whole."""

import asyncio
import json
import re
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
from support import run_cli, write_spec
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


def test_offline_without_the_model_downloads_nothing_and_gives_the_same_score(spec, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as hub:
        env = {"SPECSEEK_CACHE": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}"}
        result = run_cli("check", "--offline", env=env | {"HF_HUB_CACHE": str(tmp_path)})
        assert select.select([hub], [], [], 0)[0] == []
    assert result.returncode == 0
    assert f"health {check()['apis'][0]['health']['score']:g} of 100" in result.stdout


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
    [
        (["--live", "--offline"], "only one"),
        (["--api", "clodsim"], "cloudsim"),
        (["--index", "none"], "no API"),
        (["--report", "check.md"], "unknown file extension"),
        (["--ignore", "nul-field"], "null-field"),
    ],
)
def test_what_cannot_run_says_why(spec, args, cause, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")  # so that what --offline sets is undone
    with pytest.raises(SpecseekError, match=cause):
        check(*args)


def text_of(*args):
    return CliRunner().invoke(app, ["check", *map(str, args)], catch_exceptions=False).stdout


def verdicts(report):
    return [answer["verdict"] for answer in report["questions"].values()]


def test_each_question_has_its_own_verdict(spec, home):
    assert verdicts(check()) == ["passed", "scored", "not-checked"]
    with running(drifted_cloudsim()) as url:
        aim_at(url, home)
        report, text = check("--live", "--min-score", 1), text_of("--live", "--min-score", 1)
    assert verdicts(report) == list(report["apis"][0]["verdicts"].values()) == ["passed", "passed", "failed"]
    assert report["questions"]["live_agrees"]["failures"] == report["failures"]
    current, good, live, last = text.split("\n\n")
    assert current.startswith("Is the spec current? Yes.\n  cloudsim: fresh.")
    assert good.startswith("Is the spec good for agents? Yes.\n  cloudsim: health ")
    assert live.startswith("Does the live API agree? No. 6 differences.\n")
    assert last == "FAILED: The live cloudsim has drifted from its spec.\n"
    assert all(drift["fingerprint"] in live for drift in report["apis"][0]["live"]["drift"])


def test_the_live_verdict_says_how_many_reads_were_checked_and_is_no_yes_for_few(spec, home, tmp_path):
    with running() as url:
        aim_at(url, home)
        assert re.search(r"agree\? Yes\. (\d+) of \1 reads checked\.\n", text_of("--live", "--no-health"))
        config = home / "specseek.toml"
        config.write_text(config.read_text().replace("[freshness]", "[freshness]\nlive_max_requests = 3"))
        text = text_of("--live", "--no-health")
        report = check("--live", "--no-health", "--report", tmp_path / "check.html")
    assert "agree? Partly checked. 3 of " in text and text.endswith("Passed, as far as it could be checked.\n")
    assert (report["ok"], verdicts(report)[2]) == (True, "partly-checked")
    assert "cloudsim: only 3 of " in (tmp_path / "check.html").read_text(encoding="utf-8")


def test_a_source_that_is_gone_fails_but_is_not_said_to_have_changed(spec):
    spec.unlink()
    assert text_of("--no-health").startswith("Is the spec current? Could not tell.")
    assert check("--no-health")["failures"] == ["cloudsim is unreachable."]


def test_a_check_that_could_check_nothing_does_not_pass(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")  # so that what --offline sets is undone
    with running() as url:
        build_index({"far": f"{url}/openapi.json"})
    assert "No source could be checked" in check("--offline", "--no-health")["failures"][0]
    assert check("--offline", "--min-score", 1)["ok"]
    build_index({"near": SPEC_PATH})
    report = check("--offline", "--no-health")
    assert (report["ok"], verdicts(report)[0]) == (True, "partly-checked")


def test_known_drift_is_ignored_and_new_drift_still_fails(spec, home, tmp_path):
    known, options = tmp_path / "known.txt", ("--live", "--no-health", "--ignore-file", tmp_path / "known.txt")
    with running(drifted_cloudsim()) as url:
        aim_at(url, home)
        first, *others = check("--live", "--no-health")["apis"][0]["live"]["drift"]
        known.write_text("".join(f"{each['fingerprint']}  # {each['place']}\n" for each in others))
        report = check(*options)
        assert (report["ok"], report["apis"][0]["live"]["drift"]) == (False, [first])
        report = check(*options, "--ignore", f"{first['kind']} {first['place']}")
    assert report["ok"]
    assert report["apis"][0]["live"]["ignored"] == [first, *others]


def test_diff_and_check_share_an_ignore_file(spec, tmp_path):
    release(spec)
    (tmp_path / "known.txt").write_text("null-field schema Application.*\noperation-removed\nrequired-*-added\n")
    options = ["--ignore-file", str(tmp_path / "known.txt")]
    assert CliRunner().invoke(app, ["diff", "cloudsim", str(spec), *options]).exit_code == 0
    assert [check("--no-health", *given)["breaking_changes"] for given in ([], options)] == [3, 0]


def test_a_report_named_json_is_what_json_prints(spec, tmp_path):
    printed = check("--no-health", "--report", tmp_path / "check.JSON")
    assert json.loads((tmp_path / "check.JSON").read_bytes()) == printed


def test_no_advice_is_given_on_an_operation_that_is_removed(tmp_path, home):
    paths = {path: {"get": {}} for path in ("/x1/{id}", "/x2/{id}", "/x3/{id}")}
    build_index({"cloudsim": write_spec(tmp_path / "api.json", paths)})
    write_spec(tmp_path / "api.json", {"/x1/{id}": {"get": {}}, "/x2/{renamed}": {"get": {}}})
    with refusing_url() as url:
        aim_at(url, home)
        (api,) = check("--live")["apis"]
    assert {each["operation"] for each in api["health"]["problems"]} == {"GET /x1/{id}", "GET /x2/{id}"}
    assert "/x3" not in str(api["health"])
    assert {each["operation"] for each in api["live"]["unreached"] if "pin" not in each["reason"]} == {"GET /x3/{id}"}


# Words of up to 20 letters that the browser spreads over two lines.
BROKEN_WORDS = """() => {
  const broken = [], texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) for (const word of texts.currentNode.data.matchAll(/\\b[A-Za-z]{2,20}\\b/g)) {
    const range = new Range();
    range.setStart(texts.currentNode, word.index);
    range.setEnd(texts.currentNode, word.index + word[0].length);
    if (range.getClientRects().length > 1 && !texts.currentNode.parentElement.closest("thead")) broken.push(word[0]);
  }
  return broken;
}"""


def test_the_report_is_one_page_with_breaking_changes_first_that_reads_on_a_phone(spec, home, tmp_path):
    paths = {path: {"get": {}} for path in ("/a", "/b", "/c")}
    build_index({"another": write_spec(tmp_path / "another.json", paths)})
    write_spec(tmp_path / "another.json", {"/a": {"get": {}}, "/b": {"get": {}}})
    release(spec)
    with running(drifted_cloudsim()) as url:
        aim_at(url, home)
        check("--live", "--report", tmp_path / "new" / "check.html")
    with chromium() as browser:
        page, requests = browser.new_page(viewport={"width": 375, "height": 800}, color_scheme="dark"), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "new" / "check.html").as_uri())
        assert (len(requests), page.title()) == (1, "Freshness check · specseek")
        assert page.locator("script, img").count() == 0
        assert "Failed. 4 breaking changes in 2 APIs." in page.inner_text("#verdict")
        assert page.locator("h2").all_inner_texts() == [
            "Breaking changes",
            "Is the spec current? No",
            "Is the spec good for agents? Scored",
            "Does the live API agree? No",
        ]
        assert page.locator("#breaking tbody th").all_inner_texts() == ["cloudsim"] * 3 + ["another"]
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("[...document.querySelectorAll('html, .scroll')].every(each => each.scrollWidth <= 375)")
        assert page.evaluate(BROKEN_WORDS) == []
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") != "rgb(255, 255, 255)"
        text = page.inner_text("main")
    for expected in ("cloudsim is stale", MARKUP, "cloudsim: health", *(place for _, place in PLANTED)):
        assert expected in text
