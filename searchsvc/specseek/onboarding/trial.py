"""The test read with which `add` checks an API's address and credential."""

import asyncio
from typing import Any

import msgspec

from specseek.errors import InputError, SpecseekError
from specseek.gateway import operator_gateway
from specseek.index import Index, assess
from specseek.onboarding.secret_reads import SecretFinder
from specseek.settings import Config
from specseek.snippets import example_request, own_parameters, words_of
from specseek.spec import Operation, Spec

_ABOUT_THE_CALLER = frozenset({"account", "me", "myself", "profile", "self", "user", "whoami"})
_OPEN_TO_ALL = frozenset({"docs", "health", "healthz", "metrics", "ping", "ready", "status", "version"})
# A spec often has operations that this server lacks, or has switched off.
_NOT_OFFERED = frozenset({400, 404, 405, 501})
_MOST_READS = 3


class Trial(msgspec.Struct, frozen=True):
    ok: bool
    request: str = ""
    status: int | None = None
    error: dict[str, str] | None = None


def try_reads(reads: list[dict[str, Any]], configs: list[Config], index: Index, name: str) -> tuple[int, Trial | None]:
    """`configs` send the credential in different ways. Returns the position that worked, or 0 and the first failure."""
    first = None
    for options in reads:
        for position, config in enumerate(configs):
            attempt = asyncio.run(_try(config, index, name, options))
            if attempt.ok:
                return position, attempt
            first = first or attempt
            if attempt.status not in (401, 403):
                break
        if attempt.status not in _NOT_OFFERED:
            break
    return 0, first


def simplest_reads(spec: Spec) -> list[dict[str, Any]]:
    """A few reads that need no id, return no secret, and most likely do need the credential."""

    def rank(operation: Operation) -> tuple[object, ...]:
        words = words_of(operation.path)[-1:]
        required = sum(parameter.required for parameter in own_parameters(operation, spec))
        is_open = not all(operation.security or [{}])
        about_caller, open_to_all = _ABOUT_THE_CALLER.intersection(words), _OPEN_TO_ALL.intersection(words)
        admin = "admin" in operation.path
        return required, operation.deprecated, is_open, bool(open_to_all), admin, not about_caller, len(operation.path)

    gets = [one for one in spec.operations if one.method == "GET" and "{" not in one.template]
    secrets = SecretFinder(spec.schemas)
    reads = [one for one in gets if assess(one, spec.schemas).effect == "read" and not secrets.find(one)]
    return [msgspec.to_builtins(example_request(one, spec)) for one in sorted(reads, key=rank)[:_MOST_READS]]


async def _try(config: Config, index: Index, name: str, options: dict[str, Any]) -> Trial:
    request = f"GET {options['path']}"
    try:
        async with operator_gateway("add", index, config) as (gateway, trail):
            prepared = gateway.prepare(trail.caller, name, options)
            request = f"GET {prepared.shown['url']}"
            if prepared.is_write:
                raise InputError("not_a_read", f"{prepared.operation.route} is a write.", "Name a read with --try.")
            response = await gateway.send(prepared, trail)
    except SpecseekError as error:
        advice = {"action": "Give --base-url URL."} if error.code == "no_server" else {}
        return Trial(False, request, error=error.as_dict() | advice)
    if response.ok:
        return Trial(True, request, response.status)
    action = "Check --base-url, which includes the base path, or name another read with --try PATH."
    if response.status in (401, 403) and config.api(name).auth:
        action = "Check the secret and its permissions. If it belongs elsewhere, give --auth-header and --auth-prefix."
    elif response.status in (401, 403):
        action = "Give the credential with --auth-env VARIABLE, and if needed --auth-header and --auth-prefix."
    said = msgspec.json.encode(trail.redactor.response(prepared, response)).decode()[:200]
    reason = f"The API answered {response.status}: {said} {response.note}".strip()
    return Trial(False, request, response.status, SpecseekError("read_failed", reason, action).as_dict())
