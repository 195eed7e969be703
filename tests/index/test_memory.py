"""What stays in memory between searches."""

import sys

import numpy as np
import psutil
import pytest

from specseek.index import Index, build_index, close_segments, fetch_model, map_arrays, pack_arrays
from specseek.index.arrays import widen
from specseek.index.encoder.prepare import WEIGHTS
from specseek.index.encoder.word_table import WordTable
from support import write_spec
from support.shops import crud


def test_many_small_apis_do_not_push_a_larger_one_out(tmp_path):
    large = {path: item for number in range(20) for path, item in crud(f"thing{number}").items()}
    small = write_spec(tmp_path / "small.json", crud("van"))
    build_index({"large": write_spec(tmp_path / "large.json", large)} | {f"small{at}": small for at in range(140)})
    close_segments()
    index = Index.open()
    opened = {api: index.segment(api) for api in ("large", *(f"small{at}" for at in range(140)))}
    assert index.segment("large") is opened["large"]
    assert index.segment("small0") is not opened["small0"]


def test_all_apis_of_a_modest_index_stay_open(tmp_path):
    paths = {path: item for number in range(20) for path, item in crud(f"thing{number}").items()}
    build_index(dict.fromkeys(map("api{}".format, range(45)), write_spec(tmp_path / "api.json", paths)))
    index = Index.open()
    assert list(map(index.segment, index.apis)) == list(map(index.segment, index.apis))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's count of mapped pages")
def test_reading_words_from_all_over_the_table_leaves_little_of_it_mapped():
    def mapped():
        return sum(each.rss for each in psutil.Process().memory_maps() if each.path.endswith(WEIGHTS))

    table = map_arrays(fetch_model() / WEIGHTS)["embeddings.word_embeddings.weight"]
    words, ids, before = WordTable(table), list(range(0, len(table), 11)), mapped()
    rows = words.rows(ids)
    assert mapped() - before < table.nbytes / 10
    assert np.array_equal(rows, widen(table[ids]))
    assert np.array_equal(words.rows(ids[-3:]), rows[-3:])


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    (tmp_path / "cut").write_bytes(pack_arrays({"numbers": np.arange(100)})[:-1])
    with pytest.raises(ValueError, match="too small"):
        map_arrays(tmp_path / "cut")
