"""Runs an agent's JavaScript against real APIs. `Executor` is the facade that every interface calls."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
