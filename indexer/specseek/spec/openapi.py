"""Converts the paths of an OpenAPI 3 document to operations."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar, cast, get_args

from msgspec.structs import replace

from specseek.spec.documents import DocumentSet
from specseek.spec.lifecycle import LIFECYCLE_KEYS, stability_of, sunset_of
from specseek.spec.model import (
    Body,
    CodeSample,
    Content,
    Encoding,
    Location,
    Operation,
    Parameter,
    Response,
    SecurityScheme,
    Server,
    ServerVariable,
)
from specseek.spec.path_parameters import fit_to_path
from specseek.spec.raw import Raw, flag, sequence, table, text, texts
from specseek.spec.schema import Schema
from specseek.spec.schema_reader import SchemaReader
from specseek.spec.urls import shown_location, without_repeated_base
from specseek.spec.wire import FORM, MULTIPART, bare_type, is_json, says_comma_separated

T = TypeVar("T")

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
FORMS = (FORM, MULTIPART)
_LOCATIONS = get_args(Location)
_STYLES = ("form", "simple", "label", "matrix", "cookie", "deepObject", "spaceDelimited", "pipeDelimited")
# The standard says to ignore these parameters, because media types and security schemes describe these headers.
_RESERVED_HEADERS = ("accept", "content-type", "authorization")
_ANY_METHOD = "x-amazon-apigateway-any-method"
_HTTP_METHOD = re.compile(r"[A-Za-z][\w-]*", re.ASCII)


class OpenApiReader:
    def __init__(self, documents: DocumentSet) -> None:
        self.documents = documents
        self.root: Raw = documents.root.data
        self.schemas = SchemaReader(documents)
        self._paths = [path for path in self._entries(self.root.get("paths")) if not path.startswith("x-")]
        self._corrected_urls: dict[str, str] = {}
        self.servers = self._without_repeated_base(self._servers(self.root))
        self._security = _security(self.root.get("security"))
        self._converted: dict[tuple[object, ...], tuple[Raw, Any]] = {}

    def operations(self) -> list[Operation]:
        operations: dict[tuple[str, str], Operation] = {}
        for path, item in self._path_items():
            for method, written in self._methods(item):
                if (method, path) in operations:
                    self.documents.warn(f"{method} {path} is defined twice; the first is used.", item)
                else:
                    # Keep an operation whose ref is broken, with its method, path and inherited parameters.
                    raw = self.documents.follow(written) or {}
                    operation = self._operation(method, path, raw, item)
                    if "callbacks" in raw:
                        operation = replace(operation, callbacks=tuple(self._callbacks(raw)))
                    operations[method, path] = operation
        return list(operations.values())

    def webhooks(self) -> Iterator[Operation]:
        return self._sent_by_the_api(self._entries(self.root.get("webhooks")))

    def _callbacks(self, operation: Raw) -> Iterator[Operation]:
        for callback in map(self._entries, self._entries(operation["callbacks"]).values()):
            for sent in self._sent_by_the_api({url: item for url, item in callback.items() if url[:2] != "x-"}):
                # The root's security applies only to calls to the API, so callbacks do not inherit it.
                yield replace(sent, security=()) if sent.security is self._security else sent

    def _sent_by_the_api(self, items: Raw) -> Iterator[Operation]:
        for name, written in items.items():
            item = self._entries(written)
            for method, raw in self._methods(item):
                yield replace(self._operation(method, "", self._entries(raw), item), path=name, servers=())

    def security_schemes(self) -> dict[str, SecurityScheme]:
        schemes = {name: self.documents.follow(raw) for name, raw in self._written_schemes().items()}
        return {name: _security_scheme(raw) for name, raw in schemes.items() if raw}

    def _written_schemes(self) -> Raw:
        return self._entries(self._entries(self.root.get("components")).get("securitySchemes"))

    def _entries(self, node: Any) -> Raw:
        """A mapping, which may be a ref to another file."""
        return self.documents.follow(node) or {}

    def _convert_once(self, convert: Callable[..., T], node: Any, *context: object) -> T | None:
        """Converts what `node` is or refers to, and caches it. Many operations share a parameter or a response."""
        raw = self.documents.follow(node)
        if raw is None:
            return None
        key = (id(raw), convert, *context)
        if key not in self._converted:
            self._converted[key] = (raw, convert(raw, *context))
        return cast(T, self._converted[key][1])

    def _path_items(self) -> Iterator[tuple[str, Raw]]:
        for section in ("paths", "x-ms-paths"):
            paths = self._entries(self.root.get(section))
            for path, written in paths.items():
                if path.startswith("x-"):
                    continue
                if not isinstance(written, dict | None):
                    self.documents.warn(f"The path {path} is not a mapping, so it is left out.", paths, path)
                yield path, self._entries(written)

    def _methods(self, item: Raw) -> Iterator[tuple[str, Any]]:
        yield from ((key.upper(), written) for key, written in item.items() if key.lower() in METHODS)
        if _ANY_METHOD in item:
            self.documents.warn("This operation names no HTTP method, and is left out.", item, _ANY_METHOD)
        for method, written in table(item.get("additionalOperations")).items():
            if _HTTP_METHOD.fullmatch(method):
                yield method.upper(), written
            else:
                self.documents.warn(f"{method!r} is not an HTTP method, and is left out.", item["additionalOperations"])

    def _operation(self, method: str, path: str, raw: Raw, item: Raw) -> Operation:
        written = self._written_parameters(raw, item)
        template, parameters, stray = fit_to_path(
            list(filter(None, (self._convert_once(self._parameter, parameter) for parameter in written))),
            path,
            lambda message: self.documents.warn(message, raw or item),
            has_colon_parameters=self._has_colon_parameters(method, path),
        )
        summary, description = text(raw.get("summary")), self.documents.prose(raw.get("description"))
        if not summary and not description:
            summary, description = text(item.get("summary")), text(item.get("description"))
        return Operation(
            method=method,
            path=path,
            operation_id=text(raw.get("operationId")),
            summary=summary,
            description=description,
            tags=texts(raw.get("tags")),
            deprecated=flag(raw.get("deprecated")),
            sunset=sunset_of(raw),
            parameters=tuple(parameters),
            body=self._request_body(raw, written),
            responses=tuple(self._responses(raw)),
            servers=self._without_repeated_base(self._operation_servers(raw, item)),
            security=_security(raw["security"]) if type(raw.get("security")) is list else self._security,
            code_samples=tuple(self._code_samples(raw)),
            stability=stability_of(raw),
            stray_parameters=tuple(stray),
            plain_path="" if template == path else template,
        )

    def _written_parameters(self, raw: Raw, item: Raw) -> list[Raw]:
        """The path item's parameters, overridden by the operation's own."""
        merged = {}
        for written in chain(*(self.documents.listed(holder.get("parameters")) for holder in (item, raw))):
            if parameter := self.documents.follow(written):
                location, name = text(parameter.get("in")).lower(), text(parameter.get("name"))
                name = name.lower() if location == "header" else name
                if location != "header" or name not in _RESERVED_HEADERS:
                    merged[location, name] = parameter
        return list(merged.values())

    def _has_colon_parameters(self, method: str, path: str) -> bool:
        """Whether `/:name` is a parameter. At the end of a POST's path it may be a method: `/language/:analyze`."""
        return "/:" in path and (method != "POST" or self._colon_paths_have_parameters)

    @cached_property
    def _colon_paths_have_parameters(self) -> bool:
        items = [(path, item) for path, item in self._path_items() if "/:" in path]
        return any(
            "/" in path.partition("/:")[2] or any(method != "POST" for method, _ in self._methods(item))
            for path, item in items
        )

    def _parameter(self, raw: Raw, header_name: str | None = None) -> Parameter | None:
        name = text(raw.get("name")) if header_name is None else header_name
        location = text(raw.get("in")).lower() if header_name is None else "header"
        if not name or location not in _LOCATIONS:
            unknown = f"has `in: {location}`, which this version does not support"
            fault = unknown if name and location else "lacks `name` or `in`"
            self.documents.warn(f"The parameter {name!r} {fault}, and is left out.", raw)
            return None
        content = next(iter(self._contents(raw)), None)
        schema = content.schema if content else self._parameter_schema(raw)
        style, explode = self._style(raw, location)
        description = self.documents.prose(raw.get("description"))
        # Generators leave `explode` at its default, while the description says that the list is comma-separated.
        if explode and raw.keys().isdisjoint(("explode", "collectionFormat")) and _may_be_list(schema):
            explode = not says_comma_separated(description or schema.description)
        return Parameter(
            name=name,
            location=cast(Location, location),
            schema=schema,
            style=style,
            explode=explode,
            required=location == "path" or flag(raw.get("required")),
            description=description,
            deprecated=flag(raw.get("deprecated")),
            allow_reserved=flag(raw.get("allowReserved")),
            media_type=content.media_type if content else "",
            examples=self._examples(raw) or (content.examples if content else ()),
            sunset=sunset_of(raw),
            encoding=content.encoding if content else {},
        )

    def _parameter_schema(self, raw: Raw) -> Schema:
        """Swagger 2.0 puts the schema's keywords on the parameter itself. Some OpenAPI 3 specs wrongly do the same."""
        if "schema" in raw:
            return self.schemas.read(raw["schema"])
        own = ("description", "required", "deprecated", "example", "examples", *LIFECYCLE_KEYS)
        return self.schemas.read({key: value for key, value in raw.items() if key not in own})

    def _style(self, raw: Raw, location: str) -> tuple[str, bool]:
        style = raw["style"] if raw.get("style") in _STYLES else "simple" if location in ("path", "header") else "form"
        return style, flag(raw.get("explode", style in ("form", "cookie")))

    def _examples(self, raw: Raw) -> tuple[Any, ...]:
        values = [raw[key] for key in ("example", "x-example") if key in raw]
        for written in table(raw.get("examples")).values():
            example = self._entries(written)
            values += [example[key] for key in ("dataValue", "value") if key in example][:1]
        return tuple(values)

    def _request_body(self, raw: Raw, parameters: list[Raw]) -> Body | None:
        return self._convert_once(self._body, raw.get("requestBody"))

    def _body(self, raw: Raw) -> Body | None:
        contents = self._contents(raw)
        return (
            Body(contents, flag(raw.get("required")), self.documents.prose(raw.get("description")))
            if contents
            else None
        )

    def _contents(self, raw: Raw) -> tuple[Content, ...]:
        if "content" not in raw:
            return ()
        written = self._entries(raw["content"])
        return by_preference(self._content(name, self._entries(media)) for name, media in written.items())

    def _content(self, media_type: str, raw: Raw) -> Content:
        schema = self.schemas.read(raw.get("schema"))
        if "itemSchema" in raw and "schema" not in raw:
            schema = Schema(types=("array",), items=self.schemas.read(raw["itemSchema"]))
        encoding = {name: _encoding(table(written)) for name, written in table(raw.get("encoding")).items()}
        return Content(media_type, schema, self._examples(raw), encoding)

    def _responses(self, operation: Raw) -> Iterator[Response]:
        for key, written in sorted(self._entries(operation.get("responses")).items()):
            if not key.startswith("x-"):
                status = "default" if key.lower() == "default" else key.upper()
                yield self._convert_once(self._response, written, status, self._produces(operation)) or Response(status)

    def _produces(self, operation: Raw) -> tuple[str, ...]:
        return ()

    def _response(self, raw: Raw, status: str, produces: tuple[str, ...]) -> Response:
        written = self._entries(raw.get("headers")).items()
        headers = (self._convert_once(self._parameter, header, name) for name, header in written)
        description = self.documents.prose(raw.get("description")) or text(raw.get("summary"))
        return Response(status, description, self._response_contents(raw, produces), tuple(filter(None, headers)))

    def _response_contents(self, raw: Raw, produces: tuple[str, ...]) -> tuple[Content, ...]:
        return self._contents(raw)

    def _operation_servers(self, raw: Raw, item: Raw) -> tuple[Server, ...]:
        return self._servers(raw) or self._servers(item) or self.servers

    def _servers(self, holder: Raw) -> tuple[Server, ...]:
        servers = map(self._entries, self.documents.listed(holder.get("servers")))
        return tuple(_server(raw) for raw in servers if text(raw.get("url")))

    def _without_repeated_base(self, servers: tuple[Server, ...]) -> tuple[Server, ...]:
        for url in (server.url for server in servers if server.url not in self._corrected_urls):
            self._corrected_urls[url] = corrected = without_repeated_base(url, self._paths)
            if corrected != url:
                cause = f"Every path repeats the base path of {shown_location(url)}, so it is sent only once."
                self.documents.warn(
                    f"{cause} If the server needs it twice, set base_url to that URL.", self.root, "paths"
                )
        if all(self._corrected_urls[server.url] == server.url for server in servers):
            return servers
        return tuple(replace(server, url=self._corrected_urls[server.url]) for server in servers)

    def _code_samples(self, raw: Raw) -> Iterator[CodeSample]:
        written = raw.get("x-codeSamples") or raw.get("x-code-samples")
        for sample in map(self._entries, self.documents.listed(written)):
            if source := self.documents.prose(sample.get("source")):
                yield CodeSample(text(sample.get("lang")), source, text(sample.get("label")))


