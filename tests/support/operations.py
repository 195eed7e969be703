"""One operation, loaded by the real loader from a few lines of a spec."""

import json

from specseek.spec import load_spec


def load_operation(operation, *, path="/things", method="post", schemas=None, schemes=None, version="3.1.0", **root):
    document = {
        "openapi": version,
        "info": {"title": "Things", "version": "1"},
        "paths": {path: {method: {"responses": {"204": {"description": "Done"}}, **operation}}},
        "components": {"schemas": schemas or {}, "securitySchemes": schemes or {}},
        **root,
    }
    spec = load_spec("things.json", validate=False, read=lambda _: json.dumps(document).encode())
    return spec.operations[0], spec


def taking(schema, media_type="application/json", **content):
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema, **content}}}}


def parameter(name, location, schema=None, **more):
    return {"name": name, "in": location, "required": True, "schema": schema or {"type": "string"}, **more}
