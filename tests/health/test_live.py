import asyncio
import time
from typing import Annotated

import httpx2
import pytest
from fastapi import Body, FastAPI, HTTPException
from pydantic import BaseModel

from specseek.cloudsim import SPEC_PATH, create_app, running
from specseek.health import check_live
from specseek.health.fields import FieldChecker
from specseek.index import Index, build_index
from specseek.settings import Config, Rule
from specseek.settings.apis import ApiSettings
from specseek.settings.auth import KeyAuth
from specseek.settings.freshness import FreshnessSettings
from support import prefect_data, write_spec
from support.diffs import answering, record, ref, spec_of
from support.drift import PLANTED, drifted_cloudsim, refusing_url
from support.gitea import running_gitea

STRING, INTEGER = {"type": "string"}, {"type": "integer"}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    build_index({"cloudsim": SPEC_PATH}, folder)
    return Index.open(folder)


def live(index, base_url, api=None, rules=(), **settings):
    (name,) = index.apis
    config = Config(
        apis={name: ApiSettings(base_url=base_url, writes="allow", retries=0, **api or {})},
        rules=tuple(rules),
        freshness=FreshnessSettings(**{"live_requests_per_second": 1000} | settings),
    )
    return asyncio.run(check_live(index, name, config))


def test_clean_cloudsim_has_no_drift_and_gets_only_reads(index):
    app = create_app()
    with running(app) as url:
        found = live(index, url)
    assert (found.drift, found.unreached) == ([], [])
    assert len(found.checked) == sum(method == "GET" for method, _ in index.routes("cloudsim"))
    assert {request.method for request in app.state.requests} == {"GET"}


def test_all_planted_drift_is_found_and_nothing_else(index):
    with running(drifted_cloudsim()) as url:
        assert {(each.kind, each.place) for each in live(index, url).drift} == PLANTED


def test_it_keeps_to_its_rate_and_its_number_of_requests(index):
    app, started = create_app(), time.monotonic()
    with running(app) as url:
        found = live(index, url, live_requests_per_second=10, live_max_requests=4)
    assert time.monotonic() - started >= 0.3  # a least time, which no slow machine can miss
    assert len(app.state.requests) == found.requests == 4
    assert "live_max_requests" in found.unreached[-1].reason


def test_an_api_that_is_down_is_not_reached_and_has_not_drifted(index):
    with refusing_url() as url:
        found = live(index, url)
    assert (found.checked, found.drift) == ([], [])
    assert found.requests <= 3
    assert len(found.unreached) > 10


def test_what_cannot_be_checked_is_named_with_its_cause():
    app, logged_out = FastAPI(), []
    absent = {404: {"description": "None"}}
    app.get("/logout")(lambda: logged_out.append(True))
    app.get("/users")(lambda: {"total": 1, "data": [{"id": 7, "login": "ann"}]})
    app.get("/keys/{key}")(lambda key: key)

    @app.get("/secrets")
    def list_secrets():
        raise HTTPException(403)

    @app.get("/users/{user_id}", responses=absent)
    def get_user(user_id: int):
        if user_id != 7:
            raise HTTPException(404, "No such user")

    @app.get("/users/{user_id}/avatar", responses=absent)
    def get_avatar(user_id: int):
        get_user(user_id)
        raise HTTPException(404)

    with running(app) as url:
        build_index({"people": f"{url}/openapi.json"})
        found = live(Index.open(), url)
        pinned = live(Index.open(), url, {"pin": {"key": "k1"}})
    reasons = {each.operation: each.reason for each in found.unreached}
    assert (found.checked, found.drift, logged_out) == (["GET /users", "GET /users/{user_id}"], [], [])
    assert "changes something" in reasons["GET /logout"]
    assert "403" in reasons["GET /secrets"]
    assert "{key}" in reasons["GET /keys/{key}"]
    assert "404" in reasons["GET /users/{user_id}/avatar"]
    assert "GET /keys/{key}" in pinned.checked


