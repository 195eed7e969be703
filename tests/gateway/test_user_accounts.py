"""`type = "user"`: whose token is sent, how it is kept, and how it is renewed."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
from cryptography.fernet import Fernet
from fastapi import FastAPI
from msgspec.structs import replace

from specseek.access import Caller, token_holder
from specseek.cloudsim import running
from specseek.errors import InputError, SpecseekError
from specseek.gateway import WITHHELD
from specseek.gateway.auth import user
from specseek.index import Index, build_index
from specseek.store import Tokens, accounts, audit, tables
from support import write_spec
from support.accounts import CLIENT_ID, CLIENT_SECRET, AccountServer
from support.gateway import answer
from support.serving import eventually

ADA, BOB = token_holder("ada", "agent"), token_holder("bob", "agent")
CLIENT = f'type = "user", client_id = "{CLIENT_ID}", env = "CLIENT_SECRET"'


@pytest.fixture(scope="module")
def _server():
    server = AccountServer(app := FastAPI())
    with running(app) as server.url:
        yield server


@pytest.fixture
def server(_server, monkeypatch):
    monkeypatch.setenv("CLIENT_SECRET", CLIENT_SECRET)
    monkeypatch.delenv("SPECSEEK_ENCRYPTION_KEY", raising=False)
    _server.reset()
    return _server


@pytest.fixture
def replica(shop_with, server):
    urls = f'authorize_url = "{server.url}/agree?tenant=1", token_url = "{server.url}/oauth/token"'
    return lambda client=CLIENT: shop_with(f'writes = "allow"\nauth = {{ {client}, {urls} }}')


@pytest.fixture
def connect(server):
    def connect(desk, caller):
        begun = desk.run(desk.gateway.accounts.begin(caller, desk.api))
        desk.run(desk.gateway.accounts.finish(caller, desk.api, begun.ticket, **server.agree(begun.url, caller.name)))

    return connect


@pytest.fixture
def later(monkeypatch):
    """Moves the clock by which tokens expire."""

    def move(seconds):
        clock = SimpleNamespace(time=lambda: time.time() + seconds, monotonic=lambda: time.monotonic() + seconds)
        monkeypatch.setattr(user, "time", clock)

    return move


def rows_of(desk):
    return desk.run(desk.gateway.database.read(accounts.where))


def refusal_of(desk, work):
    with pytest.raises(SpecseekError) as caught:
        desk.run(work)
    return caught.value


def test_each_caller_is_sent_as_themselves_and_never_as_another(replica, connect, server, api):
    shop = replica()
    connect(shop, ADA)
    for stranger in (BOB, Caller("https://login.example.test", "ada", "agent"), Caller("local", "ada", None)):
        error = shop.error("GET", "/items", stranger)
        assert error.code == "account_not_connected" and not api.seen
        assert ("specseek account connect shop" if stranger.is_operator else "/#accounts/shop/") in error.action
    connect(shop, BOB)
    for caller in (ADA, BOB, ADA):
        shop.send("GET", "/items", caller)
    assert [server.owner(seen.headers) for seen in api.seen] == ["ada", "bob", "ada"]

    replica().run(replica().gateway.accounts.disconnect(BOB, "shop", "ada"))  # only the operator may name another
    assert shop.error("GET", "/items", BOB).code == "account_not_connected" and shop.send("GET", "/items", ADA).ok
    with shop.gateway.database.transaction() as connection:
        events = [
            (entry["caller"], entry["status"]) for entry in audit.export(connection, audit.AuditFilter(event="account"))
        ]
    assert events == [("ada", "connected"), ("bob", "connected"), ("bob", "disconnected")]


def test_only_the_caller_who_began_can_finish(replica, server, home):
    shop = replica(f'{CLIENT}, scopes = ["a", "b"], authorize_params = {{ prompt = "consent", state = "fixed" }}')
    flow = shop.gateway.accounts
    begun, other = shop.run(flow.begin(ADA, "shop")), shop.run(flow.begin(BOB, "shop"))
    asked = dict(parse_qsl(urlsplit(begun.url).query))
    assert (asked["scope"], asked["prompt"], asked["tenant"]) == ("a b", "consent", "1") and asked["state"] != "fixed"
    assert asked["redirect_uri"] == "http://127.0.0.1:8000/connected/shop"
    back, bobs = server.agree(begun.url, "ada"), server.agree(other.url, "bob")
    cipher = Fernet((home / "accounts.key").read_bytes())
    [adas_link] = [status.link for status in shop.run(flow.statuses(ADA))]

    assert refusal_of(shop, flow.begin(BOB, "shop", adas_link.rpartition("/")[2])).code == "wrong_caller"
    assert refusal_of(shop, flow.finish(BOB, "shop", begun.ticket, **back)).code == "wrong_caller"
    for caller, ticket, given in [
        (BOB, other.ticket, back),
        (ADA, begun.ticket[:-8], back),
        (ADA, "票", back),
        (ADA, cipher.encrypt_at_time(cipher.decrypt(begun.ticket), int(time.time()) - 602).decode(), back),
        (ADA, begun.ticket, bobs | {"state": back["state"]}),  # a code that was got with another challenge
    ]:
        assert refusal_of(shop, flow.finish(caller, "shop", ticket, **given)).code == "connection_invalid"
    assert not rows_of(shop)
    shop.run(flow.finish(ADA, "shop", begun.ticket, **back))
    assert [row.caller for row in rows_of(shop)] == ["ada"]


def test_tokens_are_encrypted_and_bound_to_their_caller(replica, connect, server, api, home):
    shop = replica()
    connect(shop, ADA)
    connect(shop, BOB)
    stored = b"".join(file.read_bytes() for file in home.glob("specseek.db*"))
    key_file = home / "accounts.key"
    assert b"gAAAA" in stored and key_file.stat().st_mode & 0o077 == 0
    assert not any(
        secret.encode() in stored for secret in (*server.owners, *server.refresh_tokens, key_file.read_text())
    )
    with shop.gateway.database.transaction() as connection:
        connection.execute(tables.accounts.update().values(sealed=accounts.where(connection, caller="ada")[0].sealed))
    assert shop.error("GET", "/items", BOB).code == "account_not_connected" and not api.seen


def test_the_key_can_be_changed(replica, connect, monkeypatch, later, home):
    shop, old, new = replica(), Fernet.generate_key().decode(), "+/" * 21 + "A="
    monkeypatch.setenv("SPECSEEK_ENCRYPTION_KEY", old)
    connect(shop, ADA)
    monkeypatch.setenv("SPECSEEK_ENCRYPTION_KEY", new)
    assert "cannot be decrypted" in shop.error("GET", "/items", ADA).reason
    monkeypatch.setenv("SPECSEEK_ENCRYPTION_KEY", f"{new}, {old}")
    later(3600)
    assert shop.send("GET", "/items", ADA).ok
    monkeypatch.setenv("SPECSEEK_ENCRYPTION_KEY", new)
    assert shop.send("GET", "/items", ADA).ok and not (home / "accounts.key").exists()
    monkeypatch.setenv("SPECSEEK_ENCRYPTION_KEY", "hunter2")
    error = shop.error("GET", "/items", ADA)
    assert error.code == "credential_missing" and "32 bytes" in error.reason and "hunter2" not in str(error)


def test_an_account_does_not_follow_the_api_to_another_address_or_other_scopes(replica, connect, elsewhere):
    connect(shop := replica(), ADA)
    moved = replica()
    moved.config.apis["shop"] = replace(shop.config.api("shop"), base_url=elsewhere.url)
    for desk in (moved, replica(f'{CLIENT}, scopes = ["less"]')):
        assert "have changed" in desk.error("GET", "/items", ADA).reason
        assert desk.run(desk.gateway.accounts.statuses(ADA))[0].connected_at is None
    assert not elsewhere.seen


def test_a_revoked_token_leaves_no_account(replica, connect):
    tokens = Tokens((shop := replica()).gateway.database)
    tokens.create("ada", "agent")
    connect(shop, ADA)
    tokens.revoke("ada")
    assert not rows_of(shop)
    connect(shop, ADA)  # a replica takes a second to hear of it
    tokens.create("ada", "agent")
    assert not rows_of(shop)


@pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)
def test_it_is_renewed_once_across_replicas(replica, connect, server, api, later, database, monkeypatch):
    monkeypatch.setenv("SPECSEEK_DATABASE", database)
    desks = [replica(), replica(), replica()]
    if "://" in database:
        assert "SPECSEEK_ENCRYPTION_KEY" in refusal_of(desks[0], desks[0].gateway.accounts.begin(ADA, "shop")).action
        monkeypatch.setenv("SPECSEEK_ENCRYPTION_KEY", Fernet.generate_key().decode())
    connect(desks[0], ADA)
    [first], server.delay = server.owners, 0.3

    async def many(desk):
        return await asyncio.gather(*(desk.sending(desk.prepare("GET", "/items", ADA)) for _ in range(5)))

    later(3550)
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda desk: desk.run(many(desk)), desks))
    assert (server.renewals, server.reused, len(api.seen)) == (["ada"], [], 15)
    assert {seen.headers["authorization"].removeprefix("Bearer ") for seen in api.seen} == server.owners.keys() - {
        first
    }


def test_the_lease_of_a_dead_replica_lapses(replica, connect, server, later):
    connect(shop := replica(), ADA)
    assert shop.run(shop.gateway.database.write(accounts.take_lease, rows_of(shop)[0], 0.3))
    later(3600)
    assert shop.send("GET", "/items", ADA).ok and server.renewals == ["ada"]


@pytest.mark.parametrize("meanwhile", ["its run ends", "the caller disconnects"])
def test_during_a_renewal(replica, connect, server, api, later, meanwhile):
    connect(shop := replica(), ADA)
    later(3600)
    server.delay = 1

    async def interrupted():
        sending = asyncio.create_task(shop.sending(shop.prepare("GET", "/items", ADA)))
        await asyncio.to_thread(eventually, lambda: server.renewals)
        if meanwhile == "its run ends":
            sending.cancel()
        else:
            with shop.gateway.database.transaction() as connection:
                accounts.disconnect(connection, accounts.where(connection)[0], ADA)
        await asyncio.gather(sending, return_exceptions=True)
        await shop.gateway.aclose()

    shop.run(interrupted())
    assert not api.seen
    if meanwhile == "its run ends":
        assert replica().send("GET", "/items", ADA).ok and (server.renewals, server.reused) == (["ada"], [])
    else:
        assert not rows_of(replica())


def test_a_401_renews_the_token_and_repeats_only_a_read(replica, connect, server, api):
    connect(shop := replica(), ADA)
    api.answers = [answer(401)]
    assert shop.send("GET", "/items", ADA).ok and len(server.renewals) == 1
    api.answers = [answer(401)]
    assert shop.send("POST", "/items", ADA, body={"name": "a"}).status == 401 and len(api.seen) == 3
    assert shop.send("GET", "/items", ADA).ok and len(server.renewals) == 2


def test_without_a_refresh_token(replica, connect, server, api, later):
    server.renews = False
    connect(shop := replica(), ADA)
    api.answers = [answer(401)]
    assert shop.error("GET", "/items", ADA).code == "account_not_connected"
    later(3590)
    assert shop.send("GET", "/items", ADA).ok
    later(3600)
    assert shop.error("GET", "/items", ADA).code == "account_not_connected"


@pytest.mark.parametrize(
    ("refusal", "code", "is_kept"),
    [
        ((503, "temporarily_unavailable"), "token_refused", True),
        ((401, "invalid_client"), "token_refused", True),
        ((200, "bad_refresh_token"), "account_not_connected", True),
        ((400, "invalid_grant"), "account_not_connected", False),
    ],
)
def test_when_a_renewal_fails(replica, connect, server, later, refusal, code, is_kept):
    connect(shop := replica(), ADA)
    server.refusal = refusal
    if code == "token_refused":
        later(3590)
        assert shop.send("GET", "/items", ADA).ok  # the old token still holds
    later(3600)
    error = shop.error("GET", "/items", ADA)
    assert error.code == code and refusal[1] in error.reason and next(iter(server.refresh_tokens)) not in str(error)
    assert [row.leased_until for row in rows_of(shop)] == [0] * is_kept


@pytest.mark.parametrize("client", [CLIENT, CLIENT.partition(", env")[0]], ids=["secret in the body", "public"])
def test_other_kinds_of_client(replica, connect, server, later, client):
    server.secret_in_body, server.secret = True, CLIENT_SECRET if "env" in client else ""
    connect(shop := replica(client), ADA)
    later(3600)
    assert shop.send("GET", "/items", ADA).ok and server.renewals == ["ada"]


def test_an_answer_never_holds_the_token_and_old_ones_are_let_go(replica, connect, server, api, later):
    async def echo(seen):
        return answer(200, {"heard": seen.headers["authorization"]})

    shop, people = replica(), [token_holder(f"p{number}", "agent") for number in range(20)]
    for person in people:
        connect(shop, person)
        api.answers = [echo]
        assert shop.send("GET", "/items", person).body == {"heard": f"Bearer {WITHHELD}"}
    later(600)
    api.answers = [answer(200, list(server.owners))]
    assert shop.send("GET", "/items", people[0]).body.count(WITHHELD) == 16


def test_where_the_endpoints_come_from(open_desk, server, elsewhere, tmp_path):
    def spec(name, authorize_url, token_url):
        flows = {"authorizationCode": {"authorizationUrl": authorize_url, "tokenUrl": token_url, "scopes": {}}}
        components = {"securitySchemes": {"person": {"type": "oauth2", "flows": flows}}}
        paths = {"/me": {"get": {"responses": {"200": {"description": "ok"}}}}}
        return write_spec(tmp_path / f"{name}.json", paths, components=components)

    sources = {"own": spec("own", "/agree", "/token"), "foreign": spec("foreign", "/agree", f"{elsewhere.url}/token")}
    assert not build_index(sources, tmp_path / "index").failed

    def begin(name, base_url):
        desk = open_desk(
            Index.open(tmp_path / "index"), name, f'[apis.{name}]\nbase_url = "{base_url}/v1"\nauth = {{ {CLIENT} }}'
        )
        return desk.run(desk.gateway.accounts.begin(ADA, name)).url

    assert begin("own", server.url).startswith(f"{server.url}/agree?")
    assert begin("foreign", server.url).startswith(f"{server.url}/oauth/authorization?")
    with running(FastAPI()) as silent, pytest.raises(SpecseekError, match=f"{elsewhere.url}/token.*sets authorize_url"):
        begin("foreign", silent)
    assert not elsewhere.seen


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ('token_url = "https://a.test"', "both"),
        ('authorize_url = "javascript:1", token_url = "https://a.test"', "http"),
    ],
)
def test_mistakes_in_the_config(shop_with, keys, why):
    with pytest.raises(InputError, match=why):
        shop_with(f"auth = {{ {CLIENT}, {keys} }}")
