"""The authenticators of one gateway, and the secrets that they have used."""

import contextlib
from collections import defaultdict
from typing import Any

import msgspec

from specseek.errors import SpecseekError
from specseek.gateway.auth.aws import Aws
from specseek.gateway.auth.base import AuthContext, Authenticator
from specseek.gateway.auth.basic import Basic
from specseek.gateway.auth.bearer import Bearer
from specseek.gateway.auth.command import Command
from specseek.gateway.auth.key import Key
from specseek.gateway.auth.oauth2 import OAuth2
from specseek.gateway.auth.user import User
from specseek.gateway.auth.user_vault import Vault
from specseek.gateway.redaction import Secrets
from specseek.gateway.transport import Transport
from specseek.settings import Auths, AwsAuth, BasicAuth, BearerAuth, CommandAuth, Config, KeyAuth, OAuth2Auth, UserAuth
from specseek.spec import spec_secret

_KINDS: dict[type, type[Authenticator[Any]]] = {
    AwsAuth: Aws,
    BasicAuth: Basic,
    BearerAuth: Bearer,
    CommandAuth: Command,
    KeyAuth: Key,
    OAuth2Auth: OAuth2,
    UserAuth: User,
}


class Credentials:
    def __init__(self, transport: Transport, vault: Vault) -> None:
        self._transport, self._vault = transport, vault
        self._authenticators: dict[bytes, Authenticator[Any]] = {}
        self.everywhere = Secrets()
        self.by_api: defaultdict[str, Secrets] = defaultdict(lambda: Secrets(part_of=self.everywhere))

    def follow(self, config: Config) -> None:
        """Registers this config's secrets. Earlier secrets stay registered, since a response may still repeat them."""
        self._locate = config.locate
        tables = [{name: api.auth for name, api in config.apis.items()}, *(role.auth for role in config.roles.values())]
        for authenticator in (one for table in tables for api in table for one in self.authenticators(api, table[api])):
            with contextlib.suppress(SpecseekError):  # reported to the request that needs it
                authenticator.load()
        for api in config.apis:
            if auth := config.spec_auth(api):
                with contextlib.suppress(SpecseekError):
                    self.by_api[api].add_credential(spec_secret(auth), is_password=auth.is_basic)

    def authenticators(self, api: str, auths: Auths) -> list[Authenticator[Any]]:
        found = []
        for auth in auths if isinstance(auths, tuple) else [auths]:
            if (key := msgspec.json.encode([api, auth])) not in self._authenticators:
                context = AuthContext(api, self.by_api[api], self._transport, self._locate, self._vault)
                self._authenticators[key] = _KINDS[type(auth)](auth, context)
            found.append(self._authenticators[key])
        return found
