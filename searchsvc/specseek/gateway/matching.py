"""Matches the path that a script wrote to the operation that the server will route it to."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from specseek.access import Pinned
from specseek.errors import InputError, NotFoundError, nearest
from specseek.gateway.endpoints import Endpoint, IndexedApi
from specseek.gateway.messages import RequestOptions
from specseek.gateway.routing import Candidate, candidates_for
from specseek.gateway.validation import as_declared, fields_of
from specseek.spec import TEMPLATE, Parameter, Schema, is_plain_path, is_url, origin_of, text_of, wire

MAX_PATH_CHARS = 8000

_DOT_SEGMENT = re.compile(r"(?:^|[/\\])\.\.?(?:[/\\;]|$)")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_ENCODED_SLASH = re.compile("%(?:25)?(?:2F|5C)", re.IGNORECASE)
_LAST_PLACEHOLDER = re.compile(rf"/{TEMPLATE.pattern}$")


class MatchedRoute(NamedTuple):
    endpoint: Endpoint
    path: str  # as it is sent
    values: dict[str, str]  # the path's parameters, decoded
    typed: dict[str, Any]  # the path's parameters that came from `params`, with their types
    inline_query: str
    spare_params: dict[str, Any]  # `params` that are not path parameters
    twins: list[Candidate]  # other operations that match the URL equally well
    decoded: list[Candidate]  # the operations that a server would route it to if it normalised the path first

    @property
    def candidates(self) -> list[Candidate]:
        return [Candidate(self.endpoint, self.values), *self.twins, *self.decoded]

    def as_twin(self, twin: Candidate) -> "MatchedRoute":
        others = [Candidate(self.endpoint, self.values), *(one for one in self.twins if one is not twin)]
        return self._replace(endpoint=twin.endpoint, values=twin.values, typed={}, twins=others)


def find_route(api: IndexedApi, options: RequestOptions, pinned: Pinned) -> MatchedRoute:
    given = _with_plain_parameters(api, options.path)
    written, _, fragment = given.partition("#")
    path, _, inline = written.partition("?")
    if len(path) > MAX_PATH_CHARS:
        raise _path_too_long()
    suffix = f"?{inline}&{_as_conditions(options)}#{fragment}" if api.has_suffixes else ""
    spare, typed = dict(options.params or {}), dict[str, Any]()

    def query_names() -> Collection[str]:
        return {*fields_of(inline), *spare, *query_fields(options)}

    paths = _possible_paths(api, path)
    path, found = candidates_for(api, options.method, paths, suffix, query_names)
    if not found:
        raise _no_match(api, options.method, paths, suffix)
    if "#" in given and "#" not in found[0].endpoint.operation.path:
        raise _bad_path("The path holds a #, so the rest would never be sent.", "Use encodeURIComponent on values.")
    if "{" in written:
        named = next((one for one in found if one.endpoint.operation.path == options.path), found[0])
        path, inline, typed = _filled(named, path, inline, spare, pinned)
        # A value may make the path match another operation, as `me` does in `/users/{id}`. The server would route it
        # there.
        found = candidates_for(api, options.method, [path], suffix, query_names, named.endpoint)[1]
        texts = {name: text_of(typed.get(name, value)) for name, value in named.values.items()}
        found = found or [Candidate(named.endpoint, texts)]
        typed = typed if found[0].endpoint is named.endpoint else {}
    _refuse_escapes(path)
    sent = _as_sent(path, found[0])
    decoded = _once_decoded(api, options.method, sent)
    for candidate in (*found, *decoded):
        for name, value in candidate.values.items():
            pinned.guard(name, value)
    return MatchedRoute(found[0].endpoint, sent, found[0].values, typed, inline, spare, found[1:], decoded)


def query_fields(options: RequestOptions) -> dict[str, Any]:
    """The call's `query` by name, whether the script gave an object or a string."""
    return fields_of(options.query.removeprefix("?")) if isinstance(options.query, str) else options.query or {}


def _with_plain_parameters(api: IndexedApi, path: str) -> str:
    """Converts a template in the spec's own syntax, such as `/users/:id`, to the form `/users/{id}`."""
    if is_plain_path(path):
        return path
    start, mark, query = path.rpartition("?")
    if path not in api.respelt and start in api.respelt:
        return api.respelt[start] + mark + query
    return api.respelt.get(path) or api.as_template(path)


def _once_decoded(api: IndexedApi, method: str, path: str) -> list[Candidate]:
    decoded = re.sub("//+", "/", _ENCODED_SLASH.sub("/", path))
    return [] if decoded == path else candidates_for(api, method, [decoded])[1]


def _as_conditions(options: RequestOptions) -> str:
    if isinstance(options.query, str):
        return options.query.removeprefix("?")
    given = {**(options.headers or {}), **(options.query or {})}
    pairs = ((name, item) for name, value in given.items() for item in (value if isinstance(value, list) else [value]))
    return "&".join(f"{wire.escaped(name)}={wire.escaped(text_of(item))}" for name, item in pairs)


def _no_match(api: IndexedApi, method: str, paths: list[str], suffix: str) -> InputError | NotFoundError:
    for path in paths:
        if methods := api.matcher.methods(path + suffix):
            matches = filter(None, (api.matcher.match(other, path + suffix) for other in methods))
            routes = "; ".join(api.endpoint(match.position).operation.route for match in matches)
            reason = f"{api.name} has the path {path[:300]}, but not with the method {method[:20]}."
            return InputError("wrong_method", reason, f"Use one of: {routes}.")
    near = _nearest_routes(api, method, paths[-1])
    action = f"The nearest are: {'; '.join(near) or 'none'}. Or use search."
    if near and near[0].endswith("}") and near[0].count("/") < paths[-1].count("/"):
        action += " A value that holds a slash goes in `params`, or through encodeURIComponent."
    return NotFoundError("unknown_path", f"No operation of {api.name} has the path {paths[0][:300]}.", action)


