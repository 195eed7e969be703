import asyncio
import time

import httpx2
import pytest
from fastapi import FastAPI, HTTPException

from specseek.cloudsim import SPEC_PATH, create_app, running
from specseek.health import check_live
from specseek.health.fields import FieldChecker
from specseek.index import Index, build_index
from specseek.settings import Config
from specseek.settings.apis import ApiSettings
from specseek.settings.auth import KeyAuth
from specseek.settings.freshness import FreshnessSettings
from support.diffs import answering, record, ref, spec_of
from support.drift import PLANTED, drifted_cloudsim, refusing_url
from support.gitea import running_gitea

STRING, INTEGER = {"type": "string"}, {"type": "integer"}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    build_index({"cloudsim": SPEC_PATH}, folder)
    return Index.open(folder)


def live(index, base_url, api=None, **settings):
    (name,) = index.apis
    config = Config(
        apis={name: ApiSettings(base_url=base_url, writes="allow", retries=0, **api or {})},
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
