"""No test here connects to the address that it names: each gateway has a transport that only takes notes."""

import json

import httpx2
import pytest

from specseek.index import Index, build_index
from support import write_spec
from support.gateway import answer

READ = {"get": {"summary": "List", "responses": {"200": {"description": "ok"}}}}
PRIVATE = [
    *("127.0.0.1:1", "localhost", "a.localhost", "10.0.0.1", "192.168.1.1", "169.254.0.1", "100.64.0.1", "0.0.0.0"),
    *("2130706433", "0x7f.1", "[::1]", "[fe80::1]", "[fd00::1]", "[::ffff:10.0.0.1]", "[64:ff9b::a00:1]"),
]
PUBLIC = "93.184.216.34"


@pytest.fixture
def noted(open_desk, home):
    """Opens a desk whose requests end up in `noted.requests`."""

    def desk(toml="", addresses=(PUBLIC,)):
        async def resolver(host):
            return list(addresses)

        transport = httpx2.MockTransport(lambda request: desk.requests.append(request) or httpx2.Response(200))
        return open_desk(Index.open(), "a", toml, transport=transport, resolver=resolver)

    desk.requests = []
    return desk


def index_from_url(api, servers, paths=None, **options):
    spec = {"openapi": "3.0.3", "info": {"title": "a", "version": "1"}, "paths": paths or {"/x": READ}}
    api.answers = [answer(200, spec | {"servers": [{"url": url} for url in servers]})]
    assert not build_index({"a": f"{api.url}/docs/openapi.json"}, **options).failed


def test_a_fetched_spec_may_not_name_a_private_address(api, noted):
    paths = {f"/{at}": {"servers": [{"url": f"http://{host}"}], **READ} for at, host in enumerate(PRIVATE)}
    index_from_url(api, [], paths)
    desk = noted()
    assert [desk.error("GET", path).code for path in paths] == ["private_address"] * len(PRIVATE)
    assert not noted.requests
    assert noted('apis.a.base_url = "http://10.0.0.1"').send("GET", "/0").ok


def test_a_name_is_checked_and_the_checked_address_is_used(api, noted):
    index_from_url(api, ["https://api.example/v1"])
    assert noted(addresses=[PUBLIC, "10.0.0.1"]).error("GET", "/x").code == "private_address"
    assert not noted.requests
    noted().send("GET", "/x")
    (request,) = noted.requests
    assert str(request.url) == f"https://{PUBLIC}/v1/x"
    assert request.headers["host"] == request.extensions["sni_hostname"] == "api.example"


@pytest.mark.parametrize(("servers", "base"), [([], ""), (["/api"], "/api"), (["https://b.example", "v2"], "/docs/v2")])
def test_a_fetched_spec_may_name_where_it_came_from(api, noted, servers, base):
    index_from_url(api, servers)
    assert noted().prepare("GET", "/x").url == f"{api.url}{base}/x"


def test_a_changed_origin_waits_for_the_operator(api, noted):
    index_from_url(api, ["https://old.example/v1"])
    index_from_url(api, ["https://new.example/v1"])
    assert noted().error("GET", "/x").code == "origin_changed"
    index_from_url(api, ["https://new.example/v1", "https://old.example/v2"])
    assert noted().prepare("GET", "/x").url == "https://old.example/v2/x"
    index_from_url(api, ["https://new.example/v1"], accept_origins=True)
    assert noted().prepare("GET", "/x").url == "https://new.example/v1/x"


def test_a_local_file_is_the_users_word(tmp_path, noted):
    server = {
        "url": "http://{host}:{port}/v1",
        "variables": {"host": {"default": "10.0.0.1"}, "port": {"default": "81"}},
    }
    paths = {
        "/root": READ,
        "/path": {"servers": [{"url": "https://path.example"}], **READ},
        "/own": {"get": READ["get"] | {"servers": [{"url": "http://own.example"}, {"url": "https://own.example"}]}},
        "/none": {"servers": [{"url": "/relative"}], **READ},
    }
    build_index({"a": write_spec(tmp_path / "a.json", paths, servers=[server])})
    desk = noted()
    urls = [desk.prepare("GET", path).url for path in ("/root", "/path", "/own")]
    assert urls == ["http://10.0.0.1:81/v1/root", "https://path.example/path", "https://own.example/own"]
    assert "base_url" in desk.error("GET", "/none").action
    assert (
        noted('apis.a.base_url = "https://mine.example/b/"').prepare("GET", "/own").url == "https://mine.example/b/own"
    )


def test_swaggers_host_and_base_path(tmp_path, noted):
    spec = {"swagger": "2.0", "info": {"title": "a", "version": "1"}, "paths": {"/x": READ}}
    (tmp_path / "a.json").write_text(json.dumps(spec | {"host": "s.example", "basePath": "/v2", "schemes": ["https"]}))
    build_index({"a": tmp_path / "a.json"})
    assert noted().prepare("GET", "/v2/x").url == "https://s.example/v2/x"
