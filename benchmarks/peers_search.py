"""One peer's answers on one spec. It runs in that peer's environment.

python peers_search.py fastmcp|caitlyn SPEC OUT.json < QUERIES.json

It writes, for each of the peer's settings and each query, the first 20 operations and the text of an answer of 5.
"""

import asyncio
import json
import sys
import tempfile
from pathlib import Path

DEPTH = 20
SHOWN = 5


async def fastmcp(document, queries):
    import httpx2
    from fastmcp import Client, FastMCP
    from fastmcp.server.transforms.search import BM25SearchTransform
    from fastmcp.server.transforms.search.base import serialize_tools_for_output_json

    routes = {}

    def note_route(route, tool):
        routes[tool.name] = [route.method, route.path]

    def serialize(tools):
        text = json.dumps(serialize_tools_for_output_json(tools[:SHOWN]), separators=(",", ":"), ensure_ascii=False)
        return json.dumps({"hits": [routes[tool.name] for tool in tools], "text": text})

    # Nothing is called, so the address is never used. By default it inlines every schema, which takes seconds a search
    # and makes its answers larger.
    client = httpx2.AsyncClient(base_url="http://127.0.0.1")
    server = FastMCP.from_openapi(document, client, mcp_component_fn=note_route, dereference_schemas=False)
    server.add_transform(BM25SearchTransform(max_results=DEPTH, search_result_serializer=serialize))
    async with Client(server) as agent:
        answers = [await agent.call_tool("search_tools", {"query": query}) for query in queries]
    return {"FastMCP, BM25 search": [json.loads(answer.content[0].text) for answer in answers]}


async def caitlyn(document, queries):
    """Its own index and search. Its loader is passed over: prance fails on Stripe's and Kubernetes' specs."""
    from openapi_mcp.model import Endpoint
    from openapi_mcp.openapi_loader import _iter_operations_from_dict
    from openapi_mcp.vector_search import VectorSearchIndex

    fields = ("summary", "description", "operationId")
    endpoints = [
        Endpoint(path, method, *map(raw.get, fields), raw.get("tags") or [], [], None, {}, None)
        for path, method, raw in _iter_operations_from_dict(document)
    ]
    with tempfile.TemporaryDirectory() as folder:
        index = VectorSearchIndex(endpoints, cache_dir=folder)

    def answer(query, **settings):
        found = index.search(query, top_k=DEPTH, **settings)
        keys = ("path", "method", "summary", "description", "operation_id", "tags", "docs_url")
        shown = [
            {**{key: getattr(each, key) for key in keys}, "relevance_score": round(score, 3)}
            for each, score in found[:SHOWN]
        ]
        return {"hits": [[each.method, each.path] for each, _ in found], "text": json.dumps(shown, ensure_ascii=False)}

    return {
        "caitlyn-openapi-mcp, as shipped": [answer(query) for query in queries],
        "caitlyn-openapi-mcp, without its cut-off": [answer(query, min_similarity=-1) for query in queries],
    }


if __name__ == "__main__":
    peer, spec, out = sys.argv[1:]
    search = {"fastmcp": fastmcp, "caitlyn": caitlyn}[peer]
    answers = asyncio.run(search(json.loads(Path(spec).read_bytes()), json.load(sys.stdin)))
    Path(out).write_text(json.dumps(answers))
