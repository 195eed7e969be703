import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from specseek.index.documents import Documents
from specseek.index.effects import assess_all
from specseek.index.lookups import find_lookups
from specseek.spec.urls import TEMPLATE
from support import ROOT
from support.shops import body, crud, operation
from support.spec_files import document, loaded, ref

TEXT, NUMBER, UUID = {"type": "string"}, {"type": "integer"}, {"type": "string", "format": "uuid"}


def lookups(paths, *, only_sure=False, **schemas):
    spec = loaded(document(paths, components={"schemas": schemas}), validate=False)
    documents = Documents(spec)
    route = [each.route for each in documents.operations]
    found = find_lookups(documents, [each.effect for each in assess_all(documents.operations, spec.schemas)])
    assert [each.consumer for each in found] == sorted(each.consumer for each in found)
    return {
        (route[each.consumer], each.parameter, route[each.provider]) for each in found if each.is_sure or not only_sure
    }


def thing(**properties):
    return {"type": "object", "properties": properties}


def many(schema=None, **properties):
    return {"type": "array", "items": schema or thing(**properties)}


def call(route, summary="", gives=None, *, takes=None, optional=None, kind=TEXT, note="", example=None):
    """One operation. `takes` and `optional` are its inputs; `kind` and `note` are of its path's values."""
    method, path = route.split()
    values = [
        {"name": name, "in": "path", "required": True, "schema": kind, "description": note}
        for name in TEMPLATE.findall(path)
    ]
    item = operation(summary, parameters=values)
    inputs = {**(takes or {}), **(optional or {})}
    if method in ("GET", "DELETE"):
        values += [
            {"name": name, "in": "query", "required": name in (takes or {}), "schema": schema}
            for name, schema in inputs.items()
        ]
    elif inputs:
        item["requestBody"] = body(takes or (), **inputs)
    if gives:
        content = {"schema": gives, **({"example": example} if example else {})}
        item["responses"]["200"]["content"] = {"application/json": content}
    return method.lower(), path, item


def sure(*calls, **schemas):
    """What is sure for the first of these operations, as parameter and provider."""
    paths = {}
    for method, path, item in calls:
        paths.setdefault(path, {})[method] = item
    first = f"{calls[0][0].upper()} {calls[0][1]}"
    return {link[1:] for link in lookups(paths, only_sure=True, **schemas) if link[0] == first}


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


@pytest.mark.parametrize(
    ("parameter", "answer"),
    [
        ("id", many(id=TEXT)),
        ("id", many(uuid=TEXT)),
        ("id", thing(total=NUMBER, data=thing(records=many(surveyId=TEXT)))),
        ("survey_id", thing(surveys=many(_id=TEXT))),
        ("surveyIdOrKey", many(survey=thing(id=TEXT))),
        ("survey_id", thing(surveyIds=many(TEXT))),
        ("survey_id", thing(id=TEXT)),
        ("survey_id", {"type": "object", "additionalProperties": thing(id=TEXT)}),
        ("survey_id", thing(code=NUMBER, msg=TEXT, data={"type": "object"})),
        ("survey_id", thing(code=NUMBER, msg=TEXT, requestId=TEXT)),
        ("survey_id", None),
        ("sid", many(id=TEXT)),
        ("index", many(id=NUMBER, number=NUMBER)),
        ("name", thing(items=many(metadata=thing(name=TEXT)))),
        ("survey", many(slug=TEXT)),
        ("surveySymbol", many(symbol=TEXT)),
        ("questionnaire_id", many(id=TEXT)),
    ],
)
def test_a_collection_whose_rows_hold_the_value_is_sure(parameter, answer):
    found = sure(call(f"DELETE /surveys/{{{parameter}}}"), call("GET /surveys", "List surveys", answer))
    assert found == {(parameter, "GET /surveys")}


@pytest.mark.parametrize(
    ("parameter", "kind", "answer"),
    [
        ("id", TEXT, many(title=TEXT, owner_id=TEXT)),
        ("id", TEXT, many(owner=thing(id=TEXT))),
        ("id", UUID, many(id=NUMBER)),
        ("id", TEXT, thing(Page=thing(Links=many(href=TEXT)))),
        ("cid", TEXT, many(title=TEXT)),
        ("token", TEXT, many(id=TEXT)),
        ("name", TEXT, thing(surveyArns=many(TEXT))),
        ("year", NUMBER, many(id=NUMBER)),
        ("page", NUMBER, None),
        ("tax_id", TEXT, None),
        ("state", {"enum": ["open", "closed"]}, many(state=TEXT)),
    ],
)
def test_a_collection_whose_rows_lack_the_value_only_informs_the_ranker(parameter, kind, answer):
    calls = call(f"GET /surveys/{{{parameter}}}", kind=kind), call("GET /surveys", "List surveys", answer)
    assert sure(*calls) == set()
    assert len(lookups({path: {method: item} for method, path, item in calls})) == 1


