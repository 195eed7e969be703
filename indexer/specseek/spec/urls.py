"""Origins, and the URLs that a spec's servers stand for."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product
from urllib.parse import urljoin, urlsplit

from specseek.spec.model import Server, Source, Spec

TEMPLATE = re.compile(r"\{([^{}/]+)\}")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(r"[\w.:-]+")
_BARE_HOST = re.compile(r"(?:(?:[\w-]+\.)+[A-Za-z]{2,}(?::\d+)?|[\w.-]+:\d+)(?:/|$)")
_BASE_PATH = re.compile(r"((?:[^/]*//)?+[^/]*)(/.+)")
_MAX_VARIANTS = 256


def is_url(location: str) -> bool:
    return location[:8].lower().startswith(("http://", "https://"))


def origin_of(url: str) -> str:
    """scheme://host[:port] in lower case, without a default port. Empty unless `url` is a whole HTTP URL."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        return ""
    # URL parsers disagree about the host if the authority contains a backslash.
    if parts.scheme not in _DEFAULT_PORTS or not _HOST.fullmatch(host) or "\\" in parts.netloc:
        return ""
    host = f"[{host}]" if ":" in host else host
    return f"{parts.scheme}://{host}" + ("" if port in (None, _DEFAULT_PORTS[parts.scheme]) else f":{port}")


def shown_location(location: str) -> str:
    """A path or URL for a message: without the login and the query's values, which may be secrets."""
    if "://" not in location:
        return location
    return re.sub(r"(?<=[?&])([^=&?]*)=[^&]*", r"\1=...", re.sub(r"(?<=://)[^/?#]*@", "", location))


def server_urls(servers: Sequence[Server], source: Source) -> list[str]:
    """Base URLs without a final slash. They stay relative if the spec is a local file that names no host."""
    servers = servers or ([Server("/")] if is_url(source.location) else [])
    return list(dict.fromkeys(_absolute(next(_variants(server)), source) for server in servers))


def without_repeated_base(url: str, paths: Sequence[str]) -> str:
    """Removes the base path from the server's URL if a generator has also put it into every path."""
    found = _BASE_PATH.fullmatch(url.rstrip("/"))
    is_repeated = found and paths and all(f"{path}/".startswith(f"{found[2]}/") for path in paths)
    return (found[1] or "/") if found and is_repeated else url


def server_origins(spec: Spec) -> tuple[str, ...]:
    """Each origin that the spec's servers name, with every listed value of their variables."""
    source = spec.info.source
    lists: Iterable[Sequence[Server]] = (spec.info.servers, *(operation.servers for operation in spec.operations))
    distinct = {id(server): server for servers in lists for server in servers}.values() or [Server("/")]
    urls = dict.fromkeys(url for server in distinct for url in _variants(server))
    return tuple(filter(None, dict.fromkeys(origin_of(_absolute(url, source)) for url in urls)))


def _variants(server: Server) -> Iterator[str]:
    """The URL with its variables at their defaults, then at their other values."""
    choices = [dict.fromkeys((variable.default, *variable.enum)) for variable in server.variables.values()]
    for values in islice(product(*choices), _MAX_VARIANTS):
        url = server.url
        for name, value in zip(server.variables, values, strict=True):
            url = url.replace(f"{{{name}}}", value)
        yield url


def _absolute(url: str, source: Source) -> str:
    remote = is_url(source.location)
    if _BARE_HOST.match(url):
        url = f"//{url}"
    if url.startswith("//"):
        url = f"{source.location.partition(':')[0] if remote else 'https'}:{url}"
    elif remote and "://" not in url:
        url = urljoin(source.location.partition("?")[0], f"./{url}" if not url.startswith("/") else url)
    return url.rstrip("/")
