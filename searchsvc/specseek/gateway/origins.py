"""Where a request may go. The config is trusted. A spec's servers are trusted only if the user accepted them."""

import ipaddress
import socket
from collections.abc import Sequence
from urllib.parse import urlsplit

from specseek.errors import DeniedError, InputError
from specseek.spec import origin_of

_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def chosen_server(api: str, urls: Sequence[str], accepted: Sequence[str], spec_location: str) -> str:
    """The first server URL on an accepted origin. The origin that the spec came from is preferred."""
    origins = {url: origin for url in urls if (origin := origin_of(url))}
    action = f'The operator sets base_url = "https://..." under [apis.{api}] in the config'
    if not origins:
        raise InputError("no_server", f"The spec of {api} does not say which host serves it.", action + ".")
    usable = [url for url, origin in origins.items() if origin in accepted]
    if not usable:
        raise DeniedError(
            "origin_changed",
            f"The spec of {api} now names {next(iter(origins.values()))}, which is new since the API was added.",
            f"{action}, or indexes it again with --accept-origins.",
        )
    own = [url for url in usable if origins[url] == origin_of(spec_location)]
    secure = [url for url in usable if url == "https:" + usable[0].partition(":")[2]]
    url = (own or secure or usable)[0]
    return origins[url] + urlsplit(url).path.rstrip("/")


def names_private_address(url: str) -> bool:
    """Whether the URL obviously has a private address. Other names are checked after they are resolved."""
    host = (urlsplit(url).hostname or "").rstrip(".")
    if host.rpartition(".")[2] == "localhost":
        return True
    try:
        # inet_aton also reads 2130706433 and 0x7f.1, as a resolver would.
        return not is_public(host if ":" in host else socket.inet_ntoa(socket.inet_aton(host)))
    except (OSError, ValueError):
        return False


def is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        carried = ipaddress.IPv4Address(address.packed[12:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or carried or address
    return address.is_global and not (address.is_multicast or address.is_reserved)


def private_address(origin: str) -> DeniedError:
    return DeniedError(
        "private_address",
        f"{origin} is a private or link-local address, and the spec that names it was fetched from elsewhere.",
        "If that address is correct, the operator should set it as base_url in the config.",
    )
