"""A JavaScript engine that can do nothing but talk to the host, in a process of its own for each run."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
