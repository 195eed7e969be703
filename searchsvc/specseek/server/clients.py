"""What to paste into an MCP client so that it reaches this installation."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import platformdirs

from specseek.errors import InputError
from specseek.index import Index, name_sources
from specseek.index.naming import split_named
from specseek.settings import Config, cache_dir, home_dir, index_dir
from specseek.spec import as_source

TOKEN_VARIABLE = "SPECSEEK_TOKEN"
_DATABASE_VARIABLE = "SPECSEEK_DATABASE"
# A desktop app does not see the shell's environment, and downloading the model or reaching an API may need these.
_NETWORK_VARIABLES = ("HF_ENDPOINT", "HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE", "SSL_CERT_FILE", "SSL_CERT_DIR")
_PROXY_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")


class ClientSetup(msgspec.Struct, frozen=True, omit_defaults=True):
    file: str  # where `config` goes
    config: dict[str, Any]
    command: str = ""  # does the same from a shell


def client_setups(
    sources: Sequence[str], index: Path | None, config: Config, *, url: str | None = None, only: str | None = None
) -> dict[str, ClientSetup]:
    if url is None:
        return _stdio_setups(_absolute(sources, index, config), index, config)
    if sources or not url.startswith(("http://", "https://")):
        raise InputError("usage", "--url takes the address of a running server, and no SOURCE.", "See --help.")
    if only == "claude-desktop":
        raise InputError("usage", "Claude Desktop's config file takes only local commands.", "Leave out --url.")
    return _http_setups(url)


def _absolute(sources: Sequence[str], index: Path | None, config: Config) -> list[str]:
    """A client starts the command in a folder of its own choosing."""
    indexed = Index.open(index).apis
    name_sources(sources, config, indexed)  # a mistake shows here, and not in the client's log
    arguments = []
    for text in sources:
        name, source = split_named(text)
        is_api_name = (text in indexed or text in config.apis) and not Path(text).is_file()
        arguments.append(text if is_api_name else (f"{name}=" if name else "") + as_source(source).location)
    return arguments


def _stdio_setups(sources: Sequence[str], index: Path | None, config: Config) -> dict[str, ClientSetup]:
    """Secrets are named and never printed: each client gets its own way to refer to a variable."""
    arguments = ["-P", "-m", "specseek.cli", "mcp", *sources]  # -P: import nothing from the client's folder
    places = {"SPECSEEK_HOME": str(home_dir()), "SPECSEEK_INDEX": str(index_dir(index))}
    if Path(config.file).exists():
        places["SPECSEEK_CONFIG"] = config.file
    if os.environ.get("SPECSEEK_CACHE"):
        places["SPECSEEK_CACHE"] = str(cache_dir())
    network = {name: os.environ[name] for name in (*_NETWORK_VARIABLES, *_PROXY_VARIABLES) if os.environ.get(name)}
    secrets = [*_secret_variables(config), *(name for name, value in network.items() if "@" in value)]
    secrets += [_DATABASE_VARIABLE] if os.environ.get(_DATABASE_VARIABLE) else []

    def entry(reference: str) -> dict[str, Any]:
        env = places | network | {name: reference.format(name) for name in secrets}
        return {"command": sys.executable, "args": arguments, "env": env}

    return _setups(desktop=entry("<the value of {}>"), code=entry("${{{}}}"), cursor=entry("${{env:{}}}"))


def _http_setups(url: str) -> dict[str, ClientSetup]:
    """For a running `specseek serve`. Claude Desktop's file takes only local commands, so it has no entry."""
    url = url.rstrip("/").removesuffix("/mcp") + "/mcp"
    code = {"type": "http", "url": url, "headers": {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"}}
    cursor = {"url": url, "headers": {"Authorization": f"Bearer ${{env:{TOKEN_VARIABLE}}}"}}
    return _setups(desktop=None, code=code, cursor=cursor)


def _secret_variables(config: Config) -> list[str]:
    """The environment variables that the config reads: the values of `env` keys, at any depth."""
    found: list[str] = []
    tables: list[object] = [msgspec.to_builtins(config)]
    while tables:
        if isinstance(table := tables.pop(), Mapping):
            for key, value in table.items():
                if key == "env" and isinstance(value, str):
                    found.append(value)
                tables.append(value)
        elif isinstance(table, list | tuple):
            tables += table
    return sorted(set(found))


def _setups(*, desktop: dict[str, Any] | None, code: dict[str, Any], cursor: dict[str, Any]) -> dict[str, ClientSetup]:
    def servers(entry: dict[str, Any]) -> dict[str, Any]:
        return {"mcpServers": {"specseek": entry}}

    setups = {}
    if desktop:
        folder = platformdirs.user_config_path("Claude", appauthor=False, roaming=True)
        setups["claude-desktop"] = ClientSetup(str(folder / "claude_desktop_config.json"), servers(desktop))
    words = ["claude", "mcp", "add-json", "--scope", "user", "specseek", json.dumps(code, ensure_ascii=False)]
    command = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
    setups["claude-code"] = ClientSetup(".mcp.json in your project", servers(code), command)
    setups["cursor"] = ClientSetup(str(Path.home() / ".cursor" / "mcp.json"), servers(cursor))
    return setups
