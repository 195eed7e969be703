from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from specseek.spec import PathMatcher

PATHS = [
    "/",
    "/users/{id}",
    "/users/me",
    "/users/{id}/keys",
    "/{kind}/me/posts",
    "/files/{name}",
    "/files/{name}.{format}",
    "/files/{name}.json",
    "/jobs/{name}:cancel",
    "/proxy/{rest+}",
    "/proxy/a/{b}",
    "/dirs",
    "/dirs/",
    "/#Action=Run",
    "/#Action=Stop",
    "/blob",
    "/blob?comp=list",
    "/tags/{arn}#tagKeys",
    "/rides?page={page}",
    "/宠物/{名字}",
]
MATCHER = PathMatcher([*(("GET", path) for path in PATHS), ("delete", "/users/{id}")])


@pytest.mark.parametrize(
    ("path", "template", "values"),
    [
        ("/", "/", {}),
        ("/users/me", "/users/me", {}),
        ("/users/%6De/", "/users/me", {}),
        ("/users/a%2Fb?x=1", "/users/{id}", {"id": "a/b"}),
        ("/users/me/keys", "/users/{id}/keys", {"id": "me"}),
        ("/users/me/posts", "/{kind}/me/posts", {"kind": "users"}),
        ("/files/a", "/files/{name}", {"name": "a"}),
        ("/files/a.tar.gz", "/files/{name}.{format}", {"name": "a.tar", "format": "gz"}),
        ("/files/a.json", "/files/{name}.json", {"name": "a"}),
        ("/jobs/7:cancel", "/jobs/{name}:cancel", {"name": "7"}),
        ("/proxy/x/y/z", "/proxy/{rest+}", {"rest+": "x/y/z"}),
        ("/proxy/a/z", "/proxy/a/{b}", {"b": "z"}),
        ("/dirs/", "/dirs/", {}),
        ("/?Version=1&Action=Stop", "/#Action=Stop", {}),
        ("/blob?comp=list", "/blob?comp=list", {}),
        ("/blob?comp=other", "/blob", {}),
        ("/tags/a", "/tags/{arn}#tagKeys", {"arn": "a"}),
        ("/rides?page=2", "/rides?page={page}", {"page": "2"}),
        (quote("/宠物/猫"), "/宠物/{名字}", {"名字": "猫"}),
    ],
)
def test_the_most_specific_route_wins(path, template, values):
    assert MATCHER.match("get", path) == (PATHS.index(template), values)


@pytest.mark.parametrize("path", ["/users", "/users//keys", "/users/1/2", "/jobs/:cancel", "/proxy/", "/Users/me"])
def test_what_matches_nothing(path):
    assert (MATCHER.match("GET", path), MATCHER.methods(path)) == (None, [])


def test_methods():
    assert MATCHER.methods("/users/me") == ["DELETE", "GET"]
    assert MATCHER.match("DELETE", "/users/me") == (len(PATHS), {"id": "me"})
    assert MATCHER.match("PUT", "/users/me") is None


def test_a_template_as_it_is_spelt_finds_itself():
    paths = [*PATHS, "/users/{login}", "/es/{page}{extension}", "/es/{state}{extension}"]
    matcher = PathMatcher(("GET", path) for path in paths)
    assert [matcher.match("GET", path).position for path in paths] == list(range(len(paths)))


def test_many_templates_in_a_segment_do_not_backtrack():
    assert PathMatcher([("GET", "/" + "{a}-" * 40 + "{b}+{c}")]).match("GET", "/" + "-" * 100_000) is None


@given(st.text(min_size=1))
def test_any_escaped_value_comes_back(value):
    assert MATCHER.match("GET", f"/users/{quote(value, safe='')}/keys").values == {"id": value}
