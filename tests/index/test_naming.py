import json

import pytest

from specseek.errors import InputError
from specseek.index import Index, build_index, name_sources
from support.shops import write_shop


def titled(path, title):
    write_shop(path)
    path.write_text(json.dumps({**json.loads(path.read_text()), "info": {"title": title, "version": "1"}}))
    return path


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("api.github.com.json", "github"),
        ("stripe.com.json", "stripe"),
        ("Billing-API.v2.JSON", "billing"),
        ("i1-energy-1.json", "i1-energy-1"),
        ("订单服务.json", "订单服务"),
        ("a=b.json", "a-b"),
        ("openapi.json", "pet-store"),
        ("swagger.v1.json", "pet-store"),
    ],
)
def test_a_name_comes_from_the_file_or_else_the_title(tmp_path, file, name):
    assert list(name_sources([str(titled(tmp_path / file, "Pet Store API"))])) == [name]


def test_the_folder_names_what_has_no_telling_file_or_title(tmp_path):
    assert list(name_sources([titled(tmp_path / "payroll" / "openapi.json", "API")])) == ["payroll"]


def test_names_in_a_folder_are_distinct_and_no_longer_than_needed(tmp_path):
    for file in ("users/openapi.json", "acme.com/pay-v1.json", "acme.com/pay-v2.json", "acme.com/ship-v1.json"):
        write_shop(tmp_path / file)
    assert sorted(name_sources([tmp_path])) == ["acme-pay-v1", "acme-pay-v2", "acme-ship", "users"]
    assert sorted(name_sources([f"x={tmp_path / 'users'}"])) == ["x"]
    assert sorted(name_sources([f"x={tmp_path / 'acme.com'}"])) == ["x-pay-v1", "x-pay-v2", "x-ship"]


def test_a_new_source_never_takes_the_name_of_an_indexed_one(tmp_path):
    first, second = write_shop(tmp_path / "a" / "shop.json"), write_shop(tmp_path / "b" / "shop.json", "van")
    for source in (first, second, second, first):
        build_index([source])
    assert {name: api.operations for name, api in Index.open().apis.items()} == {"shop": 8, "shop-2": 4}


@pytest.mark.parametrize(("names", "cause"), [(["x", "x"], "more than one source"), (["a b", "c"], "cannot be")])
def test_bad_names_are_refused(tmp_path, names, cause):
    with pytest.raises(InputError, match=cause):
        name_sources([f"{name}={write_shop(tmp_path / f'{at}.json')}" for at, name in enumerate(names)])


def test_every_spec_of_apis_guru_gets_a_short_name_of_its_own(guru):
    names = name_sources([guru])
    assert len(names) == len(list(guru.rglob("*.json")))
    assert {"github-api", "stripe", "kubernetes", "digitalocean", "amazonaws-ec2"} <= names.keys()
