"""On macOS NumPy stands in for FAISS. These tests take that path on any system."""

import importlib.util
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from specseek.index import build_index, inner_products, nearest_bits, neighbours
from specseek.search import Searcher
from support import require
from support.shops import write_shop

counts = st.integers(1, 300)
seeds = st.integers(0, 2**32)


def by_both(search, *arguments):
    require(importlib.util.find_spec("faiss"), "needs FAISS")
    with patch.object(neighbours, "load_faiss", lambda: None):
        by_numpy = search(*arguments)
    return search(*arguments), by_numpy


@given(seeds, counts, st.integers(1, 1200), st.integers(1, 4))
def test_numpy_gives_the_products_that_faiss_does(seed, size, other_size, views):
    rows = np.random.default_rng(seed).standard_normal((views + size + other_size, 384), np.float32)
    vectors, *blocks = np.split(rows, [views, views + size])
    for products in by_both(inner_products, vectors, blocks):
        np.testing.assert_allclose(products, vectors @ rows[views:].T, atol=1e-3)


def test_vectors_of_another_width_are_refused():
    with pytest.raises(ValueError, match="384"):
        inner_products(np.ones((1, 8), np.float32), [np.ones((5, 384), np.float32)])


@given(seeds, counts, counts, st.sampled_from([3, 12, 48, 128]))
def test_numpy_finds_the_bits_that_faiss_does(seed, size, count, width):
    bits = np.random.default_rng(seed).integers(256, size=(size + 1, width), dtype=np.uint8)
    by_faiss, by_numpy = by_both(nearest_bits, bits[0], neighbours.split_bits(bits[1:]), count)
    distances = np.unpackbits(bits[1:] ^ bits[0], axis=1).sum(axis=1)
    assert by_numpy.tolist() == by_faiss.tolist() == distances.argsort(kind="stable")[:count].tolist()


ON_MACOS = """
import sys, types
from specseek.index import catalog, neighbours
from specseek.search import Searcher

neighbours.sys = types.SimpleNamespace(platform="darwin")
catalog._SHORTLIST = 40
print(Searcher().search("run the Friday ritual").results[0].operation_id, "faiss" in sys.modules)
"""


def test_a_search_on_macos_never_loads_faiss(tmp_path, home):
    """With many APIs and many phrases, so that each kind of nearest-neighbour search runs."""
    things = ["van", "boat", "lesson", "invoice", "patient", "ticket", "recipe", "server", "loan"]
    build_index([write_shop(tmp_path / f"{thing}.json", "customer", thing) for thing in things])
    filler = [f"count fleet number {number}" for number in range(300)]
    (home / "phrases.toml").write_text(
        f'[van.operations]\n"GET /vans" = {filler}\n"POST /vans" = ["do the Friday ritual"]', encoding="utf-8"
    )
    assert Searcher().search("run the Friday ritual").results[0].operation_id == "create_van"
    done = subprocess.run([sys.executable, "-c", ON_MACOS], capture_output=True, text=True)
    assert done.stdout == "create_van False\n", done.stderr
