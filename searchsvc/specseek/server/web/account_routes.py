"""The caller's own accounts at the APIs. All of these routes need a token."""

from typing import TYPE_CHECKING, Annotated

from fastapi import FastAPI, Request, Response
from msgspec import Meta, Struct

from specseek.access import AccountStatus, Connecting
from specseek.server.service import Service
from specseek.server.shapes import StrictRequest
from specseek.server.web.openapi import ServiceSpec
from specseek.server.web.replies import read_body, reply

if TYPE_CHECKING:
    from specseek.gateway import Accounts

_Text = Annotated[str, Meta(min_length=1, max_length=20_000)]
_ERRORS = (404, 422)


class AccountList(Struct, frozen=True):
    accounts: list[AccountStatus]


class ConnectRequest(StrictRequest, frozen=True, kw_only=True):
    made_for: Annotated[str, Meta(max_length=100, description="The last part of the link that led here.")] | None = None


class FinishRequest(StrictRequest, frozen=True, kw_only=True):
    ticket: _Text
    state: _Text
    code: _Text


def add_account_routes(app: FastAPI, service: Service, spec: ServiceSpec) -> None:
    async def accounts_for(request: Request) -> "Accounts":
        return (await service.executor_for(request.scope["caller"])).gateway.accounts

    @app.get("/v1/accounts", tags=["accounts"], **spec.route(AccountList))
    async def list_accounts(request: Request) -> Response:
        """The APIs that the caller calls with an account of their own, and whether one is connected."""
        return reply(AccountList(await (await accounts_for(request)).statuses(request.scope["caller"])))

    @app.post(
        "/v1/accounts/{api}/connect", tags=["accounts"], **spec.route(Connecting, body=ConnectRequest, errors=_ERRORS)
    )
    async def begin_connecting(request: Request, api: str) -> Response:
        """The URL of the consent page, and a ticket with which this caller can finish within ten minutes."""
        accounts, asked = await accounts_for(request), await read_body(request, ConnectRequest)
        return reply(await accounts.begin(request.scope["caller"], api, asked.made_for))

    @app.post(
        "/v1/accounts/{api}/finish", tags=["accounts"], **spec.route(AccountList, body=FinishRequest, errors=_ERRORS)
    )
    async def finish_connecting(request: Request, api: str) -> Response:
        """Finish connecting, with the ticket, and the `state` and `code` from the provider's redirect."""
        accounts, given = await accounts_for(request), await read_body(request, FinishRequest)
        await accounts.finish(request.scope["caller"], api, given.ticket, given.state, given.code)
        return await list_accounts(request)

    @app.post("/v1/accounts/{api}/disconnect", tags=["accounts"], **spec.route(AccountList, errors=_ERRORS))
    async def disconnect_account(request: Request, api: str) -> Response:
        """Delete the account's tokens."""
        await (await accounts_for(request)).disconnect(request.scope["caller"], api)
        return await list_accounts(request)
