"""Reads Swagger 2.0 and OpenAPI 3 into one typed model. Other packages never see raw spec data."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
