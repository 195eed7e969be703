"""The check lets pass what the API has just sent, and its own example. The policy does not."""

import asyncio

import pytest

from specseek.access import token_holder
from specseek.execute import Executor
from specseek.gateway import recent_responses
from specseek.search import Searcher
from specseek.snippets import example_request
from support.gateway import OPERATOR, answer
from support.operations import parameter, taking
from support.spec_files import document

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
STATE = {"type": "string", "enum": ["on", "off"]}
ROW = {
    "type": "object",
    "additionalProperties": False,
    "required": ["id", "name", "size"],
    "properties": {
        "id": {"type": "integer", "format": "int64"},
        "name": TEXT,
        "size": INTEGER,
        "note": TEXT,
        "state": STATE,
        "tags": {"type": "array", "items": TEXT},
        "tenant": TEXT,
    },
}
QUERY = [
    parameter("q", "query"),
    parameter("state", "query", STATE, required=False),
    parameter("limit", "query", {"type": "integer", "maximum": 10}, required=False),
]
IMPOSSIBLE = {"type": "object", "required": ["a"], "properties": {"a": {**TEXT, "not": TEXT}, "b": INTEGER}}
SPEC = document(
    {
        "/rows": {"get": {"parameters": QUERY}, "post": taking(ROW)},
        "/rows/{id}": {"parameters": [parameter("id", "path", INTEGER)], "put": taking(ROW), "patch": taking(ROW)},
        "/rpc": {"get": {}},
        "/impossible": {"post": taking(IMPOSSIBLE)},
    }
)
SENT = {"id": "r-7", "name": "a", "note": None, "state": "paused", "tags": [None], "colour": "red"}
GOOD = {"id": 1, "name": "b", "size": 1}


def told(desk, api, body, status=200, **headers):
    api.answers = [answer(status, body, **headers)]
    desk.send("GET", "/rows?q=a")
    return desk


@pytest.mark.parametrize(
    "call",
    [
        {"method": "PUT", "path": "/rows/r-7", "body": SENT | {"name": "changed", "colour": "blue"}},
        {"method": "POST", "path": "/rows", "body": GOOD | {"size": "r-7"}},
        {"method": "GET", "path": "/rows", "query": {"q": "a", "state": "paused"}},
        {"method": "GET", "path": "/rows?$skiptoken=a%2Bb&limit=500"},
        {"method": "GET", "path": "/rows", "query": {"$skiptoken": "a+b", "limit": 500}},
        {"method": "GET", "path": "/rows?q=a&from[id]=9"},
        {"method": "GET", "path": "/rows", "query": {"q": "a", "pageToken": "t0k"}},
    ],
)
def test_what_the_api_sent_can_be_sent_back(desk_for, api, call):
    desk = desk_for(SPEC)
    assert desk.error(**call).code == "invalid_request"
    page = {"rows": [SENT], "next": "/rows?%24skiptoken=a%2Bb&limit=500", "token": "t0k"}
    told(desk, api, page, link='</rows?from%5Bid%5D=9>; rel="next"')
    assert desk.send(**call).ok
    assert desk.error(**call, caller=token_holder("other", "agent")).code == "invalid_request"


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ({"method": "PUT", "path": "/rows/1", "body": SENT | {"state": "asleep"}}, "body.state"),
        ({"method": "PUT", "path": "/rows/1", "body": SENT | {"nmae": "b"}}, "nmae"),
        ({"method": "POST", "path": "/rows", "body": {"name": "a"}}, "required"),
        ({"method": "POST", "path": "/rows", "body": GOOD | {"name": None}}, "body.name"),
        ({"method": "POST", "path": "/rows", "body": GOOD | {"name": SENT}}, "body.name"),
        ({"method": "POST", "path": "/rows", "body": GOOD | {"tags": "red"}}, "body.tags"),
        ({"method": "POST", "path": "/rows", "body": GOOD | {"id": "5"}}, "body.id"),
        ({"method": "GET", "path": "/rows?q=a&colour=red"}, "no query parameter 'colour'"),
        ({"method": "GET", "path": "/rows?q=a&after=2"}, "no query parameter 'after'"),
    ],
)
def test_slips_are_still_caught(desk_for, api, call, said):
    assert said in told(desk_for(SPEC), api, {"rows": [SENT], "next": "/rows?after=1"}).error(**call).reason


