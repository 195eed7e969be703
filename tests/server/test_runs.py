import pytest

from support.serving import eventually

SCALED = [("POST", "/applications/app-2/scale")]


def test_the_hit_rate_is_out_of_every_query_that_an_agent_made(team):
    series = 'specseek_searches_total{api="cloudsim"}'
    before = team.metric(series, "ops")
    team.post("/v1/search/batch", "ops", queries=["restart an application", "list databases"])
    team.post("/v1/execute", "ops", code="await search('list databases')")
    team.post("/v1/search/preview", "ops", query="list databases")
    assert team.metric(series, "ops") == before + 3


def test_search_then_execute_counts_as_a_hit(team, writes):
    series = 'specseek_search_hits_total{api="cloudsim"}'
    before = team.metric(series, "ops")
    assert "cloudsim POST /applications/{id}/scale" in team.routes(
        "列出所有应用，并把 backend-api 扩容到5个副本", "ops"
    )
    code = """
        const apps = await cloudsim.request({method: "GET", path: "/applications"});
        const {id} = apps.find(app => app.name === "backend-api");
        await cloudsim.request({method: "POST", path: `/applications/${id}/scale`, body: {replicas: 5}});
        return (await cloudsim.request({method: "GET", path: `/applications/${id}`})).replicas;
    """
    run = team.post("/v1/execute", "ops", code=code).json()
    assert (run["status"], run["result"], run["error"], writes()) == ("ok", 5, None, SCALED)
    after = team.metric(series, "ops")
    assert after > before
    team.post("/v1/execute", "ops", code=code)
    assert team.metric(series, "ops") == after
    assert team.metric('specseek_api_requests_total{api="cloudsim",status="2xx"}', "ops") >= 6
    assert team.metric('specseek_calls_total{api="cloudsim",tool="execute"}', "ops") >= 2


@pytest.mark.parametrize("route", ["/v1/runs", "/v1/runs/x", "/v1/approvals", "/v1/results?handle=x"])
def test_runs_need_a_token_on_loopback_too(site, route):
    assert site.get(route).status_code == 401


def test_execute_needs_a_token_on_loopback_too(site):
    assert site.post("/v1/execute", code="return 1").json()["error"]["code"] == "token_required"


def test_a_failed_script_is_an_answer(site):
    response = site.post("/v1/execute", "bot", code="\nnull.x")
    assert (response.status_code, response.json()["status"], response.json()["error"]["line"]) == (200, "error", 2)


def test_only_another_person_approves_and_only_once(site, scale, writes):
    run = site.post("/v1/execute", "bot", code=scale(3)).json()
    assert run["status"] == "pending_approval"
    approve = f"/v1/approvals/{run['approval_id']}/approve"
    assert [site.post(approve, who).status_code for who in (None, "bot")] == [401, 403]
    assert site.post(approve, "other").status_code in (403, 404)
    assert site.get(f"/v1/runs/{run['run_id']}", "other").status_code == 404
    assert run["approval_id"] in site.get("/v1/approvals", "lin").text and not writes()

    assert site.post(approve, "lin").json()["status"] == "ok"
    assert site.post(approve, "lin").status_code == 409
    assert site.get(f"/v1/runs/{run['run_id']}", "bot").json()["result"]["replicas"] == 3
    assert site.get(f"/v1/runs/{run['run_id']}/audit", "lin").json()["requests"][-1]["approver"] == "lin"
    assert writes() == SCALED


def test_nobody_approves_their_own_run(site, scale, writes):
    run = site.post("/v1/execute", "lin", code=scale(4)).json()
    assert site.post(f"/v1/approvals/{run['approval_id']}/approve", "lin").status_code == 403
    assert site.post(f"/v1/runs/{run['run_id']}/cancel", "lin").json()["status"] == "error"
    assert not writes()


def test_a_denial_reaches_the_agent(site, scale, writes):
    run = site.post("/v1/execute", "bot", code=scale(9)).json()
    site.post(f"/v1/approvals/{run['approval_id']}/deny", "lin", reason="太多了")
    assert "太多了" in site.get(f"/v1/runs/{run['run_id']}", "bot", wait=30).json()["error"]["reason"]
    assert not writes()


def test_dry_run_and_a_misspelt_one(team, scale, writes):
    assert len(team.post("/v1/execute", "ops", code=scale(2), dry_run=True).json()["plan"]) == 1
    assert team.post("/v1/execute", "ops", code=scale(2), dryRun=True).status_code == 422
    assert not writes()


def test_an_idempotency_key_as_field_or_header(team, scale, writes):
    first = team.post("/v1/execute", "ops", code=scale(2), idempotency_key="once").json()
    headers = team.headers("ops") | {"Idempotency-Key": "once"}
    assert team.http.post("/v1/execute", json={"code": scale(2)}, headers=headers).json()["run_id"] == first["run_id"]
    assert writes() == SCALED


def test_background_and_reading_on(site):
    code = "await sleep(50); return Array.from({length: 3000}, (_, n) => n)"
    run = site.post("/v1/execute", "bot", code=code, background=True).json()
    assert run["status"] == "running"
    done = eventually(lambda: site.get(f"/v1/runs/{run['run_id']}", "bot", wait=30, max_tokens=300).json())
    rest = site.get("/v1/results", "bot", handle=done["cut"][0]["handle"]).json()
    assert rest["result"][0] == len(done["result"])
    assert run["run_id"] in {listed["run_id"] for listed in site.get("/v1/runs", "bot").json()["runs"]}
