"""The credentials in the config. Each says where its secret is kept, and never contains it."""

import ipaddress
import re
from functools import lru_cache
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec

from specseek.settings.section import Section

# If a credential has no `type`, the first of these keys that it has sets the type. The default is a bearer token.
_IMPLIED_TYPES = {
    "command": "command",
    **dict.fromkeys(("region", "profile"), "aws"),
    **dict.fromkeys(("header", "query", "cookie", "prefix"), "key"),
    "client_id": "oauth2",
    "username": "basic",
}


class SpecAuth(Section, frozen=True, omit_defaults=True):
    """The credential for fetching a private spec. The index stores only the name of its variable or file."""

    env: str | None = None
    file: str | None = None
    header: str = "Authorization"
    query: str | None = None  # in place of the header
    prefix: str = ""
    type: Literal["basic"] | None = None
    username: str | None = None

    def __post_init__(self) -> None:
        _check_secret_source(self.env, self.file)

    @property
    def is_basic(self) -> bool:
        return self.type == "basic" or self.username is not None


class SecretAuth(Section, frozen=True, kw_only=True, tag_field="type"):
    """A credential that is made from one stored secret."""

    env: str | None = None
    file: str | None = None

    def __post_init__(self) -> None:
        _check_secret_source(self.env, self.file)


class BearerAuth(SecretAuth, frozen=True, kw_only=True, tag="bearer"):
    pass


class BasicAuth(SecretAuth, frozen=True, kw_only=True, tag="basic"):
    username: str | None = None


class KeyAuth(SecretAuth, frozen=True, kw_only=True, tag="key"):
    header: str | None = None
    query: str | None = None
    cookie: str | None = None
    prefix: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(bool(place) for place in (self.header, self.query, self.cookie)) != 1:
            raise ValueError(
                "An API key, or a credential with `prefix`, needs exactly one of `header`, `query` and `cookie`"
            )


class OAuth2Auth(SecretAuth, frozen=True, kw_only=True, tag="oauth2"):
    client_id: str
    token_url: str | None = None
    scopes: tuple[str, ...] = ()
    token_params: dict[str, str] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.client_id:
            raise ValueError("`client_id` is empty")
        check_url("token_url", self.token_url)


class CommandAuth(Section, frozen=True, kw_only=True, tag_field="type", tag="command"):
    """A program that prints the token."""

    command: tuple[str, ...]
    header: str | None = None  # None: a bearer token
    prefix: str | None = None
    cache_seconds: Annotated[float, msgspec.Meta(gt=0)] | None = None
    timeout_seconds: Annotated[float, msgspec.Meta(gt=0)] = 30

    def __post_init__(self) -> None:
        if not (self.command and self.command[0]):
            raise ValueError(
                '`command` must list a program and its arguments: ["gcloud", "auth", "print-access-token"]'
            )


class UserAuth(SecretAuth, frozen=True, kw_only=True, tag="user"):
    """Each caller connects their own account. The secret is the OAuth client's; a public client has none."""

    client_id: str
    scopes: tuple[str, ...] = ()
    authorize_url: str | None = None
    token_url: str | None = None
    authorize_params: dict[str, str] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.env is not None or self.file is not None:
            super().__post_init__()
        if not self.client_id:
            raise ValueError("`client_id` is empty")
        if (self.authorize_url is None) != (self.token_url is None):
            raise ValueError("Give both `authorize_url` and `token_url`, or neither")
        check_url("authorize_url", self.authorize_url)
        check_url("token_url", self.token_url)


class AwsAuth(Section, frozen=True, kw_only=True, tag_field="type", tag="aws"):
    """AWS request signing. botocore finds the keys."""

    region: str | None = None
    profile: str | None = None
    service: str | None = None  # the service name for signing, if the spec is not one of AWS's own

    def __post_init__(self) -> None:
        if self.region is not None and not re.fullmatch("[a-z0-9]+(-[a-z0-9]+)*", self.region):
            raise ValueError('`region` must be a name such as "eu-west-1"')


Auth = BearerAuth | BasicAuth | KeyAuth | OAuth2Auth | CommandAuth | UserAuth | AwsAuth
Auths = Auth | tuple[Auth, ...]


def with_types(auths: Any) -> Any:
    """Adds the implied `type` to a credential's table, or to each table in a list."""
    if isinstance(auths, dict):
        return {"type": next((kind for key, kind in _IMPLIED_TYPES.items() if key in auths), "bearer"), **auths}
    return [with_types(auth) for auth in auths] if isinstance(auths, list) else auths


def _check_secret_source(env: str | None, file: str | None) -> None:
    if bool(env) == bool(file):
        raise ValueError("Give either `env` or `file`, to say where the secret is")
    check_variable(env or "")


def check_variable(name: str) -> None:
    if re.search(r"[$%=\s]", name):
        raise ValueError('`env` must be the bare name of a variable, such as "API_TOKEN"')


def check_url(key: str, url: str | None) -> None:
    if url is None:
        return
    if url != url.strip():
        raise ValueError(f"`{key}` has a space at its start or end")
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(f"`{key}` must start with http:// or https:// and a host")
    if parts.username is not None or parts.fragment or (parts.query and key == "base_url"):
        raise ValueError(f"`{key}` cannot hold a user name, password, query or fragment; see `auth` and `pin`")


def check_secure_url(key: str, url: str | None) -> None:
    """Requires HTTPS or loopback. It is for URLs that serve signing keys, or that receive a person's token."""
    check_url(key, url)
    if url is not None and not is_secure_url(url):
        raise ValueError(f"`{key}` must start with https://, unless its host is loopback")


def is_secure_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    is_plain_on_loopback = parts.scheme == "http" and is_loopback(parts.hostname or "") and "@" not in parts.netloc
    return bool(parts.hostname) and (parts.scheme == "https" or is_plain_on_loopback)


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
