"""Previews a write: its diff, its likely response, and whether its resource has changed since."""

import difflib
import hashlib
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import msgspec

from specseek.gateway import ApiResponse, PreparedRequest
from specseek.snippets import Values
from specseek.spec import Schema, exact_number

_MAX_LINES = 2000  # difflib is quadratic, and nobody reads more


def diff(method: str, url: str, current: Any, body: Any) -> str:
    """A unified diff from the current resource to what the request asks for.

    Empty if the result cannot be predicted.
    """
    if method == "DELETE":
        after = []
    elif method == "PUT" and body is not None:
        after = _lines(body)
    elif isinstance(current, dict) and isinstance(body, dict):
        after = _lines(_merged(current, body))
    else:
        return ""
    before = [] if current is None else _lines(current)
    names = f"{url} (now)", f"{url} (after {method})"
    if before == after:
        return "\n".join((f"--- {names[0]}", f"+++ {names[1]}", "(no visible change)"))
    same = next((at for at, (old, new) in enumerate(zip(before, after, strict=False)) if old != new), 0)
    skip = max(same - 3, 0) if max(len(before), len(after)) > _MAX_LINES else 0
    window = slice(skip, skip + _MAX_LINES)
    lines = list(difflib.unified_diff(before[window], after[window], *names, lineterm=""))
    if before[window.stop :] != after[window.stop :]:
        lines.append("(too long to compare in full: read the request's body)")
    return "\n".join(lines)


def _lines(value: Any) -> list[str]:
    if isinstance(value, str):
        return value.splitlines()
    # 1.0 comes back from a script as 1, which is no change.
    text = msgspec.json.encode(_WHOLE_AS_INTEGERS.decode(msgspec.json.encode(value)), order="sorted")
    return msgspec.json.format(text).decode().split("\n")


def _whole_as_integer(text: str) -> Any:
    number = exact_number(text)
    return int(Decimal(text)) if isinstance(number, float) and number.is_integer() and abs(number) < 1e21 else number


_WHOLE_AS_INTEGERS = msgspec.json.Decoder(float_hook=_whole_as_integer)


def _merged(current: Any, change: Any) -> Any:
    if isinstance(current, dict) and isinstance(change, dict):
        return current | {name: _merged(current.get(name), value) for name, value in change.items()}
    return change


def placeholder_response(write: PreparedRequest, current: Any) -> ApiResponse:
    """A placeholder response in the spec's format, so that a dry run can continue past a write whose result it uses."""
    success, schemas, sent = write.operation.success, write.indexed.schemas, write.options.body
    status = int(success.status) if success and success.status.isdecimal() else 200
    schema = schemas.resolve(success.contents[0].schema if success and success.contents else Schema())
    if status == 204 or "array" in schema.types:
        return ApiResponse(status, {}, None if status == 204 else [])
    known = current if isinstance(current, dict) else {}
    parts = (schema.properties or {}).items()
    body = {name: known[name] if name in known else Values(schemas).of(part, name) for name, part in parts}
    return ApiResponse(status, {}, (body or known) | (sent if isinstance(sent, dict) else {}))


def field_digests(response: ApiResponse) -> dict[str, str]:
    """A digest of each field of a resource, by its path. A missing resource counts too, since it may appear."""
    return dict(_digests(response.body if response.ok else response.status, ""))


def _digests(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value:
        for name, part in value.items():
            yield from _digests(part, f"{path}/{name}")
    else:
        yield path, hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:24]


def differing(one: dict[str, str], other: dict[str, str]) -> set[str]:
    return {path for path in one.keys() | other.keys() if one.get(path) != other.get(path)}


def touched_by(body: Any, paths: set[str]) -> set[str]:
    """The `paths` that a request with this body sets. The empty path, for the whole resource, is always included."""
    names = body if isinstance(body, dict) else ()
    return {path for path in paths if not path or path.split("/")[1] in names}
