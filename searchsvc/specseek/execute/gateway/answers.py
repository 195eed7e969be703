"""An API's answer as a value that a script can take, and how it contradicts the spec."""

import base64
import re
from typing import Any

import httpx2
import msgspec

from specseek.execute.gateway.connections import Incoming
from specseek.execute.gateway.records import BYTES, Prepared, Reply, SentError
from specseek.execute.gateway.redaction import Secrets
from specseek.spec import Operation, Response, Schema
from specseek.spec.wire import is_json

# Checking costs time in proportion to an answer's size, and the next smaller answer shows the same drift.
MAX_CHECKED_BYTES = 256 * 1024

_TEXTUAL = re.compile(
    r"^$|^text/|charset=|[/+-](?:xml|yaml|json|ndjson|jsonl|json-seq|javascript|urlencoded|toml)\b(?!\.)"
)
_UNSHOWN_HEADERS = frozenset({"set-cookie", "set-cookie2", "connection", "keep-alive", "transfer-encoding"})


def reply_of(prepared: Prepared, incoming: Incoming, credentials: Secrets, note: str, *, checked: bool) -> Reply:
    status, content = incoming.status, incoming.content
    media_type = incoming.headers.get("content-type", "").lower()
    schema = json_schema_of(prepared.operation, status)
    body, kind = _decoded(incoming, media_type, expects_json=schema is not None)
    if kind == "binary" and credentials.occur_in(content):
        reason = f"{prepared.api} answered {status} with binary data that holds the credential, so it is withheld."
        raise SentError("credential_in_answer", reason, "Make this call outside execute.", status)
    drift = _drift(prepared, incoming, schema, body, kind) if checked else []
    headers = {name: value for name, value in incoming.headers.items() if name not in _UNSHOWN_HEADERS}
    try:
        body = body if kind == "binary" else credentials.scrub(body)
    except RecursionError:
        raise SentError("response_too_deep", "The answer is nested too deeply.", "Ask for less.", status) from None
    headers, note, drift = credentials.scrub([headers, note, drift])
    return Reply(status, headers, body, note, tuple(drift), len(content))


def response_for(operation: Operation, status: int) -> Response | None:
    by_status = {response.status.upper(): response for response in operation.responses}
    return by_status.get(str(status)) or by_status.get(f"{status // 100}XX") or by_status.get("DEFAULT")


def json_schema_of(operation: Operation, status: int) -> Schema | None:
    response = response_for(operation, status)
    contents = response.contents if response else ()
    return next((one.schema for one in contents if is_json(one.media_type) or one.media_type == "*/*"), None)


def _decoded(incoming: Incoming, media_type: str, *, expects_json: bool) -> tuple[Any, str]:
    content = incoming.content
    if not content:
        return None, "empty"
    text = None
    if _TEXTUAL.search(media_type):
        charset = (
            httpx2.Response(200, headers={"content-type": media_type}).charset_encoding if ";" in media_type else None
        )
        try:
            text = content.decode(charset or "utf-8")
        except (ValueError, LookupError):
            text = None
    if text is None:
        return {BYTES: base64.b64encode(content).decode(), "type": media_type or "application/octet-stream"}, "binary"
    # Many servers label their JSON as text, or not at all.
    if is_json(media_type) or ((expects_json or not media_type) and text.startswith(("{", "["))):
        try:
            return msgspec.json.decode(text.removeprefix("\ufeff")), "json"
        except (ValueError, RecursionError):
            return text, "broken" if is_json(media_type) else "text"
    return text, "text"


def _drift(prepared: Prepared, incoming: Incoming, schema: Schema | None, body: Any, kind: str) -> list[str]:
    """Of successes only, since few specs list their errors. It names places and never values, which may be secret."""
    operation, status = prepared.operation, incoming.status
    if not 200 <= status < 300 or status == 206:
        return []
    if operation.responses and response_for(operation, status) is None:
        return [f"the status {status} is not in the spec"]
    if kind == "broken":
        return ["the body is not the JSON that it claims to be"]
    if kind != "json" or schema is None or len(incoming.content) > MAX_CHECKED_BYTES:
        return []
    problems = prepared.indexed.checker.problems(schema, body, side="response")
    places = (f"body{re.sub(r'/[0-9]+(?=/|$)', '/*', one.pointer)[:200]} breaks `{one.keyword}`" for one in problems)
    return list(dict.fromkeys(places))[:5]
