"""The official Python client, and a person at it."""

import json
from contextlib import asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import ElicitResult

WAYS = {"2026": ("/mcp", "auto"), "handshake": ("/mcp", "legacy"), "sse": ("/sse", "legacy")}


@asynccontextmanager
async def connected(site, who=None, way=("/mcp", "auto"), **options):
    path, mode = way
    async with httpx2.AsyncClient(headers=site.headers(who), timeout=120, trust_env=False) as http:
        url = site.url + path
        transport = (
            sse_client(url, site.headers(who)) if path == "/sse" else streamable_http_client(url, http_client=http)
        )
        async with Client(transport, mode=mode, **options) as client:
            yield client


async def text_of(client, tool, failing=False, **arguments):
    result = await client.call_tool(tool, arguments)
    [content] = result.content
    assert (result.is_error, result.structured_content) == (failing, None), content.text
    return content.text


async def run(client, failing=False, **arguments):
    return json.loads(await text_of(client, "execute", failing, **arguments))


class Person:
    def __init__(self, action="accept", approve=True):
        is_answered = action == "accept" and approve is not None
        self.answer = ElicitResult(action=action, content={"approve": approve} if is_answered else None)
        self.asked = []

    async def __call__(self, _, params):
        self.asked.append(params.message)
        return self.answer
