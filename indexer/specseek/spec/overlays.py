"""Reads OpenAPI Overlay documents, versions 1.0 to 1.2, and applies their actions to a spec's parsed data."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson
from jsonpath import JSONPathEnvironment, JSONPathError, JSONPathMatch, Lexer

from specseek.errors import InputError, LimitError, NotFoundError, nearest
from specseek.spec.documents import OVERLAY_INVALID, join_location
from specseek.spec.fetching import Fetcher
from specseek.spec.limits import MAX_DEPTH, MAX_OVERLAY_BYTES, too_deep
from specseek.spec.lines import lines_of
from specseek.spec.model import Flaw, SourceFile
from specseek.spec.parsing import dump_within_depth, parse
from specseek.spec.pointers import Keys, containers, descend, keys_of, pointer_to
from specseek.spec.raw import Raw, table, text
from specseek.spec.urls import shown_location

_ACTION_KEYS = ("target", "description", "update", "copy", "remove")
_SEE_DOCS = "docs/overlays.md shows how an overlay is written."


class _Lexer(Lexer):
    # The library's own pattern stops at the second Chinese character. Hyphens are beyond the RFC, but the standard's
    # own examples have names such as `@.x-internal`.
    strict_key_pattern = r"[A-Za-z_\x80-\U0010ffff][A-Za-z0-9_\x80-\U0010ffff-]*"


class _Environment(JSONPathEnvironment):
    lexer_class = _Lexer
    max_recursion_depth = MAX_DEPTH + 1


_JSONPATH = _Environment(strict=True)


class _ActionError(Exception):
    """Its arguments are the cause and the remedy. `Overlay` adds the file and line."""


class _Action(NamedTuple):
    position: int
    fields: Raw


class Overlay:
    def __init__(self, location: str, fetcher: Fetcher) -> None:
        self._name = shown_location(location)
        try:
            fetched = fetcher.get(location)
        except NotFoundError:
            reason = f"The overlay {self._name} does not exist."
            raise InputError(OVERLAY_INVALID, reason, "A relative path starts at the config's folder.") from None
        self.file: SourceFile = fetched.file
        self._content, self._bytes_left = fetched.content, MAX_OVERLAY_BYTES
        parsed = parse(fetched.content, self._name)
        self._root = table(parsed.data)
        try:
            self.extends = join_location(fetched.base, extends) if (extends := text(self._root.get("extends"))) else ""
        except ValueError:
            raise self._error(("extends",), "`extends` is not a path or URL.") from None
        version = re.fullmatch(r"1\.([012])(\.\d+)?", text(self._root.get("overlay")))
        if not version:
            raise self._error((), "It does not declare `overlay: 1.0.0`, `1.1.0` or `1.2.0` at its top level.")
        self._is_first_version = version[1] == "0"
        for mapping, key in parsed.repeated:
            keys = next((keys for node, keys in containers(parsed.data) if node is mapping), ())
            raise self._error((*keys, key), f"The key {key!r} is written twice.", "Start each action with a dash.")
        if type(actions := self._root.get("actions")) is not list:
            raise self._error((), "It has no list of `actions`.")
        self._actions = [self._action(position, action) for position, action in enumerate(actions)]

    def apply(self, data: Any) -> list[Flaw]:
        """Changes `data` in place. Returns a flaw for each action that changed nothing."""
        _separate_aliases(data)
        idle: dict[Keys, str] = {}
        for position, fields in self._actions:
            try:
                if cause := self._run(fields, data):
                    idle["actions", position] = f"This action changes nothing, since {cause}."
            except _ActionError as error:
                raise self._error(("actions", position), *error.args) from None
            except (RecursionError, orjson.JSONEncodeError):
                raise too_deep(f"The result of {self._name}") from None
        dump_within_depth(data, f"The result of {self._name}")
        return self._flaws(idle)

    def _action(self, position: int, written: Any) -> _Action:
        keys: Keys = ("actions", position)
        fields = dict(table(written))
        if "$ref" in fields:
            ref = text(fields.pop("$ref"))
            try:
                fields = table(descend(self._root, [*keys_of(ref), "fields"])) | fields
            except LookupError:
                raise self._error(keys, f"{ref!r} names no reusable action with `fields`.") from None
        for key in (key for key in fields if key not in _ACTION_KEYS and not key.startswith("x-")):
            suggestion = "".join(f"Did you mean `{name}`?" for name in nearest(key, _ACTION_KEYS, 1))
            raise self._error((*keys, key), f"An action has no key {key!r}.", suggestion or _SEE_DOCS)
        if type(fields.get("target")) is not str or type(fields.get("copy", "")) is not str:
            raise self._error(keys, "An action needs a `target`. That and `copy` are JSONPath queries, as text.")
        if type(fields.get("remove", False)) is not bool:
            raise self._error(keys, "`remove` is true or false.")
        if "update" in fields and "copy" in fields:
            raise self._error(keys, "An action has either `update` or `copy`.", "Split it into two actions.")
        return _Action(position, fields)

    def _run(self, fields: Raw, data: Any) -> str:
        """Runs an action. If it changed nothing, returns the reason."""
        targets = _select(fields["target"], data)
        if not targets:
            return f"its target {fields['target']} matches nothing"
        if fields.get("remove"):
            _remove(targets)
        elif "update" in fields:
            self._update(targets, fields["update"])
        elif "copy" not in fields:
            return "it has no `update`, `copy` or `remove`"
        elif len(sources := _select(fields["copy"], data)) > 1:
            raise _ActionError(f"`copy` must match one node, and matches {len(sources):,}.")
        elif sources:
            self._update(targets, sources[0].obj)
        else:
            return f"its `copy`, {fields['copy']}, matches nothing"
        return ""

    def _update(self, targets: list[JSONPathMatch], value: Any) -> None:
        if len(kinds := sorted({_kind(target.obj) for target in targets})) > 1:
            raise _ActionError(f"The target matches both {kinds[0]} and {kinds[1]}.", "Narrow it to one kind.")
        encoded = orjson.dumps(value)  # each target gets a copy of its own
        self._bytes_left -= len(encoded) * len(targets)
        if self._bytes_left < 0:
            reason = f"{self._name} adds more than the limit of {MAX_OVERLAY_BYTES // 2**20} MB to the spec."
            raise LimitError("spec_too_large", reason, "Add the part once, and refer to it with $ref.")
        for target in targets:
            old, new = target.obj, orjson.loads(encoded)
            if isinstance(old, list):
                old += new if isinstance(new, list) else [new]
            elif _kind(old) != _kind(new):
                raise _mismatch(target.parts, old, new)
            elif isinstance(old, dict):
                self._merge(old, new, target.parts)
            else:
                _parent_of(target)[target.parts[-1]] = new

    def _merge(self, mapping: Raw, update: Raw, keys: Keys) -> None:
        for key, new in update.items():
            old = mapping.get(key)
            if isinstance(old, dict) and isinstance(new, dict):
                self._merge(old, new, (*keys, key))
            elif isinstance(old, list) and isinstance(new, list):
                old += new
            elif old is None or _kind(old) == _kind(new):
                mapping[key] = new
            elif not self._is_first_version:
                raise _mismatch((*keys, key), old, new)
            elif new is not None:  # version 1.0 does not define this, and other tools replace the value
                mapping[key] = new

    def _flaws(self, messages: dict[Keys, str]) -> list[Flaw]:
        lines = lines_of(self._content, set(messages)) if messages else {}
        return [Flaw(message, self._name, pointer_to(keys), lines[keys]) for keys, message in messages.items()]

    def _error(self, keys: Keys, cause: str, remedy: str = _SEE_DOCS) -> InputError:
        return InputError(OVERLAY_INVALID, f"The overlay {self._flaws({keys: cause})[0]}", remedy)


def _select(query: str, data: Any) -> list[JSONPathMatch]:
    """Returns each node once, even if the query matches it several times."""
    try:
        found = _JSONPATH.compile(query.strip()).finditer(data)
        # The library lets a slice select characters of a string, but those are not nodes.
        return list({one.parts: one for one in found if not (one.parent and type(one.parent.obj) is str)}.values())
    except JSONPathError as error:
        remedy = (
            "Start with $, and put names with special characters in brackets: $.paths['/pets'].get.responses['200']."
        )
        if re.search("[“”‘’]", query):
            remedy = "Use straight quotes."
        raise _ActionError(f"{query} is not a JSONPath query: {error.message}.", remedy) from None


def _remove(targets: list[JSONPathMatch]) -> None:
    if any(target.parent is None for target in targets):
        raise _ActionError("The whole document cannot be removed.")
    for target in sorted(targets, key=lambda target: target.parts, reverse=True):  # so that no position shifts
        del _parent_of(target)[target.parts[-1]]


def _parent_of(target: JSONPathMatch) -> Any:
    assert target.parent
    return target.parent.obj


def _kind(value: Any) -> str:
    return "an object" if isinstance(value, dict) else "an array" if isinstance(value, list) else "a primitive value"


def _mismatch(keys: Keys, old: Any, new: Any) -> _ActionError:
    cause = f"{pointer_to(keys) or 'The document'} is {_kind(old)}, and {_kind(new)} cannot be merged into it."
    return _ActionError(cause, "To replace it, remove it in one action, and add it to its parent in the next.")


def _separate_aliases(data: Any) -> None:
    """Copies the nodes that YAML aliases share, so that an action changes only the places that it targets."""
    seen = set()
    for node, _ in list(containers(data)):
        for key, child in _containers_in(node):
            if id(child) in seen:
                node[key] = orjson.loads(orjson.dumps(child))
            seen.add(id(child))


def _containers_in(node: Any) -> Iterator[tuple[Any, Any]]:
    children = node.items() if isinstance(node, dict) else enumerate(node)
    return ((key, child) for key, child in children if isinstance(child, dict | list))
