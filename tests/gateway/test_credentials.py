import asyncio
import base64
import json
import time
from urllib.parse import parse_qsl, quote

import httpx2
import msgspec
import pytest

from specseek.access import token_holder
from specseek.errors import InputError
from specseek.gateway import SentError
from support.gateway import answer

SECRET = 's3cr3t/"+&值'


@pytest.fixture(autouse=True)
def _secret(monkeypatch):
    monkeypatch.setenv("SECRET", SECRET)


def basic(pair):
    return "Basic " + base64.b64encode(pair.encode()).decode()


async def echo(seen):
    said = {"url": f"{seen.path}?{seen.query}", "headers": seen.headers, SECRET: [SECRET]}
    return answer(400, said, x_echo=quote(SECRET, safe=""))


@pytest.mark.parametrize(
    ("auth", "place", "sent"),
    [
        ("", "authorization", f"Bearer {SECRET}"),
        ('header = "Authorization", prefix = "token ",', "authorization", f"token {SECRET}"),
        ('header = "X-Key",', "x-key", SECRET),
        ('cookie = "sid",', "cookie", f"sid={SECRET}"),
        ('query = "key",', "key", SECRET),
        ('username = "ann",', "authorization", basic(f"ann:{SECRET}")),
        ('type = "basic",', "authorization", basic(f"{SECRET}:")),
    ],
)
def test_a_credential_is_sent_and_never_comes_back(shop_with, api, auth, place, sent):
    shop = shop_with(f'auth = {{ {auth} env = "SECRET" }}')
    api.answers = [echo]
    reply = shop.send("GET", "/items")
    assert (api.seen[0].headers | dict(api.seen[0].pairs))[place] == sent
    for text in (msgspec.json.encode(reply).decode(), repr(shop.prepare("GET", "/items"))):
        assert "s3cr3t" not in text
        assert sent.split()[-1] not in text
    assert reply.body["headers"]["accept"] == "application/json"


def test_an_echo_in_text_is_scrubbed_and_one_in_binary_is_withheld(shop_with, api):
    shop = shop_with('auth = { env = "SECRET" }')
    escaped = json.dumps(SECRET, ensure_ascii=False).replace("/", "\\/")
    api.answers = [answer(200, f"<p>{escaped}</p>".encode()), answer(200, b"\xff" + SECRET.encode())]
    assert shop.send("GET", "/items").body == '<p>"[redacted-credential]"</p>'
    assert shop.error("GET", "/items").code == "credential_in_answer"


@pytest.mark.parametrize("before", ["", "a", "ab"])
def test_an_echo_inside_a_longer_text_in_base64_is_scrubbed(shop_with, api, before):
    api.answers = [answer(200, [base64.b64encode(f"{before}{SECRET}\nMODE=fast".encode()).decode()])]
    assert "[redacted-credential]" in shop_with('auth = { env = "SECRET" }').send("GET", "/items").body[0]


def test_a_scrubbed_value_is_never_written_back_over_the_real_one(shop_with, api):
    shop = shop_with('auth = { env = "SECRET" }\nwrites = "allow"')
    api.answers = [answer(200, {"name": f"https://hook.example/?k={SECRET}"})]
    item = shop.send("GET", "/items/1").body
    assert shop.error("PUT", "/items/1", body=item).code == "withheld_value"
    assert shop.send("PUT", "/items/1", body={"name": "[redacted]"}).ok


