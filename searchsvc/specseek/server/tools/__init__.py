"""MCP: the two tools, on stdio, streamable HTTP and SSE, for the handshake protocols and for 2026-07-28."""
