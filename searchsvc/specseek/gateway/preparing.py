"""Turns a script's call into the exact request, and gets the policy's decision on it."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, quote, unquote_plus

import msgspec

from specseek.access import Permissions, Pinned, path_matches, patterns_for, strictest, with_read_advice
from specseek.errors import DeniedError, InputError, SpecseekError
from specseek.gateway.auth.aws import require_botocore
from specseek.gateway.bodies import EncodedBody, encode_body
from specseek.gateway.endpoints import Endpoint, IndexedApi
from specseek.gateway.files import described
from specseek.gateway.matching import MatchedRoute, find_route
from specseek.gateway.messages import PreparedRequest, RequestOptions, read_options
from specseek.gateway.multipart import batched_methods
from specseek.gateway.parameters import Parameters
from specseek.gateway.recent_responses import KnownResponses
from specseek.gateway.redaction import REDACTED, WITHHELD, Redaction, hidden, is_secret_name
from specseek.gateway.validation import Problems
from specseek.index import Assessment
from specseek.settings import Auth, AwsAuth
from specseek.snippets import example_request
from specseek.spec import TEMPLATE

if TYPE_CHECKING:
    from specseek.gateway.aws.calls import AwsService

MAX_URL_CHARS = 60_000

_GIVES_KEYS = Assessment("write", "its response contains AWS keys")
_METHOD_AND_PATH = re.compile(r"(?:([\w*-]+)\s+)?(.*)", re.DOTALL)


def prepare(
    permissions: Permissions,
    api: IndexedApi,
    options: RequestOptions,
    responses: KnownResponses,
    *,
    was_checked: bool = False,
) -> PreparedRequest:
    settings, pinned = api.settings, permissions.pins(api.name)
    credentials = permissions.credentials(api.name)
    signer = next((auth for auth in credentials if isinstance(auth, AwsAuth)), None)
    service = _aws_service(api, signer) if signer else None
    route = find_route(api, service.for_matching(options) if service else options, pinned)
    if route.twins:  # the query, headers and body decide which operation is meant
        routes = (route, *map(route.as_twin, route.twins))
        route = next((one for one in routes if _problems_of(one, options, pinned, credentials) == []), route)
    endpoint, operation = route.endpoint, route.endpoint.operation
    checked = settings.check and not any(_names_route(pattern, endpoint) for pattern in settings.unchecked)
    if checked and not signer:
        endpoint.refuse_if_signed()
    problems = Problems(endpoint, enabled=checked)
    if aws := service.call(route, options, pinned, problems) if service else None:
        # The address comes from botocore or the operator, so it may be private, as with a VPC endpoint.
        base_url, public_only, query, headers, body = aws.base_url, False, aws.query, aws.headers, aws.body
        route = route._replace(path=aws.path)
    else:
        base_url, public_only = endpoint.server
        query, headers, body = _serialise(route, options, pinned, credentials, problems)
    if not was_checked:
        problems.raise_any(responses, lambda: _problems_of_example(endpoint))
    if body and body.media_type:
        headers["content-type"] = body.media_type
        if not body.media_type.isprintable():
            raise problems.error("the body's type has a control character")
    if len(base_url) + len(route.path) + len(query) > MAX_URL_CHARS:
        raise InputError("invalid_request", f"The URL is longer than {MAX_URL_CHARS:,} characters.", "Ask for less.")
    arguments = [*parse_qsl(query), *(body.value.items() if body and isinstance(body.value, dict) else ())]
    batched = batched_methods(body.media_type, body.content) if body and not aws else []
    arguments += [("method", method) for method in batched]
    least = _GIVES_KEYS if aws and aws.gives_keys else None
    decision = strictest(
        permissions.for_request(api, at, values, arguments, least) for at, values in _possible_operations(route)
    )
    if batched and decision.policy == "allow" and permissions.is_restricted(api.name):
        reason = f"{operation.route} contains other requests. The rules and pins of {api.name} cannot check those."
        raise DeniedError("request_denied", reason, "Send those requests one by one.")
    if decision.effect != "read":
        _refuse_withheld(operation.route, options)
        _refuse_empty_values(route)
    found: set[str] = set()
    value = body and described(body.value)
    url = base_url + _shown_path(route, found) + (query and "?" + _shown_query(endpoint, query, found))
    shown = {
        "api": api.name,
        "method": operation.method,
        "url": url + (aws.fragment if aws else ""),
        "operation": operation.route,
        "headers": {name: _shown(endpoint, "header", name, text, found) for name, text in headers.items()},
        "body": body and Redaction(found, strict=False).body(operation.template, value, api.marks(body.schema)),
    }
    exact = [api.name, operation.method, base_url, route.path, query, sorted(headers.items()), body and body.content]
    return PreparedRequest(
        caller=permissions.caller,
        credentials=credentials,
        api=api.name,
        operation=operation,
        decision=with_read_advice(decision, api, operation),
        fingerprint=hashlib.sha256(
            msgspec.msgpack.encode([base_url, api.name, aws.identity] if aws else exact)
        ).hexdigest(),
        shown=shown,
        secret_values=frozenset(found),
        body=value,
        body_schema=body.schema if body else None,
        base_url=base_url,
        public_only=public_only,
        path=route.path,
        query=query,
        headers=headers,
        content=body.content if body else None,
        indexed=api,
        options=options,
        waived=tuple(problems.messages),
        aws=aws,
    )


def _serialise(
    route: MatchedRoute, options: RequestOptions, pinned: Pinned, credentials: Sequence[Auth], problems: Problems
) -> tuple[str, dict[str, str], EncodedBody | None]:
    """Returns the query, the headers and the body."""
    parameters = Parameters(route, options, pinned, credentials, problems)
    parameters.check_path()
    query, headers = parameters.query(), parameters.headers()
    return query, headers, encode_body(route.endpoint, options.body, headers.pop("content-type", ""), pinned, problems)


def _problems_of(
    route: MatchedRoute, options: RequestOptions, pinned: Pinned, credentials: Sequence[Auth]
) -> list[str] | None:
    """None if the request cannot be serialised."""
    problems = Problems(route.endpoint, enabled=True)
    try:
        _serialise(route, options, pinned, credentials, problems)
    except SpecseekError:
        return None
    return problems.messages


def _problems_of_example(endpoint: Endpoint) -> frozenset[str]:
    """The problems that even the operation's example has, as when the spec contradicts itself. They are accepted."""
    if endpoint.example_problems is None:
        found, unpinned = None, Pinned({})
        with suppress(SpecseekError):
            options = read_options(msgspec.to_builtins(example_request(endpoint.operation, endpoint.api.spec)))
            found = _problems_of(find_route(endpoint.api, options, unpinned), options, unpinned, ())
        endpoint.example_problems = frozenset(found or ())
    return endpoint.example_problems


