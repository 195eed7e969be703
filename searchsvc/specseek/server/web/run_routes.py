"""Execute, runs and approvals. All of them need a token."""

import asyncio
from collections.abc import Awaitable
from typing import Annotated, Any, TypeVar

from fastapi import FastAPI, Header, Query, Request, Response
from msgspec import Meta, Struct, structs

from specseek.errors import ConflictError
from specseek.runs import Approval, RunDetail, RunOutcome, RunResult, RunSummary, Status
from specseek.server.service import Service
from specseek.server.shapes import MAX_WAIT_SECONDS, Denial, ExecuteRequest, RunOptions
from specseek.server.web.openapi import ServiceSpec
from specseek.server.web.replies import read_body, reply
from specseek.server.web.search_routes import Budget, measured

Wait = Annotated[
    float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for the run to end or pause again.")
]
IdempotencyKey = Annotated[str | None, Header(max_length=200)]
Options = TypeVar("Options", bound=RunOptions)

_FILTER: dict[str, Any] = {"max_length": 300, "pattern": r"^[^\x00]*$"}  # PostgreSQL's text cannot hold NUL
_BY_ID = (404, 422)
_DECIDING = (404, 409, 422, 429)


class RunList(Struct, frozen=True):
    runs: list[RunSummary]
    more: Annotated[bool, Meta(description="There are older ones: pass the last `run_id` as `before`.")]


class ApprovalList(Struct, frozen=True):
    approvals: list[Approval]
    own: Annotated[list[str], Meta(description="The ids of those for the caller's own runs. Others must decide them.")]


def with_key(asked: Options, header: str | None) -> Options:
    """An idempotency key in the body takes precedence over the one in the header."""
    return structs.replace(asked, idempotency_key=asked.idempotency_key or header or None)


async def cancel_on_disconnect(request: Request, run: Awaitable[RunResult]) -> RunResult:
    """Stop the run if its caller disconnects, since the caller would never learn of later writes."""
    running, leaving = asyncio.ensure_future(run), asyncio.ensure_future(request.receive())
    tasks: list[asyncio.Future[Any]] = [running, leaving]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        if not running.done():
            raise ConflictError("client_left", "The caller closed the connection.", "Keep it open until the answer.")
        return running.result()
    finally:
        for task in tasks:
            task.cancel()


def add_run_routes(app: FastAPI, service: Service, spec: ServiceSpec) -> None:
    @app.post("/v1/execute", tags=["runs"], **spec.route(RunResult, body=ExecuteRequest, errors=(409, 429)))
    async def execute(request: Request, idempotency_key: IdempotencyKey = None) -> Response:
        """Run a script against the APIs. A script that fails is still answered with 200, and `status` says so."""
        with measured(service, request, "execute") as call:
            await service.executor_for(call.caller)
            asked = with_key(await read_body(request, ExecuteRequest), idempotency_key)
            return reply(await cancel_on_disconnect(request, service.execute(call, asked)), call)

    @app.get("/v1/runs", tags=["runs"], **spec.route(RunList, errors=_BY_ID))
    async def list_runs(
        request: Request,
        limit: Annotated[int, Query(ge=1, le=500)] = 50,
        status: Status | None = None,
        outcome: Annotated[
            RunOutcome | None, Query(description="`waiting` includes plans, and `failed` runs with a `warning`.")
        ] = None,
        by: Annotated[str, Query(alias="caller", description="A part of a caller's name.", **_FILTER)] = "",
        with_id: Annotated[
            str, Query(alias="id", description="A part of a run's id, or an approval's id.", **_FILTER)
        ] = "",
        before: Annotated[str, Query(description="Only runs that are older than this one.", **_FILTER)] = "",
    ) -> Response:
        """The caller's runs, newest first. An approver also sees those of others."""
        executor = await service.executor_for(caller := request.scope["caller"])
        found = await executor.history.runs(
            caller, limit=limit + 1, status=status, outcome=outcome, by=by, with_id=with_id, before=before
        )
        return reply(RunList(found[:limit], len(found) > limit))

    @app.get("/v1/runs/{run_id}", tags=["runs"], **spec.route(RunResult, errors=_BY_ID))
    async def poll_run(request: Request, run_id: str, wait: Wait = 0, max_tokens: Budget = None) -> Response:
        """The status of one of the caller's runs, and its result once it has one. `wait` also waits for a person."""
        executor = await service.executor_for(caller := request.scope["caller"])
        return reply(await executor.poll(run_id, caller, wait=wait, max_tokens=max_tokens, for_decision=True))

    @app.get("/v1/runs/{run_id}/audit", tags=["runs"], **spec.route(RunDetail, errors=_BY_ID))
    async def audit_run(request: Request, run_id: str) -> Response:
        """A run's code, requests and approvals, with secrets redacted."""
        executor = await service.executor_for(caller := request.scope["caller"])
        return reply(await executor.history.show(run_id, caller))

    @app.post("/v1/runs/{run_id}/cancel", tags=["runs"], **spec.route(RunResult, errors=_DECIDING))
    async def cancel_run(request: Request, run_id: str) -> Response:
        """Stop a run that is running, or waiting for approval."""
        executor = await service.executor_for(caller := request.scope["caller"])
        return reply(await executor.cancel(run_id, caller))

    @app.get("/v1/results", tags=["runs"], **spec.route(RunResult, errors=_BY_ID))
    async def read_result(
        request: Request, handle: Annotated[str, Query(max_length=4000)], max_tokens: Budget = None
    ) -> Response:
        """Read more of a truncated result, by its `handle`, without running the script again."""
        executor = await service.executor_for(caller := request.scope["caller"])
        return reply(await executor.read(handle, caller, max_tokens=max_tokens))


def add_approval_routes(app: FastAPI, service: Service, spec: ServiceSpec) -> None:
    @app.get("/v1/approvals", tags=["approvals"], **spec.route(ApprovalList))
    async def list_approvals(request: Request) -> Response:
        """The pending approvals."""
        executor = await service.executor_for(caller := request.scope["caller"])
        approvals = await executor.history.approvals(caller)
        own = await executor.history.own_approval_ids(caller) if approvals else []
        return reply(ApprovalList(approvals, [one.approval_id for one in approvals if one.approval_id in own]))

    @app.get("/v1/approvals/{approval_id}", tags=["approvals"], **spec.route(Approval, errors=_BY_ID))
    async def show_approval(request: Request, approval_id: str) -> Response:
        """Who asks, the code, the exact requests and their diffs."""
        executor = await service.executor_for(caller := request.scope["caller"])
        return reply(await executor.history.approval(approval_id, caller))

    @app.post("/v1/approvals/{approval_id}/approve", tags=["approvals"], **spec.route(RunResult, errors=_DECIDING))
    async def approve(request: Request, approval_id: str, wait: Wait = 30) -> Response:
        """Approve, and resume the run. It needs a role that may approve, and nobody approves their own run."""
        with measured(service, request, "approve") as call:
            executor = await service.executor_for(call.caller)
            return reply(service.noted(call, await executor.approve(approval_id, call.caller, wait=wait)), call)

    @app.post(
        "/v1/approvals/{approval_id}/deny", tags=["approvals"], **spec.route(RunResult, body=Denial, errors=_DECIDING)
    )
    async def deny(request: Request, approval_id: str) -> Response:
        """Refuse the request."""
        with measured(service, request, "deny") as call:
            executor = await service.executor_for(call.caller)
            result = await executor.deny(approval_id, call.caller, reason=(await read_body(request, Denial)).reason)
            call.run_id = result.run_id
            return reply(result, call)
