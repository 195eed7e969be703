"""A user name and a password in `Authorization: Basic`."""

import base64

from specseek.gateway.auth.base import AuthContext, Authenticator, read_secret
from specseek.gateway.messages import HttpRequest, PreparedRequest
from specseek.settings import BasicAuth


class Basic(Authenticator[BasicAuth]):
    def load(self) -> str:
        secret = read_secret(self.settings, self.context, is_password=True)
        if self.settings.username is not None:
            return basic_header(self.settings.username, secret, self.context)
        user, _, password = secret.partition(":")  # without a colon, the secret is a key that is sent as the user name
        self.context.secrets.add_credential(password, is_password=True)
        return basic_header(user, password, self.context)

    async def apply(self, request: HttpRequest, prepared: PreparedRequest) -> HttpRequest:
        return request.with_header("Authorization", self.load())


def basic_header(user: str, password: str, context: AuthContext) -> str:
    context.secrets.add_credential(pair := f"{user}:{password}")
    context.secrets.add_credential(encoded := base64.b64encode(pair.encode()).decode())
    return f"Basic {encoded}"
