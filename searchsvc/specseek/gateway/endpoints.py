"""What the gateway computes once about an API and about each of its operations."""

from collections.abc import Iterator
from functools import cached_property

from specseek.access import ConfiguredApi, may_hold_slashes
from specseek.errors import InputError
from specseek.gateway.origins import chosen_server, names_private_address, private_address
from specseek.gateway.query_names import QueryNames
from specseek.gateway.redaction import SecretMarks
from specseek.index import Index
from specseek.settings import ApiSettings
from specseek.snippets import own_parameters
from specseek.spec import Match, Parameter, PathMatcher, Schema, SchemaChecker, is_json, is_url, origin_of


class IndexedApi(ConfiguredApi):
    def __init__(self, index: Index, name: str, settings: ApiSettings) -> None:
        super().__init__(index, name, settings)
        self.schemas = self.spec.schemas
        self.has_suffixes = any("?" in path or "#" in path for _, path in self.routes)
        self.checker = SchemaChecker(self.spec.schemas)
        schemes = self.spec.info.security_schemes.values()
        self.credential_names = {(scheme.location, scheme.name.lower()) for scheme in schemes if scheme.name}
        self._endpoints: dict[int, Endpoint] = {}
        self._marks: dict[tuple[int, ...], SecretMarks] = {}

    @cached_property
    def matcher(self) -> PathMatcher:
        return PathMatcher(self.routes)

    def spanning_matches(self, method: str, path: str) -> Iterator[list[Match]]:
        """Matches in which one parameter spans several segments, as in `/contents/docs/a.md`."""
        return self.matcher.spanning(method, path, lambda at, name: may_hold_slashes(self.path_parameter(at, name)))

    def shortened_matches(self, method: str, path: str) -> Iterator[list[Match]]:
        """Matches in which the last parameters are missing, as in `/contents/`.

        Without the final slash, the path may omit only parameters that the spec marks as optional.
        """
        has_slash = path.partition("?")[0].endswith("/")

        def is_allowed(match: Match) -> bool:
            endpoint = self.endpoint(match.position)
            absent = [name for name, value in match.values.items() if not value]
            return all(endpoint.may_lack(name, is_empty=has_slash and not at) for at, name in enumerate(absent))

        return filter(None, (list(filter(is_allowed, tied)) for tied in self.matcher.shortened(method, path)))

    @cached_property
    def home(self) -> tuple[str, bool]:
        """The result of `server` for the whole API."""
        return self.server(None if self.spec.info.servers or not self.routes else 0)

    def server(self, position: int | None) -> tuple[str, bool]:
        """The base URL, and whether its host must be a public one."""
        urls, location = self.base_urls(position), self.record.source.location
        if self.settings.base_url:
            return urls[0], False
        url = chosen_server(self.name, urls, self.record.origins, location)
        public_only = is_url(location) and origin_of(url) != origin_of(location)
        if public_only and names_private_address(url):
            raise private_address(origin_of(url))
        return url, public_only

    def endpoint(self, position: int) -> "Endpoint":
        if position not in self._endpoints:
            self._endpoints[position] = Endpoint(self, position)
        return self._endpoints[position]

    def marks(self, *schemas: Schema) -> SecretMarks:
        key = tuple(dict.fromkeys(map(id, schemas)))  # `shapes` keeps them alive
        if key not in self._marks:
            self._marks[key] = SecretMarks(
                [shape for schema in schemas for shape in self.schemas.shapes(schema)], self.marks
            )
        return self._marks[key]


class Endpoint:
    def __init__(self, api: IndexedApi, position: int) -> None:
        self.api, self.position = api, position
        self.operation = operation = api.spec.operations[position]
        self.effect = api.segment.assessment(position).effect
        self.own = own_parameters(operation, api.spec)
        self.declared: dict[str, dict[str, Parameter]] = {"path": {}, "query": {}, "header": {}, "cookie": {}}
        for parameter in operation.parameters:
            name = parameter.name.lower() if parameter.location == "header" else parameter.name
            self.declared.setdefault(parameter.location, {})[name] = parameter
        offered = [content.media_type for content in operation.success.contents] if operation.success else []
        self.example_problems: frozenset[str] | None = None  # computed when a request first has a problem
        self.accept = offered[0] if offered and is_json(offered[0]) and "*" not in offered[0] else "*/*"

    @cached_property
    def query_names(self) -> QueryNames:
        return QueryNames(self.declared["query"])

    @cached_property
    def takes_partial_body(self) -> bool:
        """Whether this PATCH reuses the schema of the POST that creates the record.

        Its `required` does not apply then.
        """
        template, body = self.operation.template.rstrip("/"), self.operation.body
        if self.operation.method != "PATCH" or body is None:
            return False
        paths = (template, template.rpartition("/")[0])
        matches = filter(None, (self.api.matcher.match("POST", path) for path in paths))
        bodies = filter(None, (self.api.endpoint(match.position).operation.body for match in matches))
        return any(other.contents[0].schema == body.contents[0].schema for other in bodies)

    @property
    def may_affect_collection(self) -> bool:
        """Whether a path without its last id could change or delete a whole collection."""
        return self.effect == "destructive" or self.operation.method in ("PUT", "PATCH")

    def may_lack(self, name: str, *, is_empty: bool) -> bool:
        """Whether a parameter at the end of the path may be missing.

        `is_empty` means that the caller gave "" for it.
        """
        parameter = self.declared["path"].get(name)
        if parameter and not parameter.required:
            return not self.may_affect_collection
        return self.effect == "read" and (is_empty or bool(parameter and parameter.is_wildcard))

    @cached_property
    def server(self) -> tuple[str, bool]:
        return self.api.server(self.position)

    def refuse_if_signed(self) -> None:
        schemes, ways = self.api.spec.info.security_schemes, self.operation.security
        if ways and all(any(name in schemes and schemes[name].signed for name in way) for way in ways):
            raise InputError(
                "signing_unsupported",
                f"{self.api.name} needs each request signed, and execute cannot call it with its credentials.",
                f'For AWS SigV4, the operator sets auth = {{ type = "aws" }} under [apis.{self.api.name}]. '
                "Other signatures are not supported: make the call with the vendor's SDK.",
            )