def live_app(app, *rules, **settings):
    with running(app) as url:
        build_index({"app": f"{url}/openapi.json"})
        return live(Index.open(), url, rules=rules, **settings)


def reading(path):
    return Rule(effect="read", method="POST", path=path)


def listing_by_post(calls):
    """Flows, and the jobs that belong to them, are listed only by POST."""
    app = FastAPI()
    app.middleware("http")(lambda request, send: calls.append(f"{request.method} {request.url.path}") or send(request))
    app.post("/flows/filter")(lambda: [{"id": "f1", "name": "etl"}, {"id": "f2", "name": "sync"}])
    app.post("/jobs/filter")(lambda: {"results": [{"id": "j1", "name": "nightly", "flow_id": "f2"}]})
    app.post("/flows/{id}/delete", summary="Delete a flow")(lambda id: None)
    app.post("/flows", status_code=201, summary="Flows")(lambda: None)
    app.post("/jobs/{id}")(lambda id: None)
    app.get("/flows/{id}")(lambda id: {})
    app.get("/flows/name/{name}")(lambda name: {})
    app.get("/jobs/name/{flow_name}/{job_name}")(lambda flow_name, job_name: {})
    return app


def test_posts_that_a_rule_marks_as_reads_are_called_and_give_ids():
    found = live_app(listing_by_post(calls := []), reading("*/filter"))
    assert (found.unreached, found.drift) == ([], [])
    assert {call for call in calls if "openapi" not in call} == {
        "POST /flows/filter",
        "POST /jobs/filter",
        "GET /flows/f1",
        "GET /flows/name/etl",
        "GET /jobs/name/sync/nightly",
    }


def test_no_other_post_is_called_even_where_writes_are_allowed_and_the_missing_rule_is_named():
    found = live_app(listing_by_post(calls := []), Rule(effect="allow", method="POST"))
    assert not any(call.startswith("POST") for call in calls)
    assert "POST /flows/filter" in {each.operation: each.reason for each in found.unreached}["GET /flows/{id}"]


def test_a_broad_rule_does_not_make_it_call_what_seems_to_write_and_an_exact_one_does():
    found = live_app(listing_by_post(calls := []), reading("/flows*"))
    assert [call for call in calls if call.startswith("POST")] == ["POST /flows/filter"]
    assert {"POST /flows", "POST /flows/{id}/delete"} < {each.operation for each in found.unreached}
    assert "POST /flows" in live_app(listing_by_post([]), reading("/flows")).checked


def test_a_read_that_a_rule_denies_is_not_called():
    found = live_app(listing_by_post(calls := []), reading("*/filter"), Rule(effect="deny", path="/jobs/*"))
    assert "POST /flows/filter" in found.checked
    assert not any("/jobs" in call for call in calls)


def test_a_body_has_only_what_is_required_with_real_ids_unless_the_server_wants_more():
    class Page(BaseModel):
        size: int | None = None

    app, bodies = FastAPI(), []
    app.get("/task_runs")(lambda: [{"id": "t1"}])
    app.get("/flow_runs")(lambda: [{"id": "r1"}])

    @app.post("/logs/filter")
    def filter_logs(flow_run_ids: Annotated[list[str], Body()], level: Annotated[str | None, Body()] = None):
        bodies.append((flow_run_ids, level))

    @app.post("/users/page")
    def list_users(page: Page):
        if page.size is None:
            raise HTTPException(500)

    found = live_app(app, reading(("/logs/filter", "/users/page")))
    assert (bodies, found.unreached, found.drift) == ([(["r1"], None)], [], [])


def test_a_marked_post_drifts_like_a_get(tmp_path):
    app = FastAPI()
    app.post("/notes/filter")(lambda: [{"id": None}])
    app.get("/tags/filter")(list)
    read = {"post": answering({"type": "array", "items": record(id=STRING)})}
    build_index(
        {"app": write_spec(tmp_path / "app.json", {f"/{name}/filter": read for name in ("notes", "tags", "gone")})}
    )
    with running(app) as url:
        found = live(Index.open(), url, rules=[reading("*/filter")])
    assert [(each.kind, *each.operations) for each in found.drift] == [
        ("vanished-route", "POST /gone/filter"),
        ("vanished-route", "POST /tags/filter"),
        ("null-field", "POST /notes/filter"),
    ]


