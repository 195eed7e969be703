"""OAuth2 client credentials: exchanges the client secret for a token, and caches it until it expires or is refused."""

from functools import partial
from urllib.parse import urljoin

from specseek.gateway.auth.base import AuthContext, Authenticator, read_secret
from specseek.gateway.auth.token_server import TokenServer, token_refused
from specseek.gateway.auth.tokens import TokenCache, safe_lifetime
from specseek.gateway.messages import HttpRequest, PreparedRequest
from specseek.settings import OAuth2Auth
from specseek.spec import origin_of

_TOKEN_SECONDS = 3600  # the lifetime if the server gives none. A 401 also drops the token


class OAuth2(Authenticator[OAuth2Auth]):
    def __init__(self, settings: OAuth2Auth, context: AuthContext) -> None:
        super().__init__(settings, context)
        self._cache = TokenCache(context.secrets)

    def load(self) -> str:
        return read_secret(self.settings, self.context)

    async def apply(self, request: HttpRequest, prepared: PreparedRequest) -> HttpRequest:
        secret = self.load()
        token = await self._cache.get(partial(self._fetch, prepared, secret), secret)
        return request.with_header("Authorization", f"Bearer {token}")

    def renews_after(self, refused: HttpRequest) -> bool:
        self._cache.drop(refused.headers["authorization"])
        return True

    async def _fetch(self, prepared: PreparedRequest, secret: str) -> tuple[str, float]:
        auth, limits = self.settings, prepared.indexed.settings
        form = {"grant_type": "client_credentials", **auth.token_params}
        if auth.scopes:
            form["scope"] = " ".join(auth.scopes)
        place = auth.token_url or _own_token_url(prepared), not auth.token_url and prepared.public_only
        server = TokenServer(self.context, *place, auth.client_id, secret, limits.timeout_seconds, limits.retries)
        if not (response := await server.ask(form)).token():
            raise response.error(prepared.api)
        return response.token(), safe_lifetime(_TOKEN_SECONDS if response.lifetime is None else response.lifetime)


def _own_token_url(prepared: PreparedRequest) -> str:
    """A spec's token URL is used only if it is on the API's own origin."""
    schemes = prepared.indexed.spec.info.security_schemes.values()
    named = [urljoin(prepared.base_url + "/", scheme.token_url) for scheme in schemes if scheme.token_url]
    if own := [url for url in named if origin_of(url) == origin_of(prepared.base_url)]:
        return own[0]
    raise token_refused(prepared.api, f"The config names no token_url{f'; the spec has {named[0]}' if named else ''}.")
