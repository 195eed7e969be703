"""The FastAPI application."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException

from specseek.access import Permissions
from specseek.errors import NotFoundError, SpecseekError, UnavailableError
from specseek.server.authentication import ANONYMOUS, Authentication
from specseek.server.service import Service
from specseek.server.shapes import Health, Identity
from specseek.server.web.account_routes import add_account_routes
from specseek.server.web.guard import Guard
from specseek.server.web.mcp_routes import MCP_PATHS, LazyMcp
from specseek.server.web.openapi import ServiceSpec
from specseek.server.web.replies import error_reply, invalid_request, reply
from specseek.server.web.run_routes import add_approval_routes, add_run_routes
from specseek.server.web.search_routes import add_search_routes
from specseek.server.web.sign_in_routes import SIGN_IN_CALLBACK, add_sign_in_routes
from specseek.server.web.teaching_routes import add_teaching_routes
from specseek.server.web.tool_routes import add_tool_routes

_CONSOLE = Path(__file__).parents[1] / "console"
# `mimetypes` is not used, since the Windows registry may map .js to text/plain.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_CONSOLE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
    "Referrer-Policy": "same-origin",
}


def create_app(
    service: Service, authentication: Authentication, on_started: Callable[[], None] = lambda: None
) -> FastAPI:
    mcp = LazyMcp(service)

    async def start_the_rest() -> None:
        await service.settle()
        await mcp.load()
        await service.prepare_execute()
        on_started()
        await asyncio.gather(authentication.keep_current(), service.keep_announcing())

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with service, asyncio.TaskGroup() as group:
            tasks = [group.create_task(mcp.run()), group.create_task(start_the_rest())]
            yield
            for task in tasks:
                task.cancel()

    app = FastAPI(
        title="specseek",
        version=version("specseek"),
        description="Finds the operations of OpenAPI specs that a task needs, and runs scripts against them.",
        lifespan=lifespan,
        openapi_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # else each request looks for a provider
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={HTTPException: _no_such_route, RequestValidationError: _invalid_parameters},
    )
    spec = ServiceSpec()
    direct = add_search_routes(app, service, spec)
    app.add_middleware(Guard, service=service, authentication=authentication, direct=direct)
    if service.config.server.execute:
        add_run_routes(app, service, spec)
        add_approval_routes(app, service, spec)
        add_tool_routes(app, service, spec)
        add_account_routes(app, service, spec)
    add_teaching_routes(app, service, spec)
    _add_service_routes(app, service, spec, authentication)
    add_sign_in_routes(app, service, authentication)
    _add_console(app)
    for path in MCP_PATHS:
        app.router.add_route(path, mcp, include_in_schema=False)  # type: ignore[arg-type]
    return app


def _add_service_routes(app: FastAPI, service: Service, spec: ServiceSpec, authentication: Authentication) -> None:
    @app.get("/healthz", tags=["service"], **spec.route(Health, public=True))
    async def check_health() -> Response:
        """Answers at once while the process lives."""
        return reply(Health("ok"))

    @app.get("/readyz", tags=["service"], **spec.route(Health, errors=(503,), public=True))
    async def check_readiness() -> Response:
        """Answers 200 when search works. It does not depend on the database."""
        await service.served.current()
        if obstacle := service.served.obstacle():
            if authentication.open_to_search or obstacle.code in ("not_ready", "no_apis"):
                raise UnavailableError(obstacle.code, obstacle.reason, obstacle.action)
            raise UnavailableError(obstacle.code, "Search is not available.", "See the server's log.")
        return reply(Health("ready"))

    @app.get("/metrics", tags=["service"], response_class=PlainTextResponse, **spec.route(None))
    async def read_metrics(request: Request) -> Response:
        """Prometheus metrics, of the APIs that the caller may see."""
        service.metrics.database_up.set(authentication.database_error is None)
        service.metrics.provider_up.set(not (authentication.provider and authentication.provider.error))
        return Response(await service.metrics_text(request.scope["caller"]), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/v1/me", tags=["service"], **spec.route(Identity))
    async def identify_caller(request: Request) -> Response:
        """Who the token belongs to, and what they may do."""
        caller = request.scope["caller"]
        executes = caller != ANONYMOUS and service.config.server.execute
        return reply(
            Identity(caller.name, caller.role, executes, executes and Permissions(service.config, caller).may_approve())
        )

    @app.get("/openapi.json", include_in_schema=False)
    async def own_spec() -> Response:
        return reply(spec.document(app))


def _add_console(app: FastAPI) -> None:
    files = {file.name: file for file in _CONSOLE.iterdir() if file.suffix in _MEDIA_TYPES}

    @app.get("/", include_in_schema=False)
    @app.get("/console/{name}", include_in_schema=False)
    async def console_file(request: Request) -> Response:
        if (file := files.get(request.path_params.get("name", "index.html"))) is None:
            raise HTTPException(404)
        return FileResponse(file, media_type=_MEDIA_TYPES[file.suffix], headers=_CONSOLE_HEADERS)

    @app.get(SIGN_IN_CALLBACK, include_in_schema=False)
    @app.get("/connected/{api}", include_in_schema=False)
    async def callback_page() -> Response:
        headers = _CONSOLE_HEADERS | {"Cache-Control": "no-store"}  # its URL contains an authorization code
        return FileResponse(files["callback.html"], media_type="text/html", headers=headers)


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    action = "/openapi.json lists the routes."
    if error.status_code == 405:
        problem = SpecseekError("method_not_allowed", f"This path does not take {request.method}.", action)
    else:
        problem = NotFoundError("no_such_route", "There is nothing at this path.", action)
    response = error_reply(problem, error.status_code)
    response.headers.update(error.headers or {})
    return response


async def _invalid_parameters(_: Request, error: RequestValidationError) -> Response:
    return error_reply(invalid_request("; ".join(f"`{flaw['loc'][-1]}`: {flaw['msg']}" for flaw in error.errors())))
