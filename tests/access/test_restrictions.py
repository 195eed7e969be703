"""Restrictions that match nothing."""

import asyncio
import shutil
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from specseek.access import config_warnings
from specseek.errors import SpecseekError
from specseek.gateway import Gateway
from specseek.index import Index, build_index
from specseek.search import Searcher
from specseek.settings import config_path, load_config
from specseek.settings.config import parse_config
from specseek.settings.watch import ConfigWatch
from specseek.spec.urls import TEMPLATE
from support import run_cli, write_spec
from support.gateway import OPERATOR, SHOP_SPEC

GET = {"responses": {"200": {"description": "ok"}}}


def deny(conditions, effect="deny"):
    return f'\n[[rules]]\neffect = "{effect}"\n' + conditions.replace("; ", "\n")


def warnings_of(index, toml):
    return config_warnings(parse_config(tomllib.loads(toml), config_path()), index)


@pytest.mark.parametrize(
    ("config", "near_miss"),
    [
        ('pin = { tenat = "a" }', "tenant"),
        ('pin = { account = "a" }', "account_id"),
        ('pin = { org = "a" }', "X-Org"),
        ('pin = { cuont = "a" }', "count"),
        ('[roles.hr]\npin.shop = { regions = "a" }', "region"),
        (deny('path = "/item/*"'), "/items/*"),
        (deny('path = ["/users/*", "/itmes/*"]', "ask"), "/items/*"),
        (deny('path = "/items/:id"'), "/items/{id}"),
        (deny('path = "/users/<name>/ban"'), "/users/{name}/ban"),
        (deny('path = "/items/[^/]+/stock"'), "/items/{id}/stock"),
        (deny('path = "/users/.*"'), "/users/*"),
        (deny('path = "/items/serach"'), "/items/search"),
        (deny('path = "*/stocks"'), "*/stock"),
        (deny('path = "/tenants/acme/note"'), "/tenants/acme/notes"),
        (deny('path = "/tenants/notes"'), "/tenants/{tenant}/notes"),
        (deny('path = "/secrets"'), "/secrets/*"),
        (deny('path = "/charges/*"'), "/charges"),
        (deny('path = "/api/items/*"'), "/items/*"),
        (deny('path = "//items/*"'), "/items/*"),
        (deny('path = "/items?action=delete"'), "/items"),
        (deny('tag = "itmes"'), "items"),
        (deny('tag = "priv"'), "private"),
        (deny('tag = "privt*"'), "private"),
        (deny('method = "DELTE"'), "DELETE"),
        (deny('method = "ALL"'), "*"),
        (deny('api = "shpo*"'), "shop"),
    ],
)
def test_with_a_near_miss_nothing_is_sent(shop_with, api, config, near_miss):
    error = shop_with(f'writes = "allow"\n{config}').error("POST", "/items/search")
    assert (error.code, api.seen) == ("config_invalid", []) and f"(nearest: {near_miss})" in error.reason


def test_a_misspelt_table_does_not_leave_its_api_on_the_specs_server(shop_index, open_desk):
    with pytest.raises(Exception, match=r"\[apis.shpo\].*nearest: shop"):
        open_desk(shop_index, "shop", '[apis.shpo]\nwrites = "ask"').prepare("GET", "/items")


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ('pin = { workspace = "a" }', "workspace"),
        (deny('path = "/billing/*"'), "/billing/*"),
        (deny('path = "/v3/*"'), "/v3/*"),
        (deny('path = "/items/purge"'), "/items/purge"),
        (deny('path = "*/purge"'), "only where"),
        (deny('tag = ["private", "billing"]'), "billing"),
        (deny('path = "/secrets"') + deny('path = "/secrets/*"'), "rule 1"),
        ('[roles.agnet]\napis = ["shop"]', "[roles.agent]"),
        (deny('api = "legacy-*"'), "legacy-*"),
        (deny('method = "DELETE"; path = "/charges"'), "all the conditions"),
        (deny('destructive = true; tag = "private"'), "all the conditions"),
        (deny("path = []"), "all the conditions"),
    ],
)
def test_without_one_it_is_preventive_and_gets_a_warning(shop_with, config, said):
    shop = shop_with(config)
    [warning] = config_warnings(shop.config, shop.index)
    assert said in warning and shop.send("GET", "/items").ok


