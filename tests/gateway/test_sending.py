import asyncio
import gzip
import socket
import time
from email.utils import formatdate

import httpx2
import msgspec
import pytest

from specseek.access import local_operator
from specseek.errors import BusyError
from specseek.gateway import SentError
from specseek.store import rates
from support.gateway import OPERATOR, answer


@pytest.mark.parametrize(
    ("given", "body"),
    [
        (answer(204, b""), None),
        (answer(200, {"id": 2**63 + 1, "n": -(10**30)}), {"id": 2**63 + 1, "n": -(10**30)}),
        (answer(404, b'\xef\xbb\xbf{"a":1}', content_type="application/problem+json"), {"a": 1}),
        (answer(200, b'{"a":1}', content_type="text/html"), {"a": 1}),
        (answer(200, b"123", content_type="text/plain"), "123"),
        (answer(200, "你好".encode("gbk"), content_type="text/plain; charset=GBK"), "你好"),
        (answer(200, b"<a/>", content_type="application/atom+xml"), "<a/>"),
        (
            answer(200, rb'["\ud83d\ude00 \ud83d", "\\ud83d"]', content_type="application/json"),
            ["😀 \ufffd", "\\ud83d"],
        ),
        (answer(200, b"a,b", content_type="application/csv"), "a,b"),
        (answer(200, b"{broken", content_type="application/json"), "{broken"),
        (answer(200, gzip.compress(b"[1]"), content_type="application/json", content_encoding="gzip"), [1]),
        (answer(200, b"PK", content_type="a/b;charset=latin1"), {"$bytes": "UEs=", "type": "a/b;charset=latin1"}),
        (answer(200, b"\0"), {"$bytes": "AA==", "type": "application/octet-stream"}),
        (answer(200, b"PK", content_type="application/zip"), {"$bytes": "UEs=", "type": "application/zip"}),
        (answer(200, b"\xff\xfe", content_type="text/plain"), {"$bytes": "//4=", "type": "text/plain"}),
    ],
)
def test_answers(shop, api, given, body):
    api.answers = [given]
    reply = shop.send("GET", "/items")
    assert (reply.status, reply.body) == (given[0], body)
    assert msgspec.json.decode(msgspec.json.encode(reply), type=type(reply)) == reply


@pytest.mark.parametrize(
    ("content", "media_type", "body"),
    [
        ('{"a":"朱镕基 €𠮷"}'.encode("gb18030"), "application/json;charset=gb2312", {"a": "朱镕基 €𠮷"}),
        ("镕".encode("gbk") + b"\x80", 'text/csv; charset="GBK"', "镕€"),
        ("镕".encode("gbk"), "text/plain; charset=cp936", "镕"),
        ("①".encode("cp932"), "text/plain; charset=Shift_JIS", "①"),
        ('["😀"]'.encode(), "application/json; charset=utf8mb4", ["😀"]),
        ("😀".encode(), "text/plain; charset=utf8mb4", "😀"),
        ('["Zoë"]'.encode(), "application/json; charset=ISO-8859-1", ["Zoë"]),
        ('["张三"]'.encode(), "application/json; charset=gbk", ["张三"]),
        (' ["Zoë"]'.encode(), "text/html;charset=ISO-8859-1", ["Zoë"]),
        ('["Zoë"]'.encode(), "text/javascript;charset=ISO-8859-1", '["Zoë"]'),
        (b'["Zo\xeb \x93\x81"]', "application/json; charset=ISO-8859-1", ["Zoë “\x81"]),
        (b"Zo\xeb", "text/plain; charset=us-ascii", "Zoë"),
        (b"[1]", "application/json; charset=utf-16", [1]),
        ("[1]".encode("utf-16-le"), "application/json; charset=utf-16", [1]),
        ('["é"]'.encode("utf-16"), "application/json", ["é"]),
        (b"OK", "application/json", "OK"),
        (b"[INFO] started", "text/plain", "[INFO] started"),
        (b"\n", "application/json", None),
    ],
)
def test_an_answer_is_read_in_its_real_encoding(shop, api, content, media_type, body):
    api.answers = [answer(200, content, content_type=media_type)]
    reply = shop.send("GET", "/items")
    assert (reply.body, reply.malformed) == (body, False)


@pytest.mark.parametrize(
    ("content", "media_type"),
    [
        (b'[{"id":1},{"id"', "application/json"),
        (b'[{"id":1},{"id"', "text/plain"),
        (b'{"a":NaN}', "application/json"),
        (b'{"a":1e999}', "application/json"),
        (b'{"a":1}\n{"a":2}', "application/json"),
        (b"<html>Sign in</html>", "application/json"),
        ('{"a":"张"}'.encode("gbk"), "application/json"),
        ('{"a":"张'.encode()[:-1], "application/json"),
    ],
)
def test_what_was_meant_as_json_and_is_none_is_marked(shop, api, content, media_type):
    api.answers = [answer(200, content, content_type=media_type)]
    assert shop.send("GET", "/items/1").malformed


def test_headers_come_back_but_cookies_go_nowhere(shop, api):
    api.answers = [answer(200, [], x_total_count="3", set_cookie="session=ann")]
    headers = shop.send("GET", "/items", local_operator("ann")).headers
    shop.send("GET", "/items", local_operator("bob"))
    assert headers["x-total-count"] == "3"
    assert "set-cookie" not in headers
    assert "cookie" not in api.seen[1].headers
    assert len(api.ports) == 1, "the connection is kept alive"


def test_an_answer_that_contradicts_the_spec_is_passed_on_as_drift(shop, api):
    api.answers = [answer(200, {"id": 1, "name": "a"}), answer(200, {"id": "u-1"}), answer(202, {}), answer(404, {})]
    clean, retyped, undocumented, missing = (shop.send("GET", "/items/1") for _ in range(4))
    assert clean.drift == missing.drift == ()
    assert retyped.body == {"id": "u-1"}
    assert set(retyped.drift) == {"body/id breaks `type`", "body breaks `required`"}
    assert undocumented.drift == ("the status 202 is not in the spec",)


