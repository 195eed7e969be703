"""What an agent reads about an operation: its signature, a call that is ready to run, and the whole of it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