def test_an_example_stands_in_for_a_missing_schema():
    def found(row):
        return sure(call("GET /pets/{id}"), call("GET /pets", "List pets", {"type": "object"}, example={"pets": [row]}))

    assert (found({"id": "7"}), found({"colour": "red"})) == ({("id", "GET /pets")}, set())


PAGE = thing(code=NUMBER, message=TEXT, data=thing(total=NUMBER, list=many(id=NUMBER, showStatus=NUMBER)))


@pytest.mark.parametrize(
    "provider",
    [
        call("GET /brand/list", "根据品牌名称分页获取品牌列表", PAGE),
        call("GET /brand/listAll", "获取全部品牌", thing(code=NUMBER, data={"type": "object"})),
        call("GET /brand/page", "分页查询", PAGE, takes={"pageNo": NUMBER}),
        call("POST /brand/page", "分页查询", PAGE),
        call("POST /brand/queryBrandList", "queryBrandList", PAGE),
        call("GET /brand/findAll", "查询所有"),
        call("GET /brand/list/{pageNum}/{pageSize}", "品牌列表", PAGE),
    ],
    ids=lambda provider: provider[1],
)
@pytest.mark.parametrize(
    "consumer",
    [
        call("GET /brand/{id}", "根据编号查询品牌信息"),
        call("GET /brand/info/{id}", "信息"),
        call("GET /brand/getById/{id}", "详情"),
        call("GET /brand/delete/{id}", "删除品牌"),
        call("DELETE /brand/{brandIds}", "批量删除"),
        call("POST /brand/publish/{id}", "发布品牌"),
        call("POST /brand/deleteBrand", "删除品牌", takes={"id": NUMBER}),
        call("DELETE /brand/deleteBatch", "批量删除", takes={"ids": many(NUMBER)}),
        call("GET /brand/queryById", "通过id查询", takes={"id": NUMBER}),
        call("PUT /brand", "修改品牌", optional={"id": NUMBER, "name": TEXT}),
        call("POST /product/create", "创建商品", optional={"id": NUMBER, "brandId": NUMBER}),
    ],
    ids=lambda consumer: consumer[1],
)
def test_paths_that_end_in_verbs_get_their_list(consumer, provider):
    ((parameter, route),) = sure(consumer, provider)
    assert route == f"{provider[0].upper()} {provider[1]}"
    assert parameter in (("brandId",) if "product" in consumer[1] else ("id", "ids", "brandIds"))


def test_a_verb_may_name_a_field_but_not_another_thing():
    brands = call("GET /brand/list", "品牌列表", PAGE)
    assert sure(call("POST /brand/update/showStatus/{id}", "修改显示状态"), brands) == {("id", "GET /brand/list")}
    assert sure(call("POST /brand/deleteLogo/{id}", "删除图标"), brands) == set()


@pytest.mark.parametrize(
    "consumer",
    [
        call("POST /pets", "Add a pet", optional={"id": TEXT}),
        call("POST /pets", "Create a pet", takes={"pet_id": TEXT}),
        call("POST /pets/save", "保存", optional={"id": TEXT}),
        call("PUT /pets/{name}", "Create a pet"),
        call("POST /pets/set/{name}", "Sets a pet"),
        call("POST /shop/pet", "POST for pet", optional={"id": TEXT}),
        call("POST /intake", "Create a pet and weigh it", optional={"petId": TEXT}),
        call("POST /login", "Sign in", takes={"petName": TEXT, "password": TEXT}),
        call("GET /normalize", "Normalize", takes={"petName": {**TEXT, "description": "Any text."}}),
        call("POST /#Action=StartPet", "Starts a pet", takes={"PetName": TEXT}),
        call("POST /toys", "Buy a toy", takes={"newPetName": TEXT}),
        call("POST /toys", "Buy a toy", takes={"pet_id": {**TEXT, "description": "The id in your own system."}}),
        call("POST /photos", "Upload a photo", takes={"pet": {**TEXT, "format": "binary"}}),
        call("POST /toys", "Buy a toy", takes={"pet": thing(id=TEXT)}),
    ],
)
def test_a_value_that_the_caller_makes_up_has_no_source(consumer):
    lists = [call(f"GET {path}", "List pets", many(id=TEXT, name=TEXT)) for path in ("/pets", "/shop/pet/list")]
    assert sure(consumer, *lists) == set()


