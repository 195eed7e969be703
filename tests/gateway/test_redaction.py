import json

import pytest

from specseek.gateway import is_secret_name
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
    kept = redactor.response(shop.prepare("GET", "/items/1"), reply)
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
        ("f({password: first}, 'DB_PASSWORD=abcd')", "f({password: first}, 'DB_PASSWORD=[redacted]')"),
        ("const token=reply.token", "const token=reply.token"),
        ("f({token: `${reply.token}`})", "f({token: `${reply.token}`})"),
    ],
)
def test_literals_in_code(shop, code, kept):
    assert shop.gateway.redactor().code(code) == kept


def test_a_script_cannot_hide_what_it_touches_by_calling_it_a_secret(shop):
    redactor = shop.gateway.redactor()
    redactor.value('const password = "production"')
    shown = redactor.request(shop.prepare("PUT", "/users/production", body={"name": "production"}))
    assert shown["url"].endswith("/users/production")
    assert shown["body"] == {"name": "[redacted]"}, "the audit loses it"
    shown = redactor.proposal(shop.prepare("PUT", "/users/production", body={"name": "production"}))
    assert shown["body"] == {"name": "production"}


def test_what_goes_into_a_store_of_secrets_is_secret_under_a_plain_name_too(shop):
    body = {"data": "one1", "stringData": {"url": "two2"}, "metadata": {"name": "db"}}
    shown = {"data": "[redacted]", "stringData": {"url": "[redacted]"}, "metadata": {"name": "db"}}
    assert shop.prepare("PUT", "/secrets/db", body=body).shown["body"] == shown
    assert shop.prepare("PUT", "/users/secrets", body=body).shown["body"] == body


PW = "Zq8rT2xLw9"
KEY_LINES = f"MIIEvQIBADANBgkqhkiG9w0BAQEFAASC{PW}\nAoIBAQC7{PW}=="
HIDING_PLACES = [
    *(f"postgres://app:{PW}@db", f"redis://:{PW}@db:6379/0", f"amqp://app:p@{PW}@db", f"app:{PW}@tcp(db)/x"),
    *(f"Server=db;Password={PW};Pooling=true", f"Server=db;Pwd={{a;{PW}}};", f"Uid=a;Password=my {PW};"),
    *(f"AccountName=a;AccountKey={PW}==", f"MODE=fast\nDB_PASSWORD={PW}\n", f"export API_KEY='{PW}'"),
    *(f"spring.datasource.password={PW}", f"db:\n  password: {PW}", f"mysql --password {PW} -h db", f"密码：{PW}"),
    *(f"Authorization: Bearer {PW}", f"<db><password>{PW}</password></db>", f"https://h/f?X-Amz-Signature={PW}&a=1"),
    *(f"https://{PW * 2}@git.example/a.git", f"ghp_{PW * 3}", f"eyJhbGciOiJI.eyJzdWIiOiIx.{PW}"),
    *(f"-----BEGIN {kind}PRIVATE KEY-----\n{KEY_LINES}\n-----END {kind}PRIVATE KEY-----" for kind in ("", "RSA ")),
    f"-----BEGIN OPENSSH PRIVATE KEY-----\n{KEY_LINES}".replace("\n", "\\n"),
    json.dumps({"tokens": [PW]}),
    *({name: [PW]} for name in ("secrets", "tokens", "apiKeys", "access_keys", "passwordList", "recovery_codes")),
    *({"secrets": {"stripe": PW}}, {"tokens": [{"id": 1, "sha1": PW}]}, {"apiKeys": [{"name": "ci", "key": PW}]}),
    *({"secret": {"anything": PW}}, {"credentials": {"github": PW}}, {"env": [f"DB_PASSWORD={PW}"]}),
]


@pytest.mark.parametrize("place", HIDING_PLACES, ids=range(len(HIDING_PLACES)))
def test_the_audit_keeps_no_secret_of_an_answer(shop, api, place):
    api.answers = [answer(200, {"name": "tea", "config": place})]
    kept = shop.gateway.redactor().response(shop.prepare("GET", "/items"), shop.send("GET", "/items"))
    assert kept["name"] == "tea" and PW not in json.dumps(kept) and "[redacted]" in json.dumps(kept)


def test_ordinary_data_stays_in_the_audit(shop):
    texts = [
        "https://h:8080/a@b?page_token=2",
        "ann@example.com",
        "Password must be long",
        "has_token=true",
        "at 10:30",
    ]
    data = {"texts": texts, "tokens": 1500, "max_tokens": 5, "keys": ["a"], "authorization": {"merchant": "acct_beta"}}
    assert shop.gateway.redactor().value(data) == data


@pytest.mark.parametrize("name", ["authorization", "password", "token", "secret", "credentials"])
def test_an_approver_sees_each_field_that_is_not_itself_a_secret(shop, name):
    plain = {"amount": 5000, "merchant": "acct_beta", "to": [{"iban": "DE89370400440532013000"}]}
    command = 'PASSWORD="$(rm -rf /srv)" TOKEN=a;reboot'
    body = {name: plain | {"client_secret": PW}, "run": command, "dsn": f"db://a:{PW}@h", "key": "token", "value": 7}
    hidden = {name: plain | {"client_secret": "[redacted]"}, "dsn": "db://a:[redacted]@h"}
    assert shop.prepare("POST", "/items/search", body=body).shown["body"] == body | hidden
