"""`specseek check`: whether a spec is current, how well it serves agents, and whether the live API keeps to it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
