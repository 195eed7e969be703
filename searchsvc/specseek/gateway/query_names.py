"""Query parameters with nested names, such as `page[size]` and `items[0].name`.

For a map or a list, a spec can declare only a sample name, such as `labels[string]`. It stands for every key or index.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from specseek.spec import Parameter

_STEP = re.compile(r"\[([^\[\]]*)\]|\.?([^.\[\]]+)")
_ANY_KEY = re.compile(r"string|u?int(?:32|64)?|integer|bool|key|KEY|\*|\{.*\}|<.*>|additionalProp\d?|\.\.\.")
_INDEX = re.compile(r"[01]|[inN]|index")


class _NamePart(NamedTuple):
    key: str
    is_bracketed: bool
    kind: str = "literal"  # or "key" or "index" in a sample name

    def accepts(self, key: str) -> bool:
        return key == self.key if self.kind == "literal" else self.kind == "key" or key.isdecimal()

    def serialised(self, key: str) -> str:
        return f"[{key}]" if self.is_bracketed else f".{key}"


class _NestedName(NamedTuple):
    parts: tuple[_NamePart, ...]
    parameter: Parameter

    def starts_with(self, keys: tuple[str, ...]) -> bool:
        return len(keys) <= len(self.parts) and all(map(_NamePart.accepts, self.parts, keys))

    def serialised(self, keys: tuple[str, ...]) -> str:
        return keys[0] + "".join(map(_NamePart.serialised, self.parts[1:], keys[1:]))


class QueryNames:
    def __init__(self, declared: Mapping[str, Parameter]) -> None:
        self._declared = declared
        names = (_NestedName(_parts_of(_sample_name(parameter)), parameter) for parameter in declared.values())
        self._names = [name for name in names if len(name.parts) > 1 and name.parts[-1].key]
        self._names = [self._without_false_samples(name) for name in self._names]

    def sample_for(self, name: str) -> Parameter | None:
        """The declared sample parameter that covers a name which the spec lacks."""
        if name in self._declared or not self._names:
            return None
        keys = tuple(part.key for part in _parts_of(name))
        fitting = (one for one in self._names if len(one.parts) == len(keys) and one.starts_with(keys))
        return next((one.parameter for one in fitting if one.serialised(keys) == name), None)

    def flattened(self, query: dict[str, Any]) -> dict[str, Any]:
        """`ids` may stand for the spec's `ids[]`, and `page: {size}` for its `page[size]`. Null is left out."""
        flat: dict[str, Any] = {}
        for name, value in ((name, value) for name, value in query.items() if value is not None):
            own = self._declared.get(name)
            is_nested = any(one.starts_with((name,)) and own in (None, one.parameter) for one in self._names)
            if is_nested and isinstance(value, dict | list):
                flat.update(self._leaves((name,), value))
            else:
                flat[f"{name}[]" if not own and f"{name}[]" in self._declared else name] = value
        return flat

    def _leaves(self, keys: tuple[str, ...], value: Any) -> Iterator[tuple[str, Any]]:
        started = [one for one in self._names if one.starts_with(keys)]
        if whole := next((one for one in started if len(one.parts) == len(keys)), None):
            yield whole.serialised(keys), value
        elif started and isinstance(value, dict | list):
            first = int(started[0].parts[len(keys)].key == "1")
            for key, item in value.items() if isinstance(value, dict) else enumerate(value, first):
                yield from self._leaves((*keys, str(key)), item)
        else:
            yield keys[0] + "".join(f"[{key}]" for key in keys[1:]), value

    def _without_false_samples(self, name: _NestedName) -> _NestedName:
        """If the spec also has `filter[name]`, then `filter[key]` is an ordinary field and not a sample."""
        parts = list(name.parts)
        for at, part in enumerate(parts):
            siblings = (one.parts[at] for one in self._names if one.parts[:at] == name.parts[:at] and one.parts[at:])
            if part.kind != "literal" and part.key.isalpha() and any(one.kind == "literal" for one in siblings):
                parts[at] = part._replace(kind="literal")
        return name._replace(parts=tuple(parts))


def _sample_name(parameter: Parameter) -> str:
    """A gRPC gateway declares a map as a string. Only its description says that it is sent as `labels[key]=value`."""
    name, description = parameter.name, parameter.description[:1000]
    is_map = "]" in description and re.search(rf"\b(?:map_name|{re.escape(name)})\[\w+\]\s*=", description)
    return f"{name}[string]" if is_map and parameter.schema.types == ("string",) else name


def _parts_of(name: str) -> tuple[_NamePart, ...]:
    parts = []
    for found in _STEP.finditer(name):
        key, is_bracketed = found[1] or found[2] or "", found[2] is None
        if not found.start():
            kind = "literal"
        elif _INDEX.fullmatch(key) or (not key and name.startswith(".", found.end())):
            kind = "index"
        else:
            # After a dot, a plain word is far more often a field.
            kind = "key" if _ANY_KEY.fullmatch(key) and (is_bracketed or not key.isalpha()) else "literal"
        parts.append(_NamePart(key, is_bracketed, kind))
    return tuple(parts)
