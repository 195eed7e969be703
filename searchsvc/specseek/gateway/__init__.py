"""The one gateway that every request to an API passes: match, check, serialise, decide, send."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
