"""`[server.webhook]`: a waiting approval is announced once, signed, with a link to its card and no secret."""

import asyncio
import base64
import hashlib
import hmac
import json
import threading
import time

import pytest
from playwright.sync_api import expect
from standardwebhooks import Webhook, WebhookVerificationError

from specseek.errors import InputError
from specseek.runs import Approval, announcements
from specseek.runs.records import Proposal
from specseek.server import service
from specseek.server.clients import client_setups
from specseek.server.webhook_forms import FORMATS
from support.gateway import answer
from support.serving import eventually, make_tokens, serving, write_config

SECRET = "whsec_" + base64.b64encode(b"thirty-two bytes for a signature").decode()
CHANGE = 'await cloudsim.request({method: "PATCH", path: "/applications/app-1", body: {description: "private words"}})'


@pytest.fixture(scope="module")
def hooked(tmp_path_factory, index, cloud):
    folder, api = tmp_path_factory.mktemp("hooked"), f'[apis.cloudsim]\nbase_url = "{cloud.url}"\nwrites = "ask"\n'
    (folder / "secret").write_text(SECRET)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(service, "_WATCH_SECONDS", 0.05)
        config = write_config(folder, api)
        with serving(config, index, tokens=make_tokens(config, bot="agent", lin="approver")) as site:
            site.configure = lambda keys: write_config(folder, f"{api}[server.webhook]\n{keys}")
            yield site


def ask(site, code=CHANGE):
    return site.post("/v1/execute", "bot", code=code).json()["approval_id"]


def warnings_of(site):
    return " ".join(site.get("/v1/apis", "lin").json()["warnings"])


def test_the_call_is_signed_and_its_link_opens_the_card(hooked, elsewhere, page):
    hooked.configure(f'url = "{elsewhere.url}/hook"\nfile = "secret"')
    other, approval_id = ask(hooked), ask(hooked, CHANGE.replace("app-1", "app-2"))
    seen = eventually(lambda: elsewhere.seen[1:])[0]
    event = Webhook(SECRET).verify(seen.body, seen.headers)
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(seen.body.replace(b"PATCH", b"GET"), seen.headers)
    assert (event["type"], seen.headers["webhook-id"], event["data"]["caller"]) == (
        "approval.requested",
        approval_id,
        "bot",
    )
    assert event["data"]["requests"] == [
        {"api": "cloudsim", "method": "PATCH", "path": "/applications/{id}", "destructive": False}
    ]
    assert not any(text in str(seen) for text in ("private words", "app-2", SECRET, hooked.tokens["bot"]))
    assert event["data"]["url"] == f"{hooked.url}/#approvals/{approval_id}"

    page.goto(event["data"]["url"])
    page.locator("#identity").click()
    page.get_by_role("textbox", name="Token").fill(hooked.tokens["lin"])
    page.keyboard.press("Enter")
    card = page.locator(".approval.linked")
    expect(card).to_contain_text("/applications/app-2")
    expect(card.locator("header")).to_be_in_viewport()
    hooked.post(f"/v1/approvals/{other}/deny", "lin")
    page.goto(f"{hooked.url}/#approvals/{other}")
    expect(page.locator("#approvals-notice")).to_contain_text("It was denied by lin.")
    assert len(elsewhere.seen) == 2


def test_a_failed_call_is_repeated_and_the_operator_is_told_without_the_url(hooked, elsewhere, monkeypatch):
    monkeypatch.setattr(announcements, "FIRST_RETRY_SECONDS", 0.1)
    monkeypatch.delenv("CHAT_URL", raising=False)
    hooked.configure('format = "feishu"\nurl_env = "CHAT_URL"\nfile = "secret"')
    eventually(lambda: "CHAT_URL is not set" in warnings_of(hooked))
    go_on = threading.Event()

    async def accept(_):
        await asyncio.to_thread(go_on.wait, 60)
        return answer(200, {"code": 0})

    elsewhere.answers = [answer(500), answer(200, {"code": 19021, "msg": "sign match fail"}), accept]
    withdrawn = hooked.post("/v1/execute", "bot", code=CHANGE).json()
    hooked.post(f"/v1/runs/{withdrawn['run_id']}/cancel", "bot")
    approval_id = ask(hooked)
    monkeypatch.setenv("CHAT_URL", f"{elsewhere.url}/hook/its-secret")
    told = eventually(lambda: "19021: sign match fail" in (told := warnings_of(hooked)) and told)
    assert "its-secret" not in told
    go_on.set()
    eventually(lambda: not warnings_of(hooked))
    assert [approval_id in seen.body.decode() for seen in elsewhere.seen] == [True] * 3


