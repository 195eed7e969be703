"""Files and bytes among a script's values: `{filename, content, type}`, and `{"$bytes": "<base64>"}`."""

import base64
import hashlib
import mimetypes
from collections.abc import Callable, Iterator
from typing import Any

from specseek.gateway.messages import BYTES
from specseek.gateway.validation import Problems
from specseek.spec import text_of

OCTETS = "application/octet-stream"
_FILE_KEYS = {"filename", "content", "type"}


def is_bytes(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get(BYTES), str)


def is_file_value(value: Any) -> bool:
    return is_bytes(value) or (isinstance(value, dict) and "content" in value and value.keys() <= _FILE_KEYS)


def is_named_file(value: Any) -> bool:
    return is_file_value(value) and "filename" in value


def data_of(value: Any, problems: Problems) -> bytes:
    if is_bytes(value):
        try:
            return base64.b64decode(value[BYTES], validate=True)
        except ValueError:
            raise problems.error(f"{BYTES} holds something other than base64") from None
    return data_of(value["content"], problems) if is_file_value(value) else text_of(value).encode()


def type_of(file: dict[str, Any]) -> str:
    return text_of(file.get("type")) or mimetypes.guess_type(text_of(file.get("filename")))[0] or ""


def field_items(fields: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yields (name, value) pairs, with one pair for each item of a list."""
    for name, value in fields.items():
        yield from ((name, item) for item in (value if isinstance(value, list) else [value]))


def replacing_files(value: Any, replace: Callable[[dict[str, Any]], Any]) -> Any:
    if is_file_value(value) and (replaced := replace(value)) is not value:
        return replaced
    if isinstance(value, dict):
        return {name: replacing_files(item, replace) for name, item in value.items()}
    return [replacing_files(item, replace) for item in value] if isinstance(value, list) else value


def with_base64(value: Any) -> Any:
    """Replaces bytes with base64, for JSON, XML and forms."""
    return replacing_files(value, lambda file: file.get(BYTES, file))


def described(value: Any) -> Any:
    """Replaces binary data with its size and hash, for a person to read."""

    def summary(file: dict[str, Any]) -> Any:
        try:
            data = base64.b64decode(file[BYTES], validate=True)
        except (KeyError, TypeError, ValueError):
            return file
        return file | {BYTES: f"{len(data)} bytes, SHA-256 {hashlib.sha256(data).hexdigest()}"}

    return replacing_files(value, summary)
