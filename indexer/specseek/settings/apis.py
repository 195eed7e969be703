"""The `[apis.NAME]` tables: where a spec comes from, and how its API is called."""

import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

import msgspec

from specseek.settings.section import Section

Policy = Literal["allow", "ask", "deny"]
Pins = dict[str, str | int | bool]


class SpecAuth(Section, frozen=True):
    """The header that fetches a private spec. Only the variable's name is ever stored."""

    env: str
    header: str = "Authorization"
    prefix: str = ""

    def __post_init__(self) -> None:
        _check_variable(self.env)


class Auth(Section, frozen=True):
    """One credential. It says where the secret is kept, never what it is."""

    env: str | None = None
    file: str | None = None
    type: Literal["key", "bearer", "basic", "oauth2"] | None = None
    header: str | None = None
    query: str | None = None
    cookie: str | None = None
    prefix: str = ""
    username: str | None = None
    client_id: str | None = None
    token_url: str | None = None
    scopes: tuple[str, ...] = ()
    token_params: dict[str, str] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        if bool(self.env) == bool(self.file):
            raise ValueError("Give either `env` or `file`, which says where the secret is")
        places = sum(bool(place) for place in (self.header, self.query, self.cookie))
        if places != (self.kind == "key"):
            raise ValueError("An API key takes one of `header`, `query` and `cookie`, and other types take none")
        if self.prefix and self.kind != "key":
            raise ValueError("`prefix` goes with `header`, `query` or `cookie`")
        if self.username is not None and self.kind != "basic":
            raise ValueError('`username` goes with type = "basic"')
        if (self.kind == "oauth2") != bool(self.client_id):
            raise ValueError('type = "oauth2" and `client_id` go together')
        _check_variable(self.env or "")
        _check_url("token_url", self.token_url)

    @property
    def kind(self) -> str:
        """`type`, or what the other keys imply."""
        if self.type:
            return self.type
        if self.header or self.query or self.cookie:
            return "key"
        return "oauth2" if self.client_id else "bearer" if self.username is None else "basic"


Auths = Auth | tuple[Auth, ...]


class ApiSettings(Section, frozen=True):
    spec: str | None = None
    spec_auth: SpecAuth | None = None
    allow_refs: tuple[str, ...] = ()
    auto_index: bool = True  # false: indexed only when it is named
    base_url: str | None = None
    auth: Auths = ()
    writes: Policy = "deny"
    destructive: Policy | None = None
    pin: Pins = msgspec.field(default_factory=dict)
    headers: dict[str, str] = msgspec.field(default_factory=dict)
    check: bool = True
    unchecked: tuple[str, ...] = ()  # "METHOD /path" patterns
    requests_per_minute: Annotated[int, msgspec.Meta(ge=0)] = 3000  # for each caller; 0: no limit
    timeout_seconds: Annotated[float, msgspec.Meta(gt=0)] = 30
    retries: Annotated[int, msgspec.Meta(ge=0, le=10)] = 2

    def __post_init__(self) -> None:
        _check_url("base_url", self.base_url)


def _check_variable(name: str) -> None:
    if re.search(r"[$%=\s]", name):
        raise ValueError('`env` is the bare name of a variable, such as "API_TOKEN"')


def _check_url(key: str, url: str | None) -> None:
    if url is None:
        return
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(f"`{key}` must start with http:// or https:// and a host")
    if parts.username is not None or parts.fragment or (parts.query and key == "base_url"):
        raise ValueError(f"`{key}` cannot hold a user name, password, query or fragment; see `auth` and `pin`")
