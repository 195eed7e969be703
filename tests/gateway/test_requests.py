import base64
import email.policy
import json
from urllib.parse import unquote

import pytest

BINARY = bytes(range(256))


def as_bytes(data, **more):
    return {"$bytes": base64.b64encode(data).decode(), **more}


@pytest.mark.parametrize(
    ("call", "sent"),
    [
        ({"query": {"limit": "5", "q": None}}, "limit=5"),
        ({"query": {"q": 5}}, "q=5"),
        ({"query": {"ids": [1, 2]}}, "ids=1,2"),
        ({"query": {"ids": "1,2"}}, "ids=1,2"),
        ({"query": {"ids": 2**64}}, f"ids={2**64}"),
        ({"query": {"tags": ["a", "b"]}}, "tags[]=a&tags[]=b"),
        ({"query": {"page": {"size": 3}}}, "page[size]=3"),
        ({"query": {"filter": {"min": 1, "in": {"a": [True]}}}}, "filter[min]=1&filter[in][a][0]=true"),
        ({"query": {"where": {"a": 1}}}, 'where={"a":1}'),
        ({"query": "?limit=5&filter[min]=1"}, "limit=5&filter[min]=1"),
        ({"params": {"limit": 5}}, "limit=5"),
        ({"path": "/items?q=中 文&ids=1,2", "query": {"limit": 1}}, "q=中 文&ids=1,2&limit=1"),
        ({"path": '/items?where={"a":1}'}, 'where={"a":1}'),
        ({"path": "/items?limit=1", "query": {"limit": 2}}, "limit=2"),
    ],
)
def test_queries(shop, api, call, sent):
    shop.send("GET", **{"path": "/items", **call})
    assert unquote(api.seen[0].query) == sent


def test_headers_and_cookies(shop, api):
    shop.send("GET", "/items", headers={"x-trace": [1, 2], "If-Match": "a", "Cookie": "theme=dark"})
    shop.send("GET", "/items", cookies={"theme": "a;b"})
    first, second = (seen.headers for seen in api.seen)
    assert (first["x-trace"], first["if-match"], first["cookie"]) == ("1,2", "a", "theme=dark")
    assert (second["cookie"], second["accept"]) == ("theme=a%3Bb", "application/json")


@pytest.mark.parametrize(
    ("method", "path", "body", "media_type", "sent"),
    [
        ("POST", "/items", {"name": "茶", "price": None}, "application/json", '{"name":"茶","price":null}'),
        ("POST", "/items", {"name": "", "price": 2**70 + 1}, "application/json", f'{{"name":"","price":{2**70 + 1}}}'),
        ("POST", "/items", '{"name": "a"}', "application/json", '{"name":"a"}'),
        ("POST", "/items", {"name": "a", "image": as_bytes(b"hi")}, "application/json", '{"name":"a","image":"aGk="}'),
        ("POST", "/items/1/stock", 0, "application/json", "0"),
        ("POST", "/items/1/stock", None, "application/json", "null"),
        ("PATCH", "/items/1", [{"op": "test"}], "application/json-patch+json", '[{"op":"test"}]'),
        ("PATCH", "/items/1", {"name": None}, "application/merge-patch+json", '{"name":null}'),
        ("PUT", "/users/old", {"name": "new"}, "application/json", '{"name":"new"}'),
        ("PUT", "/files/a", as_bytes(BINARY), "application/octet-stream", BINARY),
        ("PUT", "/files/a", "你好", "text/plain", "你好"),
    ],
)
def test_bodies(shop, api, method, path, body, media_type, sent):
    shop.send(method, path, body=body)
    assert api.seen[0].path == "/v1" + path
    assert api.seen[0].headers["content-type"].partition(";")[0] == media_type
    assert api.seen[0].body == (sent if isinstance(sent, bytes) else sent.encode())


def test_a_form_nests_where_the_spec_says_and_repeats_elsewhere(shop, api):
    body = {"amount": "5", "note": None, "media": ["a", "b"], "options": {"x": 1}, "metadata": {"k": 1}}
    shop.send("POST", "/charges", body=body | {"lines": [{"count": 2}]}, headers={"Content-Type": "application/json"})
    shop.send("POST", "/charges", body="amount=5&lines[0][count]=2")
    assert api.seen[0].headers["content-type"] == "application/x-www-form-urlencoded"
    assert [unquote(seen.body.decode()) for seen in api.seen] == [
        'amount=5&note=&media=a&media=b&options={"x":1}&metadata[k]=1&lines[0][count]=2',
        "amount=5&lines[0][count]=2",
    ]


def test_multipart(shop, api):
    body = {
        "photo": {"filename": "猫.png", "content": as_bytes(BINARY)},
        "more": ["text", as_bytes(b"\xff", filename="b", type="image/gif")],
        "rank": 3,
        "meta": {"content": "x"},
    }
    shop.send("POST", "/items/1/photos", body=body)
    head = f"Content-Type: {api.seen[0].headers['content-type']}\r\n\r\n".encode()
    parts = email.message_from_bytes(head + api.seen[0].body, policy=email.policy.HTTP).iter_parts()
    assert [(part.get_filename(), part["content-type"], part.get_payload(decode=True)) for part in parts] == [
        ("猫.png", "image/png", BINARY),
        ("more", "application/octet-stream", b"text"),
        ("b", "image/gif", b"\xff"),
        (None, None, b"3"),
        (None, "application/json", b'{"content":"x"}'),
    ]
    assert "256 bytes" in json.dumps(shop.prepare("POST", "/items/1/photos", body=body).shown)


