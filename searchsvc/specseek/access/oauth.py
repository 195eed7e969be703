"""OAuth code that is shared by signing in at a provider and by connecting an account at an API."""

import base64
import hashlib
import secrets
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import msgspec


class CodeRequest(msgspec.Struct, frozen=True):
    """The browser goes to `url`, and must return with `state`. `verifier` is needed to redeem the code."""

    url: str
    state: str
    verifier: str


class AccountStatus(msgspec.Struct, frozen=True):
    api: str
    scopes: tuple[str, ...]
    connected_at: float | None
    link: str  # where this caller connects it


class Connecting(msgspec.Struct, frozen=True):
    """The person's browser goes to `url`. `ticket` stays with the caller, who needs it to finish."""

    url: str
    ticket: str


def code_request(endpoint: str, client_id: str, redirect_uri: str, more: Mapping[str, str]) -> CodeRequest:
    """The start of the authorization code flow, with PKCE (RFC 7636)."""
    state, verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(48)
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
    query = {name: value for name, value in more.items() if value}
    query |= {"response_type": "code", "client_id": client_id, "redirect_uri": redirect_uri, "state": state}
    query |= {"code_challenge": challenge, "code_challenge_method": "S256"}
    return CodeRequest(
        f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query, quote_via=quote)}", state, verifier
    )


def metadata_urls(issuer: str) -> list[str]:
    """The URLs of an authorization server's metadata: by OpenID Connect Discovery, and then by RFC 8414."""
    parts = urlsplit(issuer := issuer.rstrip("/"))
    rfc_8414 = f"{parts.scheme}://{parts.netloc}/.well-known/oauth-authorization-server{parts.path}"
    return [f"{issuer}/.well-known/openid-configuration", rfc_8414]


def refusal_in(answer: Mapping[str, Any]) -> str:
    """The error and its description from a token endpoint's response."""
    return ": ".join(str(answer[field]) for field in ("error", "error_description") if answer.get(field))


def object_in(content: bytes | str) -> dict[str, Any]:
    """Parses a JSON object. Returns an empty dict for anything else."""
    try:
        return msgspec.json.decode(content, type=dict)
    except (ValueError, RecursionError):
        return {}
