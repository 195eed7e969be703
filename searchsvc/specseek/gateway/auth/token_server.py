"""One request to an OAuth2 token endpoint, for any grant."""

from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote_plus, urlencode

from specseek.access import object_in, refusal_in
from specseek.errors import UnavailableError
from specseek.gateway.auth.base import AuthContext
from specseek.gateway.auth.basic import basic_header
from specseek.gateway.messages import HttpRequest
from specseek.gateway.redaction import Secrets
from specseek.gateway.transport import RETRYABLE, retrying

_MAX_RESPONSE_BYTES = 1 << 20
# These errors are not about client authentication, so it would not help to send the secret in another way.
_NOT_ABOUT_THE_CLIENT = ("invalid_scope", "invalid_target", "invalid_resource", "unsupported_grant_type")


class TokenResponse(NamedTuple):
    status: int
    fields: dict[str, Any]
    summary: str  # the status and the error, for a message
    secret_in_body: bool

    def token(self, name: str = "access_token") -> str:
        """Empty if there is none."""
        token = self.fields.get(name) if 200 <= self.status < 300 else None
        return token if isinstance(token, str) and token.isprintable() else ""

    @property
    def lifetime(self) -> int | None:
        seconds = str(self.fields.get("expires_in")).partition(".")[0]
        return int(seconds[:12]) if seconds.isdecimal() else None

    @property
    def is_down(self) -> bool:
        return self.status in RETRYABLE

    def error(self, api: str) -> UnavailableError:
        return token_refused(api, f"The token server answered {self.summary}.", is_down=self.is_down)


class TokenServer(NamedTuple):
    context: AuthContext
    url: str
    public_only: bool
    client_id: str
    secret: str  # empty for a public client
    seconds: float
    retries: int = 0

    async def ask(self, form: dict[str, str]) -> TokenResponse:
        """Sends the client secret in a header.

        Some servers need it in the body, so that is tried next (RFC 6749, 2.3.1).
        """
        first = await self.ask_once(form, secret_in_body=not self.secret)
        error = first.fields.get("error")
        is_about_the_grant = error in _NOT_ABOUT_THE_CLIENT or (error == "invalid_grant" and "code" in form)
        if first.status not in (400, 401) or is_about_the_grant or first.secret_in_body:
            return first
        second = await self.ask_once(form, secret_in_body=True)
        other = second.fields.get("error")
        # Either attempt may show the cause.
        if error not in (None, "invalid_client", other) and other not in _NOT_ABOUT_THE_CLIENT:
            return second._replace(
                summary=f"{first.summary} with the secret in a header, and {second.summary} with it in the body"
            )
        return second

    async def ask_once(self, form: dict[str, str], *, secret_in_body: bool) -> TokenResponse:
        headers = {"content-type": "application/x-www-form-urlencoded", "accept": "application/json"}
        if secret_in_body:
            form = form | {"client_id": self.client_id} | ({"client_secret": self.secret} if self.secret else {})
        else:
            headers["authorization"] = basic_header(quote_plus(self.client_id), quote_plus(self.secret), self.context)
        request = HttpRequest("POST", self.url, headers, urlencode(form).encode())
        exchange = partial(self.context.transport.exchange, request, public_only=self.public_only)
        try:
            status, _, content = await retrying(
                partial(exchange, seconds=self.seconds, max_bytes=_MAX_RESPONSE_BYTES), self.retries
            )
        # Whatever happened to this token request, the caller's own request was not sent.
        except UnavailableError as error:
            raise token_refused(self.context.api, error.reason, is_down=True) from None
        fields, sent = object_in(content), Secrets()
        for name in ("code", "code_verifier", "refresh_token"):
            sent.add(form.get(name, ""))
        words = " ".join(sent.scrub(self.context.secrets.scrub(refusal_in(fields))).split())[:300]
        return TokenResponse(status, fields, f"{status} ({words or 'no access_token'})", secret_in_body)


def token_refused(api: str, why: str, *, is_down: bool = False) -> UnavailableError:
    action = f"The operator should check client_id, the secret, scopes and token_url in the auth of {api}."
    if is_down:
        action = "Try again later. If it still fails, the operator should check the token server and token_url."
    return UnavailableError("token_refused", f"No OAuth2 token for {api}. {why}", action)
