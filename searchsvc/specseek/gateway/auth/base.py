"""The base class of all credential kinds, and the context that each one gets."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from specseek.gateway.auth.user_vault import Vault
from specseek.gateway.messages import HttpRequest, PreparedRequest
from specseek.gateway.redaction import Redaction, Secrets
from specseek.gateway.transport import Transport
from specseek.settings import SecretAuth, secret_at

Settings = TypeVar("Settings")


class AuthContext(NamedTuple):
    api: str
    secrets: Secrets  # these are removed from the API's responses and from all records
    transport: Transport
    locate: Callable[[str], str]  # makes a path in the config absolute
    vault: Vault  # has the accounts that callers have connected

    def for_log(self, message: str) -> str:
        """Another program's message, without known secrets and without anything that looks like one."""
        return Redaction(set(), strict=True).text(self.secrets.scrub(message))


class Authenticator(ABC, Generic[Settings]):
    """One credential of one API. It lives as long as the gateway, so it can cache a token."""

    def __init__(self, settings: Settings, context: AuthContext) -> None:
        self.settings, self.context = settings, context

    @abstractmethod
    def load(self) -> object:
        """Reads the credential, or raises `credential_missing`. It sends no request."""

    def check(self) -> None:
        """Called before an approval is used. Like `load`, but it may be slow."""
        self.load()

    @abstractmethod
    async def apply(self, request: HttpRequest, prepared: PreparedRequest) -> HttpRequest:
        """Adds the credential. The gateway calls this just before each attempt and each redirect."""

    def renews_after(self, refused: HttpRequest) -> bool:
        """Called when the API answers 401. Returns whether a retry would use a new token."""
        return False


def read_secret(auth: SecretAuth, context: AuthContext, *, sent_as: str = "", is_password: bool = False) -> str:
    """The secret is read on every call, so that a rotated file takes effect."""
    secret = secret_at(auth.env, auth.file, context.locate, f"The credential for {context.api}")
    tail = secret.partition(" ")[2]  # an API may echo "Bearer abc" without its first word
    for value in (secret, tail if len(tail) >= 8 else ""):
        context.secrets.add_credential(value, sent_as=sent_as, is_password=is_password)
    return secret
