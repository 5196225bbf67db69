"""Choose a URL's proxy from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY.

An error names the variable and never shows its value, which may contain a password.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from urllib.request import getproxies

import httpcore
import httpx

Exemption = IPv4Network | IPv6Network | httpx.URL


class UnreadableVariable(Exception):
    pass


def proxy_for(url: httpx.URL) -> httpcore.Proxy | None:
    values = _values()
    kind = url.scheme if url.scheme in values else "all"
    if kind not in values or any(_covers(each, url) for each in _exemptions(values.get("no", ""))):
        return None
    return _proxy(kind, values[kind])


def errors() -> Iterator[str]:
    for kind, value in _values().items():
        try:
            if kind == "no":
                _exemptions(value)
            else:
                _proxy(kind, value)
        except UnreadableVariable as error:
            yield str(error)


def _values() -> dict[str, str]:
    """By the first word of the variable's name. There are none if NO_PROXY exempts every host."""
    found = getproxies()
    if "*" in _entries(found.get("no", "")):
        return {}
    return {kind: found[kind] for kind in ("http", "https", "all", "no") if found.get(kind)}


def _variable(kind: str) -> str:
    """The lowercase spelling wins when both are set."""
    name = f"{kind}_proxy"
    return name if os.environ.get(name) else name.upper()


def _proxy(kind: str, value: str) -> httpcore.Proxy:
    try:
        proxy = httpx.Proxy(value if "://" in value else f"http://{value}")
    except (httpx.InvalidURL, ValueError):
        proxy = None
    if proxy is None or not _has_host_and_port(proxy.url):
        raise UnreadableVariable(
            f"{_variable(kind)} must be an address like http://proxy.example.com:3128. It may start"
            " with http, https, socks5 or socks5h, and a password in it must be percent-encoded."
        )
    if proxy.url.scheme.startswith("socks") and find_spec("socksio") is None:
        raise UnreadableVariable(
            f"{_variable(kind)} names a SOCKS proxy, which needs a package: pip install socksio."
        )
    url = proxy.url
    address = httpcore.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=b"/")
    return httpcore.Proxy(address, auth=proxy.raw_auth)


def _has_host_and_port(url: httpx.URL) -> bool:
    """httpx also accepts an empty host, a space in the host, and any number as the port."""
    has_host = bool(url.raw_host) and b"%" not in url.raw_host
    return has_host and (url.port is None or 0 < url.port < 2**16)


def _entries(value: str) -> list[str]:
    return value.replace(",", " ").split()


def _exemptions(value: str) -> list[Exemption]:
    try:
        return [_exemption(entry) for entry in _entries(value)]
    except (httpx.InvalidURL, ValueError):
        raise UnreadableVariable(
            f"{_variable('no')} must list host names, addresses or networks, like"
            " example.com,.example.org:8443,10.0.0.0/8."
        ) from None


def _exemption(entry: str) -> Exemption:
    with suppress(ValueError):
        return ip_network(entry, strict=False)
    return httpx.URL(entry if "://" in entry else f"all://{entry}")


def _covers(exemption: Exemption, url: httpx.URL) -> bool:
    """`example.com` covers itself and its subdomains, and `.example.com` only its subdomains."""
    if not isinstance(exemption, httpx.URL):
        with suppress(ValueError):
            return ip_address(url.host) in exemption
        return False
    port = url.port or (443 if url.scheme == "https" else 80)
    if exemption.scheme not in ("all", url.scheme) or exemption.port not in (None, port):
        return False
    name = exemption.raw_host.removeprefix(b"*")
    return url.raw_host == name or url.raw_host.endswith(b"." + name.removeprefix(b"."))
