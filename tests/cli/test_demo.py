import json

from specseek.index import Index
from support import run_cli


def test_the_demo_finds_both_steps_scales_and_leaves_nothing_behind(home):
    elsewhere = {name: str(home / name) for name in ("SPECSEEK_INDEX", "SPECSEEK_CONFIG", "SPECSEEK_DATABASE")}
    done = run_cli("demo", "--json", env=elsewhere)
    assert done.returncode == 0, done.stderr
    assert not list(home.iterdir())
    tour = json.loads(done.stdout)
    assert tour["run_by_default"]["error"]["code"] == "write_denied"
    assert tour["replicas"] == {"frontend": 3, "backend-api": 5, "batch-processor": 0}
    found = {f"{hit['method']} {hit['path']}" for hit in tour["searches"][-1]["results"]}
    assert {"GET /applications", "POST /applications/{id}/scale"} <= found


def test_keep_adds_cloudsim_to_the_users_index():
    done = run_cli("demo", "--keep")
    assert "CloudSim now shows 5 replicas" in done.stdout
    assert list(Index.open().apis) == ["cloudsim"]
