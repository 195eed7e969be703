"""Converts a script's path, query, headers and body to the parameters of a botocore operation."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from msgspec import UNSET

from specseek.access import Pinned, pinned_error
from specseek.errors import nearest
from specseek.gateway.files import is_bytes
from specseek.gateway.matching import MatchedRoute, query_fields
from specseek.gateway.messages import BYTES, RequestOptions
from specseek.gateway.validation import Problems, fields_of, parsed_or_kept
from specseek.spec import text_of

Shape = Any  # of botocore

_LOCATIONS = {"path": "uri", "query": "querystring", "header": "header", "body": None}
_BOTOCORE_HEADERS = ("accept", "content-type")  # botocore sets these headers
_NUMBER = re.compile(r"-?\d{1,30}(?:\.\d{1,30})?")


class AwsArguments:
    """A script uses the names that the spec shows. Each is either botocore's member name or the name on the wire."""

    def __init__(self, shape: Shape, route: MatchedRoute, pinned: Pinned, problems: Problems) -> None:
        self._shape, self._route, self._pinned, self._problems = shape, route, pinned, problems
        self._members: dict[str, Shape] = shape.members if shape else {}
        self._payload: str | None = shape.serialization.get("payload") if shape else None
        selectors = parse_qsl(route.endpoint.operation.path.partition("#")[2], keep_blank_values=True)
        self._selectors = {name.lower(): value for name, value in selectors}  # these identify the operation

    def read(self, options: RequestOptions, from_path: dict[str, str]) -> dict[str, Any]:
        parameters: dict[str, Any] = {}
        for place, name, value in self._given(options, from_path):
            self._pinned.guard(name, value)
            if not self._is_implied(place, name, value):
                self._add(parameters, place, name, value)
        self._pinned.guard_within(parameters)
        self._add_fixed(parameters)
        return parameters

    def _given(self, options: RequestOptions, from_path: dict[str, str]) -> Iterator[tuple[str, str, Any]]:
        if options.cookies:
            raise self._problems.error("it takes no cookies")
        places = {
            "path": from_path,
            "query": fields_of(self._route.inline_query) | self._route.spare_params | query_fields(options),
            "header": options.headers or {},
            "body": self._body_fields(options.body),
        }
        for place, values in places.items():
            yield from ((place, name, value) for name, value in values.items() if value is not None)

    def _body_fields(self, body: Any) -> dict[str, Any]:
        if body is UNSET or body is None:
            return {}
        if self._payload and self._members[self._payload].type_name in ("blob", "string"):
            is_wrapped = isinstance(body, dict) and all(_member_for(self._members, name, None) for name in body)
            return dict(body) if is_wrapped else {self._payload: body}
        if not isinstance(fields := parsed_or_kept(body) if isinstance(body, str) else body, dict):
            raise self._problems.error("give its body as an object, even if the spec says XML")
        return fields

    def _is_implied(self, place: str, name: str, value: Any) -> bool:
        """Whether the operation itself implies this parameter, as with `Action`, `Version` and S3's `tagging=true`."""
        key, member = name.lower(), _member_for(self._members, name, _LOCATIONS[place])
        if place == "query" and key == "version" and "action" in self._selectors:
            return not member or bool(value == self._route.endpoint.api.spec.info.version)
        if selector := self._selectors.get(key):
            if text_of(value) != selector and not member:
                raise self._problems.error(f"{name} is {selector} for this operation")
            return text_of(value) == selector
        if place == "query" and key in self._selectors:
            return not member or "location" not in self._members[member].serialization
        return place == "header" and (key == "content-length" or (key in _BOTOCORE_HEADERS and not member))

    def _add(self, parameters: dict[str, Any], place: str, name: str, value: Any) -> None:
        for holder, member in self._members.items() if place == "header" else ():
            prefix = member.serialization.get("name", holder).lower()
            if member.serialization.get("location") == "headers" and name.lower().startswith(prefix):
                parameters.setdefault(holder, {})[name[len(prefix) :]] = text_of(value)  # as S3's x-amz-meta-NAME
                return
        if (key := _member_for(self._members, name, _LOCATIONS[place])) is None:
            raise self._unknown(f"{place} field" if place == "body" else f"{place} parameter", name, self._members)
        # Rules and pins were checked against the path, so no other parameter may change it.
        if place != "path" and self._members[key].serialization.get("location") == "uri":
            if text_of(value) != self._route.values.get(self._members[key].serialization.get("name", key)):
                raise self._problems.error(f"{name} belongs in the path")
        elif place == "path" and not value:
            raise self._problems.error(f"the path parameter {name} is empty")
        else:
            typed = (
                self._as_payload(value, key) if key == self._payload else self._typed(self._members[key], value, name)
            )
            if parameters.setdefault(key, typed) != typed:
                raise self._problems.error(f"{key} is given twice, with different values")

    def _add_fixed(self, parameters: dict[str, Any]) -> None:
        """Adds the pins and the config's headers, where the operation has a member for them."""
        headers = {name.lower(): value for name, value in self._route.endpoint.api.settings.headers.items()}
        for key, member in self._members.items():
            wire_name = member.serialization.get("name", key)
            values = [self._pinned.get(key), self._pinned.get(wire_name), headers.get(wire_name.lower())]
            for fixed in (self._typed(member, value, key) for value in values if value is not None):
                if parameters.setdefault(key, fixed) != fixed:
                    raise pinned_error(key, fixed)

    def _as_payload(self, value: Any, key: str) -> Any:
        """A string for a whole body, such as an S3 object, is sent as it is. It is not decoded from base64."""
        if (shape := self._members[key]).type_name not in ("blob", "string") or is_bytes(value):
            return self._typed(shape, value, key)
        return text_of(value).encode() if shape.type_name == "blob" else text_of(value)

    def _typed(self, shape: Shape, value: Any, name: str) -> Any:
        """Converts a value to the shape's type where possible.

        botocore reports any value that still has the wrong type.
        """
        kind = shape.type_name
        if kind == "structure" and shape.is_document_type:
            return msgspec.json.decode(msgspec.json.encode(value))
        if kind == "structure" and isinstance(value, dict):
            return dict(self._typed_members(shape.members, value, name))
        if kind == "list":
            return [self._typed(shape.member, item, name) for item in (value if isinstance(value, list) else [value])]
        if kind == "map" and isinstance(value, dict):
            return {key: self._typed(shape.value, item, key) for key, item in value.items() if item is not None}
        if kind == "blob" and (isinstance(value, str) or is_bytes(value)):
            with suppress(ValueError):
                return base64.b64decode(value if isinstance(value, str) else value[BYTES], validate=True)
            raise self._problems.error(f"{name} holds bytes: give a Uint8Array, or base64")
        return _scalar(kind, value)

    def _typed_members(self, members: dict[str, Shape], fields: dict[str, Any], parent: str) -> Iterator[Any]:
        for name, value in fields.items():
            if (key := _member_for(members, name, "body")) is None:
                raise self._unknown(f"field of {parent} named", name, members)
            if value is not None:
                yield key, self._typed(members[key], value, name)

    def _unknown(self, kind: str, name: str, known: dict[str, Shape]) -> Exception:
        guess = "".join(f" (nearest: {found})" for found in nearest(name, known, 1))
        return self._problems.error(f"there is no {kind} {name[:100]!r}{guess}")


