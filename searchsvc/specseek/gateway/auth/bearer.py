"""A token in `Authorization: Bearer`."""

from specseek.gateway.auth.base import Authenticator, read_secret
from specseek.gateway.messages import HttpRequest, PreparedRequest
from specseek.settings import BearerAuth


class Bearer(Authenticator[BearerAuth]):
    def load(self) -> str:
        # People often store the word "Bearer" with the token.
        return read_secret(self.settings, self.context).removeprefix("Bearer ")

    async def apply(self, request: HttpRequest, prepared: PreparedRequest) -> HttpRequest:
        return request.with_header("Authorization", f"Bearer {self.load()}")
