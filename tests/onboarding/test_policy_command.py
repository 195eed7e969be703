"""`specseek policy`, the rules that it and `add` suggest, and what an agent hears of them."""

import asyncio
import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from specseek.access import config_warnings, local_operator
from specseek.cli.main import app
from specseek.errors import SpecseekError
from specseek.execute import Executor
from specseek.index import Index, build_index
from specseek.onboarding import add_api, append_rules, review_policy, rules_as_toml
from specseek.onboarding.secret_reads import SecretFinder
from specseek.search import Searcher
from specseek.settings import load_config
from support import write_spec
from support.gateway import answer
from support.operations import load_operation, parameter
from support.serving import write_config

TEXT = {"type": "string"}
HOSTILE = '/a"b\\c/{id}/search'
SEARCH = 'await shop.request({method: "POST", path: "/orders/search"})'
RULE = '[[rules]] with api = "shop", method = "POST", path = "/orders/search", effect = "read"'


def fields(**properties):
    return {"type": "object", "properties": properties}


def listing(**properties):
    return fields(total={"type": "integer"}, data={"type": "array", "items": fields(id=TEXT, **properties)})


def doing(summary, schema=None, **more):
    content = {"content": {"application/json": {"schema": schema}}} if schema else {}
    return {"summary": summary, "responses": {"200": {"description": "ok", **content}}, **more}


PATHS = {
    "/orders": {"post": doing("Create an order")},
    "/orders/search": {"post": doing("Search orders", {"type": "array", "items": fields(id=TEXT)})},
    "/orders/{id}": {"get": doing("Get an order"), "delete": doing("Delete an order")},
    "/shops/:shop/count": {"post": doing("统计数量")},
    HOSTILE: {"post": doing('Search\n[[rules]]\neffect = "allow" \x1b[2J')},
    "/keys": {"get": doing("List API keys", listing(key=TEXT))},
    "/hooks": {"get": doing("List webhooks", listing(signingSecret=TEXT))},
}


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    return write_spec(tmp_path_factory.mktemp("policy") / "shop.json", PATHS)


@pytest.fixture(scope="module")
def _indexed(spec):
    assert not build_index({"shop": spec}, spec.with_name("index")).failed
    return spec.with_name("index")


@pytest.fixture
def configure(_indexed, home, api, monkeypatch):
    monkeypatch.setenv("SPECSEEK_INDEX", str(_indexed))
    return lambda toml="": write_config(home, f'[apis.shop]\nbase_url = "{api.url}"\n{toml}')


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def listed(*options):
    operations = json.loads(command("policy", "--json", *options))["operations"]
    assert all(list(one) == ["api", "method", "path", "effect", "policy", "why"] for one in operations)
    return {f"{one['method']} {one['path']}": (one["effect"], one["policy"], one["why"]) for one in operations}


def execute(config, code, **options):
    async def run():
        async with Executor(Searcher(config=config), config) as executor:
            return await executor.execute(code, local_operator(), **options)

    return asyncio.run(run())


def test_the_text_ends_with_rules_that_do_what_they_say(configure):
    configure('writes = "ask"')
    before, text = listed("shop"), command("policy", "shop")
    assert before["POST /orders/search"][:2] == ("write", "ask") and before["GET /keys"][:2] == ("read", "allow")
    assert 'writes = "ask". It looks like a read: its path says "search".' in before["POST /orders/search"][2]
    assert all(route in text for route in before) and "\x1b" not in text
    assert "Reads: 3 allowed. Writes: 4 after approval. Destructive: 1 after approval." in text

    config = configure('writes = "ask"\n' + text[text.index("# Suggested") :])
    assert {route: now[:2] for route, now in listed().items() if now[:2] != before[route][:2]} == {
        "POST /orders/search": ("read", "allow"),
        "POST /shops/:shop/count": ("read", "allow"),
        f"POST {HOSTILE}": ("read", "allow"),
        "GET /keys": ("read", "deny"),
        "GET /hooks": ("read", "ask"),
    }
    assert listed()["POST /orders/search"][2] == "POST /orders/search is a read (rule 1 says so)."
    assert config_warnings(config, Index.open()) == [] and "[[rules]]\napi" not in command("policy")


