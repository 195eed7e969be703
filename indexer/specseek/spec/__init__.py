"""Reads Swagger 2.0 and OpenAPI 3 into one typed model. Raw spec data stops here."""

from specseek.spec.checker import Problem, SchemaChecker
from specseek.spec.loader import load_spec
from specseek.spec.matcher import Match, PathMatcher
from specseek.spec.model import (
    Body,
    CodeSample,
    Content,
    Encoding,
    Flaw,
    Location,
    Operation,
    Parameter,
    Response,
    SecurityScheme,
    Server,
    ServerVariable,
    Source,
    SourceFile,
    Spec,
    SpecInfo,
)
from specseek.spec.resolver import Schemas
from specseek.spec.schema import Discriminator, Record, Schema
from specseek.spec.sources import as_source, discover, file_changed
from specseek.spec.urls import is_url, origin_of, server_origins, server_urls, shown_location

__all__ = [
    "Body",
    "CodeSample",
    "Content",
    "Discriminator",
    "Encoding",
    "Flaw",
    "Location",
    "Match",
    "Operation",
    "Parameter",
    "PathMatcher",
    "Problem",
    "Record",
    "Response",
    "Schema",
    "SchemaChecker",
    "Schemas",
    "SecurityScheme",
    "Server",
    "ServerVariable",
    "Source",
    "SourceFile",
    "Spec",
    "SpecInfo",
    "as_source",
    "discover",
    "file_changed",
    "is_url",
    "load_spec",
    "origin_of",
    "server_origins",
    "server_urls",
    "shown_location",
]
