"""Who is calling, and what their role lets them see."""

import getpass

import msgspec

from specseek.errors import SpecseekError
from specseek.settings import Config
from specseek.settings.roles import BUILT_IN_ROLES, Role

_OPERATOR = Role(approve=True)
_NOBODY = Role(apis=())


class Caller(msgspec.Struct, frozen=True):
    name: str
    role: str | None = None  # None: the local operator


def local_operator() -> Caller:
    """The person at this machine, under their account's name where it has one."""
    try:
        return Caller(getpass.getuser())
    except (KeyError, OSError):
        return Caller("operator")


def role_names(config: Config) -> list[str]:
    return list(BUILT_IN_ROLES | config.roles)


def role_of(config: Config, caller: Caller) -> Role:
    """A role that has left the config keeps no rights."""
    if caller.role is None:
        return _OPERATOR
    return config.roles.get(caller.role) or BUILT_IN_ROLES.get(caller.role, _NOBODY)


def visible_apis(config: Config, caller: Caller) -> set[str] | None:
    """The APIs that the caller may search and call. None: all of them."""
    apis = role_of(config, caller).apis
    return None if apis is None or "*" in apis else set(apis)


def error_for(config: Config, caller: Caller, error: SpecseekError) -> SpecseekError:
    """A mistake in the config, as this caller may hear of it. It may name an API that is hidden from them."""
    if visible_apis(config, caller) is None:
        return type(error)(error.code, error.reason, error.action)
    reason = "No request is sent, since the server's config has a mistake."
    return type(error)(error.code, reason, "Tell the operator, who finds it in the server's log.")


def may_approve(config: Config, caller: Caller, api: str | None = None) -> bool:
    """Whether the caller may approve requests: to `api`, where one is given."""
    visible = visible_apis(config, caller)
    return role_of(config, caller).approve and (api is None or visible is None or api in visible)


def holder_of(caller: Caller) -> str:
    return msgspec.json.encode([caller.name, caller.role]).decode()