def test_it_decides_for_a_role_and_tells_where_values_matter(configure):
    configure(
        '[roles.outside]\napis = []\n[[rules]]\nrole = "agent"\nmethod = "POST"\npath = "/orders"\neffect = "allow"\n'
        '[[rules]]\nname = "ours"\npath = "/orders/7"\neffect = "deny"'
    )
    assert (listed()["POST /orders"][1], listed("--role", "agent")["POST /orders"][1]) == ("deny", "allow")
    assert {one[1:] for one in listed("--role", "outside").values()} == {
        ("deny", "The role outside does not see shop.")
    }
    _, policy, why = listed()["GET /orders/{id}"]
    assert policy == "allow" and why.endswith(
        """For some values in its path, it is a read, and rule 'ours' says "deny"."""
    )
    for arguments, code in ((["--role", "agnet"], "unknown_role"), (["shpo"], "unknown_api")):
        with pytest.raises(SpecseekError) as caught:
            listed(*arguments)
        assert caught.value.code == code


def test_a_suggestion_respects_the_rules_that_are_there(configure):
    exact = '[[rules]]\nmethod = ["GET", "POST"]\npath = ["/hooks", "/orders/search"]\neffect = "allow"\n'
    config = configure(f'{exact}[[rules]]\npath = "/shops/*"\neffect = "deny"\n[[rules]]\npath = "*"\neffect = "allow"')
    suggestions = review_policy(Index.open(), config).suggestions
    assert [(one.path, one.effect) for one in suggestions] == [(HOSTILE, "read"), ("/keys", "deny")]
    assert "no effect unless you move it above rule 3" in rules_as_toml(suggestions)


def test_no_rule_is_suggested_that_would_cover_a_write_too(tmp_path):
    paths = {"/find": {"post": doing("Find users")}, "/find/": {"post": doing("Create a find")}}
    paths |= {"/x/%2A": {"post": doing("Get the files")}, "/x/new": {"post": doing("Add a file")}}
    paths |= {"/files/*": {"post": doing("Get the files")}, "/files/new": {"post": doing("Add a file")}}
    added = add_api("a", str(write_spec(tmp_path / "a.json", paths)), {}, read=False)
    append_rules(tmp_path / "rules.toml", rules_as_toml(added.suggestions))
    report = review_policy(Index.open(), load_config(tmp_path / "rules.toml"))
    assert [one.path for one in report.operations if one.effect == "read"] == ["/files/*"]


@pytest.mark.parametrize(
    ("path", "operation", "verdict"),
    [
        ("/keys/{id}", doing("Get an API key", fields(uid=TEXT, key=TEXT)), "deny"),
        ("/app/secret/list", doing("", listing(value=TEXT)), "deny"),
        ("/runners/registration-token", doing("Get the token"), "deny"),
        ("/user/page", doing("用户分页", fields(code=TEXT, data=listing(password=TEXT))), "ask"),
        ("/db", doing("", fields(id=TEXT, dsn={**TEXT, "format": "password"})), "ask"),
        ("/blocks", doing("", listing(), parameters=[parameter("include_secrets", "query")]), "ask"),
        ("/user/keys", doing("List public keys", listing(key=TEXT)), None),
        ("/secrets", doing("List secrets", listing(name=TEXT, created=TEXT)), None),
        ("/users", doing("", listing(password={**TEXT, "writeOnly": True})), None),
        ("/users", doing("", listing(hasPassword={"type": "boolean"}, next_token=TEXT, token=TEXT)), None),
        ("/tables", doing("", listing(primaryKey=TEXT)), None),
        ("/tasks", doing("", listing(details=fields(apiKey=TEXT))), None),
        ("/settings/separator-tokens", doing("Get separators", {"type": "array", "items": TEXT}), None),
    ],
)
def test_which_reads_hand_out_secrets(path, operation, verdict):
    loaded, spec = load_operation(operation, path=path, method="get")
    found = SecretFinder(spec.schemas).find(loaded)
    assert (found and ("deny" if found.is_its_purpose else "ask")) == verdict


