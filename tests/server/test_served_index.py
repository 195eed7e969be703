"""Indexing behind the server, swaps, and sources that change or fail."""

import gc
import json
import shutil
import subprocess
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from specseek.index import Index, build_index, remove_api
from specseek.index.manifest import MANIFEST
from specseek.search import phrase_index
from support import run_cli, write_spec
from support.serving import eventually, make_tokens, serve_command, serving, write_config

OFTEN = "[freshness]\ninterval_seconds = 0.1"


def zoo(path, *animals, **root):
    ok = {"200": {"description": "ok"}}
    return write_spec(
        path, {f"/{name}": {"get": {"summary": f"List {name}", "responses": ok}} for name in animals}, **root
    )


@pytest.fixture
def own_index(index, tmp_path):
    return shutil.copytree(index, tmp_path / "index")


def test_given_sources_it_serves_only_those(tmp_path, own_index):
    with serving(write_config(tmp_path), own_index, [zoo(tmp_path / "zoo.json", "lions")], ready=False) as site:
        answer = eventually(lambda: site.post("/v1/search", query="list salaries").json().get("results"))
        assert [hit["api"] for hit in answer] == ["zoo"]
        assert [api["name"] for api in site.get("/v1/apis").json()["apis"]] == ["zoo"]
        assert site.post("/v1/search", query="x", apis=["payroll"]).status_code == 404
    assert {"zoo", "payroll"} <= set(Index.open(own_index).apis)


def test_a_restart_serves_the_source_as_it_is_now(tmp_path):
    for animal in ("lions", "tigers"):
        with serving(write_config(tmp_path), tmp_path / "index", [zoo(tmp_path / "zoo.json", animal)]) as site:
            eventually(lambda: site.routes("cats") == [f"zoo GET /{animal}"])  # noqa: B023


def test_the_configs_apis_are_indexed_and_one_that_fails_is_named(tmp_path):
    zoo(tmp_path / "zoo.json", "lions")
    config = write_config(tmp_path, '[apis.zoo]\nspec = "zoo.json"\n[apis.farm]\nspec = "farm.json"\n' + OFTEN)
    with serving(config, tmp_path / "index") as site:
        assert "farm" in site.post("/v1/search", query="list cows").json()["note"]
        assert site.metric('specseek_api_stale{api="farm"}') == 1
        zoo(tmp_path / "farm.json", "cows")
        eventually(lambda: site.routes("list cows")[0] == "farm GET /cows")


def test_an_early_search_says_how_far_indexing_is(tmp_path, monkeypatch):
    release, spec = threading.Event(), zoo(tmp_path / "zoo.json", "lions").read_bytes()

    class Slow(BaseHTTPRequestHandler):
        def do_GET(self):
            release.wait(60)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(spec)

    monkeypatch.setattr("specseek.server.web.search_routes.INDEXING_PATIENCE_SECONDS", 0.1)
    with ThreadingHTTPServer(("127.0.0.1", 0), Slow) as source:
        threading.Thread(target=source.serve_forever, daemon=True).start()
        url = f"zoo=http://127.0.0.1:{source.server_port}/spec.json"
        with serving(write_config(tmp_path), tmp_path / "index", [url], ready=False) as site:
            assert (site.get("/healthz").status_code, site.get("/readyz").status_code) == (200, 503)
            early = site.post("/v1/search", query="lions")
            assert (early.json()["error"]["code"], early.headers["Retry-After"]) == ("not_ready", "2")
            release.set()
            site.wait_until_ready()
            assert site.routes("lions") == ["zoo GET /lions"]
        source.shutdown()


def test_an_empty_index_becomes_ready_without_a_restart(tmp_path):
    with serving(write_config(tmp_path), tmp_path / "index", ready=False) as site:
        eventually(lambda: site.get("/readyz").json()["error"]["code"] == "no_apis")
        assert site.post("/v1/search", query="lions").json()["error"]["code"] == "no_apis"
        build_index([zoo(tmp_path / "zoo.json", "lions")], tmp_path / "index")
        site.wait_until_ready()


