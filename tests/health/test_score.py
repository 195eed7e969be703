import pytest

from specseek.cloudsim import SPEC_PATH
from specseek.health import assess
from specseek.index import Index, build_index
from specseek.search import Searcher
from support import write_spec
from support.diffs import answering, record, ref

INTEGER = {"type": "integer"}


def described(summary, **more):
    return {"get": {"summary": summary, "description": f"{summary}, in full.", **more}}


def health_of(tmp_path, paths, **root):
    build_index({"api": write_spec(tmp_path / "api.json", paths, **root)})
    return assess(Index.open(), "api", Searcher())


def test_each_kind_of_problem_is_listed_worst_first_and_their_points_make_up_the_loss(tmp_path):
    limit = {"name": "limit", "in": "query", "schema": INTEGER}
    paths = {
        "/orders": described("List orders"),
        "/x1": {"get": {}},
        "/invoices": {"get": {"summary": "获取发票列表"}},
        "/carts": {"get": {"description": "Lists the shopping carts."}},
        "/v1/users": described("List users"),
        "/v2/users": described("List users"),
        "/v0/users": described("List users", deprecated=True),
        "/refunds": described("List refunds", parameters=[limit | {"description": "How many", "example": "ten"}]),
        "/coupons": described("List coupons", parameters=[limit, limit | {"name": "page", "description": "From 1"}]),
        "/stock": described("Count the stock", **answering(ref("Stock"))),
    }
    health = health_of(tmp_path, paths, components={"schemas": {"Stock": record(count=INTEGER | {"example": 1.5})}})
    assert [(each.kind, each.operation) for each in health.problems] == [
        ("undocumented", "GET /x1"),
        ("twins", "GET /v1/users"),
        ("twins", "GET /v2/users"),
        ("broken-example", "GET /refunds"),
        ("broken-example", "GET /stock"),
        ("no-summary", "GET /carts"),
        ("undescribed-parameters", "GET /coupons"),
        ("no-description", "GET /invoices"),
    ]
    assert "schema Stock.count" in health.problems[4].message
    assert health.score == pytest.approx(100 - sum(each.points for each in health.problems), abs=0.1)


def test_an_operation_that_search_misses_by_its_own_summary_is_listed(tmp_path):
    paths = {f"/{name}": described(f"List {name}") for name in ("orders", "users")}
    # Whatever the ranker has learnt, it cannot find what its own index lacks.
    build_index({"api": write_spec(tmp_path / "less.json", paths)}, tmp_path / "less")
    build_index({"api": write_spec(tmp_path / "api.json", paths | {"/carts": described("List carts")})})
    (problem,) = assess(Index.open(), "api", Searcher(tmp_path / "less")).problems
    assert (problem.kind, problem.operation) == ("not-found", "GET /carts")


def test_the_demo_api_is_healthy():
    build_index({"cloudsim": SPEC_PATH})
    assert assess(Index.open(), "cloudsim", Searcher()).score >= 95