def test_add_shows_the_counts_and_writes_rules_only_when_told(spec, api, home):
    (home / "specseek.toml").write_bytes(b"# mine\r\n[[rules]]\r\nmethod = 'DELETE'\r\neffect = 'deny'")
    adding = ["add", "shop", spec, "--base-url", api.url]
    text = CliRunner().invoke(app, list(map(str, adding)), input="y\n").stdout  # a pipe is not a person
    assert (
        "Reads: 3 allowed. Writes: 4 denied." in text and "look like reads: 3. Reads that may return secrets: 2" in text
    )
    assert len(load_config().rules) == 1 and not api.seen  # its only reads without an id hand out secrets
    assert json.loads(command(*adding, "--write-rules", "--json"))["rules_written"]
    assert [rule.effect for rule in load_config().rules] == ["deny", "read", "deny", "ask"]
    written = (home / "specseek.toml").read_bytes()
    assert written.startswith(b"# mine\r\n") and written.count(b"\n") == written.count(b"\r\n")
    assert not json.loads(command(*adding, "--write-rules", "--json"))["rules_written"]
    assert len(load_config().rules) == 4


@pytest.mark.skipif(os.name == "nt", reason="it needs a pseudo-terminal")
@pytest.mark.parametrize(("typed", "rules"), [(b"y\n", 3), (b"\n", 0)])
def test_at_a_terminal_add_asks(spec, configure, typed, rules):
    configure()
    ours, theirs = os.openpty()
    os.write(ours, typed)
    subprocess.run([sys.executable, "-m", "specseek.cli", "add", "shop", spec], stdin=theirs, stdout=theirs, check=True)
    shown = os.read(ours, 1 << 16)
    os.close(ours), os.close(theirs)
    assert b'"/orders/search",' in shown and b"Write these rules" in shown and len(load_config().rules) == rules


def test_rules_that_cannot_be_appended_are_given_to_paste(tmp_path):
    (path := tmp_path / "inline.toml").write_text(text := 'rules = [{ effect = "deny" }]\n')
    with pytest.raises(SpecseekError, match="Add this by hand"):
        append_rules(path, '[[rules]]\neffect = "ask"\n')
    assert path.read_text() == text


def test_a_denial_and_a_pause_name_the_rule(configure, api):
    denied = execute(configure(), SEARCH)
    assert denied.error.code == "write_denied" and RULE in denied.error.action
    paused = execute(configure('writes = "ask"'), SEARCH)
    assert paused.status == "pending_approval" and RULE in paused.note
    assert RULE in execute(configure('writes = "ask"'), SEARCH, read_only=True).error.action
    assert not api.seen
    # Neither on a true write, nor where a rule decides, which a `read` rule would not change.
    assert "effect" not in execute(configure(), SEARCH.replace("/search", "")).error.action
    assert "effect" not in execute(configure('[[rules]]\nmethod = "POST"\neffect = "deny"'), SEARCH).error.action


@pytest.mark.parametrize("writes", ["deny", "ask", "allow"])
def test_a_dry_run_builds_no_plan_on_a_made_up_look_up(configure, api, writes):
    code = f"""const found = await ({SEARCH.removeprefix("await ")}).catch(() => []);
        if (!found.length) await shop.request({{method: "POST", path: "/orders"}});
        for (const order of found) await shop.request({{method: "DELETE", path: `/orders/${{order.id}}`}});"""
    run = execute(configure(f'writes = "{writes}"'), code, dry_run=True)
    assert (run.status, run.error.code, run.plan, run.approval_id) == ("error", "dry_run_incomplete", [], None)
    assert RULE in run.error.action and not api.seen

    api.answers = [answer(200, [{"id": "7"}])]
    config = configure(f'writes = "{writes}"\n[[rules]]\npath = "/orders/search"\neffect = "read"')
    assert [(one.method, one.url) for one in execute(config, code, dry_run=True).plan] == [
        ("DELETE", f"{api.url}/orders/7")
    ]
