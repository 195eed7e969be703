from specseek.index.documents import Documents
from specseek.index.lookups import find_lookups
from support.shops import body, crud, operation
from support.spec_files import document, loaded


def lookups(paths):
    documents = Documents(loaded(document(paths)))
    route = [each.route for each in documents.operations]
    return {(route[each.consumer], each.parameter, route[each.provider]) for each in find_lookups(documents)}


def test_a_path_id_comes_from_its_collection():
    assert lookups(crud("order")) == {
        ("GET /orders/{order_id}", "order_id", "GET /orders"),
        ("DELETE /orders/{order_id}", "order_id", "GET /orders"),
    }


def test_a_body_id_comes_from_the_list_of_its_kind():
    refund = {"/refunds": {"post": operation("Refund", requestBody=body(orderId={"type": "string"}))}}
    assert ("POST /refunds", "orderId", "GET /orders") in lookups(crud("order") | refund)


def test_a_search_yields_ids_by_its_path_or_by_its_choices():
    kind = {"name": "type", "in": "query", "schema": {"enum": ["author", "book"]}}
    paths = {
        "/search/film": {"get": operation("Search films")},
        "/search": {"get": operation("Search", parameters=[kind])},
        "/film/{film_id}/cast": {"get": operation("Cast", "film_id")},
        "/authors/{id}": {"get": operation("Author", "id")},
    }
    assert lookups(paths) == {
        ("GET /film/{film_id}/cast", "film_id", "GET /search/film"),
        ("GET /authors/{id}", "id", "GET /search"),
    }


def test_rpc_actions_and_the_caller_yield_ids():
    paths = {
        "/#Action=ListQueues": {"post": operation("ListQueues")},
        "/#Action=PurgeQueue": {"post": operation("Purge", requestBody=body(["QueueId"], QueueId={"type": "string"}))},
        "/me": {"get": operation("Me")},
        "/users/{user_id}/lists": {"post": operation("New list", "user_id")},
    }
    assert lookups(paths) == {
        ("POST /#Action=PurgeQueue", "QueueId", "POST /#Action=ListQueues"),
        ("POST /users/{user_id}/lists", "user_id", "GET /me"),
    }


def test_a_provider_never_needs_an_id_that_the_consumer_lacks():
    paths = {
        "/teams/{team}/boats": {"get": operation("Boats", "team")},
        "/boats/{id}": {"get": operation("Boat", "id")},
    }
    assert lookups(paths) == set()
