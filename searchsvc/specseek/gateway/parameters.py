"""Serialises a request's query, headers and cookies. It also applies pins, and refuses what a script may not set."""

import re
from collections.abc import Container, Sequence
from typing import Any
from urllib.parse import parse_qsl, unquote, unquote_plus

from msgspec.structs import replace

from specseek.access import Pinned, pinned_error
from specseek.errors import DeniedError
from specseek.gateway.matching import MatchedRoute
from specseek.gateway.messages import RequestOptions
from specseek.gateway.pinning import with_pins
from specseek.gateway.redaction import WITHHELD, is_secret_name
from specseek.gateway.validation import Problems, as_declared, fields_of, grouped, nested, parsed_or_kept
from specseek.gateway.waivers import is_paging
from specseek.settings import Auth, CommandAuth, KeyAuth
from specseek.snippets import RESERVED_HEADER
from specseek.spec import Location, Parameter, Schema, is_json, is_url, text_of, wire

_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9a-z-]+")
INVALID_IN_HEADER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_ACCIDENTAL_VALUE = re.compile(r"undefined|NaN|\[object \w+\]")  # what a template literal gives for a wrong value
_METHOD_OVERRIDE = re.compile(r"_method|\$?httpmethod|(?:x-)?(?:http-)?method-override|x-http-method", re.IGNORECASE)


