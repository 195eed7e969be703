"""The service. `web` (HTTP and the console) and `tools` (MCP) both only translate to `service.Service`.

Nothing is imported here, so that MCP on stdio starts without FastAPI, and HTTP is ready before the MCP SDK is loaded.
"""
