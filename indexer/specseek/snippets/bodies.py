"""Infers the content of a body whose schema has no fields, from the spec's samples, description and media type."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple

from specseek.snippets.shapes import implied_type
from specseek.snippets.strings import FILE_CONTENT, string_for
from specseek.snippets.text import first_sentence, words_of
from specseek.spec import Body, Content, Operation, Schema, is_json, text_of

_MAX_READ = 5000
_MAX_NAME_WORDS = 4
_CURL_DATA = re.compile(
    r"""(?<!\S)(?:-d|--data(?:-raw|-binary)?|--json)[ =](?:'([^'@][^']*)'|"((?:[^"\\@]|\\.)(?:[^"\\]|\\.)*)")"""
)
_JSON_START = r'(?=\{\s*"|\[\s*["{\d])'
_ANY_JSON = re.compile(_JSON_START)
_REQUEST_JSON = re.compile(
    rf"\b(?:request|request body|payload|example body)\W{{1,12}}?(?:json\s*)?{_JSON_START}", re.IGNORECASE
)
_TEXT_TYPE = re.compile(r"text|json|xml|yaml|csv|graphql|sql|jwt|form|\*/\*")
_OPENING = frozenset("a an the actual array body containing json list of optional raw request set string valid".split())  # noqa: SIM905
_JOINING = frozenset("and as at by for from if in is must of on or that to when which with".split())  # noqa: SIM905


class Sketch(NamedTuple):
    name: str  # for a placeholder
    hints: list[Any]


def sketch_of(operation: Operation, body: Body, schema: Schema) -> Sketch:
    """`schema` is that of the preferred content, resolved."""
    content = body.contents[0]
    media_type = content.media_type.partition(";")[0].strip().lower()
    description = body.description or schema.description
    kind = next(iter(schema.types), None) or implied_type(schema)
    takes_text = kind == "string" or (kind == "any" and not is_json(media_type) and "form" not in media_type)
    samples = [*(example for each in body.contents for example in each.examples), *schema.examples]
    samples = samples or list(_written_samples(operation, content, description))
    if takes_text and "*" not in media_type:
        samples = [_as_text(sample, media_type) for sample in samples]
    words = words_of(first_sentence(description, 100) or schema.title[:60])
    name = "" if ":" in description[:40] else _noun_phrase(words)  # text before a colon is only a label
    if takes_text and not _TEXT_TYPE.search(media_type):
        samples.append(FILE_CONTENT)
    elif kind == "any" and media_type.startswith("multipart/"):
        samples.append({"file": FILE_CONTENT})
    elif kind == "any" and not takes_text:
        item = {} if not name or {"objects", "maps"} & set(words) else string_for(schema, name)
        samples.append([item] if {"array", "list"} & set(words[:3]) else {})
    return Sketch(name or _fallback_name(operation, media_type), samples)


def _written_samples(operation: Operation, content: Content, description: str) -> Iterator[Any]:
    """Yields the bodies in curl commands, and JSON that a description gives as the request."""
    prose = operation.description[:_MAX_READ]
    for source in (
        *(sample.source[:_MAX_READ] for sample in operation.code_samples[:20]),
        description[:_MAX_READ],
        prose,
    ):
        if "curl" in source and (found := _CURL_DATA.search(source)):
            data = found[1] or found[2].replace('\\"', '"')
            yield from (
                _json_at(data.lstrip(), 0) if is_json(content.media_type) or "*" in content.media_type else [data]
            )
    for pattern, text in ((_ANY_JSON, description[:_MAX_READ]), (_REQUEST_JSON, prose)):
        if is_json(content.media_type) and (found := pattern.search(text)):
            yield from _json_at(text, found.end())


def _json_at(text: str, start: int) -> list[Any]:
    with suppress(ValueError, RecursionError):
        return [json.JSONDecoder().raw_decode(text, start)[0]]
    return []


def _as_text(sample: Any, media_type: str) -> Any:
    """Converts a sample to text. Specs often give a text body's example as a wrapper object or as parsed YAML."""
    values = list(sample.values()) if isinstance(sample, dict) else []
    is_wrapped = len(values) == 1 and isinstance(values[0], str) and media_type.startswith("text/")
    return values[0] if is_wrapped else text_of(sample)


def _noun_phrase(words: list[str]) -> str:
    """Extracts the noun phrase: "account id" from "The account ID of the user"."""
    start = sum(1 for _ in takewhile(_OPENING.__contains__, words))
    phrase = list(takewhile(lambda word: word not in _JOINING, [word for word in words[start:] if word != "s"]))
    return " ".join(phrase) if len(phrase) <= _MAX_NAME_WORDS and "".join(phrase).isascii() else ""


def _fallback_name(operation: Operation, media_type: str) -> str:
    """A placeholder's name: the last path segment for a JSON PUT, "value" for other JSON, else the media type."""
    if is_json(media_type):
        place = operation.template.rstrip("/").rpartition("/")[2]
        return place if operation.method == "PUT" and place.isascii() and place[:1].isalpha() else "value"
    subtype = re.split("[/+]", media_type)[-1].removeprefix("x-")
    return "text" if subtype in ("plain", "text") else "content" if "*" in subtype else f"{subtype} text"