def test_a_weak_secret_signs_nothing(hooked, elsewhere, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", "hunter2")
    hooked.configure(f'url = "{elsewhere.url}"\nenv = "HOOK_SECRET"')
    hooked.post(f"/v1/approvals/{ask(hooked)}/deny", "lin")
    eventually(lambda: "24 or more bytes" in warnings_of(hooked))
    assert not elsewhere.seen


def test_the_chat_forms_keep_names_and_paths_as_text():
    hostile = '<!channel> <at user_id="all"></at> [a](https://elsewhere.test)'
    requests = [
        Proposal("shop", "POST", f"/{hostile}\n" + "x" * 999, "", None, "", number == 9) for number in range(10)
    ]
    approval, link = (
        Approval("approval_1", "run_1", "pending", hostile, "agent", "", requests, True, 0, 1),
        "https://a.test/#1",
    )

    slack = json.loads(FORMATS["slack"](approval, link, "").content)
    words, linked = (block["text"] for block in slack["blocks"])
    assert slack["text"].startswith("&lt;!channel&gt;") and linked == {"type": "mrkdwn", "text": f"<{link}|Review it>"}
    lines = words["text"].splitlines()
    assert words["type"] == "plain_text" and len(words["text"]) < 3000  # Slack's limit
    assert (len(lines), lines[1].split()[0], lines[-1]) == (7, "DESTRUCTIVE", "and 5 more")

    feishu = json.loads(FORMATS["feishu"](approval, link, "s3").content)
    expected = hmac.new(f"{feishu['timestamp']}\ns3".encode(), digestmod=hashlib.sha256).digest()
    assert base64.b64decode(feishu["sign"]) == expected and abs(int(feishu["timestamp"]) - time.time()) < 3600
    header, (words, actions) = feishu["card"]["header"], feishu["card"]["elements"]
    assert (header["title"]["tag"], words["text"]["tag"], header["template"]) == ("plain_text", "plain_text", "red")
    assert actions["actions"][0]["url"] == link


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ('url = "https://a.test"', "signing secret"),
        ('env = "SECRET"', "`url` or `url_env`"),
        ('url = "a.test"\nenv = "SECRET"', "http"),
        ('format = "slack"\nurl_env = "URL"\nenv = "SECRET"', "no signature"),
        ('format = "teams"', '"json", "slack"'),
    ],
)
def test_mistakes_in_the_config(tmp_path, keys, why):
    with pytest.raises(InputError, match=why):
        write_config(tmp_path, f"[server.webhook]\n{keys}")


@pytest.mark.parametrize(
    ("keys", "address"),
    [
        ('url = "https://a.test/seek/"\nallowed_hosts = ["b.test"]', "https://a.test/seek"),
        ('allowed_hosts = ["b.test:8443", "c.test"]', "https://b.test:8443"),
        ('host = "0.0.0.0"\nport = 81', "http://127.0.0.1:81"),
        ('host = "::"\nport = 81', "http://[::1]:81"),
    ],
)
def test_what_links_start_with(tmp_path, keys, address):
    assert write_config(tmp_path, f"[server]\n{keys}").server.address() == address


def test_a_client_on_stdio_is_given_the_key_of_accounts_and_not_the_webhooks_secret(tmp_path, index, monkeypatch):
    monkeypatch.setenv("SPECSEEK_ENCRYPTION_KEY", "the key")
    config = write_config(tmp_path, '[server.webhook]\nurl = "https://a.test"\nenv = "HOOK_SECRET"')
    env = client_setups([], index, config)["cursor"].config["mcpServers"]["specseek"]["env"]
    assert env["SPECSEEK_ENCRYPTION_KEY"] == "${env:SPECSEEK_ENCRYPTION_KEY}" and "HOOK_SECRET" not in env
