"""Parses YAML as OpenAPI requires: the 1.2 core schema, with string keys. Merge keys are supported.

It builds the data from libyaml's events. That is faster than PyYAML's constructor, allows an anchor to be defined
twice, and checks the limits on depth and aliases before the data grows.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from specseek.errors import LimitError
from specseek.spec.limits import MAX_ALIAS_BYTES, MAX_DEPTH, too_deep
from specseek.spec.raw import table
from specseek.spec.syntax import Parsed, number, put_repeated_key, syntax_error

_WORDS = {
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("null", "Null", "NULL", "~", "", ".inf", "-.inf", ".nan")),
}
# 012 stays a string, because a leading zero means a code, such as a postcode.
_NUMERAL = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
# Valid YAML that libyaml refuses and PyYAML's own parser reads.
_LIBYAML_GAPS = ("invalid Unicode character escape", "tab character where an indentation space is expected")
_NODE_BYTES = 16


def parse_yaml(text: str, name: str) -> Parsed:
    try:
        try:
            return _Builder(yaml_events(text), name).document()
        except yaml.MarkedYAMLError as error:
            if not any(gap in str(error.problem) for gap in _LIBYAML_GAPS):
                raise
            return _Builder(_python_events(text), name).document()
    except yaml.MarkedYAMLError as error:
        if "maximum nesting depth" in str(error.problem):
            raise too_deep(name) from None
        line, column = (error.problem_mark.line, error.problem_mark.column) if error.problem_mark else (0, 0)
        problem = ", ".join(filter(None, (error.context, error.problem)))
        raise syntax_error(name, text, "YAML", problem, line + 1, column + 1) from None


def yaml_events(text: str) -> Iterator[Any]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)(_UNPRINTABLE.sub("\ufffd", text))
    return iter(loader.get_event, None)


def _python_events(text: str) -> Iterator[Any]:
    for event in yaml.parse(_UNPRINTABLE.sub("\ufffd", text), yaml.SafeLoader):
        if isinstance(event, yaml.ScalarEvent):
            event.value = event.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        yield event


def _yaml_error(problem: str, event: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


class _Builder:
    def __init__(self, events: Iterator[Any], name: str) -> None:
        self._events = events
        self._name = name
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0  # the approximate size in bytes, with aliases expanded
        self._aliased = 0
        self._repeated: list[tuple[dict[str, Any], str]] = []
        # By id() of each float under a key `version`: the float, which keeps the id valid, and its text.
        self._versions: dict[int, tuple[float, str]] = {}

    def document(self) -> Parsed:
        data = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                found = self._node(event, 1)
                if found is not None and data is not None:
                    raise _yaml_error("a spec is one document, but a second one starts here", event)
                data = data if found is None else found
        version = table(table(data).get("info")).get("version")
        return Parsed(data, self._repeated, self._versions.get(id(version), (None, ""))[1])

    def _node(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self._alias(event)
        start = self._size
        self._size += _NODE_BYTES
        if kind is yaml.ScalarEvent:
            value = event.value
            self._size += len(value)
            if event.implicit[0] or event.tag in _TYPED_TAGS:
                if value in _WORDS:
                    value = _WORDS[value]
                elif _NUMERAL.fullmatch(value) and (numeral := number(value)) is not None:
                    value = numeral
        elif depth > MAX_DEPTH:
            raise too_deep(self._name)
        else:
            value = self._mapping(depth) if kind is yaml.MappingStartEvent else self._sequence(depth)
        if event.anchor is not None:
            self._anchors[event.anchor] = (value, self._size - start)
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _yaml_error(f"the alias *{event.anchor} has no complete anchor before it; a cycle needs $ref", event)
        value, size = self._anchors[event.anchor]
        self._size += size
        self._aliased += size
        if self._aliased > MAX_ALIAS_BYTES:
            where = f"{self._name}, line {event.start_mark.line + 1}"
            reason = f"{where}: YAML aliases expand past the limit of {MAX_ALIAS_BYTES // 2**20} MB."
            raise LimitError("spec_too_large", reason, "Use $ref in place of nested aliases.")
        return value

    def _sequence(self, depth: int) -> list[Any]:
        items = []
        while type(event := next(self._events)) is not yaml.SequenceEndEvent:
            items.append(self._node(event, depth + 1))
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        bases: list[Any] = []
        while type(key_event := next(self._events)) is not yaml.MappingEndEvent:
            key = self._key(key_event, depth)
            event = next(self._events)
            value = self._node(event, depth + 1)
            if key == "<<" and isinstance(value, dict | list):
                bases += value if isinstance(value, list) else [value]
            elif key in mapping:
                self._repeated.append((mapping, key))
                put_repeated_key(mapping, key, value)
            else:
                mapping[key] = value
            if key == "version" and type(value) is float and type(event) is yaml.ScalarEvent:
                self._versions[id(value)] = value, event.value
        for base in bases:
            if isinstance(base, dict):
                mapping.update({key: value for key, value in base.items() if key not in mapping})
        return mapping

    def _key(self, event: Any, depth: int) -> str:
        if type(event) is yaml.ScalarEvent and event.anchor is None:
            self._size += len(event.value)
            return str(event.value)
        key = self._node(event, depth + 1)
        if isinstance(key, dict | list):
            raise _yaml_error("a key must be text; put quotes around a {{placeholder}}", event)
        return str(key)
