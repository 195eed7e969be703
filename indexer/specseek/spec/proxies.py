"""Chooses the proxy for a request, both for a spec and for an API call."""

import urllib.request
from contextlib import suppress
from ipaddress import ip_address, ip_network

import httpx2

from specseek.settings import is_loopback


def proxy_for(url: httpx2.URL) -> httpx2.Proxy | None:
    """An error never quotes the proxy's address, which may hold a password."""
    proxies = urllib.request.getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or is_loopback(url.host):
        return None
    if any(_covers(entry.strip(), url) for entry in proxies.get("no", "").split(",")):
        return None
    # If no variable is set, the proxy is from the settings of Windows or macOS, which have their own exceptions.
    if not urllib.request.getproxies_environment() and urllib.request.proxy_bypass(url.host):
        return None
    try:
        return httpx2.Proxy(address if "://" in address else f"http://{address}")
    except (ValueError, httpx2.InvalidURL):
        variables = f"{url.scheme.upper()}_PROXY or ALL_PROXY"
        raise httpx2.ProxyError(f"{variables} is not an http://, https:// or socks5:// address") from None


def _covers(entry: str, url: httpx2.URL) -> bool:
    """Whether an entry of `NO_PROXY` applies. httpx2 has no public check, and urllib's knows no address ranges."""
    with suppress(ValueError):
        return ip_address(url.host) in ip_network(entry, strict=False)
    try:
        listed = httpx2.URL(entry if "://" in entry else f"all://{entry}")
    except httpx2.InvalidURL:
        return False
    domain = listed.host.lstrip("*.")
    has_subdomains = "://" not in entry or listed.host.startswith("*")
    is_subdomain = bool(domain) and has_subdomains and url.host.endswith(f".{domain}")
    is_host = listed.host == "*" or listed.host.removeprefix("*") == url.host or is_subdomain
    return is_host and listed.path == "/" and listed.scheme in ("all", url.scheme) and listed.port in (None, url.port)
