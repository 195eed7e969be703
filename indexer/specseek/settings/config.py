"""Reads `specseek.toml`."""

import os
import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from specseek.errors import InputError
from specseek.settings.apis import ApiSettings
from specseek.settings.auth import SpecAuth, with_types
from specseek.settings.execute import ExecuteSettings
from specseek.settings.freshness import FreshnessSettings
from specseek.settings.llm import LlmSettings
from specseek.settings.mistakes import SEE_DOCS, check_escapes, mistake, toml_remedy
from specseek.settings.places import config_path, expand_home, home_dir
from specseek.settings.roles import BUILT_IN_ROLES, Role, Rule
from specseek.settings.section import Section
from specseek.settings.server import ServerSettings
from specseek.settings.teaching import TeachingSettings

S = TypeVar("S", bound=Section)


class Config(Section, frozen=True):
    database: str | None = None
    phrases: str = "phrases.toml"
    apis: dict[str, ApiSettings] = msgspec.field(default_factory=dict)
    roles: dict[str, Role] = msgspec.field(default_factory=dict)
    rules: tuple[Rule, ...] = ()
    server: ServerSettings = msgspec.field(default_factory=ServerSettings)
    execute: ExecuteSettings = msgspec.field(default_factory=ExecuteSettings)
    freshness: FreshnessSettings = msgspec.field(default_factory=FreshnessSettings)
    llm: LlmSettings | None = None
    teaching: TeachingSettings = msgspec.field(default_factory=TeachingSettings)
    file: str = ""  # the path of the config file; the loader sets it

    def __post_init__(self) -> None:
        known = BUILT_IN_ROLES | self.roles
        for role in self.server.oidc.roles.values() if self.server.oidc else ():
            if role not in known:
                raise ValueError(f"[server.oidc] names the role {role!r}, which is not one of: {', '.join(known)}")

    def api(self, name: str) -> ApiSettings:
        """An API that the config does not name has the safe defaults."""
        return self.apis.get(name) or ApiSettings()

    def spec_auth(self, name: str) -> SpecAuth | None:
        auth = self.api(name).spec_auth
        return msgspec.structs.replace(auth, file=self.locate(auth.file)) if auth and auth.file else auth

    def locate(self, place: str) -> str:
        """Makes a path absolute, relative to the config's folder. A URL is returned unchanged."""
        return place if "://" in place else str(config_path(self.file).parent / expand_home(place))


def load_config(given: str | os.PathLike[str] | None = None) -> Config:
    """Reads `given`, or else `SPECSEEK_CONFIG`, or else the file in the home folder. Only the last may be missing."""
    path = config_path(given)
    if path == home_dir() / "specseek.toml" and not (path.exists() or path.is_symlink()):
        return Config(file=str(path))
    return parse_config(read_tables(path), path)


def read_tables(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError("config_unreadable", f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    except UnicodeDecodeError:
        raise InputError("config_invalid", f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError("config_invalid", f"{path} is not valid TOML: {error}.", toml_remedy(text, error)) from None


def parse_config(tables: dict[str, Any], path: Path) -> Config:
    check_escapes(tables, str(path))
    # msgspec's messages leave out the keys of a dict, so named tables are checked one by one first.
    for group, kind in (("apis", ApiSettings), ("roles", Role)):
        if isinstance(tables.get(group), dict):
            named = {name: _with_auth_types(table, kind) for name, table in tables[group].items()}
            tables = tables | {group: named}
            for name, table in named.items():
                convert_table(table, kind, f"{path}, [{group}.{name}]")
    if "file" in tables:
        raise InputError("config_invalid", f"{path}: unknown key `file`.", SEE_DOCS)
    return convert_table({**tables, "file": str(path)}, Config, str(path))


def _with_auth_types(table: Any, kind: type) -> Any:
    if not (isinstance(table, dict) and "auth" in table):
        return table
    auth = table["auth"]
    if kind is Role and isinstance(auth, dict):  # a role has credentials for each API
        return table | {"auth": {api: with_types(auths) for api, auths in auth.items()}}
    return table | {"auth": with_types(auth)}


def convert_table(table: object, kind: type[S], where: str) -> S:
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        raise mistake(error, kind, where) from None
