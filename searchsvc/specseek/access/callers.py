"""Who is calling."""

import getpass

import msgspec

from specseek.errors import DeniedError

# Any other issuer is the URL of an identity provider.
LOCAL = "local"  # the subject is an account on this machine: the operator
TOKENS = "specseek"  # the subject is the name of one of the service's tokens

TOKEN_PREFIX = "specseek_"  # the start of each such token's secret


class UnknownCallerError(DeniedError):
    """The request has no token, or one that is not valid."""


class Caller(msgspec.Struct, frozen=True):
    """The issuer and the subject identify the caller, and the role sets their permissions. The operator has no role."""

    issuer: str
    subject: str
    role: str | None
    known_as: str = ""  # a provider's name for the person, which may change and need not be unique

    @property
    def is_operator(self) -> bool:
        return self.issuer == LOCAL

    @property
    def id(self) -> str:
        """Runs, saved values and rate limits belong to this id. It stays the same when the caller's role changes."""
        return msgspec.json.encode([self.issuer, self.subject]).decode()

    @property
    def name(self) -> str:
        """For people to read, as in the audit."""
        return self.known_as or self.subject

    @property
    def identity(self) -> dict[str, str] | None:
        """The issuer and subject for the audit log, since a provider's name for a person may not be unique."""
        return None if self.issuer in (LOCAL, TOKENS) else {"issuer": self.issuer, "subject": self.subject}


def local_operator(name: str = "") -> Caller:
    """The person at this machine, by default under their account's name."""
    try:
        return Caller(LOCAL, name or getpass.getuser(), None)
    except (KeyError, OSError):
        return Caller(LOCAL, "operator", None)


def token_holder(name: str, role: str) -> Caller:
    return Caller(TOKENS, name, role)