def _member_for(members: dict[str, Shape], name: str, location: str | None) -> str | None:
    """Finds botocore's member for a name.

    The specs use wire names for parameters, and member names for body fields. SQS used singular names on the wire.
    """
    if name in members and (location == "body" or members[name].serialization.get("location") == location):
        return name
    lower = name.lower()

    def mismatch(key: str) -> tuple[bool, bool, bool] | None:
        about = members[key].serialization
        on_wire = {about.get("name", key).lower(), about.get("queryName", "").lower()}
        if lower not in on_wire and key.lower() not in (lower, f"{lower}s"):
            return None
        return about.get("location") not in (location, None), key != name and lower not in on_wire, key != name

    return min((key for key in members if mismatch(key)), key=lambda key: mismatch(key) or (), default=None)


def _scalar(kind: str, value: Any) -> Any:
    """Converts a scalar to its member's type, since paths, queries and headers contain only text."""
    if isinstance(value, msgspec.Raw):
        value = bytes(value).decode() if kind == "string" else float(bytes(value))
    if kind == "string" and isinstance(value, int | float):
        return text_of(value)
    if kind in ("integer", "long", "float", "double") and isinstance(value, str) and _NUMBER.fullmatch(value):
        return float(value) if "." in value else int(value)
    return {"true": True, "false": False}.get(value, value) if kind == "boolean" and isinstance(value, str) else value