def test_swaps_fail_no_request_and_empty_the_cache(tmp_path, own_index):
    done = threading.Event()

    def keep_searching():
        while not done.is_set():
            assert site.routes("list lions", limit=3)

    with serving(write_config(tmp_path), own_index) as site, ThreadPoolExecutor() as threads:
        searching = [threads.submit(keep_searching) for _ in range(2)]
        try:
            for version in range(3):
                build_index({"zoo": zoo(tmp_path / "zoo.json", "lions", f"cats{version}")}, own_index)
                eventually(lambda: site.routes("list lions", limit=3)[0] == "zoo GET /lions")
                remove_api("zoo", own_index)
                eventually(lambda: "zoo GET /lions" not in site.routes("list lions", limit=3))
        finally:
            done.set()
        for search in searching:
            search.result()


def test_a_replaced_api_leaves_memory(tmp_path):
    build_index([zoo(tmp_path / "zoo.json", "lions")], tmp_path / "index")
    with serving(write_config(tmp_path), tmp_path / "index") as site:
        assert site.routes("cats") == ["zoo GET /lions"]
        replaced = weakref.ref(Index.open(tmp_path / "index").segment("zoo"))
        build_index([zoo(tmp_path / "zoo.json", "tigers")], tmp_path / "index")
        eventually(lambda: site.routes("cats") == ["zoo GET /tigers"])
        gc.collect()
        assert replaced() is None


def test_a_damaged_index_shows_until_it_is_mended(tmp_path, own_index):
    with serving(write_config(tmp_path), own_index) as site:
        whole = (own_index / MANIFEST).read_bytes()
        (own_index / MANIFEST).write_text("{")
        for response in (site.get("/readyz"), site.post("/v1/search", query="x")):
            assert response.status_code == 503 and "damaged" in response.text
        (own_index / MANIFEST).write_bytes(whole)
        assert site.routes("list salaries")[0] == "payroll GET /salaries"


def test_it_keeps_itself_current_and_says_when_it_cannot(tmp_path):
    source = zoo(tmp_path / "zoo.json", "lions")
    with serving(write_config(tmp_path, OFTEN), tmp_path / "index", [source]) as site:
        zoo(source, "lions", "penguins")
        eventually(lambda: site.routes("list penguins")[0] == "zoo GET /penguins" and not site.service.served.stale)

        source.write_text("{ broken")
        eventually(lambda: site.metric('specseek_api_stale{api="zoo"}') == 1)
        answer = site.post("/v1/search", query="list penguins").json()
        assert answer["results"][0]["path"] == "/penguins" and "zoo may be out of date" in answer["note"]
        assert site.get("/v1/apis").json()["apis"][0]["stale"]

        zoo(source, "lions", "penguins")
        eventually(lambda: site.metric('specseek_api_stale{api="zoo"}') == 0)
        assert "out of date" not in site.post("/v1/search", query="list penguins").text


def test_an_answer_that_contradicts_the_spec_counts_as_drift(tmp_path, cloud):
    answer = {"200": {"description": "ok", "content": {"application/json": {"schema": {"type": "string"}}}}}
    source = write_spec(
        tmp_path / "old.json", {"/applications": {"get": {"responses": answer}}}, servers=[{"url": cloud.url}]
    )
    config = write_config(tmp_path)
    with serving(config, tmp_path / "index", [source], tokens=make_tokens(config, bot="agent")) as site:
        run = site.post(
            "/v1/execute", "bot", code="return (await old.request({method: 'GET', path: '/applications'})).length"
        )
        assert run.json()["result"] >= 3
        assert site.metric('specseek_api_drift_total{api="old"}') == 1


def test_the_command_logs_json_and_ends_cleanly(index, tmp_path):
    with (tmp_path / "log").open("w+") as log:
        with serve_command("--index", index, stderr=log) as site:
            site.wait_until_ready()
            sent = site.post("/v1/search", query="salaries of my private team")
            taken = run_cli("serve", "--port", site.url.rpartition(":")[2])
        assert site.process.returncode == 0
        log.seek(0)
        _, *lines = log
    [line] = [event for event in map(json.loads, lines) if event.get("request_id") == sent.headers["X-Request-ID"]]
    assert (line["tool"], line["api"], line["status"]) == ("search", "payroll", 200) and "private" not in str(lines)
    assert taken.returncode == 2 and "--port" in taken.stderr


