"""Where a snippet sends its credentials, and which environment variables hold them. No secret is ever read."""

import re
from typing import NamedTuple

from specseek.settings import Auth, Auths, BasicAuth, BearerAuth, CommandAuth, KeyAuth, OAuth2Auth, UserAuth
from specseek.spec import Operation, SecurityScheme, Spec, escaped

HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class Credential(NamedTuple):
    location: str  # header, query or basic
    name: str
    prefix: str  # for basic: the user name and a colon, unless a variable holds the user name
    variable: str  # empty: a default name is used
    user_variable: str = ""


def credentials_for(operation: Operation, spec: Spec, configured: Auths) -> list[Credential]:
    """The credentials in the config, or else those of the operation's first security requirement."""
    auths = configured if isinstance(configured, tuple) else (configured,)
    schemes = (spec.info.security_schemes.get(key) for key in next(filter(None, operation.security), {}))
    found = filter(None, map(_of_config, auths) if auths else map(_of_scheme, filter(None, schemes)))
    return [
        one._replace(variable=one.variable or (f"API_TOKEN_{number}" if number > 1 else "API_TOKEN"))
        for number, one in enumerate(found, 1)
    ]


def _of_config(auth: Auth) -> Credential | None:
    match auth:
        case BearerAuth():
            return _bearer(auth.env or "")
        case BasicAuth():
            return Credential("basic", "", "" if auth.username is None else f"{auth.username}:", auth.env or "")
        case KeyAuth(cookie=str(cookie)) if cookie:
            return Credential("header", "Cookie", f"{cookie}={auth.prefix}", auth.env or "")
        case KeyAuth():
            location = "query" if auth.query else "header"
            return Credential(location, auth.query or auth.header or "", auth.prefix, auth.env or "")
        case CommandAuth(header=str(header)):
            return Credential("header", header, auth.prefix or "", "")
        case CommandAuth(prefix=str(prefix)):
            return Credential("header", "Authorization", prefix, "")
        case CommandAuth() | OAuth2Auth() | UserAuth():  # `env` holds another secret, not the token
            return _bearer("")
    return None  # a snippet cannot show request signing


def _of_scheme(scheme: SecurityScheme) -> Credential | None:
    if scheme.signed or scheme.type == "mutualTLS":
        return None
    if scheme.scheme == "basic":
        return Credential("basic", "", "", "API_PASSWORD", "API_USER")
    if scheme.type != "apiKey":
        return _bearer("")
    if scheme.location == "cookie":
        return Credential("header", "Cookie", f"{escaped(scheme.name)}=", "")
    is_usable = scheme.location == "query" or HEADER_NAME.fullmatch(scheme.name)
    return Credential(scheme.location or "header", scheme.name, "", "") if is_usable else None


def _bearer(variable: str) -> Credential:
    return Credential("header", "Authorization", "Bearer ", variable)
