import subprocess
import sys

import httpx2
import pytest

from specseek.cloudsim import SPEC_PATH, create_app, running
from specseek.cloudsim.app import bundled_spec


@pytest.fixture
def app():
    return create_app(deploy_seconds=3600)


@pytest.fixture
def client(app):
    with running(app) as url, httpx2.Client(base_url=url, trust_env=False) as client:
        yield client


def let_deployments_finish(app):
    app.state.cloud.deploy_time *= 0


def test_the_bundled_spec_is_the_apps():
    assert SPEC_PATH.read_text(encoding="utf-8") == bundled_spec(), "run: python -m specseek.cloudsim --write-spec"


def test_naming_the_spec_loads_no_web_framework():
    code = "import sys; from specseek.cloudsim import SPEC_PATH; sys.exit('fastapi' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_list_find_and_scale(app, client):
    applications = client.get("/applications").json()
    assert [each["name"] for each in applications] == ["frontend", "backend-api", "batch-processor"]
    path = f"/applications/{applications[1]['id']}"
    assert client.post(f"{path}/scale", json={"replicas": 5}).json()["replicas"] == 5
    assert client.post(f"{path}/scale", json={"replicas": 21}).status_code == 422
    assert client.get(path).json()["replicas"] == 5
    sent = app.state.requests[1]
    assert (sent.method, sent.path, sent.body) == ("POST", f"{path}/scale", b'{"replicas":5}')


def test_pages_and_cursors_reach_everything_once(client):
    pages = [client.get("/applications", params={"limit": 2, "page": page}) for page in (1, 2, 3)]
    assert [len(page.json()) for page in pages] == [2, 1, 0]
    assert pages[0].headers["x-total-count"] == "3"
    messages, cursor = [], "0"
    while cursor:
        page = client.get("/applications/app-1/logs", params={"cursor": cursor}).json()
        messages += [line["message"] for line in page["items"]]
        cursor = page["next_cursor"]
    assert len(messages) == len(set(messages)) == 45


@pytest.mark.parametrize(
    ("version", "status", "in_slot", "healthy"),
    [
        ("3.0", "succeeded", "3.0", True),
        ("3.0-flaky", "succeeded", "3.0-flaky", False),
        ("3.0-broken", "failed", "2.3.0", True),
    ],
)
def test_blue_green_deploy(app, client, version, status, in_slot, healthy):
    deployment = client.post("/applications/app-2/deployments", json={"version": version}).json()
    assert client.get(f"/deployments/{deployment['id']}").json()["status"] == "in_progress"
    let_deployments_finish(app)
    assert client.get(f"/deployments/{deployment['id']}").json()["status"] == status
    assert (client.get("/applications/app-2/metrics?slot=green").json()["error_rate"] < 0.05) == healthy
    assert client.get("/applications/app-2").json()["version"] == "2.3.1"
    client.put("/applications/app-2/traffic", json={"live_slot": deployment["slot"]})
    assert client.get("/applications/app-2").json()["version"] == in_slot


def test_conflicts_and_deletes(client):
    assert client.post("/applications", json={"name": "frontend"}).status_code == 409
    path = "/applications/" + client.post("/applications", json={"name": "new"}).json()["id"]
    assert client.put(f"{path}/traffic", json={"live_slot": "green"}).status_code == 409
    assert [client.delete(path).status_code for _ in range(2)] == [204, 404]
