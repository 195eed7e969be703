"""Verifies an identity provider's access token, and returns its caller."""

import contextlib
import time
from typing import Any

import jwt

from specseek.access.callers import Caller, UnknownCallerError
from specseek.errors import DeniedError
from specseek.settings import OidcSettings

# HMAC is excluded, since the published key would act as its secret. So is `none`.
_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
_TYPES = ("at+jwt", "jwt")  # RFC 9068 asks for the first, and many providers write the second
_NAME_CLAIMS = ("email", "preferred_username", "upn")
_CLOCK_SKEW_SECONDS = 60  # a token may start this far in the future. Its expiry has no such tolerance
_MAX_TOKEN_CHARS = 32_768
_MAX_REMEMBERED = 4096
_SIGN_IN_AGAIN = "Sign in again. If that fails, the operator should compare [server.oidc] with the provider's settings."


class UnknownKeyError(UnknownCallerError):
    """The provider may have a newer key than those that are known here."""


class KeySet:
    """The keys that a provider has published. Verified tokens are cached until the keys are replaced."""

    def __init__(self, published: list[dict[str, Any]]) -> None:
        self.published = published
        self._keys: list[jwt.PyJWK] = []
        self._verified: dict[str, dict[str, Any]] = {}
        self._verified_for = "", ""
        for key in (key for key in published if key.get("use", "sig") == "sig"):
            for algorithm in (one for one in _ALGORITHMS if key.get("alg", one) == one):
                with contextlib.suppress(jwt.PyJWTError):  # the algorithm is for another kind of key
                    self._keys.append(jwt.PyJWK(key, algorithm))

    def caller_of(self, token: str, settings: OidcSettings) -> Caller:
        if self._verified_for != (wanted := (settings.issuer, settings.audience)):
            self._verified_for, self._verified = wanted, {}
        if (claims := self._verified.get(token)) is None:
            self._verified[token] = claims = self._verify(token, settings)
            if len(self._verified) > _MAX_REMEMBERED:
                del self._verified[next(iter(self._verified))]
        if int(claims["exp"]) <= time.time():
            raise _expired()
        return _caller(claims, settings)

    def _verify(self, token: str, settings: OidcSettings) -> dict[str, Any]:
        if len(token) > _MAX_TOKEN_CHARS:
            raise _invalid(f"it is longer than {_MAX_TOKEN_CHARS:,} characters")
        try:
            claims = jwt.decode(
                token,
                self._key_for(token),
                _ALGORITHMS,
                {"require": ["exp", "sub"], "enforce_minimum_key_length": True},
                issuer=settings.issuer,
                audience=settings.audience,
                leeway=_CLOCK_SKEW_SECONDS,
            )
        except jwt.ExpiredSignatureError:
            raise _expired() from None
        except jwt.InvalidAudienceError:
            raise _invalid(f"its audience is not {settings.audience}") from None
        except jwt.InvalidIssuerError:
            raise _invalid(f"its issuer is not {settings.issuer}") from None
        except jwt.PyJWTError as error:
            raise _invalid(ascii(str(error)[:200])[1:-1]) from None
        if not _is_name(claims["sub"]):
            raise _invalid("its subject is not 1 to 255 printable characters")
        if "cnf" in claims:
            raise _invalid("it is bound to its client's key, and specseek takes only bearer tokens")
        return claims

    def _key_for(self, token: str) -> jwt.PyJWK:
        """The header only chooses among the provider's keys. A key or an address in it is never used."""
        if token.count(".") != 2:
            raise _invalid("it is neither a JWT nor one of this service's own tokens")
        # Only the header is decoded here, so that the rest is not decoded twice.
        header = jwt.get_unverified_header(token.partition(".")[0] + "..")
        if (algorithm := header.get("alg")) not in _ALGORITHMS:
            raise _invalid("it is not signed with a public-key algorithm")
        if str(header.get("typ", "jwt")).lower().removeprefix("application/") not in _TYPES:
            raise _invalid("its `typ` says that it is not an access token")
        keys = [
            key for key in self._keys if key.algorithm_name == algorithm and header.get("kid") in (None, key.key_id)
        ]
        if len(keys) != 1:
            raise UnknownKeyError("token_invalid", "The token's key is not one of the provider's keys.", _SIGN_IN_AGAIN)
        return keys[0]


def _caller(claims: dict[str, Any], settings: OidcSettings) -> Caller:
    names = (_claim(claims, name) for name in ([settings.name_claim] if settings.name_claim else _NAME_CLAIMS))
    name, held = next(filter(_is_name, names), claims["sub"]), _claim(claims, settings.role_claim)
    if isinstance(held, str):
        held = held.split() if settings.role_claim in ("scope", "scp") else [held]
    for value, role in settings.roles.items() if isinstance(held, list | dict) else ():
        if value in held:
            return Caller(settings.issuer, claims["sub"], role, name)
    why = "their access token has no claim" if held is None else "no role is mapped to the values of their claim"
    action = "Ask the operator for access. The operator maps that claim's values to roles under [server.oidc]."
    raise DeniedError("no_role", f"{name} may not use this service: {why} `{settings.role_claim}`.", action)


def _claim(claims: dict[str, Any], name: str) -> Any:
    """A claim's name may itself contain dots, as a URL does, or it may be a path such as `realm_access.roles`."""
    outer, _, rest = name.partition(".")
    if name not in claims and isinstance(claims.get(outer), dict):
        return _claim(claims[outer], rest)
    return claims.get(name)


def _is_name(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= 255 and value.isprintable()


def _invalid(why: str) -> UnknownCallerError:
    return UnknownCallerError("token_invalid", f"The token is not valid: {why}.", _SIGN_IN_AGAIN)


def _expired() -> UnknownCallerError:
    return UnknownCallerError("token_expired", "The token has expired.", "Renew it, or sign in again.")
