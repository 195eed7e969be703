"""Fits the adapter and the ranker that ship in the package. It needs the `models` extra."""
