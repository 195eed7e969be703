"""Writes an `[apis.NAME]` table or rules into the config, and keeps the rest of the file unchanged."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tomlkit
from filelock import FileLock
from tomlkit.exceptions import TOMLKitError

from specseek.errors import InputError
from specseek.settings import home_dir, make_private, read_tables, read_text, styled_like, write_atomically


def with_entry(tables: dict[str, Any], name: str, entry: dict[str, Any]) -> dict[str, Any]:
    apis = tables.get("apis", {})
    return tables | {"apis": apis | {name: apis.get(name, {}) | entry}}


def write_entry(path: Path, name: str, entry: dict[str, Any]) -> None:
    """Existing keys that are not in `entry` are kept."""
    by_hand = tomlkit.dumps({"apis": {name: entry}})
    _rewrite(path, lambda text: _edited(text, name, entry), lambda tables: with_entry(tables, name, entry), by_hand)


def append_rules(path: Path, rules: str) -> None:
    """`rules` are `[[rules]]` tables. They go last, so they cannot override an existing rule."""

    def meant(tables: dict[str, Any]) -> dict[str, Any]:
        return tables | {"rules": [*tables.get("rules", ()), *tomllib.loads(rules)["rules"]]}

    _rewrite(path, lambda text: _with_gap(text) + rules, meant, rules)


def _rewrite(
    path: Path, edit: Callable[[str], str], meant: Callable[[dict[str, Any]], dict[str, Any]], by_hand: str
) -> None:
    """The file is replaced atomically, and only if it then parses to the intended config."""
    make_private(path.parent)
    with FileLock(make_private(home_dir()) / "config.lock"):
        exists = path.exists()
        tables = meant(read_tables(path) if exists else {})
        old, text = (path.read_bytes(), read_text(path)) if exists else (b"", "")
        try:
            text = edit(text)
            faithful = tomllib.loads(text) == tables
        except (TOMLKitError, ValueError):
            faithful = False
        if not faithful:
            reason = f"{path} is laid out in a way that cannot be edited safely."
            raise InputError("config_not_written", reason, f"Add this by hand:\n{by_hand}")
        write_atomically(path, styled_like(old, text).encode(), mode=0o600)


def _with_gap(text: str) -> str:
    return text.rstrip("\n") + "\n\n" if text.strip() else ""


def _edited(text: str, name: str, entry: dict[str, Any]) -> str:
    document = tomlkit.parse(text)
    apis = document.get("apis", {})
    values = {key: _inline(value) for key, value in entry.items()}
    if name in apis:
        # Comments at a table's end are about the next one, so new keys go above them.
        body = apis[name].value.body if isinstance(apis[name], tomlkit.items.Table) else []
        closing = []
        while body and body[-1][0] is None:
            closing.append(body.pop())
        apis[name].update(values)
        body.extend(reversed(closing))
    elif isinstance(apis, tomlkit.items.InlineTable):
        apis[name] = _inline(entry)
    else:
        # At the very end, so that no comment is separated from the table below it.
        lines = [f"{key} = {value.as_string()}\n" for key, value in values.items()]
        return f"{_with_gap(text)}[apis.{tomlkit.key(name).as_string()}]\n{''.join(lines)}"
    return tomlkit.dumps(document)


def _inline(value: Any) -> tomlkit.items.Item:
    if not isinstance(value, dict):
        item: tomlkit.items.Item = tomlkit.item(value)
        return item
    table = tomlkit.inline_table()
    table.update({key: _inline(inner) for key, inner in value.items()})
    return table
