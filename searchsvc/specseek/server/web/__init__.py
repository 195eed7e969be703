"""HTTP: the routes, the console, and MCP's two HTTP transports."""

from specseek.server.web.app import create_app
from specseek.server.web.listen import serve

__all__ = ["create_app", "serve"]