def test_a_link_that_repeats_the_api_key_can_be_followed(shop_with, api):
    shop = shop_with('auth = { query = "key", env = "SECRET" }')
    api.answers = [answer(200, {"next": f"{api.url}/v1/items?key={quote(SECRET, safe='')}&limit=2"})]
    shop.send("GET", shop.send("GET", "/items").body["next"])
    assert api.seen[1].pairs == [("limit", "2"), ("key", SECRET)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_secret_saved_on_windows(shop_with, api, home, encoding):
    (home / "token.txt").write_bytes("abc-123\r\n".encode(encoding))
    shop_with('auth = { file = "token.txt" }').send("GET", "/items")
    assert api.seen[0].headers["authorization"] == "Bearer abc-123"


def test_a_short_secret_leaves_other_words_alone(shop_with, api, monkeypatch):
    monkeypatch.setenv("SECRET", "min")
    api.answers = [answer(200, {"min": "admin", "said": "bad password min"})]
    body = shop_with('auth = { username = "a", env = "SECRET" }').send("GET", "/items").body
    assert body == {"min": "admin", "said": "bad password [redacted-credential]"}


@pytest.mark.parametrize("word", ["admin", "password", "postgres", "123456"])
def test_a_password_that_is_an_ordinary_word_is_scrubbed_only_as_the_credential(shop_with, api, monkeypatch, word):
    monkeypatch.setenv("SECRET", word)
    shop = shop_with('auth = { username = "ann", env = "SECRET" }')
    data = {"role": word, word: [f"org:{word}", f"/{word}/users", f"the {word} team"], "count": 123456}
    echoes = [f"ann:{word}", basic(f"ann:{word}"), f"db://u:{word}@h", f"?pwd={word}&a", f"密码为{word}"]
    fields = {"password": word, "env": {"name": "DB_PASSWORD", "value": word}}
    api.answers = [answer(200, data), answer(200, [echoes, fields]), answer(200, b"\xff" + word.encode())]
    plain, echoed, binary = (shop.send("GET", "/items") for _ in range(3))
    assert (plain.body, plain.scrubbed, binary.scrubbed, echoed.scrubbed) == (data, False, False, True)
    texts = [*echoed.body[0], echoed.body[1]["password"], echoed.body[1]["env"]["value"]]
    assert [text for text in texts if word in text or "[redacted-credential]" not in text] == []


def test_a_key_that_is_an_ordinary_word_is_scrubbed_under_the_name_that_it_is_sent_by(shop_with, api, monkeypatch):
    monkeypatch.setenv("SECRET", "demo")
    api.answers = [answer(200, {"plan": "demo", "next": "/items?appid=demo&plan=demo"})]
    body = shop_with('auth = { query = "appid", env = "SECRET" }').send("GET", "/items").body
    assert body == {"plan": "demo", "next": "/items?appid=[redacted-credential]&plan=demo"}


def test_a_file_is_read_as_people_save_it_and_may_be_rotated(shop_with, api, home):
    shop = shop_with('auth = [{ file = "token.txt" }, { header = "X-App", env = "SECRET" }]')
    for content in (b"\xef\xbb\xbffirst\r\n", b"Bearer second\n"):
        (home / "token.txt").write_bytes(content)
        shop.send("GET", "/items")
    assert [seen.headers["authorization"] for seen in api.seen] == ["Bearer first", "Bearer second"]
    assert api.seen[0].headers["x-app"] == SECRET


@pytest.mark.parametrize(
    ("auth", "said"),
    [('env = "UNSET_ONE"', "UNSET_ONE is not set"), ('file = "none"', "cannot be read"), ('env = "TWO"', "one line")],
)
def test_a_missing_credential_sends_nothing(shop_with, api, monkeypatch, auth, said):
    monkeypatch.setenv("TWO", "a\nb")
    error = shop_with(f"auth = {{ {auth} }}").error("GET", "/items")
    assert (error.code, api.seen) == ("credential_missing", [])
    assert said in error.reason


@pytest.mark.parametrize(
    "value", ["${SECRET}", "${SECRET:-}", "${env:SECRET}", "Bearer ${OTHER}", "%SECRET%", "<the value of SECRET>"]
)
def test_a_reference_that_the_client_did_not_fill_in_is_not_sent(shop_with, api, monkeypatch, value):
    shop = shop_with('auth = { env = "SECRET" }')
    monkeypatch.setenv("SECRET", value)
    assert (shop.error("GET", "/items").code, api.seen) == ("credential_missing", [])
    monkeypatch.setenv("SECRET", "$pass${w}ord%")
    assert shop.send("GET", "/items").ok


def test_nothing_is_filled_in_that_the_config_does_not_name(shop, api):
    api.answers = [answer(401)]
    assert "No credential is configured" in shop.send("GET", "/items").note
    assert set(api.seen[0].headers) == {"host", "user-agent", "accept", "accept-encoding"}


def test_a_role_has_its_own_credential(shop_with, api, monkeypatch):
    monkeypatch.setenv("READER", "reader-key")
    shop = shop_with(
        'auth = { env = "SECRET" }\n[roles.reader]\nauth.shop = { env = "READER" }\n[roles.guest]\nauth.shop = []'
    )
    for role in ("reader", "agent", "guest"):
        shop.send("GET", "/items", token_holder("x", role))
    assert [seen.headers.get("authorization") for seen in api.seen] == ["Bearer reader-key", f"Bearer {SECRET}", None]


@pytest.mark.parametrize(
    "auth",
    ['token = "x"', 'env = "A", file = "b"', 'env = "A", header = "a", query = "b"', 'env = "A", type = "oauth2"'],
)
def test_a_muddled_auth_is_refused(shop_with, auth):
    with pytest.raises(InputError, match=r"apis\.shop"):
        shop_with(f"auth = {{ {auth} }}")


@pytest.fixture
def oauth(shop_with, elsewhere):
    elsewhere.answers = [answer(200, {"access_token": f"access-token-{n}", "expires_in": 600}) for n in range(1, 4)]
    auth = f'client_id = "me", env = "SECRET", token_url = "{elsewhere.url}/token", scopes = ["a", "b"]'
    return shop_with(f'writes = "allow"\nauth = {{ {auth} }}')


def tokens_at(api):
    return [seen.headers["authorization"][-1] for seen in api.seen]


def test_oauth2_fetches_one_token_and_renews_it_in_time(oauth, api, elsewhere, monkeypatch):
    async def several():
        return await asyncio.gather(*(oauth.sending(oauth.prepare("GET", "/items")) for _ in range(3)))

    oauth.run(several())
    assert [seen.body for seen in elsewhere.seen] == [b"grant_type=client_credentials&scope=a+b"]
    assert elsewhere.seen[0].headers["authorization"] == basic("me:" + quote(SECRET, safe=""))
    later = time.time() + 590
    monkeypatch.setattr("specseek.gateway.auth.tokens.time", type("time", (), {"time": lambda: later}))
    api.answers = [echo]
    assert oauth.send("GET", "/items").body["headers"]["authorization"] == "Bearer [redacted-credential]"
    assert tokens_at(api) == ["1", "1", "1", "2"]


def test_a_refused_token_is_replaced_and_only_a_read_is_repeated(oauth, api):
    api.answers = [answer(401), answer(200), answer(401)]
    assert oauth.send("GET", "/items").ok
    assert oauth.send("POST", "/items/search").status == 401
    assert oauth.send("POST", "/items/search").ok
    assert tokens_at(api) == ["1", "2", "2", "3"]


def test_a_token_server_may_want_the_secret_in_the_body_or_refuse(oauth, api, elsewhere):
    elsewhere.answers[:0] = [answer(401, {"error": f"bad {SECRET}"})] * 3
    error = oauth.error("POST", "/items/search")
    assert (isinstance(error, SentError), error.code, api.seen) == (False, "token_refused", [])
    assert "bad [redacted-credential]" in error.reason
    assert oauth.send("GET", "/items").ok
    assert dict(parse_qsl(elsewhere.seen[-1].body.decode()))["client_secret"] == SECRET


@pytest.mark.parametrize(
    ("errors", "said"),
    [
        (["invalid_scope"], "answered 400 (invalid_scope: why)."),
        (["invalid_client", "invalid_scope"], "answered 400 (invalid_scope: why)."),
        (["invalid_request", "invalid_scope"], "answered 400 (invalid_scope: why)."),
        (["invalid_client", "invalid_client"], "answered 400 (invalid_client: why)."),
        (["unauthorized_client", "invalid_client"], "(unauthorized_client: why) with the secret in a header, and 400"),
    ],
)
def test_the_token_servers_real_objection_is_told(oauth, elsewhere, errors, said):
    elsewhere.answers = [answer(400, {"error": error, "error_description": "why"}) for error in errors]
    assert said in oauth.error("GET", "/items").reason
    assert len(elsewhere.seen) == len(errors)


def test_a_token_server_that_is_busy_is_asked_again_also_for_a_write(oauth, api, elsewhere):
    elsewhere.answers[:0] = [answer(503, retry_after="0"), answer(429, retry_after="0")]
    assert oauth.send("POST", "/items/search").ok
    assert (len(elsewhere.seen), tokens_at(api)) == (3, ["1"])


def test_calls_share_the_retries_while_the_token_server_is_down(oauth, api, elsewhere):
    async def several():
        calls = (oauth.sending(oauth.prepare("GET", "/items")) for _ in range(4))
        return await asyncio.gather(*calls, return_exceptions=True)

    elsewhere.answers[:0] = [answer(503, retry_after="0")] * 3
    assert ["Try again later" in error.action for error in oauth.run(several())] == [True] * 4
    assert (len(elsewhere.seen), api.seen) == (3, [])
    assert oauth.send("GET", "/items").ok


def test_a_spec_cannot_aim_the_clients_secret_at_another_origin(shop_with, api):
    sent = []
    shop = shop_with('auth = { client_id = "me", env = "SECRET" }', transport=httpx2.MockTransport(sent.append))
    assert "names no token_url; the spec has https://login.example/token" in shop.error("GET", "/items").reason
    assert not sent
