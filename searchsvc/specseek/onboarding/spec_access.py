"""Helps `add` reach a spec that needs the API's own credential, or that is behind a documentation page."""

import shlex
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from specseek.errors import InputError, SpecseekError
from specseek.gateway import is_secret_name
from specseek.settings import with_types
from specseek.spec import Source, is_url, origin_of, shown_location, specs_shown_by

# Without a credential, a server may also return its login page, or a 404.
_MAY_NEED_CREDENTIAL = frozenset({"spec_unauthorized", "not_a_spec", "spec_not_found"})
_MOST_NAMED = 20


class Failure(NamedTuple):
    source: Source
    error: SpecseekError


def reach_spec(
    name: str,
    index_with: Callable[[dict[str, Any]], Failure | None],
    credentials: list[dict[str, Any]],
    base_url: str | None,
) -> dict[str, Any]:
    """Indexes the spec, and returns the extra config keys that this needed. `credentials` are the API's own.

    A credential is sent only to the origin of `base_url`, since the spec may be on another host, such as GitHub.
    """
    usable = list(filter(None, map(_as_spec_auth, credentials)))
    errors: list[SpecseekError] = []
    for fetching in ({}, *({"spec_auth": auth} for auth in usable)):
        if not (failure := index_with(fetching)):
            return fetching
        source, error = failure
        if error.code == "not_a_spec" and (naming_specs := _page_error(name, source)):
            raise naming_specs
        errors.append(error)
        is_own = is_url(source.location) and origin_of(source.location) == origin_of(base_url or "")
        if not is_own or error.code not in _MAY_NEED_CREDENTIAL:
            break
    if (error := errors[-1]).code != "spec_unauthorized":
        raise error
    action = "Give --spec-auth-env, with a variable that holds its Authorization header."
    if len(errors) > 1:
        action = f"It refused the API's credential too: check that, and --auth-header. Or else: {action}"
    elif usable and not base_url:
        action = f"If the API itself serves the spec, give --base-url to use the API's credential. Or else: {action}"
    raise type(error)(error.code, error.reason, action)


def holds_secret(url: str) -> bool:
    if not origin_of(url):
        return False
    parts = urlsplit(url)
    names = (name for name, _ in parse_qsl(parts.query))
    has_key = any(is_secret_name(name) or name.lower().endswith(("key", "sig", "signature")) for name in names)
    return has_key or "@" in parts.netloc


def _as_spec_auth(auth: dict[str, Any]) -> dict[str, Any] | None:
    """An API's credential as a `spec_auth` table. None for a kind that has to obtain its token first."""
    auth = with_types(auth)
    kept = {key: value for key, value in auth.items() if key not in ("type", "cookie")}
    if auth["type"] == "bearer":
        return kept | {"prefix": "Bearer "}
    if auth["type"] == "basic":
        return kept | {"type": "basic"}
    if "cookie" in auth:
        return kept | {"header": "Cookie", "prefix": f"{auth['cookie']}={auth.get('prefix', '')}"}
    return kept if auth["type"] == "key" else None


def _page_error(name: str, source: Source) -> InputError | None:
    """If the source is a documentation page, returns an error that lists its specs."""
    found = [url for url in specs_shown_by(source) if url.isprintable()]
    urls = [shown_location(url) if holds_secret(url) else url for url in found[:_MOST_NAMED]]
    if not urls:
        return None
    what = "this spec" if len(found) == 1 else f"{len(found)} specs"
    reason = f"{shown_location(source.location)} is a documentation page, not a spec. It shows {what}:"
    command = shlex.join(["specseek", "add", name, urls[0]])
    each = " Add each under a name of its own." * (len(found) > 1)
    return InputError("not_a_spec", "\n  ".join([reason, *urls]), f"Run `{command}`, with the same options.{each}")
