"""Finds the read that shows what a write would change."""

from typing import Any
from urllib.parse import unquote_plus

from specseek.gateway.endpoints import Endpoint, IndexedApi
from specseek.gateway.messages import PreparedRequest
from specseek.spec import TEMPLATE


def read_back(prepared: PreparedRequest) -> dict[str, Any] | None:
    """The GET on the write's own path. For an action such as `/apps/{id}/scale`, the GET on `/apps/{id}`."""
    path, template = prepared.path, prepared.operation.template.rstrip("/")
    parent, _, last = template.rpartition("/")
    reader = _reader(prepared.indexed, template)
    if reader and prepared.method == "POST" and "{" not in last:
        return None  # it adds an item to a list, and the existing items are not relevant
    if not reader and parent.endswith("}") and "{" not in last and not last.endswith("s"):
        path, reader = path.rstrip("/").rpartition("/")[0], _reader(prepared.indexed, parent)
    if not reader:
        return None
    # The read needs the same parameters that identify the resource in the write, such as a ref or an API version.
    query = [
        one for one in prepared.query.split("&") if unquote_plus(one.partition("=")[0]) in reader.declared["query"]
    ]
    needed = {one.name.lower() for one in reader.own if one.location == "header" and one.required}
    headers = {name: text for name, text in prepared.headers.items() if name in needed}
    return {"method": "GET", "path": path, "query": "&".join(query), "headers": headers}


def _reader(api: IndexedApi, template: str) -> Endpoint | None:
    match = api.matcher.match("GET", template)
    endpoint = api.endpoint(match.position) if match else None
    if endpoint and TEMPLATE.sub("{}", endpoint.operation.template.rstrip("/")) == TEMPLATE.sub("{}", template):
        return endpoint if endpoint.effect == "read" else None
    return None
