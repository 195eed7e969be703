import json

import pytest

from specseek.execute.gateway import is_secret_name
from support.gateway import answer


def test_secret_names():
    secret = "password newPassword password2 client_secret X-Api-Key apikey accessToken SecretAccessKey cvc 用户密码"
    secret += " private_key_pem password_confirmation user[password] Set-Cookie"
    plain = "secret_name token_type max_tokens nextPageToken key sort_key public_key passed bypass Idempotency-Key id"
    assert [name for name in secret.split() if not is_secret_name(name)] == []
    assert [name for name in plain.split() if is_secret_name(name)] == []


def test_a_request_is_shown_without_what_its_spec_or_names_mark_and_is_sent_whole(shop, api):
    env = [{"name": "DB_PASSWORD", "value": "hunter22"}, {"name": "MODE", "value": "fast"}]
    body = {"name": "tea", "pin": "8642", "auth": {"password": "hunter11", "token": True}, "env": env}
    shown = shop.prepare("POST", "/items", body=body).shown
    assert shown["body"] == {
        "name": "tea",
        "pin": "[redacted]",
        "auth": {"password": "[redacted]", "token": True},
        "env": [{"name": "DB_PASSWORD", "value": "[redacted]"}, env[1]],
    }
    shop.send("POST", "/items", body=body)
    assert json.loads(api.seen[0].body) == body
    url = shop.prepare("GET", "/items", query={"access_token": "abcd", "q": "x"}).shown["url"]
    assert url == f"{api.url}/v1/items?access_token=[redacted]&q=x"


def test_a_value_that_was_secret_once_is_secret_everywhere_in_the_run(shop_with, api, monkeypatch):
    monkeypatch.setenv("KEY", "the-credential")
    shop = shop_with('auth = { env = "KEY" }')
    redactor = shop.gateway.redactor()
    api.answers = [answer(200, {"id": 1, "name": "pin is 97531", "pin": "97531"})]
    reply = shop.send("GET", "/items/1")
    assert reply.body["pin"] == "97531", "the script itself gets the field"
    kept = redactor.reply(shop.prepare("GET", "/items/1"), reply)
    assert kept == {"id": 1, "name": "pin is [redacted]", "pin": "[redacted]"}
    resumed = shop.gateway.redactor(redactor.secrets)
    assert resumed.value(["got 97531", 97531]) == ["got [redacted]", "[redacted]"]
    assert resumed.value("the-credential") == "[redacted-credential]"
    assert resumed.secrets == {"97531"}


@pytest.mark.parametrize(
    ("code", "kept"),
    [
        ("const password = 'a b c d'; use(password)", "const password = '[redacted]'; use(password)"),
        ('f({"api_key": "abcd", name: "ann"})', 'f({"api_key": "[redacted]", name: "ann"})'),
        ("f({password: 'ab'}, 'ab')", "f({password: '[redacted]'}, 'ab')"),
        ("get(`/a?token=abcdef&b=1`)", "get(`/a?token=[redacted]&b=1`)"),
        ("const token=reply.token", "const token=reply.token"),
        ("f({token: `${reply.token}`})", "f({token: `${reply.token}`})"),
    ],
)
def test_literals_in_code(shop, code, kept):
    assert shop.gateway.redactor().value(code) == kept


def test_a_script_cannot_hide_what_it_touches_by_calling_it_a_secret(shop):
    redactor = shop.gateway.redactor()
    redactor.value('const password = "production"')
    shown = redactor.request(shop.prepare("PUT", "/users/production", body={"name": "production"}))
    assert shown["url"].endswith("/users/production")
    assert shown["body"] == {"name": "[redacted]"}


def test_what_goes_into_a_store_of_secrets_is_secret_under_a_plain_name_too(shop):
    body = {"data": "one1", "stringData": {"url": "two2"}, "metadata": {"name": "db"}}
    shown = {"data": "[redacted]", "stringData": {"url": "[redacted]"}, "metadata": {"name": "db"}}
    assert shop.prepare("PUT", "/secrets/db", body=body).shown["body"] == shown
    assert shop.prepare("PUT", "/users/secrets", body=body).shown["body"] == body
