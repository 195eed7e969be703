"""Every request leaves a record, whichever command sent it."""

import asyncio
import json
from contextlib import closing

import pytest

from specseek.health import check_live
from specseek.onboarding import add_api
from specseek.settings import load_config
from specseek.store import Database, audit, call_counts
from support.gateway import SHOP_SPEC, answer

SECRET = "tok-3f9a1c7e55d0"


@pytest.fixture
def add(api, monkeypatch):
    monkeypatch.setenv("SECRET", SECRET)
    settings = {"base_url": f"{api.url}/v1", "auth": {"env": "SECRET"}}
    return lambda: add_api("shop", str(SHOP_SPEC), settings, read="/users/me")


def entries():
    with closing(Database(load_config())) as database, database.transaction(write=False) as connection:
        assert audit.verify(connection).intact
        return list(audit.export(connection, audit.AuditFilter()))


def test_add_and_check_live_are_on_record_and_do_not_count_as_use(add, api, shop_index, home):
    api.answers = [answer(200, {"echo": SECRET})]
    assert add().trial.ok
    [tried] = entries()
    assert (tried["run_id"][:4], tried["path"], tried["status"]) == ("add_", "/users/me", 200)

    with (home / "specseek.toml").open("a") as config:
        config.write("[freshness]\nlive_requests_per_second = 1000")
    checked = asyncio.run(check_live(shop_index, "shop", load_config()))
    recorded = entries()
    assert len(recorded) == len(api.seen) == checked.requests + 1 > 3
    assert {entry["run_id"].partition("_")[0] for entry in recorded[1:]} == {"check"}
    assert SECRET not in json.dumps(recorded, default=str)
    assert call_counts(load_config()) == {}


def test_nothing_is_sent_while_the_audit_cannot_be_written(add, api, home):
    (home / "specseek.db").write_text("not a database, but long enough to have a header of one")
    assert (add().trial.error["code"], api.seen) == ("database_unavailable", [])