def _possible_paths(api: IndexedApi, written: str) -> list[str]:
    """The path with and without the base path. A full URL, as from a `Link` header, must be on the API's origin."""
    bases = [url for url in api.base_urls() if origin_of(url) or url.startswith("/")]
    prefixes = [urlsplit(url).path + "/" for url in bases]
    if is_url(written):
        if origin_of(written) not in filter(None, map(origin_of, bases)):
            reason = f"{api.name} is not served at {origin_of(written) or 'that URL'}."
            raise InputError("foreign_url", reason, "Give a path of this API, as search shows it.")
        path = "/" + written.partition("://")[2].partition("/")[2]
        return [path[len(prefix) - 1 :] for prefix in prefixes if path.startswith(prefix)] or [path]
    path = written if written.startswith("/") else "/" + written
    return [path, *(path[len(prefix) - 1 :] for prefix in prefixes if prefix != "/" and path.startswith(prefix))]


def _nearest_routes(api: IndexedApi, method: str, path: str) -> list[str]:
    """Each template is compared as it would look with the caller's own values in it."""
    given = path[:200].split("/")
    looks: dict[str, str] = {}
    for (other, template), card in zip(api.routes, api.segment.cards, strict=True):
        parts = [given[at] if "{" in part and at < len(given) else part for at, part in enumerate(template.split("/"))]
        looks.setdefault(f"{other} {'/'.join(parts)}", f"{other} {card.path}")
    wanted = f"{method} {path[:200]}"
    triples = {wanted[at : at + 3].lower() for at in range(len(wanted))}
    # A cheap measure first: difflib is slow on thousands of routes.
    close = sorted(looks, key=lambda look: abs(len(look) - len(wanted)) / 2 - sum(t in look.lower() for t in triples))
    return [looks[look] for look in nearest(wanted, close[:30])]


def _filled(
    named: Candidate, path: str, inline: str, spare: dict[str, Any], pinned: Pinned
) -> tuple[str, str, dict[str, Any]]:
    """Replaces each `{name}` with its value from `params`, or with its pin. Used values are removed from `spare`."""
    endpoint, declared = named.endpoint, named.endpoint.declared["path"]
    names = {value[1:-1]: name for name, value in named.values.items() if TEMPLATE.fullmatch(value)}
    params, typed = dict(spare), {}

    def take(placeholder: str) -> tuple[str, Any]:
        name = names.get(placeholder, placeholder)
        keys = [key for key in (placeholder, name, name.strip("+*"), f"*{name}", f"+{name}") if key in params]
        spare.pop(keys[0] if keys else "", None)
        return name, params[keys[0]] if keys else pinned.get(name)

    def fill(placeholder: re.Match[str]) -> str:
        name, value = take(placeholder[1])
        parameter = (
            declared.get(name) or declared.get(name.strip("+*")) or Parameter(name, "path", Schema(), "simple", False)
        )
        typed[name] = as_declared(endpoint.api.schemas, parameter, value)
        if not (text := "" if value is None else wire.path_text(parameter, typed[name])):
            action = f"Put the value in the path, or give params: {{{name}: ...}}."
            raise _bad_path(
                f"The path parameter {placeholder[0][:100]} of {endpoint.operation.route} has no value.", action
            )
        return text

    ending = ""
    while not ending and (last := _LAST_PLACEHOLDER.search(path)):
        name, value = take(last[1])
        is_optional = name in declared and not declared[name].required
        if not ((value == "" or (value is None and is_optional)) and endpoint.may_lack(name, is_empty=True)):
            break
        path, ending, typed[name] = path[: last.start()], "" if is_optional else "/", ""
    # In a query, braces may also be JSON.
    inline = TEMPLATE.sub(lambda found: fill(found) if found[1] in params else found[0], inline)
    return TEMPLATE.sub(fill, path) + ending or "/", inline, typed


def _refuse_escapes(path: str) -> None:
    decoded = unquote(path)
    if _DOT_SEGMENT.search(unquote(decoded)) or _CONTROL.search(decoded):
        raise _bad_path("The path holds a . or .. segment, or a control character.", "Give the plain path.")


def _as_sent(path: str, candidate: Candidate) -> str:
    endpoint, operation = candidate.endpoint, candidate.endpoint.operation
    template = re.split("[?#]", operation.template)[0]
    if path.endswith("/") and not template.endswith("/") and endpoint.may_affect_collection:
        reason = f"The path ends in a slash, as if an id were missing. Without it, this is {operation.route}."
        raise _bad_path(reason, "Add the id, or leave the slash out.")
    # Some servers drop what follows a semicolon, and would then see a different path than the rules checked.
    matrix = ";" in template or any(parameter.style == "matrix" for parameter in endpoint.declared["path"].values())
    sent = wire.escaped_but(path.removesuffix("/"), "/:@!$&'()*+,=" + ";" * matrix)
    if len(sent) > 3 * MAX_PATH_CHARS:
        raise _path_too_long()
    return sent + "/" * (path if "" in candidate.values.values() else template).endswith("/")


def _path_too_long() -> InputError:
    return _bad_path(f"The path is longer than {MAX_PATH_CHARS:,} characters.", "Shorten it.")


def _bad_path(reason: str, action: str) -> InputError:
    return InputError("invalid_request", reason, action)