def test_the_size_limit_counts_what_is_unpacked(shop, api):
    api.answers = [answer(200, gzip.compress(bytes(30 << 20), 1), content_encoding="gzip")]
    error = shop.error("GET", "/items")
    assert (type(error), error.code, error.status, len(api.seen)) == (SentError, "response_too_large", 200, 1)


@pytest.fixture
def waits(monkeypatch):
    waits, sleep = [], asyncio.sleep
    fake = type("asyncio", (), vars(asyncio) | {"sleep": lambda seconds: waits.append(seconds) or sleep(0)})
    monkeypatch.setattr("specseek.gateway.transport.asyncio", fake)
    return waits


def test_a_read_is_retried_with_backoff_and_then_given_up(shop, api, waits):
    api.answers = [answer(503)] * 4
    assert shop.send("GET", "/items").status == 503
    assert len(api.seen) == 3
    assert 0 < waits[0] < waits[1]


def test_retry_after_is_kept_to_unless_it_is_long(shop, api, waits):
    api.answers = [answer(429, retry_after="3"), answer(503, retry_after=formatdate(time.time() + 9, usegmt=True))]
    assert shop.send("GET", "/items").ok
    assert waits[0] == 3
    assert 1 < waits[1] <= 9
    api.answers = [answer(429, retry_after="3600")]
    assert shop.send("GET", "/items").headers["retry-after"] == "3600"
    assert len(waits) == 2


@pytest.mark.parametrize(("method", "path"), [("DELETE", "/items/1"), ("GET", "/users/ann/ban")])
def test_a_write_is_never_retried(shop, api, method, path):
    api.answers = [answer(503, retry_after="0")]
    assert shop.send(method, path).status == 503
    assert len(api.seen) == 1


def test_errors_tell_unsent_from_unanswered(shop_with, shop_index, open_desk, api, waits):
    async def late(seen):
        await asyncio.sleep(1.5)
        return answer()

    api.answers = [late]
    error = shop_with('writes = "allow"\ntimeout_seconds = 1').error("POST", "/items/search")
    assert (type(error), error.code, error.status) == (SentError, "api_timeout", None)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        desk = open_desk(shop_index, "shop", f'apis.shop.base_url = "http://127.0.0.1:{closed.getsockname()[1]}"')
        error = desk.error("GET", "/items")
    assert (isinstance(error, SentError), error.code, len(waits)) == (False, "api_unreachable", 2)


def test_a_dropped_connection_repeats_a_read_and_not_a_write(shop_with, waits):
    sent = []

    def drop(request):
        sent.append(request.method)
        raise httpx2.ReadError("gone")

    shop = shop_with('writes = "allow"', transport=httpx2.MockTransport(drop))
    assert isinstance(shop.error("POST", "/items/search"), SentError)
    assert shop.error("GET", "/items").code == "api_disconnected"
    assert sent == ["POST", "GET", "GET", "GET"]


def test_redirects_are_followed_within_the_origin_only(shop_with, api, elsewhere, monkeypatch):
    monkeypatch.setenv("KEY", "k-123456789")
    shop = shop_with('auth = { query = "key", env = "KEY" }')
    away = f"{elsewhere.url}/x?key=k-123456789"
    api.answers = [answer(301, location="/v1/items/2?key=k-123456789"), answer(302, location=away)]
    reply = shop.send("GET", "/items/1")
    assert [(seen.path, seen.query) for seen in api.seen] == [(f"/v1/items/{n}", "key=k-123456789") for n in (1, 2)]
    assert (reply.status, reply.headers["location"]) == (302, f"{elsewhere.url}/x?key=[redacted-credential]")
    assert "leaves the API's own origin" in reply.note
    assert not elsewhere.seen


def test_a_redirect_gets_no_further_than_the_rules_and_ends(shop_with, api):
    shop = shop_with()
    api.answers = [answer(302, location="/v1/users/ann/ban")]
    assert "is a write" in shop.send("GET", "/items").note
    api.answers = [answer(302, location="/v1/rpc?action=delete")]
    assert "is destructive" in shop.send("GET", "/items").note
    api.answers = [answer(302, location="/v1/items")] * 20
    assert "more than 5" in shop.send("GET", "/items").note
    assert len(api.seen) == 8


def test_a_redirect_never_repeats_a_write(shop, api):
    api.answers = [answer(307, location="/v1/items/search"), answer(303, location="/v1/items/1")]
    assert shop.send("POST", "/items", body={"name": "a"}).status == 307
    assert shop.send("POST", "/items", body={"name": "a"}).ok
    assert [(seen.method, bool(seen.body)) for seen in api.seen] == [("POST", True), ("POST", True), ("GET", False)]
    api.answers = [answer(303, location="/v1/items/1"), answer(404)]
    assert "may have taken effect" in shop.send("POST", "/items", body={"name": "a"}).note


def test_each_caller_has_a_rate_limit_of_their_own(shop_with, api, monkeypatch):
    clock = type("time", (), {"time": lambda: 6015})
    monkeypatch.setattr(rates, "time", clock)
    shop = shop_with("requests_per_minute = 2")
    for _ in range(2):
        shop.send("GET", "/items")
    error = shop.error("GET", "/items")
    assert (type(error), error.code, error.retry_after, len(api.seen)) == (BusyError, "rate_limited", 45, 2)
    assert shop.send("GET", "/items", local_operator("other")).ok
    clock.time = lambda: 6060
    assert shop.send("GET", "/items", OPERATOR).ok
