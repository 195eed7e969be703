"""The FastAPI app, and the spec that is made from it."""

import json

import msgspec
from fastapi import FastAPI, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from specseek.cloudsim import DEFAULT_PORT, applications, databases, deployments
from specseek.cloudsim.cloud import Cloud

_REQUESTS_KEPT = 10_000
_TAGS = {
    "applications": "Services that run as one or more replicas.",
    "monitoring": "Metrics and logs.",
    "deployments": "Releases, blue and green slots, and traffic.",
    "databases": "Managed databases and their backups.",
}


class Received(msgspec.Struct, frozen=True):
    method: str
    path: str
    query: str
    headers: dict[str, str]  # names in lower case
    body: bytes


class RequestLog:
    """Records each request in `app.state.requests` before it is answered."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope, receive)
        body = await request.body()
        log = request.app.state.requests
        log.append(Received(request.method, scope["path"], scope["query_string"].decode(), dict(request.headers), body))
        del log[:-_REQUESTS_KEPT]
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        return await self.app(scope, receive_again, send)


def build_app(deploy_seconds: float) -> FastAPI:
    app = FastAPI(
        title="CloudSim",
        version="1.0.0",
        description="A small simulated cloud: applications, deployments and databases. It keeps its data in memory.",
        openapi_tags=[{"name": name, "description": description} for name, description in _TAGS.items()],
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        docs_url=None,
        redoc_url=None,
    )
    app.state.cloud = Cloud(deploy_seconds)
    app.state.requests = []
    app.add_middleware(RequestLog)
    for routes in (applications, deployments, databases):
        app.include_router(routes.router)
    return app


def bundled_spec() -> str:
    """The served spec names no server, so that it works on any port. The bundled spec names the default port."""
    document = build_app(0).openapi() | {"servers": [{"url": f"http://127.0.0.1:{DEFAULT_PORT}"}]}
    return json.dumps(document, indent=2) + "\n"