def test_a_log_that_nobody_reads_stops_no_request(index):
    with serve_command("--index", index, stderr=subprocess.PIPE) as site:
        assert {site.get(f"/{'x' * 200}").status_code for _ in range(400)} == {404}
    assert site.process.returncode == 0


def test_with_nothing_that_can_be_served_the_command_fails(tmp_path):
    result = run_cli("serve", tmp_path / "missing.yaml", "--port", "0")
    assert result.returncode == 2 and "missing.yaml" in result.stderr.splitlines()[-2]


def test_a_spec_that_the_config_moves_is_taken_up_at_the_next_start(tmp_path):
    for animal in ("lions", "tigers"):
        config = write_config(tmp_path, f"[apis.zoo]\nspec = '{zoo(tmp_path / f'{animal}.json', animal)}'")
        with serving(config, tmp_path / "index") as site:
            assert site.routes("cats") == [f"zoo GET /{animal}"]


def test_a_folder_in_the_config_is_its_apis_and_a_misspelt_name_is_logged(tmp_path, caplog):
    (tmp_path / "specs").mkdir()
    for animal in ("lions", "tigers"):
        zoo(tmp_path / "specs" / f"{animal}.json", animal)
    config = write_config(tmp_path, '[apis.zoo]\nspec = "specs"\n[apis.Zoo-Lions]\nwrites = "ask"')
    with serving(config, tmp_path / "index") as site:
        answer = site.post("/v1/search", query="list lions").json()
    assert answer["results"][0]["api"] == "zoo-lions" and "Not searched" not in answer["note"]
    [told] = [record.fields for record in caplog.records if record.msg == "unknown_api_in_config"]
    assert (told["api"], told["nearest"][0]) == ("Zoo-Lions", "zoo-lions")


def test_searches_use_the_previous_phrases_while_many_new_ones_are_embedded(tmp_path, own_index, monkeypatch):
    embed, release, file = phrase_index._embedded, threading.Event(), tmp_path / "phrases.toml"
    file.write_text('[payroll.operations]\n"POST /salaries" = ["the frobnicator"]')
    with serving(write_config(tmp_path), own_index) as site:
        monkeypatch.setattr(phrase_index, "_embedded", lambda *given: release.wait(20) and embed(*given))
        monkeypatch.setattr("specseek.server.served_phrases._SMALL_CHANGE_BYTES", 10)
        file.write_text('[payroll.operations]\n"GET /salaries" = ["the frobnicator", "who earns what"]')
        assert site.routes("the frobnicator")[0] == "payroll POST /salaries"
        remove_api("odd", own_index)  # a new generation of the index must not wait for the phrases either
        assert site.routes("the frobnicator")[0] == "payroll POST /salaries"
        release.set()
        eventually(lambda: site.routes("the frobnicator")[0] == "payroll GET /salaries", 20)


def test_a_mistake_in_the_phrases_is_reported_until_it_is_fixed(tmp_path, index):
    with serving(write_config(tmp_path), index) as site:
        (file := tmp_path / "phrases.toml").write_text("[payroll")
        assert "phrases.toml" in site.post("/v1/search", query="salaries").json()["error"]["reason"]
        file.unlink()
        assert site.routes("salaries")
        file.write_text("# An idle service loads a change too.")
        eventually(lambda: site.service.served.searcher.phrases.size, 20)


def test_a_new_phrase_empties_the_cache(tmp_path, index):
    with serving(write_config(tmp_path), index) as site:
        assert site.routes("the frobnicator")[0] != "payroll POST /salaries"
        (tmp_path / "phrases.toml").write_text('[payroll.operations]\n"POST /salaries" = ["the frobnicator"]')
        assert site.routes("the frobnicator")[0] == "payroll POST /salaries"
