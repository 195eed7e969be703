import pytest

from specseek.index import Index, build_index
from specseek.search.hints import lookup_hints
from support.shops import body, operation, write_shop
from support.spec_files import returning

TEXT = {"type": "string"}
NOUNS = ("customer", "product", "store", "clerk")


@pytest.fixture(scope="module")
def hints(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hints")
    ids = {f"{noun}_id": TEXT for noun in NOUNS}
    extra = {
        "/customers/search": returning({"type": "array", "items": {"properties": {"id": TEXT}}}),
        "/customers/{customer_id}/products/{product_id}": {"get": operation("Bought", "customer_id", "product_id")},
        "/coupons": returning({"type": "array", "items": {"properties": {"discount": TEXT}}}),
        "/coupons/{id}": {"get": operation("Get a coupon", "id")},
        "/sales": {"post": operation("Sell", requestBody=body(ids, **ids))},
    }
    build_index({"shop": write_shop(folder / "shop.json", *NOUNS, extra=extra)}, folder / "index")
    segment = Index.open(folder / "index").segment("shop")

    def of(*routes):
        """The hints of the first of these hits."""
        ranked = [segment.positions[tuple(route.split())] for route in routes]
        return lookup_hints(segment, ranked[0], ranked)

    return of


def test_an_unsure_link_is_not_shown_even_beside_its_provider(hints):
    assert hints("GET /coupons/{id}", "GET /coupons") == ()


def test_the_collection_is_named_unless_a_search_ranks_better(hints):
    customer = "GET /customers/{customer_id}"
    assert hints(customer) == ("`customer_id` comes from `GET /customers`",)
    assert hints(customer, "GET /customers/search", "GET /customers") == (
        "`customer_id` comes from `GET /customers/search`",
    )


def test_an_outer_id_has_a_hint_only_beside_its_provider(hints):
    bought, product = "GET /customers/{customer_id}/products/{product_id}", "`product_id` comes from `GET /products`"
    assert hints(bought) == (product,)
    assert hints(bought, "GET /customers") == ("`customer_id` comes from `GET /customers`", product)


def test_a_hit_has_three_hints_at_most(hints):
    assert [hint.split("`")[1] for hint in hints("POST /sales")] == ["customer_id", "product_id", "store_id"]
