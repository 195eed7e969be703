import errno
import json
import os
import stat
import tomllib

import pytest

from specseek.errors import SpecseekError
from specseek.index import Index, build_index
from specseek.onboarding.adding import add_api
from specseek.onboarding.config_entry import write_entry
from specseek.onboarding.removing import withdraw_api
from specseek.settings import load_config
from support import run_cli, write_spec
from support.gateway import answer
from support.serving import serving

SECRET = "ghp_s3cr3tValue0123456789"
READ = {"get": {"responses": {"200": {"description": "ok"}}}}
AUTH = {"auth": {"env": "MY_TOKEN"}}


@pytest.fixture
def spec_with(tmp_path, api, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", SECRET)

    def write(scheme=None, name="spec.json"):
        paths = dict.fromkeys(["/health", "/reboot", "/things", "/v/me"], READ)
        root = {"components": {"securitySchemes": {"s": scheme}}, "security": [{"s": []}]} if scheme else {}
        return str(write_spec(tmp_path / name, paths, servers=[{"url": api.url}], **root))

    return write


def entry(home):
    return tomllib.loads((home / "specseek.toml").read_text("utf-8-sig"))["apis"]["a"]


def test_the_command_goes_from_a_spec_to_an_authenticated_read(spec_with, api, home):
    spec = spec_with({"type": "apiKey", "in": "header", "name": "X-Key"})
    done = run_cli("add", "a", spec, "--auth-env", "MY_TOKEN", "--writes", "ask", "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["trial"]["status"] == 200
    assert [(seen.path, seen.headers["x-key"]) for seen in api.seen] == [("/v/me", SECRET)]
    assert entry(home) == {"spec": spec, "writes": "ask", "auth": {"env": "MY_TOKEN", "header": "X-Key"}}
    assert stat.S_IMODE((home / "specseek.toml").stat().st_mode) == 0o600
    api.answers = [answer(401, {"bad": SECRET})]
    failed = run_cli("add", "a", spec, "--try", "/things")
    assert (failed.returncode, entry(home)["writes"]) == (1, "ask")
    assert "answered 401" in failed.stderr
    assert SECRET not in failed.stderr + failed.stdout + done.stdout


@pytest.mark.parametrize(
    ("scheme", "auth"),
    [
        (None, {"type": "bearer"}),
        ({"type": "http", "scheme": "basic"}, {"type": "basic"}),
        ({"type": "apiKey", "in": "query", "name": "key"}, {"query": "key"}),
        (
            {"type": "apiKey", "in": "header", "name": "Authorization", "description": "Send `SSWS ` and your key"},
            {"header": "Authorization", "prefix": "SSWS "},
        ),
    ],
)
def test_the_spec_says_where_the_secret_goes(spec_with, home, scheme, auth):
    assert add_api("a", spec_with(scheme), AUTH).trial.ok
    assert entry(home)["auth"] == {"env": "MY_TOKEN", **auth}


def test_a_prefix_that_the_spec_leaves_open_is_found_by_trying(spec_with, api, home):
    api.answers = [answer(401), answer(401)]
    assert add_api("a", spec_with({"type": "apiKey", "in": "header", "name": "Authorization"}), AUTH).trial.ok
    assert (len(api.seen), entry(home)["auth"]["prefix"]) == (3, "Token ")


def test_a_read_that_the_server_lacks_is_not_the_last_try(spec_with, api):
    api.answers = [answer(404)]
    assert add_api("a", spec_with(), {}).trial.request == f"GET {api.url}/things"
    api.answers = [answer(404)] * 3
    failed = add_api("a", spec_with(), {}).trial
    assert (failed.ok, failed.request, len(api.seen)) == (False, f"GET {api.url}/v/me", 5)


def test_the_specs_token_url_is_fixed_in_the_config(spec_with, elsewhere, home):
    flows = {"clientCredentials": {"tokenUrl": f"{elsewhere.url}/token", "scopes": {}}}
    elsewhere.answers = [answer(200, {"access_token": "t"})]
    settings = {"auth": {"env": "MY_TOKEN", "client_id": "me"}}
    assert add_api("a", spec_with({"type": "oauth2", "flows": flows}), settings).trial.ok
    assert entry(home)["auth"]["token_url"] == f"{elsewhere.url}/token"


def test_the_trial_is_never_a_write(spec_with, api):
    assert add_api("a", spec_with(), {"writes": "allow"}, read="/reboot").trial.error["code"] == "not_a_read"
    assert not api.seen


@pytest.mark.parametrize(
    ("source", "settings"),
    [
        (None, {"auth": {"env": SECRET}}),
        (None, {"auth": {"file": SECRET}}),
        (None, {"auth": {"env": "MY_TOKEN", "prefix": f"Bearer {SECRET}"}}),
        (None, {"auth": {"env": "MY_TOKEN", "username": SECRET}}),
        (None, {"base_url": f"https://me:{SECRET}@api.example"}),
        (f"https://me:{SECRET}@api.invalid/spec.json", {}),
        (f"https://api.invalid/spec.json?token={SECRET}", {}),
    ],
)
def test_a_secret_is_neither_stored_nor_repeated(spec_with, home, source, settings):
    with pytest.raises(SpecseekError) as caught:
        add_api("a", source or spec_with(), settings)
    assert caught.value.code in ("secret_given", "usage")
    assert SECRET not in str(caught.value)
    assert not (home / "specseek.toml").exists()


def test_a_failure_or_a_taken_name_changes_nothing(spec_with, home, tmp_path):
    first = spec_with()
    add_api("a", first, AUTH, read=False)
    before = (home / "specseek.toml").read_bytes()
    for name, source in (("b", str(tmp_path / "missing.json")), ("a", spec_with(name="other.json")), ("b c", first)):
        with pytest.raises(SpecseekError):
            add_api(name, source, {})
    assert ((home / "specseek.toml").read_bytes(), list(Index.open().apis)) == (before, ["a"])
    with pytest.raises(SpecseekError, match="secret would be sent"):
        add_api("a", spec_with(name="other.json"), {}, replace=True)
    add_api("a", spec_with(name="other.json"), AUTH, read=False, replace=True)
    assert entry(home)["spec"].endswith("other.json")


def test_a_roles_secret_does_not_follow_another_spec(spec_with, home):
    (home / "specseek.toml").write_text('[roles.reader]\nauth.a = { env = "READER" }')
    add_api("a", spec_with(), {}, read=False)
    with pytest.raises(SpecseekError, match=r"roles\.reader.*secret would be sent"):
        add_api("a", spec_with(name="other.json"), AUTH, read=False, replace=True)


def test_a_removed_api_stays_away_until_it_is_named(spec_with, home):
    add_api("a", spec_with(), AUTH, read=False)
    add_api("b", spec_with(name="b.json"), {}, read=False)
    before = entry(home)
    done = run_cli("remove", "a")
    assert (done.returncode, entry(home)) == (0, before | {"auto_index": False})
    with serving(load_config(), home / "index") as site:
        assert [api["name"] for api in site.get("/v1/apis").json()["apis"]] == ["b"]
    assert [api.name for api in build_index().indexed] == ["b"]
    with pytest.raises(SpecseekError, match="secret would be sent"):
        add_api("a", spec_with(name="other.json"), {}, replace=True)
    assert [api.name for api in build_index("a").indexed] == ["a"]
    add_api("a", spec_with(), {}, read=False)
    assert [api.name for api in build_index().indexed] == ["a", "b"]


def test_an_api_is_not_removed_while_the_config_would_bring_it_back(spec_with, monkeypatch):
    def read_only(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    add_api("a", spec_with(), {}, read=False)
    monkeypatch.setattr(os, "fsync", read_only)
    with pytest.raises(SpecseekError, match=r"would be indexed again.*auto_index = false"):
        withdraw_api("a")
    assert list(Index.open().apis) == ["a"]


@pytest.mark.parametrize("name", ["old", "new", "a.b", "商店"])
@pytest.mark.parametrize(
    "text",
    [
        "# mine\n[apis.old]  # why\nspec = 'x'  # where\n\n# the rules\n[[rules]]\neffect = 'deny'",
        "\ufeff# mine\r\n[apis.old]\r\nspec = 'x'\r\n[apis.old.auth]\r\nenv = 'A'\r\n[server]\r\n[apis.two]\r\n",
        "apis.old.spec = 'x' # mine\n",
        "[apis]\nold = { spec = 'x' } # mine\n",
        "apis = { old = { spec = 'x' } } # mine\n",
    ],
)
def test_the_config_keeps_all_that_its_owner_wrote(tmp_path, name, text):
    real, link = tmp_path / "real.toml", tmp_path / "link.toml"
    real.write_bytes(text.encode())
    real.chmod(0o640)
    link.symlink_to(real)
    write_entry(link, name, {"writes": "ask", "auth": {"env": "B"}})
    after = real.read_bytes().decode()
    apis = tomllib.loads(after.removeprefix("\ufeff"))["apis"]
    assert (apis[name]["writes"], apis[name]["auth"], apis["old"]["spec"]) == ("ask", {"env": "B"}, "x")
    assert all(
        comment in after for comment in ("# mine", "# why", "# where", "# the rules\n[[rules]]") if comment in text
    )
    assert (after[0], "\r\n" in after) == (text[0], "\r\n" in text)
    assert (link.is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o640)


def test_a_config_with_bare_carriage_returns_keeps_them(tmp_path):
    (path := tmp_path / "old.toml").write_bytes(b"[apis.a]\rspec = 'x'\r")
    write_entry(path, "a", {"auto_index": False})
    assert path.read_bytes() == b"[apis.a]\rspec = 'x'\rauto_index = false\r"
