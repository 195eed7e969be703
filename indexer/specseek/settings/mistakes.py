"""Describes a mistake in a table of the config, in TOML's terms, and suggests what was meant."""

import re
from collections.abc import Iterator

import msgspec
from msgspec import inspect

from specseek.errors import InputError, nearest
from specseek.settings.syntax_hints import syntax_hint

SEE_DOCS = "docs/configuration.md lists every setting."

_TYPES = {
    "str": 'text in "quotes"',
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list in [brackets]",
    "object": "a table",
}
_WRITE_TOML = """Write key = "text" in straight quotes, true in lower case, and a Windows path in 'single quotes'."""
_SECRET = re.compile(r"(?:\w+[_-])?(?:(?:api)?key|token|secret|password)", re.IGNORECASE)
_ABOVE_THE_TABLES = ("database", "phrases")
_CONTROLS = re.compile(r"[\x00-\x1f]")


def mistake(error: msgspec.ValidationError, kind: type, where: str) -> InputError:
    message, _, place = str(error).partition(" - at `$")
    place = place.strip(".`")
    shapes = _shapes_at(inspect.type_info(kind), re.findall(r"\w+|\[[^]]*\]", place))
    keys = [field.name for shape in shapes if isinstance(shape, inspect.StructType) for field in shape.fields]
    values = [f'"{value}"' for shape in shapes if isinstance(shape, inspect.LiteralType) for value in shape.values]
    action = SEE_DOCS
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", message, re.DOTALL):
        message = f"unknown key `{unknown[1][:100]}`"
        if unknown[1] in _ABOVE_THE_TABLES:
            action = "It belongs at the top of the file, above the first [table]."
        elif unknown[1] in keys:
            action = f"It cannot be used with this `type` of credential, or with its other keys. {SEE_DOCS}"
        elif "env" in keys and _SECRET.fullmatch(unknown[1]):
            action = 'A secret never goes in this file. Put it in an environment variable, and write env = "ITS_NAME".'
        elif keys:
            action = f"Did you mean `{nearest(unknown[1], keys)[0]}`? {SEE_DOCS}"
    elif values:
        message, action = re.sub("Invalid (enum )?value", "it cannot be", message), f"Use one of: {', '.join(values)}."
    message = re.sub(r"`((?:\w+ \| )*(?:str|int|float|bool|array|object|null))`", _in_words, message)
    message = message.replace("Object missing required field", "it needs the key").replace("Expected", "expected")
    return InputError("config_invalid", f"{where}{f', `{place}`' if place else ''}: {message}.", action)


def toml_remedy(text: str, error: Exception) -> str:
    if re.match("Cannot (?:declare|overwrite)", str(error)):
        return "That key or [table] is already in the file. Join the two into one."
    place = re.search(r"\(at line (\d+), column (\d+)\)$", str(error))
    hint = syntax_hint(text, "TOML", int(place[1]), int(place[2])) if place else ""
    return hint or _WRITE_TOML


def check_escapes(value: object, where: str, place: str = "") -> None:
    r"""In double quotes, C:\new\tools is valid TOML, and holds a line break and a tab."""
    if isinstance(value, str) and _CONTROLS.search(value):
        reason = f"{where}, `{place}`: it holds a line break or another control character, perhaps from a backslash."
        raise InputError("config_invalid", reason, "Put a Windows path in 'single quotes', or use forward slashes.")
    if isinstance(value, dict):
        for key, inner in value.items():
            check_escapes(inner, where, f"{place}.{key}".lstrip("."))
    elif isinstance(value, list):
        for inner in value:
            check_escapes(inner, where, place)


def _in_words(types: re.Match[str]) -> str:
    return " or ".join(_TYPES.get(name, name) for name in types[1].split(" | ") if name != "null")


def _shapes_at(shape: inspect.Type, steps: list[str]) -> list[inspect.Type]:
    if isinstance(shape, inspect.UnionType):
        return [found for option in shape.types for found in _shapes_at(option, steps)]
    return [found for inner in _inside(shape, steps[0]) for found in _shapes_at(inner, steps[1:])] if steps else [shape]


def _inside(shape: inspect.Type, step: str) -> Iterator[inspect.Type]:
    if isinstance(shape, inspect.StructType):
        yield from (field.type for field in shape.fields if field.name == step)
        if step == shape.tag_field:
            yield inspect.LiteralType((str(shape.tag),))
    elif isinstance(shape, inspect.CollectionType) and step.startswith("["):
        yield shape.item_type
    elif isinstance(shape, inspect.DictType):
        yield shape.value_type