class Parameters:
    def __init__(
        self, route: MatchedRoute, options: RequestOptions, pinned: Pinned, auths: Sequence[Auth], problems: Problems
    ) -> None:
        self._route, self._options, self._pinned, self._problems = route, options, pinned, problems
        self._endpoint = route.endpoint
        self._api, self._schemas = route.endpoint.api, route.endpoint.api.schemas
        self._credentials = self._api.credential_names | {
            (location, name.lower())
            for auth in auths
            if isinstance(auth, KeyAuth)
            for location, name in (("header", auth.header), ("query", auth.query), ("cookie", auth.cookie))
            if name
        }
        self._credentials |= {("header", a.header.lower()) for a in auths if isinstance(a, CommandAuth) and a.header}
        # What follows ? or # in the spec's own path.
        self._suffix = dict(parse_qsl("&".join(re.split("[?#]", self._endpoint.operation.template)[1:]), True))
        self._fixed = {name: value for name, value in self._suffix.items() if value and "{" not in name + value}

    def check_path(self) -> None:
        # In `{id}{extension}` it is unknown where one value ends, so such values are not validated.
        for name, text in self._route.values.items() if "}{" not in self._endpoint.operation.template else ():
            parameter, typed = self._endpoint.declared["path"].get(name), self._route.typed
            if name not in typed and _ACCIDENTAL_VALUE.fullmatch(text):
                cause = "probably from a missing field or `await` (if it is intended, give it in `params`)"
                self._problems.add(f"the path parameter {name} is {text!r}, {cause}")
            elif parameter and (text or parameter.required) and (name in typed or self._can_parse_from_path(parameter)):
                value = typed.get(name, parsed_or_kept(text) if is_json(parameter.media_type) else text)
                self._problems.check_parameter(parameter, as_declared(self._schemas, parameter, value))

    def query(self) -> str:
        query, declared = self._options.query, self._endpoint.declared["query"]
        given = self._route.spare_params | (query if isinstance(query, dict) else {})
        inline = f"{self._route.inline_query}&{query.removeprefix('?') if isinstance(query, str) else ''}"
        self._pinned.guard_within([value for value in given.values() if isinstance(value, dict | list)])
        if whole := next(iter(self._endpoint.declared.get("querystring", {}).values()), None):
            return self._as_a_whole(whole, inline, given)
        given = self._endpoint.query_names.flattened(given)
        pairs = self._written_pairs(inline, given)
        values = {
            name: as_declared(self._schemas, self._parameter(name, "query"), value)
            for name, value in (fields_of("&".join(pairs)) | given).items()
        }
        pairs += [pair for name in given for pair in wire.query_pairs(self._parameter(name, "query"), values[name])]
        for name, value in self._supplied_to_query(self._guarded(pairs)).items():
            values[name] = value
            pairs += [wire.escaped(name)] if value == "" else wire.query_pairs(self._parameter(name, "query"), value)
        self._check_query(values, declared)
        return "&".join(pairs)

    def headers(self) -> dict[str, str]:
        declared = self._endpoint.declared["header"]
        values = {name.lower(): value for name, value in (self._options.headers or {}).items() if value is not None}
        cookies = self._cookies(text_of(values.pop("cookie", "")))
        fixed = {name.lower(): value for name, value in self._fixed.items() if name.lower() in declared}
        fixed |= {name.lower(): value for name, value in self._api.settings.headers.items()}
        for name, value in values.items():
            self._guard_header(name, value, fixed)
        values |= {name: value for name in declared if (value := self._pinned.get(name)) is not None} | fixed
        self._check_all("header", values)
        headers = {
            name: wire.header_text(self._parameter(name, "header"), value).strip() for name, value in values.items()
        }
        if cookies:
            headers["cookie"] = "; ".join(filter(None, [headers.get("cookie"), cookies]))
        headers.setdefault("accept", self._endpoint.accept)
        return headers

    def _can_parse_from_path(self, parameter: Parameter) -> bool:
        """Whether the parameter's value can be parsed back from its text in the path."""
        return parameter.style not in ("label", "matrix") and "object" not in self._schemas.types(parameter.schema)

    def _parameter(self, name: str, location: Location) -> Parameter:
        if declared := self._endpoint.declared[location].get(name):
            return declared
        if location == "query" and (sample := self._endpoint.query_names.sample_for(name)):
            return replace(sample, name=name)
        # For a name that the spec lacks, a list repeats the name, and an object uses brackets.
        value = self._options.query.get(name) if isinstance(self._options.query, dict) else None
        style = "deepObject" if isinstance(value, dict) else "form"
        return Parameter(name, location, Schema(), style, explode=location != "header")

    def _is_withheld_key(self, pair: str) -> bool:
        return ("query", _name_in(pair).lower()) in self._credentials and unquote(pair).endswith(WITHHELD)

    def _written_pairs(self, inline: str, given: dict[str, Any]) -> list[str]:
        pairs = [wire.escaped_but(pair, "=+:/?@!$'()*,") for pair in inline.split("&") if pair]
        # A link to the next page may repeat the API key, which is added again when the request is sent.
        return [pair for pair in pairs if _name_in(pair) not in given and not self._is_withheld_key(pair)]

    def _as_a_whole(self, parameter: Parameter, inline: str, given: dict[str, Any]) -> str:
        """OpenAPI 3.2 can describe the whole query string as one value."""
        value = wire.whole_query(
            parameter, {name: one for name, one in given.items() if one is not None}, self._schemas
        )
        pairs, written = list[str](), dict[str, Any]()
        if wire.is_form(parameter.media_type):
            inline, value = (inline, value) if isinstance(value, dict) else (f"{inline}&{text_of(value)}", {})
            pairs = self._written_pairs(inline, value)
            written = nested(fields_of("&".join(pairs)), self._schemas.properties(parameter.schema))
        elif value == {} and (text := unquote(inline.strip("&"))):
            value = parsed_or_kept(text) if is_json(parameter.media_type) else text
        value = with_pins(self._schemas, parameter.schema, value, self._pinned)
        if isinstance(value, dict):
            written, value = written | value, {name: one for name, one in value.items() if name not in written}
        pairs += wire.whole_query_pairs(parameter, value)
        self._guarded(pairs)
        if pairs or parameter.required:
            self._problems.check(
                "query", parameter.schema, written or value, as_text=wire.is_form(parameter.media_type)
            )
        return "&".join(pairs)

    def _guarded(self, pairs: list[str]) -> dict[str, Any]:
        """The query by name. The serialised names are checked, since an exploded object can add any name."""
        self._problems.query = parse_qsl("&".join(pairs), keep_blank_values=True) if pairs else []
        sent = grouped(self._problems.query)
        fixed = {name.lower(): value for name, value in self._fixed.items()}
        for name, value in sent.items():
            if ("query", name.partition("[")[0].lower()) in self._credentials:
                raise _refused("query parameter", name)
            refuse_method_override(name)
            self._pinned.guard(name, value)
            if fixed.get(name.lower(), value) != value:
                raise pinned_error(name, fixed[name.lower()])
        return sent

    def _supplied_to_query(self, sent: dict[str, Any]) -> dict[str, Any]:
        declared, path = self._endpoint.declared, self._endpoint.operation.template
        supplied: dict[str, Any] = {
            name: pin for name in declared["query"] if (pin := self._pinned.get(name)) is not None
        }
        supplied |= {name: value for name, value in self._fixed.items() if name.lower() not in declared["header"]}
        flags = parse_qsl(path.partition("#")[0].partition("?")[2], keep_blank_values=True)
        supplied |= {name: "" for name, value in flags if not value}
        return {name: value for name, value in supplied.items() if name not in sent}

    def _check_query(self, values: dict[str, Any], declared: dict[str, Parameter]) -> None:
        samples = {name: sample for name in values if (sample := self._endpoint.query_names.sample_for(name))}
        for name, sample in samples.items():
            self._problems.check_parameter(replace(sample, name=name, required=False), values[name])
        values = nested({name: one for name, one in values.items() if name not in samples}, [*declared, *self._suffix])
        unknown = {name: value for name, value in values.items() if name not in declared and name not in self._suffix}
        for name, parameter in declared.items() if unknown else ():
            spreads = parameter.style == "form" and parameter.explode and not parameter.media_type
            if spreads and "object" in self._schemas.types(parameter.schema):
                # Each of its properties is sent as a separate query parameter.
                properties = self._schemas.properties(parameter.schema)
                own = {key: unknown.pop(key) for key in list(unknown) if key in properties or not properties}
                values.setdefault(name, own or None)
        # A full URL is the API's own link, perhaps from another run, and specs rarely declare its paging parameters.
        is_link = bool(unknown) and is_url(self._options.path) and self._endpoint.effect == "read"
        linked = fields_of(self._route.inline_query) if is_link else {}
        for name in unknown:
            if self._pinned.get(name) is None and not (name in linked and is_paging(name)):
                self._problems.unknown_in_query(name, declared)
        self._check_all("query", values, {sample.name for sample in samples.values()}.difference(values))

    def _guard_header(self, name: str, value: Any, fixed: dict[str, str]) -> None:
        plain, declared = name.replace("_", "-"), name in self._endpoint.declared["header"]
        is_credential = {("header", name), ("header", plain)} & self._credentials
        if name in fixed or plain in fixed:
            if text_of(value) != fixed.get(name):
                raise _refused("header", name)
        elif is_credential or RESERVED_HEADER.fullmatch(plain) or (is_secret_name(name) and not declared):
            raise _refused("header", name)
        text = wire.header_text(self._parameter(name, "header"), value)
        if not _HEADER_NAME.fullmatch(name) or INVALID_IN_HEADER.search(text):
            raise self._problems.error(f"the header {name[:100]!r} has a character that is not allowed in headers")
        self._pinned.guard(name, value)

    def _cookies(self, header: str) -> str:
        declared = self._endpoint.declared["cookie"]
        written = [
            wire.escaped_but(pair.strip(), "!#$&'()*+,/:<=>?@[]^`{|}") for pair in header.split(";") if pair.strip()
        ]
        given = self._options.cookies or {}
        pairs = written + [
            pair for name in given for pair in wire.cookie_pairs(self._parameter(name, "cookie"), given[name])
        ]
        sent = {_name_in(pair): unquote(pair.partition("=")[2]) for pair in pairs}
        properties = {key for one in declared.values() if one.explode for key in self._schemas.properties(one.schema)}
        for pair in pairs:
            name = _name_in(pair)
            # A cookie that the operation does not declare is most likely a session cookie.
            if ("cookie", name.lower()) in self._credentials or not (name in declared or name in properties):
                raise _refused("cookie", name)
            self._pinned.guard(name, unquote(pair.partition("=")[2]))
        pins = {name: pin for name in declared if name not in sent and (pin := self._pinned.get(name)) is not None}
        objects = {
            name: {key: sent[key] for key in self._schemas.properties(one.schema) if key in sent} or None
            for name, one in declared.items()
        }
        self._check_all("cookie", objects | sent | given | pins)
        return "; ".join(
            pairs + [pair for name, pin in pins.items() for pair in wire.cookie_pairs(declared[name], pin)]
        )

    def _check_all(self, location: Location, values: dict[str, Any], but: Container[str] = ()) -> None:
        for parameter in (parameter for parameter in self._endpoint.own if parameter.name not in but):
            name = parameter.name.lower() if location == "header" else parameter.name
            if parameter.location == location and (location, name.lower()) not in self._credentials:
                value = as_declared(self._schemas, parameter, values.get(name))
                # An object that the caller has already serialised in its style is sent as it is.
                if not (isinstance(value, str) and self._schemas.types(parameter.schema) == {"object"}):
                    self._problems.check_parameter(parameter, value)


def refuse_method_override(name: str) -> None:
    if _METHOD_OVERRIDE.fullmatch(name):
        raise _refused("parameter", name)


def _name_in(pair: str) -> str:
    return unquote_plus(pair.partition("=")[0])


def _refused(kind: str, name: str) -> DeniedError:
    return DeniedError(
        "header_refused" if kind in ("header", "cookie") else "parameter_refused",
        f"A script may not set the {kind} {name[:100]!r}: a request's host, method and credentials are fixed.",
        "Leave it out. Credentials and fixed headers are added from the operator's config.",
    )
