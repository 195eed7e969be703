import json

import pytest

from specseek import cloudsim
from specseek.cloudsim.cloud import Cloud
from specseek.index import build_index
from support.lab import Bench, lab_app
from support.postgres import postgres_cluster


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def lab_apis():
    cloud, lab = cloudsim.create_app(), lab_app()
    with cloudsim.running(cloud) as cloud_url, cloudsim.running(lab) as lab_url:
        yield {"cloudsim": (cloud, cloud_url), "lab": (lab, lab_url)}


@pytest.fixture(scope="session")
def lab_index(tmp_path_factory, lab_apis):
    folder = tmp_path_factory.mktemp("lab")
    (folder / "lab.json").write_text(json.dumps(lab_apis["lab"][0].openapi()))
    assert not build_index({"cloudsim": cloudsim.SPEC_PATH, "lab": folder / "lab.json"}, folder / "index").failed
    return folder / "index"


@pytest.fixture(scope="session")
def cluster():
    with postgres_cluster() as started:
        yield started


@pytest.fixture
def database(request, home):
    """SQLite, unless the test is parametrised with "postgres" or "pgbouncer" too."""
    kind = getattr(request, "param", None)
    if kind == "pgbouncer":
        # With one connection, a transaction that waits for another would never end.
        with request.getfixturevalue("cluster").pooled_database(pool_size=1) as url:
            yield url
    else:
        yield request.getfixturevalue("cluster").new_database() if kind == "postgres" else str(home / "specseek.db")


@pytest.fixture
async def bench(anyio_backend, lab_apis, lab_index, home, database, monkeypatch):
    monkeypatch.setenv("SPECSEEK_INDEX", str(lab_index))
    monkeypatch.delenv("SPECSEEK_DATABASE", raising=False)
    made = Bench(lab_apis, lab_index, home / "specseek.toml", database)
    made.cloud.cloud, made.cloud.requests, made.lab.requests = Cloud(0.05), [], []
    made.lab.documents = {"plain": {"title": "a", "size": 1}, "restless": {"title": "a"}}
    made.lab.gate.clear()
    yield made
    await made.aclose()
