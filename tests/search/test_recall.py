"""Guards the figures of docs/benchmarks.md, less a margin for other processors' rounding."""

import pytest

from specseek.evaluation.labels import check_labels
from specseek.evaluation.report import build_report
from specseek.evaluation.runs import DEFAULT, run_queries

FLOORS = {"recall@1": 0.58, "recall@5": 0.84, "auc": 0.92, "impossible-flagged": 0.62, "possible-trusted": 0.9}


@pytest.fixture(scope="module")
def measures(vendors, dev_queries):
    queries = check_labels(dev_queries, vendors.index)
    return build_report("dev", queries, {DEFAULT: run_queries(vendors, queries)}).systems[DEFAULT].overall.measures


@pytest.mark.parametrize("name", FLOORS)
def test_dev_does_not_fall(measures, name):
    assert measures[name].value >= FLOORS[name]