@pytest.mark.parametrize("title", ["Creates or updates a pet", "Creates a pet if it is missing, else updates it"])
def test_a_name_that_may_be_new_or_old_has_a_source(title):
    found = sure(call("PUT /pets/{name}", title), call("GET /pets", "List pets", many(name=TEXT)))
    assert found == {("name", "GET /pets")}


def test_who_joins_comes_from_all_users_and_who_leaves_from_the_members():
    lists = (
        call("GET /users", "List users", many(id=TEXT)),
        call("GET /team/members", "List", many(user=thing(id=TEXT))),
    )
    assert sure(call("PUT /team/members/{user_id}", "Add a member"), *lists) == {("user_id", "GET /users")}
    assert sure(call("PUT /team/members/{user_id}", "Membership"), *lists) == {("user_id", "GET /users")}
    assert sure(call("DELETE /team/members/{user_id}", "Remove a member"), *lists) == {("user_id", "GET /team/members")}


@pytest.mark.parametrize(
    "provider",
    [
        call("GET /jobs", "Get jobs", many(id=TEXT), takes={"jobIds": many(TEXT)}),
        call("GET /jobs", "Get jobs", many(id=TEXT), takes={"ids": many(TEXT)}),
        call("POST /jobs", "Create a job", thing(id=TEXT)),
        call("POST /jobs/query", "Create an asynchronous query", many(id=TEXT)),
        call("GET /jobs/delete", "Delete all jobs", many(id=TEXT)),
        call("GET /jobs", "The number of jobs"),
        call("GET /jobs", "Retrieve a job by its path", thing(id=TEXT)),
        call("GET /jobs", "Retrieve the job of a user", thing(id=TEXT)),
        call("GET /job", "Flush all jobs"),
        call("GET /job", "Get the running job", thing(id=TEXT)),
    ],
)
def test_a_provider_lists_without_knowing_the_value_and_changes_nothing(provider):
    assert sure(call("GET /jobs/{job_id}"), provider) == set()


@pytest.mark.parametrize(
    "consumer",
    [
        call("GET /menus/list/{id}", "The menus of a role"),
        call("GET /menus/byRole/{id}", "The menus of a role"),
        call("GET /menus/{role_id}", "The menus of a role"),
        call("GET /menus/{id}", "The menus of a role", note="The ID of the role."),
    ],
)
def test_a_value_after_a_collection_may_be_another_things(consumer):
    assert (
        sure(consumer, call("GET /menus", "List menus", many(id=TEXT)), call("POST /roles", "Create a role")) == set()
    )


def test_a_list_under_other_parents_needs_the_same_schema():
    def found(model):
        group = call("GET /runners/groups/{id}", "Get a group", ref("RunnerGroup"))
        groups = call("GET /scim/groups", "List groups", many(ref(model)))
        return sure(group, groups, RunnerGroup=thing(id=TEXT), ScimGroup=thing(id=TEXT))

    assert (found("RunnerGroup"), found("ScimGroup")) == ({("id", "GET /scim/groups")}, set())


def test_the_callers_own_list_serves_and_a_selection_does_not():
    def found(path):
        return sure(call("GET /teams/{team_id}/roles"), call(f"GET {path}", "List teams", many(team_id=TEXT)))

    assert (found("/users/@me/teams"), found("/leaderboards/teams")) == ({("team_id", "GET /users/@me/teams")}, set())


def test_what_is_put_into_a_thing_comes_from_outside_it():
    found = sure(
        call("POST /stores/{id}/batches", "Create a batch", takes={"file_ids": many(TEXT)}),
        call("POST /stores/{id}/files", "Attach a file", takes={"file_id": TEXT}),
        call("GET /stores/{id}/files", "List its files", many(id=TEXT)),
        call("GET /files", "List files", many(id=TEXT)),
    )
    assert found == {("file_ids", "GET /files")}


def test_a_put_with_nothing_to_store_may_act_on_what_is_listed():
    found = sure(call("PUT /runs/{id}", "Stop a run"), call("GET /runs", "List runs", many(id=TEXT)))
    assert found == {("id", "GET /runs")}


def test_a_word_that_only_groups_paths_may_name_the_id():
    found = sure(call("GET /dict/type/{dictId}", "查询字典类型"), call("GET /dict/type/list", "字典类型列表"))
    assert found == {("dictId", "GET /dict/type/list")}


def test_a_narrower_collection_does_not_take_from_the_wider():
    assert sure(call("GET /file_batches/{batch_id}"), call("GET /batches", "List batches", many(id=TEXT))) == set()


