"""Trains the models that ship in the package: adapter, ranker and effect model. It needs the `models` extra."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