@pytest.mark.parametrize(
    "config",
    [
        'pin = { Tenant = "a", "x_org" = "b", accountId = 1, min = 1, size = 2, count = 3 }',
        deny('path = ["/users/root", "/v1/ITEMS/7/*", "/files/docs/*", "/files/*.env", "/tenants/acme*/notes"]'),
        deny('path = ["/charges", "/charges/*"]'),
        deny('method = ["delete", "TRACE"]; destructive = true'),
        deny('path = "/item/*"; check = false'),
        deny('path = "/item/*"', "allow"),
    ],
)
def test_what_matches_or_is_meant_gets_no_word(shop_with, config):
    shop = shop_with(config)
    assert not config_warnings(shop.config, shop.index) and shop.send("GET", "/users/me").ok


@given(st.data())
def test_each_path_of_the_spec_is_a_sound_rule_with_any_of_its_values_filled_in(shop_index, data):
    _, path = data.draw(st.sampled_from(shop_index.routes("shop")))
    filled = TEMPLATE.sub(lambda name: data.draw(st.sampled_from([name[0], "{x}", "*", "42"])), path)
    assert all("only where" in warning for warning in warnings_of(shop_index, deny(f'path = "{filled}"')))


def test_among_several_apis(shop_index, tmp_path, open_desk):
    folder = shutil.copytree(shop_index.folder, tmp_path / "index")
    (tmp_path / "specs").mkdir()
    write_spec(tmp_path / "specs/erp.json", {"/item/{id}": {"get": GET | {"tags": ["用户管理", "[beta]"]}}})
    write_spec(tmp_path / "specs/crm.json", {"/leads": {"get": GET}})
    build_index({"in": tmp_path / "specs"}, folder)
    index = Index.open(folder)
    assert not warnings_of(index, deny('path = "/item/*"') + deny('tag = "[beta]"'))
    assert "nearest: /items/*" in warnings_of(index, deny('path = "/item/*"; api = "shop"'))[0]
    assert "nearest: in-" in warnings_of(index, f"[apis.in]\nspec = '{tmp_path / 'specs'}'\npin.id = 1")[0]
    for tag in ("用户", "用戶管理"):
        assert "sent to in-erp" in warnings_of(index, deny(f'tag = "{tag}"'))[0]
        assert open_desk(index, "shop", deny(f'tag = "{tag}"')).prepare("GET", "/items")


def test_a_credential_does_not_go_to_the_server_of_another_spec(shop_index, open_desk):
    table = "[apis.shop]\nauth.env = 'KEY'\nspec = '%s'"
    assert open_desk(shop_index, "shop", table % SHOP_SPEC).prepare("GET", "/items")
    with pytest.raises(Exception, match="names a new spec"):
        open_desk(shop_index, "shop", table % "other.yaml").prepare("GET", "/items")


def test_the_commands_warn(shop_index, home, tmp_path):
    (home / "specseek.toml").write_text(deny('path = "/billing/*"'))
    (tmp_path / "script.js").write_text("1")
    folder = shutil.copytree(shop_index.folder, tmp_path / "index")
    for command in (["execute", tmp_path / "script.js"], ["index", "shop"]):
        result = run_cli(*command, "--index", folder)
        assert result.returncode == 0 and "warning: In the config, the path '/billing/*'" in result.stderr


def test_a_base_url_that_left_the_config_before_the_gateway_started_still_counts(shop_index, home, monkeypatch):
    monkeypatch.setattr("specseek.settings.watch._QUIET_SECONDS", 0)
    (home / "specseek.toml").write_text("apis.shop.base_url = 'http://127.0.0.1:9'")
    watch = ConfigWatch(load_config())
    (home / "specseek.toml").write_text("phrases = 'other.toml'")
    asyncio.run(watch.settled())
    with pytest.raises(SpecseekError, match="was removed from the config"):
        Gateway(Searcher(shop_index.folder), watch).prepare(OPERATOR, "shop", {"path": "/items"})
