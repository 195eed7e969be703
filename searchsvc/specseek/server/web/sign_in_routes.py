"""The metadata that tells a client where to sign in (RFC 9728), and the console's sign-in. These need no token.

The console keeps the state and the token in its tab. The service keeps nothing, so any replica can serve each step.
"""

from typing import TYPE_CHECKING, Annotated

from fastapi import FastAPI, Request, Response
from msgspec import Meta, Struct

from specseek.errors import NotFoundError, SpecseekError
from specseek.server.authentication import Authentication
from specseek.server.service import Service
from specseek.server.shapes import StrictRequest
from specseek.server.web.replies import read_body, reply
from specseek.settings import OidcSettings, secret_at

if TYPE_CHECKING:
    from specseek.server.provider import Provider

METADATA_PATH = "/.well-known/oauth-protected-resource"
SIGN_IN_CALLBACK = "/sign-in/callback"
SIGN_IN_PATHS = ("/sign-in", "/sign-in/begin", "/sign-in/finish", SIGN_IN_CALLBACK)


class _Metadata(Struct, omit_defaults=True):
    resource: str
    resource_name: str
    authorization_servers: list[str]
    bearer_methods_supported: list[str]
    scopes_supported: tuple[str, ...] = ()


class _Code(StrictRequest, frozen=True, kw_only=True):
    code: Annotated[str, Meta(min_length=1, max_length=8000)]
    verifier: Annotated[str, Meta(min_length=43, max_length=128)]


def challenge(service: Service, failure: SpecseekError) -> str:
    """The `WWW-Authenticate` header of a 401, as in RFC 6750."""
    fields = {"realm": "specseek", "error": "invalid_token" * (failure.code != "token_required")}
    if oidc := service.config.server.oidc:
        fields |= {"resource_metadata": service.address + METADATA_PATH + _resource_path(service, oidc)}
        fields |= {"scope": " ".join(oidc.scopes)}
    return "Bearer " + ", ".join(f'{name}="{value}"' for name, value in fields.items() if value)


def _resource_path(service: Service, oidc: OidcSettings) -> str:
    """If the audience is the service's whole address, it covers /sse too. Some providers' audience is not a URL."""
    return "" if oidc.audience.rstrip("/") == service.address else "/mcp"


def _resource(service: Service, oidc: OidcSettings) -> str:
    resource = service.address + _resource_path(service, oidc)
    return oidc.audience if oidc.audience.rstrip("/") == resource else resource


def add_sign_in_routes(app: FastAPI, service: Service, authentication: Authentication) -> None:
    def console_client() -> tuple["Provider", OidcSettings]:
        provider, oidc = authentication.provider, authentication.config.server.oidc
        if not (provider and oidc and oidc.client_id):
            reason = "The console cannot sign in with an identity provider."
            raise NotFoundError("no_provider", reason, "Use a token. The operator sets client_id under [server.oidc].")
        return provider, oidc

    @app.get(METADATA_PATH, include_in_schema=False)
    @app.get(f"{METADATA_PATH}/mcp", include_in_schema=False)
    async def resource_metadata() -> Response:
        if not (oidc := service.config.server.oidc):
            raise NotFoundError("no_provider", "This service has no identity provider.", "Use one of its own tokens.")
        return reply(_Metadata(_resource(service, oidc), "specseek", [oidc.issuer], ["header"], oidc.scopes))

    @app.get("/sign-in", include_in_schema=False)
    async def offered() -> Response:
        oidc = service.config.server.oidc
        return reply({"issuer": oidc.issuer if oidc and oidc.client_id else None})

    @app.post("/sign-in/begin", include_in_schema=False)
    async def begin() -> Response:
        provider, oidc = console_client()
        return reply(await provider.begin_sign_in(oidc, _resource(service, oidc), service.address + SIGN_IN_CALLBACK))

    @app.post("/sign-in/finish", include_in_schema=False)
    async def finish(request: Request) -> Response:
        (provider, oidc), given = console_client(), await read_body(request, _Code)
        secret = None
        if oidc.env or oidc.file:
            secret = secret_at(oidc.env, oidc.file, service.config.locate, "The console's client secret")
        form = {"code": given.code, "code_verifier": given.verifier, "resource": _resource(service, oidc)}
        token = await provider.redeem(oidc, secret, form | {"redirect_uri": service.address + SIGN_IN_CALLBACK})
        request.scope["caller"] = await provider.identify(token, oidc)  # refuses a token that would not work here
        response = reply({"token": token})
        response.headers["Cache-Control"] = "no-store"
        return response
