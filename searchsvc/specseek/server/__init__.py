"""The service. `web` (HTTP and the console) and `tools` (MCP) only convert requests into calls to `Service`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
