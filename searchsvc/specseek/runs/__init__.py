"""Runs of scripts: their journals and replay, their leases, and the approvals that they wait for."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
