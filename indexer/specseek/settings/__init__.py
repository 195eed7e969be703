"""Reads `specseek.toml`, and locates the files and folders that specseek uses."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
