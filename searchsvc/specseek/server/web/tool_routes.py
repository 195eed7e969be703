"""Operations as function tools, for an agent that does not write scripts."""

import codecs
from typing import Annotated

from fastapi import FastAPI, Query, Request, Response
from msgspec import Struct, structs

from specseek.runs import RunResult
from specseek.search import SearchRequest
from specseek.server.service import Service
from specseek.server.shapes import ToolCall
from specseek.server.web.openapi import ServiceSpec
from specseek.server.web.replies import invalid_request, read_body, reply
from specseek.server.web.run_routes import IdempotencyKey, cancel_on_disconnect, with_key
from specseek.server.web.search_routes import Budget, measured
from specseek.spec import decode_exact

_DEFAULT_LIMIT = 5


def add_tool_routes(app: FastAPI, service: Service, spec: ServiceSpec) -> None:
    from specseek.execute import FunctionTool  # which a service that only searches never loads

    class ToolList(Struct, frozen=True):
        confident: bool
        tools: list[FunctionTool]
        note: str

    @app.post("/v1/tools/search", tags=["tools"], **spec.route(ToolList, body=SearchRequest, errors=(404, 429)))
    async def search_tools(request: Request) -> Response:
        """Search, and give each hit as a function tool. `limit` is 5 by default, and `max_tokens` is for each tool."""
        with measured(service, request, "search") as call:
            asked = await read_body(request, SearchRequest)
            options = structs.replace(asked, limit=asked.limit or _DEFAULT_LIMIT, max_tokens=None)
            [answer] = await service.search(call, [asked.question], options)
            operations = [(hit.api, hit.method, hit.path) for hit in answer.results]
            tools = await service.function_tools(call, operations, asked.max_tokens)
            return reply(ToolList(answer.confident, tools, answer.note), call)

    @app.get("/v1/tool", tags=["tools"], **spec.route(FunctionTool, errors=(404, 422, 429)))
    async def describe_tool(
        request: Request,
        api: Annotated[str, Query(max_length=300)],
        method: Annotated[str, Query(max_length=30)],
        path: Annotated[str, Query(max_length=4000, description="Exactly as it is written in the spec.")],
        max_tokens: Budget = None,
    ) -> Response:
        """One operation as a function tool."""
        with measured(service, request, "describe") as call:
            [tool] = await service.function_tools(call, [(api, method, path)], max_tokens)
            return reply(tool, call)

    @app.post("/v1/tools/call", tags=["tools"], **spec.route(RunResult, body=ToolCall, errors=(404, 409, 429)))
    async def call_tool(request: Request, idempotency_key: IdempotencyKey = None) -> Response:
        """Call a function tool. It is a run of one request, with the same rules, approvals and audit as any other."""
        with measured(service, request, "execute") as call:
            await service.executor_for(call.caller)
            asked = with_key(await read_body(request, ToolCall), idempotency_key)
            try:  # parse it again, so that numbers keep all their digits
                exact = decode_exact((await request.body()).removeprefix(codecs.BOM_UTF8)).get("arguments", {})
            except ValueError as error:
                raise invalid_request(str(error)) from None
            return reply(await cancel_on_disconnect(request, service.call_tool(call, asked, exact)), call)
