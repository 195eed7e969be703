"""The service's own OpenAPI spec. FastAPI describes paths and parameters, and msgspec the bodies."""

from collections.abc import Sequence
from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from specseek.server.shapes import ErrorAnswer

_ERRORS = {
    401: "No token, or one that is unknown, expired or revoked",
    403: "The caller, or the page that it calls from, may not do this",
    404: "Not found, or hidden from this caller",
    409: "The resource's state does not allow this",
    413: "The body is too large",
    421: "The Host header names another server",
    422: "The request is not valid",
    429: "Too many calls are in progress; see Retry-After",
    503: "Not ready yet, or something that it needs is down; see Retry-After",
}
_REFERENCE = "#/components/schemas/{name}"


class ServiceSpec:
    """Collects the types that routes name, and turns them into components when the spec is asked for."""

    def __init__(self) -> None:
        self._shapes: dict[type, None] = {}

    def route(
        self, answer: type | None, *, body: type | None = None, errors: Sequence[int] = (), public: bool = False
    ) -> dict[str, Any]:
        """Options for a route's decorator."""
        statuses = sorted({403, 421, *errors, *(() if public else (401, 503)), *((413, 422) if body else ())})
        responses = {status: {"description": _ERRORS[status], **self._content(ErrorAnswer)} for status in statuses}
        if answer:
            responses[200] = self._content(answer)
        extra: dict[str, Any] = {"security": []} if public else {}
        if body:
            required = any(field.required for field in msgspec.structs.fields(body))
            extra["requestBody"] = {"required": required, **self._content(body)}
        return {"responses": responses, "openapi_extra": extra}

    def document(self, app: FastAPI) -> dict[str, Any]:
        document = get_openapi(title=app.title, version=app.version, description=app.description, routes=app.routes)
        _, schemas = msgspec.json.schema_components(self._shapes, ref_template=_REFERENCE)
        made_by = "Made by `specseek token create NAME`, or an access token of the service's identity provider."
        token = {"type": "http", "scheme": "bearer", "description": made_by}
        document["components"] = {"schemas": schemas, "securitySchemes": {"token": token}}
        document["security"] = [{"token": []}, {}]
        return document

    def _content(self, shape: type) -> dict[str, Any]:
        self._shapes[shape] = None
        return {"content": {"application/json": {"schema": {"$ref": _REFERENCE.format(name=shape.__name__)}}}}