def test_paths_in_a_routers_own_syntax_get_ids_too(tmp_path):
    paths = {"/flows/filter": {"post": {}}, "/flows/:id": {"get": {}}, "/flows/name/{name:[a-z]+}": {"get": {}}}
    build_index({"app": write_spec(tmp_path / "app.json", paths)})
    with running(listing_by_post(calls := [])) as url:
        live(Index.open(), url, rules=[reading("*/filter")])
    assert calls == ["POST /flows/filter", "GET /flows/f1", "GET /flows/name/etl"]


def test_an_id_that_is_refused_where_a_key_is_wanted_is_no_vanished_route():
    app = FastAPI()
    app.get("/notes")(lambda: [{"id": "n1", "key": None}])
    app.get("/notes/{id}")(lambda id: {})

    @app.get("/notes/{key}/latest")
    def get_latest(key):
        raise HTTPException(404)

    found = live_app(app)
    assert (found.drift, [each.operation for each in found.unreached]) == ([], ["GET /notes/{key}/latest"])


ANN = {"id": 7, "name": "Ann"}
BY_ID = ["/users/{id}", "/users/{id}/posts", "/members/{member_id}", "/teams/{id}/posts", "/orders/{id}"]


def calls_after_a_singleton(tmp_path, path, body, schemas=None):
    """Only orders exist. A 404 for an id from a singleton must not count as drift."""
    app, calls = FastAPI(), []
    app.middleware("http")(lambda request, send: calls.append(request.url.path) or send(request))
    app.get(path)(lambda: body)
    app.get("/orders/{id}")(lambda id: {})
    paths = {
        each: {"get": answering(ref((schemas or {}).get(each, f"S{at}")))} for at, each in enumerate([path, *BY_ID])
    }
    names = [*(schemas or {}).values(), *(f"S{at}" for at in range(len(paths)))]
    build_index({"app": write_spec(tmp_path / "app.json", paths, components={"schemas": {name: {} for name in names}})})
    with running(app) as url:
        assert live(Index.open(), url).drift == []
    return {call for call in calls if call.split("/")[2:3] in (["7"], ["3"])}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/me", ANN),
        ("/v1/auth/whoami", {"user": ANN, "scopes": ["read"]}),
        ("/users/@me", {"data": ANN, "meta": {"id": 3}}),
        ("/user", {"result": ANN, "errors": []}),
        ("/getCurrentUser", {"code": 3, "data": {"userId": 7, "roles": ["admin"]}}),
    ],
)
def test_the_callers_id_is_used_for_users_and_for_nothing_else(tmp_path, path, body):
    assert calls_after_a_singleton(tmp_path, path, body) == {"/users/7", "/users/7/posts"}


@pytest.mark.parametrize(
    ("path", "body", "schemas", "expected"),
    [
        ("/me", ANN, {"/me": "Person", "/members/{member_id}": "Person"}, {"/members/7"}),
        ("/me", ANN, dict.fromkeys(["/me", *BY_ID], "Envelope"), {"/users/7", "/users/7/posts"}),
        ("/orders", {"username": "ann", "items": [{"id": 3}]}, {}, {"/orders/3"}),
        ("/teams/current", {"id": 3}, {}, {"/teams/3/posts"}),
        ("/session", {"id": 7, "team_id": 3}, {}, {"/teams/3/posts"}),
        ("/me", {"login": "ann", "teams": [{"id": 3}]}, {}, {"/teams/3/posts"}),
    ],
)
def test_a_singletons_kind_comes_from_its_schema_its_path_or_a_fields_name(tmp_path, path, body, schemas, expected):
    assert calls_after_a_singleton(tmp_path, path, body, schemas) == expected