def _aws_service(api: IndexedApi, auth: AwsAuth) -> "AwsService | None":
    require_botocore(api.name)
    from specseek.gateway.aws.calls import AwsService

    return AwsService.of(api, auth)


def _possible_operations(route: MatchedRoute) -> Iterator[tuple[int, dict[str, str]]]:
    """The operations that the request may reach. A rule for the POST that search shows also applies to its GET twin."""
    for endpoint, values in route.candidates:
        yield endpoint.position, values
        if (shown := endpoint.api.segment.shown_twins.get(endpoint.position)) is not None:
            yield shown, {}


def _names_route(pattern: str, endpoint: Endpoint) -> bool:
    """Whether a pattern such as "POST /pets/*" or "/pets/{id}" matches the operation."""
    operation, (method, path) = endpoint.operation, _METHOD_AND_PATH.findall(pattern.strip())[0]
    paths = patterns_for(path, endpoint.api, endpoint.position)
    return method.upper() in ("", "*", operation.method) and any(
        path_matches(each, operation.template, {}, False) for each in paths
    )


def _refuse_empty_values(route: MatchedRoute) -> None:
    """Only a read may have an empty path value, and its arguments may have turned this request into a write."""
    for name, parameter in route.endpoint.declared["path"].items():
        if parameter.required and route.values.get(name) == "":
            reason = f"The path parameter {name} of {route.endpoint.operation.route} is empty. Only a read allows that."
            raise InputError("invalid_request", reason, "Give it a value.")


def _refuse_withheld(route: str, options: RequestOptions) -> None:
    if WITHHELD.strip("[]").encode() in msgspec.json.encode(options):  # a URL may have the brackets encoded
        raise InputError(
            "withheld_value",
            f"{route} was not sent: it contains {WITHHELD}, which replaced the API's credential in a response.",
            "It would overwrite the real value. Leave that field out, or have a person make this change.",
        )


def _shown_path(route: MatchedRoute, found: set[str]) -> str:
    texts = {name: _shown(route.endpoint, "path", name, text, found) for name, text in route.values.items()}
    if texts == route.values:
        return route.path
    template = route.endpoint.operation.template.partition("#")[0].partition("?")[0]
    return TEMPLATE.sub(lambda name: quote(texts[name[1]], safe="[]"), template)


def _shown_query(endpoint: Endpoint, query: str, found: set[str]) -> str:
    pairs = query.split("&")
    for at, (name, _, text) in enumerate(pair.partition("=") for pair in pairs):
        if _shown(endpoint, "query", unquote_plus(name), unquote_plus(text), found) == REDACTED:
            pairs[at] = f"{name}={REDACTED}"
    return "&".join(pairs)


def _shown(endpoint: Endpoint, location: str, name: str, text: str, found: set[str]) -> Any:
    parameter = endpoint.declared[location].get(name)
    is_secret = is_secret_name(name) or (parameter and endpoint.api.marks(parameter.schema).secret)
    return hidden(text, found) if is_secret else text
