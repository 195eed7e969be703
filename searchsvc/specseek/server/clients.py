"""What to paste into an MCP client so that it reaches this installation."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import platformdirs

from specseek.errors import InputError
from specseek.index import Index, name_sources, split_named
from specseek.settings import (
    DATABASE,
    DATABASE_REQUIRED,
    ENCRYPTION_KEY,
    PLACEHOLDER,
    AwsAuth,
    CommandAuth,
    Config,
    ServerSettings,
    cache_dir,
    expand_home,
    home_dir,
    index_dir,
)
from specseek.spec import as_source

TOKEN_VARIABLE = "SPECSEEK_TOKEN"
# A desktop app does not see the shell's environment, and downloading the model or reaching an API may need these.
_PATH_VARIABLES = ("HF_HOME", "HF_HUB_CACHE", "SSL_CERT_FILE", "SSL_CERT_DIR")
_NETWORK_VARIABLES = ("HF_ENDPOINT", "HF_HUB_OFFLINE", "HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")
_CODE_REFERENCE = "${{{}:-}}"  # without the empty default, Claude Code passes an unset variable's reference as text
_CURSOR_REFERENCE = "${{env:{}}}"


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
    return _http_setups(url, signs_in=bool(config.server.oidc))


def _absolute(sources: Sequence[str], index: Path | None, config: Config) -> list[str]:
    """Makes the sources' paths absolute, since a client may start the command in any folder."""
    indexed = Index.open(index).apis
    name_sources(sources, config, indexed)  # report a mistake now, and not later in the client's log
    arguments = []
    for text in sources:
        name, source = split_named(text)
        is_api_name = (text in indexed or text in config.apis) and not Path(text).is_file()
        arguments.append(text if is_api_name else (f"{name}=" if name else "") + as_source(source).location)
    return arguments


def _stdio_setups(sources: Sequence[str], index: Path | None, config: Config) -> dict[str, ClientSetup]:
    """Secrets are never printed. The config refers to their variables, in each client's own syntax."""
    arguments = ["-P", "-m", "specseek.cli", "mcp", *sources]  # -P: import nothing from the client's folder
    places = {"SPECSEEK_HOME": home_dir(), "SPECSEEK_INDEX": index_dir(index), "SPECSEEK_CACHE": cache_dir()}
    if Path(config.file).exists():
        places["SPECSEEK_CONFIG"] = Path(config.file)
    plain = {name: str(place) for name, place in places.items()}
    sections = list(_sections(msgspec.structs.replace(config, server=ServerSettings())))  # its secrets are for `serve`
    secrets = sorted({name for section in sections if (name := getattr(section, "env", None))})
    if any(isinstance(section, AwsAuth | CommandAuth) for section in sections):
        plain["PATH"] = os.environ.get("PATH", os.defpath)
    for name in sorted(os.environ) if any(isinstance(section, AwsAuth) for section in sections) else ():
        if name.startswith("AWS_") and re.search("KEY|TOKEN(?!_FILE)", name):
            secrets.append(name)
        elif name.startswith("AWS_"):
            plain[name] = os.environ[name]
    for name, value in sorted(os.environ.items()):
        if value and (name in _PATH_VARIABLES or (name == DATABASE and "://" not in value)):
            plain[name] = str(expand_home(value).absolute())
        elif value and name == DATABASE:
            plain[DATABASE_REQUIRED] = "1"
            secrets.append(name)
        elif value and name == ENCRYPTION_KEY:
            secrets.append(name)
        # An empty lower-case variable overrides the upper-case one.
        elif name.upper() in _NETWORK_VARIABLES and (value or name.islower()):
            plain[name] = value
            secrets += [name] * ("@" in value)

    def entry(reference: str) -> dict[str, Any]:
        env = plain | {name: reference.format(name) for name in secrets}
        return {"command": sys.executable, "args": arguments, "env": env}

    return _setups(desktop=entry(PLACEHOLDER), code=entry(_CODE_REFERENCE), cursor=entry(_CURSOR_REFERENCE))


def _http_setups(url: str, *, signs_in: bool) -> dict[str, ClientSetup]:
    """For a running `specseek serve`. Claude Desktop's file takes only local commands, so it has no entry."""

    def entry(reference: str) -> dict[str, Any]:
        headers = {"Authorization": f"Bearer {reference.format(TOKEN_VARIABLE)}"}
        # A client that is given the header does not start a sign-in of its own.
        return {"url": url.rstrip("/").removesuffix("/mcp") + "/mcp"} | ({} if signs_in else {"headers": headers})

    return _setups(desktop=None, code={"type": "http", **entry(_CODE_REFERENCE)}, cursor=entry(_CURSOR_REFERENCE))


def _sections(part: object) -> Iterator[msgspec.Struct]:
    """The tables of the config, at any depth."""
    if isinstance(part, msgspec.Struct):
        yield part
        part = msgspec.structs.asdict(part)
    for inner in part.values() if isinstance(part, Mapping) else part if isinstance(part, tuple) else ():
        yield from _sections(inner)


def _desktop_folder() -> Path:
    """The MSIX build on Windows has a private copy of the roaming folder, and reads only that copy."""
    local = os.environ.get("LOCALAPPDATA")
    packages = sorted(Path(local).glob("Packages/Claude_*")) if local else []
    if packages:
        return packages[0] / "LocalCache" / "Roaming" / "Claude"
    return platformdirs.user_config_path("Claude", appauthor=False, roaming=True)


def _setups(*, desktop: dict[str, Any] | None, code: dict[str, Any], cursor: dict[str, Any]) -> dict[str, ClientSetup]:
    def servers(entry: dict[str, Any]) -> dict[str, Any]:
        return {"mcpServers": {"specseek": entry}}

    setups = {}
    if desktop:
        setups["claude-desktop"] = ClientSetup(str(_desktop_folder() / "claude_desktop_config.json"), servers(desktop))
    words = ["claude", "mcp", "add-json", "--scope", "user", "specseek", json.dumps(code, ensure_ascii=False)]
    command = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
    setups["claude-code"] = ClientSetup(".mcp.json in your project", servers(code), command)
    setups["cursor"] = ClientSetup(str(Path.home() / ".cursor" / "mcp.json"), servers(cursor))
    return setups