def test_a_list_of_texts_gives_names_elsewhere_and_no_ids():
    consumer = call("POST /clicks", "Count", takes={"aliasId": TEXT, "aliasName": TEXT})
    assert sure(consumer, call("GET /aliases", "List aliases", many(TEXT))) == {("aliasName", "GET /aliases")}


def test_a_search_that_shows_no_rows_serves_only_where_nothing_lists():
    calls = call("GET /pets/{id}"), call("GET /pets/search", "Search pets"), call("GET /pets", "List pets")
    assert (sure(*calls[:2]), sure(*calls)) == ({("id", "GET /pets/search")}, {("id", "GET /pets")})


def test_a_collection_may_have_of_in_its_name():
    found = sure(call("GET /bills_of_lading/{id}"), call("GET /bills_of_lading", "Get them", many(id=TEXT)))
    assert found == {("id", "GET /bills_of_lading")}


def test_a_qualified_noun_is_the_same_kind_only_for_a_role():
    def found(parameter):
        return sure(call("POST /orders", "Order", takes={parameter: TEXT}), call("GET /cards", "Cards", many(id=TEXT)))

    assert (found("source_card_id"), found("credit_card_id")) == ({("source_card_id", "GET /cards")}, set())


def test_a_part_comes_from_its_whole_where_nothing_lists_it():
    order = call("GET /orders/{id}", "Get an order", thing(id=TEXT, lines=many(id=TEXT), notes=many(text=TEXT)))
    assert sure(call("DELETE /orders/{id}/lines/{line_id}"), order) == {("line_id", "GET /orders/{id}")}
    assert sure(call("DELETE /orders/{id}/notes/{note_id}"), order) == set()


def test_the_consumers_own_version_is_preferred():
    lists = [call(f"GET /v{number}/pets", "List pets", many(id=TEXT)) for number in (1, 2)]
    assert sure(call("GET /v2/pets/{id}"), *lists) == {("id", "GET /v2/pets")}


def test_an_action_takes_from_the_list_of_its_own_kind():
    found = sure(
        call("POST /#Action=DeleteUserPolicy", "Deletes a policy", takes={"UserName": TEXT, "PolicyName": TEXT}),
        call("POST /#Action=ListPolicies", "Lists policies", thing(Policies=many(PolicyName=TEXT))),
        call("POST /#Action=ListUserPolicies", "Lists", thing(PolicyNames=many(TEXT)), takes={"UserName": TEXT}),
        call("POST /#Action=ListUsers", "Lists users", thing(Users=many(UserName=TEXT))),
    )
    assert found == {("UserName", "POST /#Action=ListUsers"), ("PolicyName", "POST /#Action=ListUserPolicies")}


def test_the_caller_gives_a_users_id_only():
    me = call("GET /me", "Who am I", thing(id=TEXT))
    assert sure(call("GET /users/{id}/playlists"), me) == {("id", "GET /me")}
    assert sure(call("GET /accounts/{id}"), me) == sure(call("DELETE /users/{id}"), me) == set()


SEGMENTS = st.sampled_from(
    ["pets", "pet", "list", "search", "me", "v1", "{id}", "{pet_id}", "{a}.{b}", "byId", "#x=Get", "删除", ":", ""]
)
ANSWERS = st.sampled_from([None, TEXT, many(TEXT), many(id=TEXT), ref("Loop"), {"type": "array"}, PAGE])
CALLS = st.builds(
    lambda method, segments, answer, name: call(f"{method} /{'/'.join(segments)}", gives=answer, takes={name: TEXT}),
    st.sampled_from(["GET", "POST", "PUT", "DELETE"]),
    st.lists(SEGMENTS, max_size=4),
    ANSWERS,
    st.sampled_from(["id", "petId", "name", "q", "_", "or", "名称"]),
)


@given(st.lists(CALLS, min_size=1, max_size=12))
def test_whatever_the_paths_a_sure_provider_is_another_operation_that_may_read(calls):
    paths = {}
    for method, path, item in calls:
        paths.setdefault(path, {})[method] = item
    for consumer, _, provider in lookups(paths, only_sure=True, Loop=thing(data=ref("Loop"), pets=many(ref("Loop")))):
        assert provider != consumer
        assert provider.startswith(("GET ", "POST "))


@pytest.mark.usefixtures("guru", "shared")
def test_the_labelled_hints_stay_right_and_stay_shown():
    command = [sys.executable, ROOT / "benchmarks" / "lookups.py", "score", "--json"]
    samples = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    for name, least_kept in {"final": 0.98, "development": 0.98, "by-name": 0.83}.items():
        counts = samples[name]
        assert counts["right_and_sure"] / counts["sure"] >= 0.97, name
        assert counts["right_and_hinted"] / counts["right"] >= least_kept, name
