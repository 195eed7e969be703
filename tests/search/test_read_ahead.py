"""Warming up reads ahead, so that the first searches have nothing to open or decode."""

from unittest.mock import patch

import pytest

from specseek.access import Permissions, permissions, token_holder
from specseek.errors import UnavailableError
from specseek.index import Index, build_index, close_segments, segment
from specseek.index.manifest import segment_path
from specseek.search import Searcher
from specseek.settings import Config
from support.shops import write_shop


def test_no_segment_is_opened_after_warming_up_over_many_apis(tmp_path):
    things = ["van", "boat", "lesson", "invoice", "patient", "ticket", "recipe", "server", "loan", "parcel"]
    build_index([write_shop(tmp_path / f"{thing}.json", thing) for thing in things])
    close_segments()
    searcher = Searcher()
    searcher.warm_up()
    with patch.object(segment, "map_arrays", side_effect=AssertionError("a segment was opened")):
        assert [searcher.search(f"list {thing}s").results[0].api for thing in things] == things


def test_the_specs_of_a_few_apis_are_decoded_and_a_damaged_one_waits_for_its_search(tmp_path):
    build_index([write_shop(tmp_path / f"{thing}.json", thing) for thing in ("boat", "van")])
    index = Index.open()
    segment_path(index.folder, index.apis["van"]).write_bytes(b"")
    close_segments()
    searcher = Searcher()
    searcher.warm_up()
    operations = index.spec("boat").operations
    with patch.object(operations, "_decode", side_effect=AssertionError("an operation was decoded")):
        assert "/boats" in {operation.path for operation in operations}
    with pytest.raises(UnavailableError, match="specseek index van"):
        searcher.search("list vans")


def test_the_decisions_of_the_given_callers_are_made_ahead(tmp_path):
    build_index([write_shop(tmp_path / "van.json", "van")])
    searcher, agent = Searcher(), Permissions(Config(), token_holder("bot", "agent"))
    searcher.load_model()
    searcher.read_ahead(agent)
    with patch.object(permissions, "judge", side_effect=AssertionError("an operation was judged")):
        assert searcher.search("list vans", permissions=agent).results[0].policy == "allow"
