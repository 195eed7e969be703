"""The `[server]` table and its subtables."""

import re
from collections import OrderedDict
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import force_setattr

from specseek.settings.auth import check_secure_url, check_url, check_variable
from specseek.settings.section import Section

Text = Annotated[str, Meta(min_length=1)]


class OidcSettings(Section, frozen=True, kw_only=True):
    """The identity provider whose access tokens the service accepts."""

    issuer: str
    audience: Text
    roles: dict[str, str]  # a value of `role_claim` -> a role; the first matching entry wins
    role_claim: Text = "groups"
    name_claim: Text | None = None
    scopes: tuple[str, ...] = ("openid",)  # what MCP clients and the console ask the provider for
    client_id: Text | None = None  # the console's OAuth client
    env: str | None = None  # its client secret, if it has one
    file: str | None = None

    def __post_init__(self) -> None:
        check_secure_url("issuer", self.issuer)
        check_variable(self.env or "")
        if not self.roles:
            raise ValueError('`roles` is empty, so nobody could sign in. For example, write roles = { dev = "agent" }')
        if not all(re.fullmatch(r"[!#-\[\]-~]+", scope) for scope in self.scopes):
            raise ValueError('`scopes` must list single words, as in ["openid", "groups"]')
        if self.audience == self.client_id:
            raise ValueError("`audience` must differ from `client_id`, or ID tokens would be accepted as access tokens")
        if (self.env and self.file) or ((self.env or self.file) and not self.client_id):
            raise ValueError("The console's client secret needs `client_id`, and one of `env` and `file`")
        force_setattr(self, "roles", OrderedDict(self.roles))  # so that a new order counts as a change of the config


class WebhookSettings(Section, frozen=True):
    """Where the service sends notice of each pending approval."""

    format: Literal["json", "slack", "feishu"] = "json"
    url: str | None = None
    url_env: Text | None = None  # for a secret URL, such as a chat service's webhook
    env: str | None = None  # the secret that signs each call
    file: str | None = None

    def __post_init__(self) -> None:
        if (self.url is None) == (self.url_env is None):
            raise ValueError("Give either `url` or `url_env`")
        check_url("url", self.url)
        for name in (self.url_env, self.env):
            check_variable(name or "")
        if self.format == "slack" and (self.env or self.file):
            raise ValueError("Slack checks no signature, so leave out `env` and `file`. Its URL is the secret")
        if self.format != "slack" and bool(self.env) == bool(self.file):
            raise ValueError("Give either `env` or `file`, to say where the signing secret is")


class ServerSettings(Section, frozen=True):
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 8000
    allowed_hosts: tuple[str, ...] = ()  # the host names of a reverse proxy in front
    url: str | None = None  # where people reach the console
    max_waiting: Annotated[int, Meta(ge=1)] = 256  # searches that are running or queued
    cache_mb: Annotated[int, Meta(ge=0)] = 16
    log_requests: bool = True
    execute: bool = True  # false: it only searches, and loads no gateway or sandbox
    oidc: OidcSettings | None = None
    webhook: WebhookSettings | None = None

    def __post_init__(self) -> None:
        if not all(name and not set(name) & set("*, ") for name in self.allowed_hosts):
            raise ValueError('`allowed_hosts` must list whole names without *, such as ["a.example.com"]')
        check_url("url", self.url)
        if not re.fullmatch(r"[\w.~:/%\[\]-]+", self.address(), re.ASCII) and (self.url or self.oidc):
            raise ValueError('`url` must be a plain address in ASCII, such as "https://seek.example.com"')

    def address(self, listening: str = "") -> str:
        """The base URL for links to this service. It never comes from a request, because anyone can forge Host."""
        if self.url:
            return self.url.rstrip("/")
        if self.oidc and self.oidc.audience.startswith(("https://", "http://")):
            return self.oidc.audience.rstrip("/").removesuffix("/mcp")
        if self.allowed_hosts:
            return name.rstrip("/") if "://" in (name := self.allowed_hosts[0]) else f"https://{name}"
        own = listening or f"http://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"
        return own.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")  # browsers cannot open these
