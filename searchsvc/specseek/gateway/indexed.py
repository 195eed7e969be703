"""What the gateway works out once about an API and about each of its operations."""

from functools import cached_property
from urllib.parse import urlsplit

from specseek.errors import InputError
from specseek.gateway.origins import chosen_server, names_private_address, private_address
from specseek.gateway.redaction import Marks
from specseek.index import Index
from specseek.index.effects import Assessment
from specseek.settings.apis import ApiSettings
from specseek.snippets import own_parameters
from specseek.spec import Operation, Parameter, PathMatcher, Schema, SchemaChecker, is_url, origin_of, server_urls
from specseek.spec.wire import is_json


class IndexedApi:
    def __init__(self, index: Index, name: str, settings: ApiSettings) -> None:
        self.name = name
        self.settings = settings
        self.record = index.apis[name]
        self._segment = index.segment(name)
        self.spec = self._segment.spec
        self.cards = self._segment.cards
        self.routes = index.routes(name)
        self.has_suffixes = any("?" in path or "#" in path for _, path in self.routes)
        self.checker = SchemaChecker(self.spec.schemas)
        schemes = self.spec.info.security_schemes.values()
        self.credential_names = {(scheme.location, scheme.name.lower()) for scheme in schemes if scheme.name}
        self._endpoints: dict[int, Endpoint] = {}
        self._marks: dict[tuple[int, ...], Marks] = {}
        self._shapes: dict[int, tuple[Schema, list[Schema]]] = {}  # by identity, which the entry keeps alive

    @cached_property
    def matcher(self) -> PathMatcher:
        return PathMatcher(self.routes)

    def endpoint(self, position: int) -> "Endpoint":
        if position not in self._endpoints:
            operation, assessment = self.spec.operations[position], self._segment.assessment(position)
            self._endpoints[position] = Endpoint(self, operation, assessment)
        return self._endpoints[position]

    def shapes(self, schema: Schema) -> list[Schema]:
        """The schema resolved, and each alternative within it."""
        if id(schema) not in self._shapes:
            found: dict[int, Schema] = {}
            waiting = [schema]
            while waiting and len(found) < 500:
                shape = self.spec.schemas.resolve(waiting.pop())
                if id(shape) not in found:
                    found[id(shape)] = shape
                    waiting += [*shape.one_of, *shape.any_of]
            self._shapes[id(schema)] = schema, list(found.values())
        return self._shapes[id(schema)][1]

    def marks(self, *schemas: Schema) -> Marks:
        key = tuple(dict.fromkeys(map(id, schemas)))  # `shapes` keeps them alive
        if key not in self._marks:
            self._marks[key] = Marks([shape for schema in schemas for shape in self.shapes(schema)], self.marks)
        return self._marks[key]

    def types(self, schema: Schema) -> set[str]:
        shapes = self.shapes(schema)
        types = {name for shape in shapes for name in shape.types}
        return types | {"object" for shape in shapes if shape.properties} | {"array" for shape in shapes if shape.items}

    def properties(self, schema: Schema) -> dict[str, Schema]:
        return {name: inner for shape in self.shapes(schema) for name, inner in (shape.properties or {}).items()}

    def base_urls(self, operation: Operation | None = None) -> list[str]:
        servers = operation.servers if operation else self.spec.info.servers
        given = self.settings.base_url
        return [given.rstrip("/")] if given else server_urls(servers, self.record.source)


class Endpoint:
    def __init__(self, api: IndexedApi, operation: Operation, assessment: Assessment) -> None:
        self.api = api
        self.operation = operation
        self.assessment = assessment
        self.intent = assessment.effect
        self.own = own_parameters(operation, api.spec)
        self.declared: dict[str, dict[str, Parameter]] = {"path": {}, "query": {}, "header": {}, "cookie": {}}
        for parameter in operation.parameters:
            name = parameter.name.lower() if parameter.location == "header" else parameter.name
            self.declared.setdefault(parameter.location, {})[name] = parameter
        offered = [content.media_type for content in operation.success.contents] if operation.success else []
        self.accept = offered[0] if offered and is_json(offered[0]) and "*" not in offered[0] else "*/*"

    @cached_property
    def base_paths(self) -> set[str]:
        return {urlsplit(url).path.rstrip("/") for url in self.api.base_urls(self.operation)}

    @cached_property
    def server(self) -> tuple[str, bool]:
        """The base URL, and whether its host must be a public one."""
        api, location = self.api, self.api.record.source.location
        urls = api.base_urls(self.operation)
        if api.settings.base_url:
            return urls[0], False
        url = chosen_server(api.name, urls, api.record.origins, location)
        public_only = is_url(location) and origin_of(url) != origin_of(location)
        if public_only and names_private_address(url):
            raise private_address(origin_of(url))
        return url, public_only

    def refuse_if_signed(self) -> None:
        schemes, ways = self.api.spec.info.security_schemes, self.operation.security
        if ways and all(any(name in schemes and schemes[name].signed for name in way) for way in ways):
            raise InputError(
                "signing_unsupported",
                f"{self.api.name} needs each request signed (as with AWS SigV4), so execute cannot call it.",
                "It stays searchable. Make the call with the vendor's SDK or command line.",
            )
