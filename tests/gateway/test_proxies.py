"""A spec and the calls to its API go the same way. Each proxy here is on loopback, and passes nothing further on."""

import os
import socketserver
import threading
import urllib.request

import httpx2
import pytest

from specseek.errors import SpecseekError
from specseek.spec import load_spec
from specseek.spec.proxies import proxy_for
from support.gateway import answer
from support.spec_files import document

REMOTE = 'apis.shop.base_url = "http://shop.invalid"\napis.shop.retries = 0'


@pytest.fixture(autouse=True)
def _no_proxy_yet(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("exceptions", "direct", "proxied"),
    [
        ("10.0.0.0/8", "10.1.2.3:8080", "11.1.2.3"),
        ("fd00::/8", "[fd00::1]", "[fe00::1]"),
        ("*.corp.example", "api.corp.example", "notcorp.example"),
        ("a.example, .corp.example", "api.corp.example", "b.example"),
        ("corp.example:8443", "api.corp.example:8443", "api.corp.example"),
        ("corp.example", "api.corp.example", "notcorp.example"),
        (".corp.example", "api.corp.example", "corp.example"),
        ("https://corp.example, http://api.corp.example", "corp.example", "api.corp.example"),
        ("[fd00::1]:8080", "[fd00::1]:8080", "[fd00::1]"),
        ("10.0.0.0/99, a:port, 例子.example", "例子.example", "10.0.0.0"),
        ("", "[::1]", "a.example"),
    ],
)
def test_each_form_of_no_proxy(monkeypatch, exceptions, direct, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", exceptions)
    assert proxy_for(httpx2.URL(f"https://{direct}")) is None
    assert proxy_for(httpx2.URL(f"https://{proxied}")).url == "http://127.0.0.1:1"
    assert proxy_for(httpx2.URL(f"http://{proxied}")) is None


def test_a_schemes_proxy_comes_before_all_proxy_and_a_star_turns_both_off(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:1")
    monkeypatch.setenv("ALL_PROXY", "127.0.0.1:2")
    urls = [httpx2.URL(f"{scheme}://a.example") for scheme in ("https", "http")]
    assert [proxy_for(url).url.port for url in urls] == [1, 2]
    monkeypatch.setenv("NO_PROXY", "b.example, *")
    assert [proxy_for(url) for url in urls] == [None, None]


def test_the_systems_proxy_comes_with_the_systems_exceptions(monkeypatch):
    monkeypatch.setattr(urllib.request, "getproxies", lambda: {"https": "http://127.0.0.1:1"})
    monkeypatch.setattr(urllib.request, "proxy_bypass", lambda host: host == "intranet")
    assert [bool(proxy_for(httpx2.URL(f"https://{host}"))) for host in ("intranet", "a.example")] == [False, True]


def test_the_environments_proxy_is_used_but_not_for_loopback(shop, shop_index, open_desk, api, elsewhere, monkeypatch):
    monkeypatch.setenv("http_proxy", elsewhere.url)
    api.answers, elsewhere.answers = [answer(200, document({}))], [answer(200, document({}))]
    load_spec("http://shop.invalid/spec.json")
    load_spec(f"{api.url}/spec.json")
    assert open_desk(shop_index, "shop", REMOTE).send("GET", "/items").ok
    shop.send("GET", "/items")
    assert ([seen.headers["host"] for seen in elsewhere.seen], len(api.seen)) == (["shop.invalid"] * 2, 2)


def test_a_socks_proxy_carries_both(shop_index, open_desk, monkeypatch):
    asked, body = [], answer(200, document({}))[2]

    class Socks(socketserver.StreamRequestHandler):
        def handle(self):
            self.rfile.read(3)
            self.wfile.write(b"\5\0")
            asked.append(self.rfile.read(self.rfile.read(5)[4] + 2)[:-2])
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    with socketserver.TCPServer(("127.0.0.1", 0), Socks) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{server.server_address[1]}")
        try:
            load_spec("http://shop.invalid/spec.json")
            assert open_desk(shop_index, "shop", REMOTE).send("GET", "/items").ok
        finally:
            server.shutdown()
    assert asked == [b"shop.invalid"] * 2


@pytest.mark.parametrize("proxy", ["socks4://me:hush@127.0.0.1:1", "http://me:hush@127.0.0.1:port"])
def test_an_unusable_proxy_is_named_without_its_password(shop, shop_index, open_desk, monkeypatch, proxy):
    monkeypatch.setenv("ALL_PROXY", proxy)
    with pytest.raises(SpecseekError) as caught:
        load_spec("http://shop.invalid/spec.json")
    for error in (caught.value, open_desk(shop_index, "shop", REMOTE).error("GET", "/items")):
        assert "ALL_PROXY is not" in error.reason and "hush" not in str(error)
    assert shop.send("GET", "/items").ok
