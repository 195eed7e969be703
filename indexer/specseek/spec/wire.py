"""Serialises parameter values by OpenAPI's `style` and `explode`."""

import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

import msgspec

from specseek.spec.model import Content, Encoding, Parameter
from specseek.spec.resolver import Schemas
from specseek.spec.schema import Schema

Escape = Callable[[str], str]

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
_COMMAS = re.compile(
    r"comma[- ](?:sep[ae]rat|delimit|join)|逗号"
    r"|(?:separat|delimit|join)\w*\s(?:\w+\s)?(?:by|with|using)\s(?:an?\s|the\s)?(?:comma|[`'\"],[`'\"])",
    re.IGNORECASE,
)
_NO_COMMAS = re.compile(
    r"\brepeat|(?:multiple|several) times|\b(?:not|never|no)\b[^.]{0,20}comma|不[^，。]{0,4}逗号", re.IGNORECASE
)
_RESOURCE_NAME = re.compile(r"(?<![\w/.:-])[A-Za-z]{2,40}/[{*\[<]")
_SEGMENTS_PATTERN = re.compile(r"\^?(?:\((?:\?:)?)*(?:[A-Za-z][\w|)-]*|\[\^/\]\+)\\?/(?!/)")
_JSON_LINES = re.compile(r"[/+](?:x-)?(?:ndjson|ldjson|jsonl|json-?lines|json-seq|stream\+json)$")
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


