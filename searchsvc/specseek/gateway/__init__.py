"""Every API request passes through this gateway, which matches, validates, serialises, authorises and sends it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
