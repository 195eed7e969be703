"""From the path that a script wrote to the operation that the server will take it for."""

import re
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from specseek.access import Pinned, may_hold_slashes, spans_segments
from specseek.errors import InputError, NotFoundError, nearest
from specseek.gateway.endpoints import Endpoint, IndexedApi
from specseek.gateway.messages import RequestOptions
from specseek.spec import TEMPLATE, Match, Parameter, Schema, is_url, origin_of, text_of, wire

MAX_PATH_CHARS = 8000

_CLIMBS = re.compile(r"(?:^|[/\\])\.\.?(?:[/\\;]|$)")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_ENCODED_SLASH = re.compile("%(?:25)?(?:2F|5C)", re.IGNORECASE)
_MAX_SEGMENTS = 24


class Route(NamedTuple):
    endpoint: Endpoint
    path: str  # as it is sent
    values: dict[str, str]  # of the path's parameters, decoded
    typed: dict[str, Any]  # those of them that `params` gave
    inline_query: str
    spare_params: dict[str, Any]  # `params` that the path has no place for


def find_route(api: IndexedApi, options: RequestOptions, pinned: Pinned) -> Route:
    written, _, fragment = options.path.partition("#")
    path, _, inline = written.partition("?")
    if len(path) > MAX_PATH_CHARS:
        raise _bad_path(f"The path is longer than {MAX_PATH_CHARS:,} characters.", "Shorten it.")
    suffix = f"?{inline}&{_as_conditions(options)}#{fragment}" if api.has_suffixes else ""
    path, match = _first_match(api, options.method, path, suffix)
    endpoint = api.endpoint(match.position)
    if "#" in options.path and "#" not in endpoint.operation.path:
        raise _bad_path("The path holds a #, so the rest would never be sent.", "Use encodeURIComponent on values.")
    spare, typed, values = dict(options.params or {}), dict[str, Any](), match.values
    if "{" in written:
        path, inline, typed = _filled(endpoint, match, path, inline, spare, pinned)
        endpoint, values = _after_filling(endpoint, match, typed, path, suffix)
    _refuse_escapes(path)
    for name, value in values.items():
        pinned.guard(name, value)
    return Route(endpoint, _as_sent(path, endpoint), values, typed, inline, spare)


def decoded_route(route: Route) -> tuple[Endpoint, dict[str, str]] | None:
    """Where a server that decodes %2F before it routes would take the request, if that is elsewhere."""
    api, method = route.endpoint.api, route.endpoint.operation.method
    if not _ENCODED_SLASH.search(route.path):
        return None
    decoded = re.sub("//+", "/", _ENCODED_SLASH.sub("/", route.path))
    match = api.matcher.match(method, decoded) or _match_with_slashes(api, method, decoded, "")
    return (api.endpoint(match.position), match.values) if match else None


def _as_conditions(options: RequestOptions) -> str:
    if isinstance(options.query, str):
        return options.query.removeprefix("?")
    given = {**(options.headers or {}), **(options.query or {})}
    return "&".join(f"{wire.escaped(name)}={wire.escaped(text_of(value))}" for name, value in given.items())


def _first_match(api: IndexedApi, method: str, written: str, suffix: str) -> tuple[str, Match]:
    paths = _readings(api, written)
    for path in paths:
        if match := api.matcher.match(method, path + suffix):
            return path, match
    for path in paths:
        if match := _match_with_slashes(api, method, path, suffix):
            return path, match
    for path in paths:
        if methods := api.matcher.methods(path + suffix):
            matches = filter(None, (api.matcher.match(other, path + suffix) for other in methods))
            routes = "; ".join(" ".join(api.routes[match.position]) for match in matches)
            reason = f"{api.name} has the path {path[:300]}, but not with the method {method[:20]}."
            raise InputError("wrong_method", reason, f"Use one of: {routes}.")
    near = _nearest_routes(api, method, paths[-1])
    action = f"The nearest are: {'; '.join(near) or 'none'}. Or use search."
    if near and near[0].endswith("}") and near[0].count("/") < paths[-1].count("/"):
        action += " A value that holds a slash goes in `params`, or through encodeURIComponent."
    raise NotFoundError("unknown_path", f"No operation of {api.name} has the path {paths[0][:300]}.", action)


def _readings(api: IndexedApi, written: str) -> list[str]:
    """The path as it is and without the base path. A whole URL, as a `Link` header gives, must be the API's own."""
    bases = [url for url in api.base_urls() if origin_of(url) or url.startswith("/")]
    prefixes = [urlsplit(url).path + "/" for url in bases]
    if is_url(written):
        if origin_of(written) not in filter(None, map(origin_of, bases)):
            reason = f"{origin_of(written) or 'That URL'} is not where {api.name} is served."
            raise InputError("foreign_url", reason, "Give a path of this API, as search shows it.")
        path = "/" + written.partition("://")[2].partition("/")[2]
        return [path[len(prefix) - 1 :] for prefix in prefixes if path.startswith(prefix)] or [path]
    path = written if written.startswith("/") else "/" + written
    return [path, *(path[len(prefix) - 1 :] for prefix in prefixes if prefix != "/" and path.startswith(prefix))]


