"""Parses JSON or YAML bytes. The result can always be serialised as JSON."""

import json
import re
from typing import Any

import orjson

from specseek.errors import InputError
from specseek.settings import decode_text
from specseek.spec.limits import MAX_DEPTH, too_deep
from specseek.spec.syntax import Parsed, number, put_repeated_key, syntax_error

_ORJSON_DEPTH = 254
_MARKUP = re.compile(r"\s*<(?:[!?]|[A-Za-z])")
_JSON_START = re.compile(r"\s*[{\[]")
_JSON_COMMENT = re.compile(r"\s*/[/*]")


def parse(content: bytes, name: str) -> Parsed:
    text = decode(content, name)
    if _MARKUP.match(text):
        action = "Give the raw JSON or YAML file, not a page that shows it. A login page needs an auth header."
        raise InputError("not_a_spec", f"{name} is an HTML or XML page, not an OpenAPI spec.", action)
    if _JSON_START.match(text) or _JSON_COMMENT.match(text):
        try:
            return _parse_json(text, name)
        except json.JSONDecodeError as error:
            if not name.lower().endswith((".yaml", ".yml")):
                raise syntax_error(name, text, "JSON", error.msg, error.lineno, error.colno) from None

    from specseek.spec.yaml_parsing import parse_yaml  # PyYAML is slow to import

    parsed = parse_yaml(text, name)
    dump_within_depth(parsed.data, name)
    return parsed


def decode(content: bytes, name: str) -> str:
    try:
        return decode_text(content)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        reason = f"{name} is not UTF-8 text (line {line})."
        raise InputError("spec_unreadable", reason, "Save it as UTF-8; unpack it first if it is an archive.") from None


def _parse_json(text: str, name: str) -> Parsed:
    try:
        data = orjson.loads(text)
    except orjson.JSONDecodeError:
        return _parse_loose_json(text, name)
    # orjson silently drops a duplicate key. In that case the output has fewer colons than the input.
    if dump_within_depth(data, name).count(b":") < text.count(":"):
        return _parse_loose_json(text, name)
    return Parsed(data, [])


def _parse_loose_json(text: str, name: str) -> Parsed:
    """A slower parser for what generators write beyond strict JSON: NaN, raw tabs, lone surrogates, repeated keys."""
    repeated = []

    def mapping_of(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in pairs:
            if key in mapping:
                repeated.append((mapping, key))
                put_repeated_key(mapping, key, value)
            else:
                mapping[key] = value
        return mapping

    # Replace lone surrogates. The first group matches escaped backslashes and valid pairs, which are kept.
    escapes = r"(\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w)|\\u[dD][89a-fA-F]\w\w|[\ud800-\udfff]"
    text = re.sub(escapes, lambda match: match[1] or r"\ufffd", text)
    try:
        data = json.loads(
            text,
            strict=False,
            object_pairs_hook=mapping_of,
            parse_int=number,
            parse_float=number,
            parse_constant=number,
        )
    except RecursionError:
        raise too_deep(name) from None
    dump_within_depth(data, name)
    return Parsed(data, repeated)


def dump_within_depth(data: Any, name: str) -> bytes:
    """Serialises `data`, or raises if it is too deep. orjson checks the depth ten times faster than Python can."""
    for _ in range(_ORJSON_DEPTH - MAX_DEPTH):
        data = [data]
    try:
        return orjson.dumps(data)
    except orjson.JSONEncodeError:
        raise too_deep(name) from None