def bare_type(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def is_json(media_type: str) -> bool:
    return bare_type(media_type).endswith(("/json", "+json"))


def is_json_lines(media_type: str) -> bool:
    return bool(_JSON_LINES.search(bare_type(media_type)))


def json_lines(media_type: str, records: list[Any]) -> bytes:
    start = b"\x1e" if bare_type(media_type).endswith("json-seq") else b""
    return b"".join(start + msgspec.json.encode(record) + b"\n" for record in records)


def text_of(value: Any) -> str:
    """A string is unchanged, null becomes an empty string, and any other value becomes JSON."""
    if isinstance(value, str):
        return value
    return "" if value is None else msgspec.json.encode(value).decode()


def escaped(text: str) -> str:
    return quote(text, safe="")


def escaped_but(text: str, kept: str) -> str:
    """Percent-encodes the text, except for the `kept` characters and existing percent escapes."""
    return quote(_STRAY_PERCENT.sub("%25", text), safe=kept + "%")


def says_comma_separated(description: str) -> bool:
    return bool(_COMMAS.search(description[:2000])) and not _NO_COMMAS.search(description[:2000])


def spans_segments(parameter: Parameter) -> bool:
    """Whether the value may contain slashes, as `{proxy+}` or a name like `projects/{id}/topics/{topic}` does."""
    if parameter.is_wildcard or parameter.allow_reserved or parameter.name != parameter.name.strip("+*"):
        return True
    pattern = parameter.schema.pattern
    return bool(_SEGMENTS_PATTERN.match(pattern) or _RESOURCE_NAME.search(f"{parameter.description[:1000]} {pattern}"))


def path_text(parameter: Parameter, value: Any) -> str:
    """The text that replaces `{name}` in a path."""
    escape: Escape = (lambda text: escaped_but(text, "/:@!$&'()*+,=")) if parameter.allow_reserved else escaped
    value = _as_content(parameter, value)
    if parameter.style == "label":
        return "." + _joined(value, escape, "." if parameter.explode else ",", parameter.explode)
    if parameter.style == "matrix":
        return "".join(";" + pair.removesuffix("=") for pair in _pairs(parameter, value, escape))
    text = _joined(value, escape, _delimiter(parameter), parameter.explode)
    return text.replace("%2F", "/") if "%2F" in text and spans_segments(parameter) else text


def header_text(parameter: Parameter, value: Any) -> str:
    return _joined(_as_content(parameter, value), str, DELIMITERS.get(parameter.style, ","), parameter.explode)


def query_pairs(parameter: Parameter, value: Any) -> list[str]:
    """Percent-encoded `name=value` pairs. Null is left out, as RFC 6570 specifies."""
    if value is None:
        return []
    # Even where reserved characters are allowed, those that would start another parameter stay encoded.
    escape: Escape = (lambda text: escaped_but(text, ":/?@!$'()*,")) if parameter.allow_reserved else escaped
    return _pairs(parameter, _as_content(parameter, value), escape)


def cookie_pairs(parameter: Parameter, value: Any) -> list[str]:
    """The style `cookie` encodes only the characters that a cookie cannot contain."""
    if parameter.style != "cookie" or value is None:
        return query_pairs(parameter, value)
    return _pairs(parameter, _as_content(parameter, value), lambda text: quote(text, safe="!#$%&'()*+/:<=>?@[]^`{|}"))


def form_pairs(content: Content, fields: dict[str, Any]) -> list[str]:
    """The pairs of an `application/x-www-form-urlencoded` body. Null is an empty value, which unsets a field."""
    pairs = []
    for name, value in fields.items():
        encoding = content.encoding.get(name, Encoding())
        if parameter := styled_field(name, encoding):
            pairs += query_pairs(parameter, value) or [f"{escaped(name)}="]
        elif is_json(encoding.content_type) and not isinstance(value, str):
            pairs.append(f"{escaped(name)}={escaped(text_of(value))}")
        else:
            items = value if isinstance(value, list) else [value]
            pairs += [f"{escaped(name)}={escaped(text_of(item))}" for item in items]
    return pairs


def whole_query(parameter: Parameter, given: dict[str, Any], schemas: Schemas) -> Any:
    """The value of a `querystring` parameter. A call may give its fields directly, or under its name."""
    if given.keys() != {parameter.name}:
        return given
    value, field = given[parameter.name], schemas.properties(parameter.schema).get(parameter.name)
    return value if field is None or (isinstance(value, dict) and "object" not in schemas.types(field)) else given


def is_form(media_type: str) -> bool:
    return bare_type(media_type) in (FORM, "")


def whole_query_pairs(parameter: Parameter, value: Any) -> list[str]:
    if is_form(parameter.media_type) and isinstance(value, dict):
        return form_pairs(Content(FORM, parameter.schema, (), parameter.encoding), value)
    return [escaped(_as_content(parameter, value))] if value != {} else []


def styled_field(name: str, encoding: Encoding) -> Parameter | None:
    """If the spec gives a form field a style, returns a query parameter that is serialised in the same way."""
    if encoding.style is None and encoding.explode is None and not encoding.allow_reserved:
        return None
    style = encoding.style or "form"
    explode = style == "form" if encoding.explode is None else encoding.explode
    return Parameter(name, "query", Schema(), style, explode, allow_reserved=encoding.allow_reserved)


def _delimiter(parameter: Parameter) -> str:
    return quote(DELIMITERS.get(parameter.style, ","), safe=",")


def _as_content(parameter: Parameter, value: Any) -> Any:
    if is_json(parameter.media_type):
        return msgspec.json.encode(value).decode()
    return text_of(value) if parameter.media_type else value


def _pairs(parameter: Parameter, value: Any, escape: Escape) -> list[str]:
    name = escaped(parameter.name)
    if parameter.style == "deepObject":
        return list(_bracketed(name, value, escape))
    if parameter.explode and isinstance(value, dict):
        return [pair for key, item in value.items() for pair in _exploded(escaped(key), item, escape)]
    if parameter.explode:
        return _exploded(name, value, escape)
    if value in ([], {}):
        return []
    return [f"{name}={_joined(value, escape, _delimiter(parameter), False)}"]


def _exploded(name: str, value: Any, escape: Escape) -> list[str]:
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, dict | list) for item in items):
        # OpenAPI does not define nested values here. Servers that accept them expect brackets.
        return list(_bracketed(name, value, escape))
    return [f"{name}={escape(text_of(item))}" for item in items]


def _bracketed(name: str, value: Any, escape: Escape) -> Iterator[str]:
    if not isinstance(value, dict | list):
        yield f"{name}={escape(text_of(value))}"
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        inner = f"{name}%5B{escaped(str(key))}%5D"
        yield from _bracketed(inner, None if item in ([], {}) else item, escape)


def _joined(value: Any, escape: Escape, delimiter: str, explode: bool) -> str:
    if isinstance(value, dict):
        between = "=" if explode else delimiter
        return delimiter.join(f"{escape(key)}{between}{escape(text_of(item))}" for key, item in value.items())
    return delimiter.join(escape(text_of(item)) for item in (value if isinstance(value, list) else [value]))
