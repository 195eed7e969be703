import shutil

import pytest

from specseek.index import build_index
from specseek.search import Searcher
from support.shops import body, operation, routes, write_shop

VENDORS = ["acme", "borealis", "cobalt", "dynamo", "everest", "fjord", "gecko", "helix", "indigo", "juniper", "krypton"]
THINGS = ["van", "boat", "lesson", "invoice", "patient", "ticket", "recipe", "server", "playlist", "parcel", "loan"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Each vendor has customers, and one kind of thing of its own. One has six versions."""
    root = tmp_path_factory.mktemp("many")
    tuning = {"/x": {"put": operation("Save", requestBody=body(max_jitter_ms={"type": "integer"}))}}
    for vendor, thing in zip(VENDORS, THINGS, strict=True):
        extra = tuning if vendor == "helix" else None
        write_shop(
            root / "specs" / f"{vendor}.json", "customer", thing, extra=extra, server=f"https://{vendor}.example"
        )
    for version in range(5):
        write_shop(root / "specs" / f"acme-server-{version}.json", "customer", "van")
    build_index([root / "specs"], root / "index")
    return root / "index"


def best(answer):
    return answer.results[0].api, routes(answer)[0]


@pytest.mark.parametrize(
    ("query", "api", "route"),
    [
        ("delete a playlist", "indigo", "DELETE /playlists/{playlist_id}"),
        ("list customers in Gecko", "gecko", "GET /customers"),
        ("fjord create customer", "fjord", "POST /customers"),
        ("acme: list customers", "acme", "GET /customers"),
        ("在 Cobalt 里创建客户", "cobalt", "POST /customers"),
        ("max_jitter_ms", "helix", "PUT /x"),
        ("get_loan", "krypton", "GET /loans/{loan_id}"),
        ("https://juniper.example/customers/7", "juniper", "GET /customers/{customer_id}"),
    ],
)
def test_a_query_finds_its_api(folder, query, api, route):
    assert best(Searcher(folder).search(query)) == (api, route)


def test_versions_of_one_api_do_not_fill_the_answer(folder):
    assert routes(Searcher(folder).search("list vans")).count("GET /vans") <= 2


def test_the_limit_filters_and_roles_hold_across_apis(folder):
    searcher = Searcher(folder)
    assert len(searcher.search("list customers", limit=50).results) == 50
    assert len(searcher.search("list customers", limit=30, methods="DELETE").results) == 30
    assert {hit.api for hit in searcher.search("list customers", tags="loan").results} == {"krypton"}
    visible = set(VENDORS) - {"indigo"}
    assert {hit.api for hit in searcher.search("indigo playlists", visible=visible, limit=50).results} <= visible


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:99])])
def test_the_merged_view_is_rebuilt_when_it_is_lost(folder, tmp_path, damage):
    copy = shutil.copytree(folder, tmp_path / "copy")
    for path in (copy / "catalog").iterdir():
        damage(path)
    assert best(Searcher(copy).search("delete a playlist")) == ("indigo", "DELETE /playlists/{playlist_id}")
