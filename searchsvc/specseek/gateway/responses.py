"""Converts an API's response to a value for the script, and finds where it contradicts the spec."""

import base64
import codecs
import contextlib
import re
from typing import Any

import webencodings

from specseek.gateway.messages import BYTES, ApiResponse, HttpResponse, PreparedRequest, SentError
from specseek.gateway.redaction import Secrets
from specseek.spec import Operation, Response, Schema, decode_exact, is_json, with_doubles

# Validation time grows with size, so only the first entries of a long list are validated. They show drift equally well.
_CHECKED_WHOLE_BYTES = 16 * 1024
_MAX_CHECKED_BYTES = 1024 * 1024
_SAMPLED_ENTRIES = 3

# A charset alone does not prove that the body is text: some servers add one to images.
_TEXTUAL = re.compile(
    r"^$|^text/|^application/vnd\..*charset=utf-8"
    r"|[/+-](?:xml|yaml|json|ndjson|jsonl|json-seq|javascript|urlencoded|toml|csv|graphql|sql)\b(?!\.)"
)
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""")
_CONTAINER = re.compile(r"\s*[{\[]")
_OPENINGS = ("{", "[", '"', "NaN", "Infinity", "-Infinity")
_RECORD = re.compile(r'(?:\[\s*)?\{\s*"')
_WHATWG = "specseek-whatwg"  # the name of a handler of decoding errors
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)
_UNSHOWN_HEADERS = frozenset({"set-cookie", "set-cookie2", "connection", "keep-alive", "transfer-encoding"})


def read_response(
    prepared: PreparedRequest, received: HttpResponse, credentials: Secrets, note: str, *, checked: bool
) -> ApiResponse:
    status, content = received.status, received.content
    schema = json_schema_of(prepared.operation, status)
    body, kind = _decoded(prepared, received, schema)
    is_binary = kind != "json" and isinstance(body, dict)
    if is_binary:
        refuse_binary_credential(prepared.api, received, credentials)
    drift = _drift(prepared, received, schema, body, kind) if checked else []
    headers = {name: value for name, value in received.headers.items() if name not in _UNSHOWN_HEADERS}
    try:
        shown = body if is_binary else credentials.scrub(body)
    except RecursionError:
        raise SentError("response_too_deep", "The response is nested too deeply.", "Ask for less.", status) from None
    shown_headers, note, drift = credentials.scrub([headers, note, drift])
    scrubbed = shown_headers != headers or (shown is not body and shown != body)
    return ApiResponse(status, shown_headers, shown, note, tuple(drift), len(content), kind == "broken", scrubbed)


def refuse_binary_credential(api: str, received: HttpResponse, credentials: Secrets) -> None:
    if credentials.occur_in(received.content):
        reason = f"{api} answered {received.status} with binary data that holds the credential, so it is withheld."
        raise SentError("credential_in_answer", reason, "Make this call outside execute.", received.status)


def response_for(operation: Operation, status: int) -> Response | None:
    by_status = {declared.status.upper(): declared for declared in operation.responses}
    return by_status.get(str(status)) or by_status.get(f"{status // 100}XX") or by_status.get("DEFAULT")


def json_schema_of(operation: Operation, status: int) -> Schema | None:
    declared = response_for(operation, status)
    contents = declared.contents if declared else ()
    return next((one.schema for one in contents if is_json(one.media_type) or one.media_type == "*/*"), None)


def _decoded(prepared: PreparedRequest, received: HttpResponse, schema: Schema | None) -> tuple[Any, str]:
    """Returns the body and its kind: empty, json, text, binary, or broken (invalid JSON)."""
    content, media_type = received.content, received.headers.get("content-type", "").lower()
    if not content or (is_json(media_type) and content.isspace()):
        return None, "empty"
    is_textual = bool(_TEXTUAL.search(media_type)) and bool(media_type or b"\0" not in content)
    # Many servers label their JSON as text, or not at all.
    mislabelled = not media_type or (schema is not None and media_type.startswith(("text/plain", "text/html")))
    text = None
    # JSON that is valid UTF-8 is UTF-8, whatever its label says.
    for label in dict.fromkeys(["utf-8", *_CHARSET.findall(media_type)[:1]]) if is_textual else ():
        text = _text_of(content, label)
        if text is not None and (is_json(media_type) or _CONTAINER.match(text)):
            with contextlib.suppress(ValueError, RecursionError):
                value = _parsed(text)
                return (value, "json") if is_json(media_type) or mislabelled else (text, "text")
    body = text or {BYTES: base64.b64encode(content).decode(), "type": media_type or "application/octet-stream"}
    start = (text or content[:100].decode(errors="replace")).lstrip()
    types = {"string"} if schema is None else prepared.indexed.schemas.types(schema)
    is_structured = bool(types & {"object", "array"})
    if is_json(media_type):  # some servers give this label to a plain "OK" too
        is_broken = start.startswith(_OPENINGS) or (is_structured and not prepared.is_write)
    else:
        is_broken = (
            mislabelled and "string" not in types and bool((_CONTAINER if is_structured else _RECORD).match(start))
        )
    return body, "broken" if is_broken and received.status != 206 else "text" if text else "binary"


def _parsed(text: str) -> Any:
    try:
        return decode_exact(text)
    except ValueError:
        # JSON allows half of a surrogate pair. APIs send one when they truncate a text.
        return decode_exact(_ESCAPE.sub(lambda found: "\ufffd" if found[1] else found[0], text))


def _text_of(content: bytes, label: str) -> str | None:
    """Decodes the charset as browsers do, or else as Python does. Returns None if any byte cannot be decoded."""
    try:
        if encoding := webencodings.lookup(label):
            # The standard reads GBK with the decoder of GB18030, which the library leaves to its caller.
            return str(webencodings.decode(content, "gb18030" if encoding.name == "gbk" else encoding, _WHATWG)[0])
        return content.decode(label).removeprefix("\ufeff").encode().decode()
    except LookupError:  # such as MySQL's utf8mb4
        return _text_of(content, "utf-8")
    except ValueError:
        return None


def _byte_as_whatwg_has_it(error: UnicodeError) -> tuple[str, int]:
    """Python's codecs lack the euro sign of GBK, and the control characters in the gaps of Windows' code pages."""
    if isinstance(error, UnicodeDecodeError):
        byte = error.object[error.start]
        if (error.encoding, byte) == ("gb18030", 0x80):
            return "€", error.start + 1
        if error.encoding == "charmap" and 0x80 <= byte < 0xA0:
            return chr(byte), error.start + 1
    raise error


codecs.register_error(_WHATWG, _byte_as_whatwg_has_it)


def _drift(prepared: PreparedRequest, received: HttpResponse, schema: Schema | None, body: Any, kind: str) -> list[str]:
    """How a 2xx response contradicts the spec.

    Errors are skipped, since few specs list them. The messages name fields but never values, which may be secret.
    """
    operation, status = prepared.operation, received.status
    if not 200 <= status < 300 or status == 206:
        return []
    if operation.responses and response_for(operation, status) is None:
        return [f"the status {status} is not in the spec"]
    if kind == "broken":
        return ["the body is not the JSON that it claims to be"]
    if kind != "json" or schema is None or len(received.content) > _MAX_CHECKED_BYTES:
        return []
    sample = _sample(body) if len(received.content) > _CHECKED_WHOLE_BYTES else body
    problems = prepared.indexed.checker.problems(schema, with_doubles(sample), side="response")
    problems = [one for one in problems if sample is body or one.keyword not in ("minItems", "contains")]
    places = (f"body{re.sub(r'/[0-9]+(?=/|$)', '/*', one.pointer)[:200]} breaks `{one.keyword}`" for one in problems)
    return list(dict.fromkeys(places))[:5]


def _sample(body: Any) -> Any:
    if isinstance(body, dict):
        return {name: item[:_SAMPLED_ENTRIES] if isinstance(item, list) else item for name, item in body.items()}
    return body[:_SAMPLED_ENTRIES] if isinstance(body, list) else body
