"""Diffs of small specs that are written in place."""

import json

from specseek.freshness import diff_specs
from specseek.spec import load_spec


def spec_of(paths, schemas=None, **root):
    document = {"openapi": "3.1.0", "info": {"title": "t", "version": "1"}, "paths": paths, **root}
    if schemas:
        document["components"] = {**document.get("components", {}), "schemas": schemas}
    return load_spec("spec.json", read=lambda _: json.dumps(document).encode())


def json_content(schema, media_type="application/json"):
    return {"content": {media_type: {"schema": schema}}}


def answering(schema, **more):
    return {"responses": {"200": {"description": "", **json_content(schema)}}, **more}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def operation_changes(old, new, **root):
    return diff_specs(spec_of({"/a": {"post": old}}, **root), spec_of({"/a": {"post": new}}, **root)).changes


def levels(changes):
    return {change.id: change.level for change in changes}
