"""How well search finds the right operations: labelled queries, measures and reports."""

from specseek.evaluation.queries import Label, LabelledQuery, read_queries

__all__ = ["Label", "LabelledQuery", "read_queries"]
