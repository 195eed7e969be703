"""How well search finds the right operations: labelled queries, measures and reports.

`harness.evaluate` runs an evaluation. It is not imported here, since reading queries should load no search engine.
"""

from specseek.evaluation.queries import Label, LabelledQuery, read_queries

__all__ = ["Label", "LabelledQuery", "read_queries"]
