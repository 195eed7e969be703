import pytest

from specseek.errors import InputError
from specseek.settings import load_config

TEXT = '# 配置\n[apis.shop]\nspec = "specs/shop.json"\nwrites = "ask"\n'


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_config_as_editors_save_it(tmp_path, encoding, newline):
    (tmp_path / "c.toml").write_text(TEXT, encoding=encoding, newline=newline)
    config = load_config(tmp_path / "c.toml")
    assert config.api("shop").writes == "ask"
    assert config.locate(config.api("shop").spec) == str(tmp_path / "specs" / "shop.json")
    assert config.api("other").writes == "deny"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'[apis.shop]\nwrite = "allow"', r"\[apis.shop\].*unknown field `write`"),
        (b'[apis.shop]\nwrites = "yes"', "yes"),
        (b'[apis.shop]\nspec = "C:\\specs\\a.json"', "line 2.*single quotes"),
        (TEXT.encode("utf-16"), "UTF-8"),
        (b'file = "/elsewhere/specseek.toml"', "unknown field `file`"),
    ],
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
