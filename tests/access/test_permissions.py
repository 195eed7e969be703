"""What search is told about an operation, held against what the gateway does with real requests."""

import itertools
import subprocess
import sys
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from specseek.access import Permissions, token_holder
from specseek.errors import SpecseekError
from specseek.index import Index, build_index
from specseek.settings import config_path
from specseek.settings.config import parse_config
from specseek.spec.urls import TEMPLATE
from support import write_spec
from support.gateway import OPERATOR, Desk

AGENT = token_holder("bot", "agent")
POLICIES = ["allow", "ask", "deny"]
ROUTES = {
    "/repos": "get post",
    "/repos/{owner}/{repo}": "get patch delete",
    "/repos/{owner}/search": "patch",
    "/repos/{owner}/{repo}/issues": "get post",
    "/reports/{name}.json": "put",
    "/users/me": "put",
    "/users/{user}": "put delete",
}
# Each rule's path can be met with these, and missed.
VALUES = ["zz", "acme", "web", "acz", "me", "search", "issues"]
PATHS = [
    *ROUTES,
    *("*", "/repos/*", "/repos/acme/*", "/repos/ac*/{x}", "/repos/*/web", "/repos/{o}/web/issues", "*/issues"),
    *("/repos/acme/web", "/repos/acme/search", "/v1/repos/acme/*", "/reports/web.json", "/reports/ac*", "/users/web"),
    "/report/*",  # a near miss
]


@pytest.fixture(scope="module")
def forge(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forge")
    paths = {}
    for path, methods in ROUTES.items():
        parameters = [{"name": name, "in": "path", "required": True, "schema": {}} for name in TEMPLATE.findall(path)]
        operation = {"parameters": parameters, "tags": [path.split("/")[1]], "responses": {"200": {"description": ""}}}
        paths[path] = dict.fromkeys(methods.split(), operation)
    spec = write_spec(folder / "forge.json", paths, servers=[{"url": "http://127.0.0.1:9/v1"}])
    build_index({"forge": spec}, folder / "index")
    return Index.open(folder / "index")


def rule(effect, **conditions):
    lines = (
        f"{key} = {str(value).lower() if isinstance(value, bool) else repr(value)}" for key, value in conditions.items()
    )
    return "\n".join([f'\n[[rules]]\neffect = "{effect}"', *lines])


def told(index, api, route, toml, caller=AGENT):
    permissions = Permissions(parse_config(tomllib.loads(toml), config_path()), caller)
    return permissions.for_operation(index, api, index.routes(api).index(tuple(route.split())))


@pytest.mark.parametrize(
    ("route", "toml", "expected"),
    [
        ("GET /items", "", "read allow"),
        ("POST /items/search", "", "write deny"),
        ("POST /items/search", rule("read", path="*/search"), "read allow"),
        ("DELETE /items/{id}", 'apis.shop.writes = "allow"', "destructive ask"),
        ("PUT /items/{id}", rule("allow", path="/items/7"), "write allow"),
        ("PUT /items/{id}", rule("allow", path="/items/7", role="approver"), "write deny"),
        ("PUT /items/{id}", rule("deny", path="/items/*") + rule("allow", path="/items/7"), "write deny"),
        ("PUT /items/{id}", "apis.shop.pin.id = 8" + rule("allow", path="/items/7"), "write deny"),
        ("PUT /items/{id}", rule("allow", path="/items/*/stock"), "write deny"),
        ("PUT /files/{path}", rule("ask", path="/files/docs/*.md"), "write ask"),
        ("GET /users/{name}", rule("deny", path="/users/root"), "read allow"),
        ("GET /users/{name}", rule("allow", path="/users/me") + rule("deny", path="/users/*"), "read deny"),
    ],
)
def test_an_operation_gets_the_most_lenient_decision_of_its_requests(shop_index, route, toml, expected):
    decision = told(shop_index, "shop", route, toml)
    assert f"{decision.effect} {decision.policy}" == expected and route in decision.reason


def test_a_misspelt_restriction_denies_all_and_names_no_hidden_api(shop_index):
    near_miss = told(shop_index, "shop", "GET /items", rule("deny", path="/item/*"))
    assert (near_miss.effect, near_miss.policy) == ("read", "deny") and "nearest: /items/*" in near_miss.reason
    toml = 'roles.agent.apis = ["shop"]' + rule("deny", api="payrol")
    assert "payrol" in told(shop_index, "shop", "GET /items", toml, OPERATOR).reason
    hidden = told(shop_index, "shop", "GET /items", toml)
    assert hidden.policy == "deny" and "payrol" not in hidden.reason + hidden.action


rules = st.builds(
    lambda effect, conditions: rule(effect, **conditions),
    st.sampled_from([*POLICIES, "read"]),
    st.fixed_dictionaries(
        {"path": st.sampled_from(PATHS) | st.lists(st.sampled_from(PATHS), min_size=2, max_size=2)},
        optional={
            "method": st.sampled_from(["PATCH", "DELETE", ["PUT", "POST", "GET"]]),
            "tag": st.just("repos"),
            "role": st.sampled_from(["agent", "approver"]),
            "destructive": st.booleans(),
        },
    ),
)


@settings(max_examples=100)
@given(
    st.sampled_from(POLICIES),
    st.sampled_from(POLICIES),
    st.sampled_from(["", "pin.owner = 'acme'", "pin.repo = 'zz'"]),
    st.lists(rules, max_size=5),
)
def test_it_agrees_with_the_gateway(forge, writes, destructive, pin, rules):
    desk = Desk(forge, "forge", f"[apis.forge]\n{writes=}\n{destructive=}\n{pin}\n" + "".join(rules))
    permissions = Permissions(desk.config, AGENT)
    for at, (method, path) in enumerate(forge.routes("forge")):
        names, outcomes = TEMPLATE.findall(path), set()
        decision = permissions.for_operation(forge, "forge", at)
        for values in itertools.product(VALUES, repeat=len(names)):
            try:
                prepared = desk.prepare(method, path, AGENT, params=dict(zip(names, values, strict=True)))
            except SpecseekError as error:
                assert error.code in ("parameter_pinned", "config_invalid")
                outcomes |= {(decision.effect, "deny")} if error.code == "config_invalid" else set()
            else:
                if prepared.operation.path == path:
                    outcomes.add((prepared.decision.effect, prepared.decision.policy))
        assert decision.policy == min((policy for _, policy in outcomes), key=POLICIES.index), (method, path)
        assert (decision.effect, decision.policy) in outcomes
    desk.close()


def test_it_needs_no_gateway_and_decodes_no_operation(shop_index):
    probe = f"""
import sys
from specseek.access import Permissions, local_operator
from specseek.index import Index
from specseek.settings import Config
index = Index.open({str(shop_index.folder)!r})
assert Permissions(Config(), local_operator()).for_operation(index, "shop", 0).policy == "allow"
assert "spec" not in vars(index.segment("shop"))
assert not {{"specseek.gateway", "specseek.access.restrictions", "httpx2", "sqlalchemy"}} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", probe], check=True)