def test_a_whole_url_may_page_but_not_filter_by_an_unknown_name(desk_for, api):
    desk = desk_for(SPEC)
    assert desk.send("GET", f"{api.url}/rows?q=a&cursor=x").ok
    assert desk.error("GET", f"{api.url}/rows?q=a&colour=red").code == "invalid_request"


def test_an_error_or_an_old_answer_excuses_nothing(desk_for, api, monkeypatch):
    call = {"method": "GET", "path": "/rows?q=a&state=paused"}
    assert told(desk_for(SPEC), api, SENT, 422).error(**call).code == "invalid_request"
    monkeypatch.setattr(recent_responses, "_KEPT_SECONDS", -1)
    assert told(desk_for(SPEC), api, SENT).error(**call).code == "invalid_request"


@pytest.mark.parametrize(
    ("link", "code"),
    [
        ("https://other.example/rows?q=a&page=2", "foreign_url"),
        ("/rows?q=a&_method=DELETE", "parameter_refused"),
        ("/rows?q=a&tenant=b", "parameter_pinned"),
        ("/rpc?page=2", "request_denied"),
        ("/rows/../admin?page=2", "unknown_path"),
    ],
)
def test_an_answer_lifts_no_restriction(desk_for, api, link, code):
    rule = "pin.tenant = 'a'\n[[rules]]\npath = '/rpc'\neffect = 'deny'"
    desk = told(desk_for(SPEC, rule), api, {"next": link})
    assert desk.error("GET", link).code == code


def test_a_link_that_writes_is_a_write(desk_for, api):
    assert told(desk_for(SPEC), api, {"next": "/rpc?action=delete"}).prepare("GET", "/rpc?action=delete").destructive


def test_the_example_of_a_spec_that_contradicts_itself_is_sent(desk_for):
    desk = desk_for(SPEC)
    spec = desk.index.spec("api")
    body = example_request(spec.operations[-1], spec).body
    assert desk.prepare("POST", "/impossible", body=body).waived
    assert "body.b" in desk.error("POST", "/impossible", body=body | {"b": "x"}).reason


def test_a_patch_that_borrows_the_schema_of_a_post_may_be_partial(desk_for):
    desk = desk_for(SPEC)
    assert desk.send("PATCH", "/rows/1", body={"name": "b"}).ok
    assert desk.error("PUT", "/rows/1", body={"name": "b"}).code == "invalid_request"


@pytest.mark.parametrize("is_one_run", [True, False])
def test_a_run_that_another_process_approves_carries_on(desk_for, api, is_one_run):
    desk = desk_for(SPEC, "[[rules]]\nmethod = 'PUT'\neffect = 'ask'")
    read = 'await api.request({path: "/rows?q=a"});'
    write = 'await api.request({method: "PUT", path: "/rows/r-7", body: {id: 1, name: "b", size: 1}});'
    api.answers = [answer(200, SENT)]

    async def scenario():
        searcher = Searcher(desk.index.folder, config=desk.config)
        async with Executor(searcher, desk.config) as first:
            if not is_one_run:
                await first.execute(read, OPERATOR)
            after = 'await api.request({path: "/rows?q=a&state=paused"});'
            paused = await first.execute(read + write + after if is_one_run else write, OPERATOR)
        async with Executor(searcher, desk.config) as second:
            await second.approve(paused.approval_id, OPERATOR)
            return await second.poll(paused.run_id, OPERATOR)

    assert asyncio.run(scenario()).status == "ok"
    assert [seen.method for seen in api.seen] == ["GET", "PUT"] + ["GET"] * is_one_run