def _match_with_slashes(api: IndexedApi, method: str, path: str, suffix: str) -> Match | None:
    """For `/contents/docs/a.md`. The shortest value wins, so `/branches/a/b/protection` is not the branch's own."""
    segments = path.split("/")
    count = len(segments) if len(segments) <= _MAX_SEGMENTS else 0
    for start, end in ((start, start + size) for size in range(2, count) for start in range(1, count - size + 1)):
        folded = "/".join([*segments[:start], "%2F".join(segments[start:end]), *segments[end:]])
        if match := api.matcher.match(method, folded + suffix):
            declared = api.endpoint(match.position).declared["path"]
            holders = [declared.get(name) for name, value in match.values.items() if "/" in value]
            if all(map(may_hold_slashes, holders)):
                return match
    return None


def _nearest_routes(api: IndexedApi, method: str, path: str) -> list[str]:
    """Each template is compared as it would look with the caller's own values in it."""
    given = path[:200].split("/")
    looks: dict[str, str] = {}
    for other, template in api.routes:
        parts = [given[at] if "{" in part and at < len(given) else part for at, part in enumerate(template.split("/"))]
        looks.setdefault(f"{other} {'/'.join(parts)}", f"{other} {template}")
    wanted = f"{method} {path[:200]}"
    triples = {wanted[at : at + 3].lower() for at in range(len(wanted))}
    # A cheap measure first: difflib is slow on thousands of routes.
    close = sorted(looks, key=lambda look: abs(len(look) - len(wanted)) / 2 - sum(t in look.lower() for t in triples))
    return [looks[look] for look in nearest(wanted, close[:30])]


def _filled(
    endpoint: Endpoint, match: Match, path: str, inline: str, spare: dict[str, Any], pinned: Pinned
) -> tuple[str, str, dict[str, Any]]:
    """Put `params`, which are taken out of `spare`, and pinned values in place of the `{names}`."""
    names = {value[1:-1]: name for name, value in match.values.items() if TEMPLATE.fullmatch(value)}
    params, typed = dict(spare), {}

    def fill(placeholder: re.Match[str]) -> str:
        name = names.get(placeholder[1], placeholder[1])
        keys = [key for key in (placeholder[1], name, name.strip("+*")) if key in params]
        value = typed[name] = params[keys[0]] if keys else pinned.get(name)
        spare.pop(keys[0] if keys else "", None)
        declared = endpoint.declared["path"]
        parameter = (
            declared.get(name) or declared.get(name.strip("+*")) or Parameter(name, "path", Schema(), "simple", False)
        )
        if not (text := "" if value is None else wire.path_text(parameter, value)):
            action = f"Put the value in the path, or give params: {{{name}: ...}}."
            raise _bad_path(
                f"The path parameter {placeholder[0][:100]} of {endpoint.operation.route} has no value.", action
            )
        return text.replace("%2F", "/") if spans_segments(parameter) else text

    # In a query, braces may as well be JSON.
    inline = TEMPLATE.sub(lambda found: fill(found) if found[1] in params else found[0], inline)
    return TEMPLATE.sub(fill, path), inline, typed


def _after_filling(
    endpoint: Endpoint, match: Match, typed: dict[str, Any], path: str, suffix: str
) -> tuple[Endpoint, dict[str, str]]:
    """A value may make the path another operation's, as `me` does in `/users/{id}`. The server will take it so."""
    api, method = endpoint.api, endpoint.operation.method
    again = api.matcher.match(method, path + suffix) or _match_with_slashes(api, method, path, suffix)
    other = api.endpoint(again.position) if again else endpoint
    if again and TEMPLATE.sub("{}", other.operation.path) != TEMPLATE.sub("{}", endpoint.operation.path):
        typed.clear()
        return other, again.values
    if again and other is endpoint:
        return endpoint, again.values
    texts = {name: text_of(value) for name, value in typed.items()}
    return endpoint, {name: texts.get(name, value) for name, value in match.values.items()}


def _refuse_escapes(path: str) -> None:
    decoded = unquote(path)
    if _CLIMBS.search(unquote(decoded)) or _CONTROL.search(decoded):
        raise _bad_path("The path holds a . or .. segment, or a control character.", "Give the plain path.")


def _as_sent(path: str, endpoint: Endpoint) -> str:
    operation = endpoint.operation
    template = re.split("[?#]", operation.path)[0]
    hits_all = endpoint.effect == "destructive" or operation.method in ("PUT", "PATCH")
    if path.endswith("/") and not template.endswith("/") and hits_all:
        reason = f"The path ends in a slash, as if an id were missing. Without it, this is {operation.route}."
        raise _bad_path(reason, "Add the id, or leave the slash out.")
    # Some servers drop what follows a semicolon, and would see another path than the rules did.
    matrix = ";" in template or any(parameter.style == "matrix" for parameter in endpoint.declared["path"].values())
    sent = wire.escaped_but(path.removesuffix("/"), "/:@!$&'()*+,=" + ";" * matrix)
    if len(sent) > 3 * MAX_PATH_CHARS:
        raise _bad_path(f"The path is longer than {MAX_PATH_CHARS:,} characters.", "Shorten it.")
    return sent + "/" * template.endswith("/")


def _bad_path(reason: str, action: str) -> InputError:
    return InputError("invalid_request", reason, action)
