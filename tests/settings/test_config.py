import pytest

from specseek.errors import InputError
from specseek.settings import load_config

TEXT = '# 配置\n[apis.shop]\nspec = "specs/shop.json"\nwrites = "ask"\n'


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-8", "\r")])
def test_a_config_as_editors_save_it(tmp_path, encoding, newline):
    (tmp_path / "c.toml").write_text(TEXT, encoding=encoding, newline=newline)
    config = load_config(tmp_path / "c.toml")
    assert config.api("shop").writes == "ask"
    assert config.locate(config.api("shop").spec) == str(tmp_path / "specs" / "shop.json")
    assert config.api("other").writes == "deny"


def test_a_tilde_is_a_home_folder_only_if_that_user_exists(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "me"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~old.toml").write_text(TEXT, encoding="utf-8")
    config = load_config("~old.toml")
    assert config.locate("~/a.json") == str(tmp_path / "me" / "a.json")
    assert config.locate("~draft/a.json") == str(tmp_path / "~draft" / "a.json")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'[apis.shop]\nwrite = "allow"', r"\[apis.shop\]: unknown key `write`. Did you mean `writes`"),
        (b'[API.shop]\nspec = "a.json"', "Did you mean `apis`"),
        (b"[server]\nMax-Waiting = 1", "`server`: unknown key `Max-Waiting`. Did you mean `max_waiting`"),
        (b'[roles.ops]\nauth.shop = [{ envv = "KEY" }]', "Did you mean `env`"),
        (b'[apis.shop]\ndatabase = "a.db"', "top of the file"),
        (b'[apis.shop]\nwrites = "Allow"', """`writes`: it cannot be 'Allow'. Use one of: "allow", "ask", "deny"."""),
        (b"[apis.shop]\ndestructive = true", 'Use one of: "allow"'),
        (b'[[rules]]\napi = "shop"', "needs the key `effect`"),
        (b'[rules]\neffect = "deny"', r"`rules`: expected a list in \[brackets\], got a table"),
        (b'[server]\nport = "8000"', "expected a whole number, got text"),
        (b"[server]\nport = 65536", "<= 65535"),
        (b"[freshness]\ninterval_seconds = nan", "interval_seconds"),
        (b'[server]\nallowed_hosts = ["*.example.com"]', "whole names"),
        (b'[apis.shop]\nauth = { env = "KEY", header = "X", username = "a" }', "cannot be used with this `type`"),
        (b'[apis.shop]\nauth = { env = "KEY", type = "token" }', 'Use one of: "bearer", "basic"'),
        (b'[apis.shop]\nauth = { command = "az account get-access-token" }', "auth.command`: expected a list"),
        (b'[apis.shop]\nauth = { type = "command", command = [] }', "a program and its arguments"),
        (b'[apis.shop]\nauth = { env = "${KEY}" }', "bare name"),
        (b'[roles.ops]\napis = ["shop"]\npin.Shop = { tenant = 1 }', "'Shop', which is not among"),
        (b'[apis.shop]\nspec = "C:\\new\\tools.json"', "`apis.shop.spec`.*single quotes"),
        ("[apis.shop]\nwrites = “ask”".encode(), "line 2.*straight quotes"),
        (b"a = " + b"[" * 5000, "not valid TOML"),
        (b'[apis.shop]\nspec = "C:\\specs\\a.json"', "line 2.*single quotes"),
        (TEXT.encode("utf-16"), "UTF-8"),
        (b"[apis.shop]\n" + "[[rules]]".encode("utf-16-le"), "line 2.*PowerShell"),
        (f"```toml\n{TEXT}```".encode(), "line 1.*Markdown fence"),
        (f"<<<<<<< HEAD\n{TEXT}".encode(), "line 1.*merge conflict"),
        ((TEXT * 2).encode(), "line 6.*already in the file"),
        ('[apis.shop]\r\nwrites =\xa0"ask"'.encode(), "line 2.*no-break"),
        ('[apis.shop]\noverlays = ["a"，"b"]'.encode(), "line 2.*full-width"),
        ("[apis.商店]".encode(), 'line 1.*key in "quotes"'),
        (b'[apis.shop]\nauth = {\nenv = "KEY"\n}', "line 2.*on one line"),
        (b'[apis.shop]\nbase_url = "http://127.0.0.1/v1 "', "`base_url` has a space"),
        (b'[llm]\napi_key = "dummy"', 'unknown key `api_key`. A secret never.*env = "ITS_NAME"'),
        (b'file = "/elsewhere/specseek.toml"', "unknown key `file`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_config_names_its_cause(tmp_path, content, cause):
    (tmp_path / "c.toml").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_config(tmp_path / "c.toml")


def test_a_named_config_must_exist_and_one_in_the_current_folder_is_ignored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "specseek.toml").write_text(TEXT, encoding="utf-8")
    assert load_config().apis == {}
    with pytest.raises(InputError, match="Cannot read"):
        load_config("absent.toml")
