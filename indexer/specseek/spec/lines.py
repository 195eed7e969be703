"""Finds the line on which each part of a file starts. The parsers do not keep lines, since they are rarely needed."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from specseek.spec.parsing import decode
from specseek.spec.pointers import Keys

_SEPARATORS = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder(strict=False, parse_int=float)


def lines_of(content: bytes, wanted: set[Keys]) -> dict[Keys, int]:
    """A part with no line of its own, such as one from a YAML merge key, gets the line of its parent."""
    text = decode(content, "")
    prefixes = {keys[:length] for keys in wanted for length in range(len(keys) + 1)}
    lines: dict[Keys, int] = {(): 1}
    if "\n" in text.rstrip() or "\r" in text.rstrip():
        try:
            lines.update(_json_lines(text, prefixes))
        except (ValueError, IndexError):
            lines.update(_yaml_lines(text, prefixes))
    return {keys: next(lines[keys[:end]] for end in range(len(keys), -1, -1) if keys[:end] in lines) for keys in wanted}


def _json_lines(text: str, wanted: set[Keys]) -> dict[Keys, int]:
    starts: list[tuple[Keys, int]] = []

    def after_separators(position: int) -> int:
        gap = _SEPARATORS.match(text, position)
        return gap.end() if gap else position

    def skip(keys: Keys, position: int) -> int:
        """The end of the value at `position`. The C decoder skips each value that contains no wanted key."""
        if keys not in wanted or text[position] not in "{[":
            return _DECODER.raw_decode(text, position)[1]
        is_mapping, index = text[position] == "{", 0
        position = after_separators(position + 1)
        while text[position] not in "}]":
            key, end = _DECODER.raw_decode(text, position) if is_mapping else (index, position)
            if not isinstance(key, str | int):
                raise ValueError(key)
            if (*keys, key) in wanted:
                starts.append(((*keys, key), position))
            position, index = after_separators(skip((*keys, key), after_separators(end))), index + 1
        return position + 1

    if text[after_separators(0)] not in "{[":
        raise ValueError("not JSON")
    skip((), after_separators(0))
    lines, line, counted = {}, 1, 0
    for keys, position in starts:
        line += text.count("\n", counted, position)
        lines[keys], counted = line, position
    return lines


def _yaml_lines(text: str, wanted: set[Keys]) -> Iterator[tuple[Keys, int]]:
    import yaml

    from specseek.spec.yaml_parsing import yaml_events

    events = yaml_events(text)

    def walk(keys: Keys, event: yaml.Event) -> Iterator[tuple[Keys, int]]:
        if not isinstance(event, yaml.CollectionStartEvent):
            return
        for index, first in enumerate(events):
            if isinstance(first, yaml.CollectionEndEvent):
                return
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            inner = (*keys, getattr(first, "value", "") if is_mapping else index)
            if inner in wanted:
                yield inner, first.start_mark.line + 1
            yield from walk(inner, next(events) if is_mapping else first)

    # If libyaml cannot read the whole file, keep the lines that it found before the error.
    with suppress(yaml.YAMLError):
        for event in events:
            yield from walk((), event)
