"""Search, detail, and the APIs with their policy."""

from contextlib import AbstractContextManager
from typing import Annotated

from fastapi import FastAPI, Query, Request, Response

from specseek.search import MAX_TOKENS, MIN_TOKENS, REASONS, Answer, SearchRequest
from specseek.server.calls import ServiceCall
from specseek.server.service import Service
from specseek.server.shapes import ApiList, ApiPolicy, Batch, BatchRequest, Preview
from specseek.server.web.guard import Endpoint
from specseek.server.web.openapi import ServiceSpec
from specseek.server.web.replies import read_body, reply
from specseek.snippets import Description

INDEXING_PATIENCE_SECONDS = 5

Budget = Annotated[int | None, Query(ge=MIN_TOKENS, le=MAX_TOKENS, description="The most tokens to answer with.")]


def measured(service: Service, request: Request, tool: str) -> AbstractContextManager[ServiceCall]:
    request.scope["call"] = call = ServiceCall(tool, request.scope["caller"], INDEXING_PATIENCE_SECONDS)
    return service.measuring(call)


def add_search_routes(app: FastAPI, service: Service, spec: ServiceSpec) -> dict[str, Endpoint]:
    """Returns the routes whose speed matters most."""

    @app.post("/v1/search", tags=["search"], **spec.route(Answer, body=SearchRequest, errors=(404, 429)))
    async def search(request: Request) -> Response:
        """Find the operations that a task needs, each with a call that is ready to run."""
        with measured(service, request, "search") as call:
            asked = await read_body(request, SearchRequest)
            [answer] = await service.search(call, [asked.question], asked)
            return reply(answer, call)

    @app.post("/v1/search/batch", tags=["search"], **spec.route(Batch, body=BatchRequest, errors=(404, 429)))
    async def search_batch(request: Request) -> Response:
        """Search for several queries with the same options. The answers keep their order."""
        with measured(service, request, "batch") as call:
            asked = await read_body(request, BatchRequest)
            return reply(Batch(await service.search(call, asked.questions, asked)), call)

    @app.post("/v1/search/preview", tags=["search"], **spec.route(Preview, body=SearchRequest, errors=(404, 429)))
    async def preview_search(request: Request) -> Response:
        """Search, and also give the exact text and token count that an agent would get."""
        with measured(service, request, "preview") as call:
            asked = await read_body(request, SearchRequest)
            [answer] = await service.search(call, [asked.question], asked)
            return reply(Preview(answer, answer.text(), answer.tokens(), REASONS, service.may_teach(call.caller)), call)

    @app.get("/v1/operation", tags=["search"], **spec.route(Description, errors=(404, 422, 429)))
    async def describe_operation(
        request: Request,
        api: Annotated[str, Query(max_length=300)],
        method: Annotated[str, Query(max_length=30)],
        path: Annotated[str, Query(max_length=4000, description="Exactly as it is written in the spec.")],
        part: Annotated[str | None, Query(max_length=1000, description="One of the `parts` of an answer.")] = None,
        max_tokens: Budget = None,
    ) -> Response:
        """One operation in detail."""
        with measured(service, request, "describe") as call:
            return reply(await service.describe(call, api, method, path, part=part, max_tokens=max_tokens), call)

    @app.get("/v1/apis", tags=["search"], **spec.route(ApiList))
    async def list_apis(request: Request) -> Response:
        """The APIs that the caller may search, and how fresh each is."""
        return reply(await service.api_list(request.scope["caller"]))

    @app.get("/v1/policy", tags=["search"], **spec.route(ApiPolicy, errors=(404, 422, 429)))
    async def show_policy(
        request: Request,
        api: Annotated[str, Query(max_length=300)],
        role: Annotated[str | None, Query(max_length=300, description="Default: the caller's own.")] = None,
        operations: Annotated[bool, Query(description="False gives the counts alone.")] = True,
    ) -> Response:
        """Which operations of an API are allowed, need approval or are denied, and why."""
        with measured(service, request, "policy") as call:
            return reply(await service.policy(call, api, role, with_operations=operations), call)

    return {"/v1/search": search}
