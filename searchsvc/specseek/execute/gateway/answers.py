"""An API's answer as a value that a script can take, and how it contradicts the spec."""

import base64
import re
from typing import Any

import msgspec

from specseek.execute.gateway.connections import Incoming
from specseek.execute.gateway.records import BYTES, Prepared, Reply, SentError
from specseek.execute.gateway.redaction import Secrets
from specseek.spec import Operation, Response, Schema
from specseek.spec.wire import is_json

# Checking costs time in proportion to size, and the first entries of a long list show its drift as well as all do.
_CHECKED_WHOLE_BYTES = 16 * 1024
_MAX_CHECKED_BYTES = 1024 * 1024
_SAMPLED_ENTRIES = 3

# A charset alone says little: some servers add one to images.
_TEXTUAL = re.compile(
    r"^$|^text/|^application/vnd\..*charset=utf-8"
    r"|[/+-](?:xml|yaml|json|ndjson|jsonl|json-seq|javascript|urlencoded|toml|csv|graphql|sql)\b(?!\.)"
)
_CHARSET = re.compile(r'charset="?([\w-]+)')
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)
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
    text = _text_of(content, media_type)
    if text is None:
        return {BYTES: base64.b64encode(content).decode(), "type": media_type or "application/octet-stream"}, "binary"
    # Many servers label their JSON as text, or not at all.
    mislabelled = not media_type or (expects_json and media_type.startswith(("text/plain", "text/html")))
    if is_json(media_type) or (mislabelled and text.startswith(("{", "["))):
        try:
            return _parsed(text.removeprefix("\ufeff")), "json"
        except (ValueError, RecursionError):
            return text, "broken" if is_json(media_type) else "text"
    return text, "text"


def _parsed(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except ValueError:
        # JSON allows half of a surrogate pair, which APIs leave where they cut a text short.
        return msgspec.json.decode(_ESCAPE.sub(lambda found: "\ufffd" if found[1] else found[0], text))


def _text_of(content: bytes, media_type: str) -> str | None:
    """None unless the text holds all that the bytes do."""
    if not _TEXTUAL.search(media_type) or (not media_type and b"\0" in content):
        return None
    try:
        charset = _CHARSET.search(media_type)
        return content.decode(charset[1]).encode().decode() if charset else content.decode()
    except (ValueError, LookupError):
        return None


def _drift(prepared: Prepared, incoming: Incoming, schema: Schema | None, body: Any, kind: str) -> list[str]:
    """Of successes only, since few specs list their errors. It names places and never values, which may be secret."""
    operation, status = prepared.operation, incoming.status
    if not 200 <= status < 300 or status == 206:
        return []
    if operation.responses and response_for(operation, status) is None:
        return [f"the status {status} is not in the spec"]
    if kind == "broken":
        return ["the body is not the JSON that it claims to be"]
    if kind != "json" or schema is None or len(incoming.content) > _MAX_CHECKED_BYTES:
        return []
    sample = _sample(body) if len(incoming.content) > _CHECKED_WHOLE_BYTES else body
    problems = prepared.indexed.checker.problems(schema, sample, side="response")
    problems = [one for one in problems if sample is body or one.keyword not in ("minItems", "contains")]
    places = (f"body{re.sub(r'/[0-9]+(?=/|$)', '/*', one.pointer)[:200]} breaks `{one.keyword}`" for one in problems)
    return list(dict.fromkeys(places))[:5]


def _sample(body: Any) -> Any:
    if isinstance(body, dict):
        return {name: item[:_SAMPLED_ENTRIES] if isinstance(item, list) else item for name, item in body.items()}
    return body[:_SAMPLED_ENTRIES] if isinstance(body, list) else body