def test_a_fingerprint_follows_the_content_alone(shop, shop_with):
    def of(desk, path="/items/1/photos", photo="a", **more):
        return desk.prepare("POST", path, body={"photo": photo}, **more).fingerprint

    assert of(shop) == of(shop_with())
    assert len({of(shop), of(shop, "/items/2/photos"), of(shop, photo="b"), of(shop, headers={"a": "b"})}) == 4


@pytest.mark.parametrize(
    ("method", "path", "call", "said"),
    [
        ("GET", "/items", {"query": {"limt": 5}}, "no query parameter 'limt' (nearest: limit)"),
        ("GET", "/items?limit=500", {}, "query parameter limit: 500 is greater"),
        ("GET", "/items?filter[min]=x", {}, "filter.min"),
        ("GET", "/items", {"query": {"ids": [1, "x"]}}, "ids.1"),
        ("GET", "/items", {"headers": {"X-Trace": "1,x"}}, "header parameter X-Trace"),
        ("GET", "/items", {"body": {"a": 1}}, "takes no body"),
        ("GET", "/items/undefined", {}, "path parameter id"),
        ("POST", "/items", {}, '"name" is a required'),
        ("POST", "/items", {"body": {"name": "a", "price": "5"}}, "body.price"),
        ("POST", "/items", {"body": "a", "headers": {"content-type": "text/csv"}}, "not text/csv"),
        ("POST", "/items/1/stock", {}, "body is required"),
        ("POST", "/charges", {"body": {"amount": "five"}}, "body.amount"),
        ("POST", "/tenants/a/notes", {}, "region is required; the header parameter X-Org is required"),
    ],
)
def test_a_bad_call_is_not_sent_unless_the_check_is_relaxed(shop, shop_with, api, method, path, call, said):
    error = shop.error(method, path, **call)
    assert error.code == "invalid_request"
    assert said in error.reason
    assert not api.seen
    assert shop_with('writes = "allow"\ncheck = false').send(method, path, **call).ok


def test_the_error_quotes_the_signature_and_the_line_that_relaxes_one_operation(shop_with):
    action = shop_with().error("GET", "/items/x").action
    assert "id: int" in action
    assert 'unchecked = ["GET /items/{id}"]' in action
    relaxed = shop_with('unchecked = ["GET /items/{id}"]')
    assert relaxed.send("GET", "/items/x").ok
    assert relaxed.error("GET", "/items?limit=x").code == "invalid_request"


@pytest.mark.parametrize(
    "call",
    [
        *(
            {"headers": {name: "x=y"}}
            for name in (
                *("Host", "authorization", "Proxy-Authorization", "x-shop-key", "X_Shop_Key", "X-Api-Key", "Cookie"),
                *("X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override", "X_HTTP_METHOD_OVERRIDE"),
                *("X-Forwarded-Host", "X-Original-URL", "Content-Length", "Transfer-Encoding", "Host ", "a\nb"),
            )
        ),
        {"headers": {"a": "b\r\nHost: c"}},
        {"cookies": {"session": "x"}},
        {"query": {"sudo": "root"}},
        {"query": "%73udo=root"},
        {"query": {"_method": "DELETE"}},
    ],
)
def test_host_method_and_identity_are_not_the_scripts_even_unchecked(shop_with, api, call):
    error = shop_with("check = false").error("GET", "/items", **call)
    assert error.code in ("header_refused", "parameter_refused", "invalid_request")
    assert not api.seen


def test_a_form_cannot_override_the_method(shop_with):
    error = shop_with('writes = "allow"\ncheck = false').error("POST", "/charges", body={"_method": "DELETE"})
    assert error.code == "parameter_refused"


PINS = """writes = "allow"
pin = { tenant = "acme", region = "eu", X-Org = "o1", account_id = "7" }
headers = { X-Version = "2" }
"""


def test_pins_are_filled_in(shop_with, api):
    shop = shop_with(PINS)
    shop.send("POST", "/tenants/{tenant}/notes")
    shop.send("POST", "/tenants/acme/notes?region=eu", body={"account_id": 7}, headers={"X-Version": "2"})
    for seen in api.seen:
        assert (seen.path, seen.query, seen.body) == ("/v1/tenants/acme/notes", "region=eu", b'{"account_id":7}')
        assert (seen.headers["x-org"], seen.headers["x-version"]) == ("o1", "2")


@pytest.mark.parametrize(
    "call",
    [
        {"path": "/tenants/other/notes"},
        {"params": {"tenant": "other"}},
        {"query": {"region": "us"}},
        {"query": {"region": ["eu", "us"]}},
        {"query": "region=eu&Region=us"},
        {"query": "region[]=us"},
        {"headers": {"x-org": "o2"}},
        {"headers": {"x_version": "3"}},
        {"body": {"account_id": 8}},
        {"body": {"AccountId": 8}},
        {"body": '{"all": [{"account_id": 8}]}'},
        {"body": as_bytes(b'{"account_id": 8}')},
        {"body": '{"account_id": 8}', "headers": {"content-type": "text/plain"}},
        {"body": '{"account_id": 8,}'},
    ],
)
def test_pins_cannot_be_overridden_even_unchecked(shop_with, api, call):
    error = shop_with(PINS + "check = false").error("POST", **{"path": "/tenants/{tenant}/notes", **call})
    assert error.code in ("parameter_pinned", "header_refused")
    assert not api.seen


def test_an_api_that_needs_signing_says_so(shop):
    error = shop.error("GET", "/signed")
    assert error.code == "signing_unsupported"
    assert "cannot call it" in error.reason


def test_a_field_with_a_media_type_of_its_own_is_a_file(shop):
    body = {"photo": "a", "thumbnail": {"filename": "t.png", "content": "b"}}
    sent = shop.prepare("POST", "/items/1/photos", body=body).content
    assert b'name="thumbnail"; filename="t.png"\r\nContent-Type: image/png\r\n\r\nb\r\n' in sent
