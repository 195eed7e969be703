import pytest

from specseek.errors import InputError
from specseek.index import build_index
from specseek.search import Searcher
from support import run_cli
from support.shops import routes, write_shop

PHRASES = """
[shop.synonyms]
widget = "product"
"金主" = "customer"

[shop.operations]
"delete /customers/{customer_id}" = ["run the Friday ritual"]
"""


@pytest.fixture
def spec(tmp_path, home):
    (home / "phrases.toml").write_text(PHRASES, encoding="utf-8-sig")
    build_index([write_shop(tmp_path / "shop.json")])
    return tmp_path / "shop.json"


@pytest.mark.parametrize(
    ("query", "route"),
    [
        ("please run the friday ritual now", "DELETE /customers/{customer_id}"),
        ("do the ritual for Friday", "DELETE /customers/{customer_id}"),
        ("list all Widgets", "GET /products"),
        ("列出所有金主", "GET /customers"),
        ("create a product", "POST /products"),
    ],
)
def test_what_is_taught_survives_indexing(spec, query, route):
    build_index([write_shop(spec, "customer", "product", "van")])
    assert routes(Searcher().search(query))[0] == route


def test_a_running_searcher_reads_a_changed_file(spec, home):
    searcher = Searcher()
    searcher.search("anything")
    (home / "phrases.toml").write_text('[shop.operations]\n"POST /products" = ["feed the beast"]')
    assert routes(searcher.search("feed the beast"))[0] == "POST /products"


def test_indexing_warns_of_phrases_for_an_operation_that_is_gone(spec):
    done = run_cli("index", write_shop(spec, "product"))
    assert done.returncode == 0
    assert "phrases.toml: shop has no operation DELETE /customers/{customer_id}" in done.stderr


@pytest.mark.parametrize("text", ["[shop]\nsynonym = {}", '[shop.operations]\n"/products" = ["x"]', "[shop"])
def test_a_bad_file_is_named(spec, home, text):
    (home / "phrases.toml").write_text(text)
    with pytest.raises(InputError, match=r"phrases\.toml"):
        Searcher().search("anything")
