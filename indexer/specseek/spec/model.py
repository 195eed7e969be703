"""One typed model for every OpenAPI version. The loader handles all differences between versions."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from specseek.settings import SpecAuth
from specseek.spec.resolver import Schemas
from specseek.spec.schema import Record, Schema

Location = Literal["path", "query", "header", "cookie", "querystring"]


class Source(Record, frozen=True):
    """Where a spec comes from (an absolute path or a URL), and the options for loading it."""

    location: str
    auth: SpecAuth | None = None
    allow_refs: tuple[str, ...] = ()  # further folders or origins that a $ref may reach
    login: str = ""  # the URL's `user:password`. The loader clears it, so it is never stored
    overlays: tuple[str, ...] = ()  # OpenAPI Overlay documents, applied in order


class SourceFile(Record, frozen=True):
    """One file that the loader read. It is recorded so that a later change can be detected."""

    location: str
    sha256: str  # empty: a $ref names this file, but it was missing
    etag: str = ""
    last_modified: str = ""


class Flaw(Record, frozen=True):
    message: str
    file: str
    pointer: str = ""
    line: int | None = None

    def __str__(self) -> str:
        line = f":{self.line}" if self.line else ""
        pointer = f" (at {self.pointer})" if self.pointer else ""
        return f"{self.file}{line}: {self.message}{pointer}"


class ServerVariable(Record, frozen=True):
    default: str
    enum: tuple[str, ...] = ()


class Server(Record, frozen=True):
    """`url` is copied from the spec: it may be relative, and may contain `{variables}`."""

    url: str
    variables: dict[str, ServerVariable] = msgspec.field(default_factory=dict)


class SecurityScheme(Record, frozen=True):
    type: str  # apiKey, http, oauth2, openIdConnect or mutualTLS
    scheme: str = ""  # http: in lower case, such as basic or bearer
    location: str = ""  # apiKey: header, query or cookie
    name: str = ""  # apiKey: the parameter's name
    token_url: str = ""  # oauth2: of the client credentials flow
    description: str = ""
    signed: bool = False  # requests need a signature, as with AWS SigV4
    code_flow: tuple[str, str] | None = None  # oauth2: the authorization URL and the token URL of that flow


class Parameter(Record, frozen=True):
    """`style` and `explode` always hold the effective value, with the defaults applied."""

    name: str
    location: Location
    schema: Schema
    style: str  # form, simple, label, matrix, cookie, deepObject, spaceDelimited, pipeDelimited or tabDelimited
    explode: bool
    required: bool = False
    description: str = ""
    deprecated: bool = False
    allow_reserved: bool = False
    media_type: str = ""  # set where the parameter has `content` in place of a style
    examples: tuple[Any, ...] = ()
    sunset: str = ""
    encoding: dict[str, "Encoding"] = msgspec.field(default_factory=dict)  # of a `querystring` that is a form
    is_wildcard: bool = False  # the path's syntax lets the value contain slashes


class Encoding(Record, frozen=True):
    """How one property of a form or multipart body is serialised. None: the spec does not say."""

    content_type: str = ""
    style: str | None = None
    explode: bool | None = None
    allow_reserved: bool = False


class Content(Record, frozen=True):
    media_type: str
    schema: Schema
    examples: tuple[Any, ...] = ()
    encoding: dict[str, Encoding] = msgspec.field(default_factory=dict)


class Body(Record, frozen=True):
    """`contents` is never empty, and starts with the type to prefer: JSON, then a form, then the rest."""

    contents: tuple[Content, ...]
    required: bool = False
    description: str = ""


class Response(Record, frozen=True):
    status: str  # "200", "2XX" or "default"
    description: str = ""
    contents: tuple[Content, ...] = ()  # ordered like a body's
    headers: tuple[Parameter, ...] = ()


class CodeSample(Record, frozen=True):
    language: str
    source: str
    label: str = ""


class Operation(Record, frozen=True):
    """Includes the parameters, servers and security that it inherits from the path item and the root."""

    method: str  # in upper case
    path: str  # as spelt in the spec, without base path
    operation_id: str = ""
    summary: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()
    deprecated: bool = False
    sunset: str = ""  # an ISO date, or the original text if it is not a date
    parameters: tuple[Parameter, ...] = ()
    body: Body | None = None
    responses: tuple[Response, ...] = ()
    servers: tuple[Server, ...] = ()
    security: tuple[dict[str, tuple[str, ...]], ...] = ()  # alternatives, each of scheme name -> scopes
    code_samples: tuple[CodeSample, ...] = ()
    stability: str = ""  # such as alpha, beta or stable
    stray_parameters: tuple[Parameter, ...] = ()  # path parameters that the path lacks; they are never sent
    callbacks: tuple["Operation", ...] = ()  # requests that the API sends back; `path` holds the URL's expression
    plain_path: str = ""  # set where `path` is not a plain template already

    @property
    def template(self) -> str:
        """The path with each parameter as `{name}`, however the spec spells it: `/pets/{id}` for `/pets/:id`."""
        return self.plain_path or self.path

    @property
    def route(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def success(self) -> Response | None:
        """The response that a caller expects: the first 2xx with content, else the first 2xx, else the default."""
        good = [response for response in self.responses if response.status.startswith("2")]
        good = good or [response for response in self.responses if response.status == "default"]
        return next((response for response in good if response.contents), good[0] if good else None)


class SpecInfo(Record, frozen=True):
    """Everything in a spec except its operations and schemas."""

    source: Source
    dialect: str  # the value of `openapi` or `swagger`
    title: str = ""
    version: str = ""
    description: str = ""
    tags: dict[str, str] = msgspec.field(default_factory=dict)  # name -> description
    servers: tuple[Server, ...] = ()
    security_schemes: dict[str, SecurityScheme] = msgspec.field(default_factory=dict)
    files: tuple[SourceFile, ...] = ()  # the root first
    warnings: tuple[Flaw, ...] = ()
    webhooks: tuple[Operation, ...] = ()  # sent by the API, so not callable; `path` holds the webhook's name
    # The unresolved refs, except those for descriptions and examples. True: `allow_refs` does not permit the ref.
    broken_refs: dict[str, bool] = msgspec.field(default_factory=dict)


class Spec(msgspec.Struct, frozen=True):
    """A self-contained spec. If it comes from an index, operations and schemas are decoded on first use."""

    info: SpecInfo
    operations: Sequence[Operation]
    schemas: Schemas
