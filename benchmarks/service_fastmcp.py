"""FastMCP's BM25 search over one spec, on stdio. It runs in the peer's environment.

python service_fastmcp.py SPEC default|fastest
"""

import json
import sys
from pathlib import Path

import httpx2
from fastmcp import FastMCP
from fastmcp.server.transforms.search import BM25SearchTransform

settings = {"dereference_schemas": False} if sys.argv[2] == "fastest" else {}
spec = json.loads(Path(sys.argv[1]).read_bytes())
# Nothing is called, so the address is never used.
server = FastMCP.from_openapi(spec, httpx2.AsyncClient(base_url="http://127.0.0.1"), **settings)
server.add_transform(BM25SearchTransform())
server.run(show_banner=False, log_level="ERROR")