def test_a_fingerprint_names_one_drift_whatever_else_the_run_finds(tmp_path):
    def drift(api, *served):
        app = FastAPI()
        for path in served:
            app.get(path)(lambda: {"id": None})
        paths = {path: {"get": answering(ref("Note") if "note" in path else record(id=STRING))} for path in served}
        spec = write_spec(tmp_path / "app.json", paths, components={"schemas": {"Note": record(id=STRING)}})
        build_index({api: spec}, tmp_path / api)
        with running(app) as url:
            return {each.fingerprint for each in live(Index.open(tmp_path / api), url).drift}

    known = drift("app", "/note", "/user")
    assert len(known) == 2
    assert drift("app", "/note", "/user", "/last-note") == known
    assert len(drift("app", "/note", "/user", "/team") - known) == 1
    assert drift("other", "/note", "/user").isdisjoint(known)


def test_the_real_prefect(prefect):
    prefect_data.fill(prefect)
    build_index({"prefect": prefect.spec})
    found = live(Index.open(), prefect.base_url, rules=prefect_data.RULES)
    reads = [*found.checked, *(each.operation for each in found.unreached)]
    for method in ("GET", "POST"):
        checked, every = (sum(route.startswith(method) for route in routes) for routes in (found.checked, reads))
        assert checked >= 0.8 * every > 30
    assert "GET /deployments/name/{flow_name}/{deployment_name}" in found.checked
    assert "vanished-route" not in {each.kind for each in found.drift}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"id": 1, "owner": "ann", "labels": {"any": "x"}, "extra": {"free": 1}}, []),
        ({"id": 1.5}, [("retyped-field", "body.id")]),
        ({"id": None}, [("null-field", "body.id")]),
        ({"id": 1, "state": "lost"}, [("invalid-value", "body.state")]),
        ({"id": 1, "labels": {"private-key": 1}}, [("retyped-field", "body.labels.*")]),
        ({"id": 1, "owner": 5}, [("retyped-field", "body.owner")]),
        ({"id": 1, "owner": {}}, [("missing-field", "schema User.login")]),
        ({"id": 1, "owner": {"login": "a", "age": 3}}, [("undocumented-field", "schema User.age")]),
        ([], [("retyped-field", "body")]),
    ],
)
def test_fields(value, expected):
    fields = {"id": INTEGER, "state": {"enum": ["open"]}, "owner": {"anyOf": [STRING, ref("User")]}}
    fields |= {"labels": {"additionalProperties": STRING}, "extra": {"type": "object"}}
    thing = record(["id", "password"], password=STRING | {"writeOnly": True}, **fields)
    spec = spec_of({"/a": {"get": answering(thing)}}, {"User": record(["login"], login=STRING)})
    found = FieldChecker(spec.schemas).mismatches(spec.operations[0].success.contents[0].schema, value, "body")
    assert [(each.kind, each.place) for each in found] == expected


def test_the_real_gitea(monkeypatch):
    with running_gitea() as gitea:
        monkeypatch.setenv("GITEA_TOKEN", gitea.token)
        with httpx2.Client(base_url=gitea.base_url, headers={"Authorization": f"token {gitea.token}"}) as client:
            client.post("/user/repos", json={"name": "notes", "auto_init": True}).raise_for_status()
            client.post(f"/repos/{gitea.user}/notes/issues", json={"title": "One"}).raise_for_status()
        build_index({"gitea": gitea.spec_url})
        found = live(
            Index.open(), gitea.base_url, {"auth": KeyAuth(header="Authorization", prefix="token ", env="GITEA_TOKEN")}
        )
    assert {"GET /repos/{owner}/{repo}/issues/{index}", "GET /users/{username}/repos"} < set(found.checked)
    assert len(found.checked) > 100
    assert ("null-field", "schema Issue.milestone") in {(each.kind, each.place) for each in found.drift}
    assert gitea.token not in repr(found)