def by_preference(contents: Iterable[Content]) -> tuple[Content, ...]:
    def rank(content: Content) -> tuple[bool, ...]:
        name = bare_type(content.media_type)
        return name != "application/json", not is_json(name) or "*" in name, name != FORM, name != MULTIPART

    return tuple(sorted(contents, key=rank))


def _may_be_list(schema: Schema) -> bool:
    return any("array" in each.types for each in (schema, *schema.any_of, *schema.one_of))


def _encoding(raw: Raw) -> Encoding:
    style = raw["style"] if raw.get("style") in _STYLES else None
    explode = flag(raw["explode"]) if "explode" in raw else None
    return Encoding(text(raw.get("contentType")), style, explode, flag(raw.get("allowReserved")))


def _server(raw: Raw) -> Server:
    variables = {}
    for name, variable in table(raw.get("variables")).items():
        enum = texts(table(variable).get("enum"))
        default = table(variable).get("default", enum[0] if enum else None)
        if default is not None:
            variables[name] = ServerVariable(text(default), enum)
    return Server(text(raw["url"]).strip(), variables)


def _security(written: Any) -> tuple[dict[str, tuple[str, ...]], ...]:
    return tuple({name: texts(scopes) for name, scopes in table(option).items()} for option in sequence(written))


def _security_scheme(raw: Raw) -> SecurityScheme:
    kind, scheme = text(raw.get("type")), text(raw.get("scheme")).lower()
    if kind == "basic":
        kind, scheme = "http", "basic"
    flow = raw if raw.get("flow") == "application" else table(table(raw.get("flows")).get("clientCredentials"))
    code = raw if raw.get("flow") == "accessCode" else table(table(raw.get("flows")).get("authorizationCode"))
    aws_type = text(raw.get("x-amazon-apigateway-authtype")).lower()
    return SecurityScheme(
        type="apiKey" if kind.lower() == "apikey" else kind,
        scheme=scheme,
        location=text(raw.get("in")).lower(),
        name=text(raw.get("name")),
        token_url=text(flow.get("tokenUrl")),
        description=text(raw.get("description")),
        signed=aws_type.startswith("aws") or scheme.startswith(("aws4", "signature", "hmac", "hawk")),
        code_flow=(text(code.get("authorizationUrl")), text(code.get("tokenUrl"))) if code else None,
    )
