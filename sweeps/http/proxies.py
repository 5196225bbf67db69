"""Choose a URL's proxy from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY.

An error names the variable and never shows its value, which may contain a password.
"""

import os
from collections.abc import Iterator
from importlib.util import find_spec
from urllib.request import getproxies, proxy_bypass

import httpcore
import httpx


class UnreadableVariable(Exception):
    def __init__(self, kind: str, why: str) -> None:
        name = f"{kind}_proxy"  # The lowercase spelling wins when both are set.
        super().__init__(f"{name if os.environ.get(name) else name.upper()} {why}")


def proxy_for(url: httpx.URL) -> httpcore.Proxy | None:
    values = getproxies()
    kind = url.scheme if url.scheme in values else "all"
    is_direct = kind not in values or proxy_bypass(url.netloc.decode())
    return None if is_direct else _proxy(kind, values[kind])


def errors() -> Iterator[str]:
    values = getproxies()
    for kind in ("http", "https", "all"):
        try:
            if kind in values and values.get("no") != "*":
                _proxy(kind, values[kind])
        except UnreadableVariable as error:
            yield str(error)


def _proxy(kind: str, value: str) -> httpcore.Proxy:
    try:
        proxy = httpx.Proxy(value if "://" in value else f"http://{value}")
    except (httpx.InvalidURL, ValueError):
        proxy = None
    if proxy is None or not _has_host_and_port(url := proxy.url):
        raise UnreadableVariable(
            kind,
            "must be an address like http://proxy.example.com:3128. It may start with http, https,"
            " socks5 or socks5h, and a password in it must be percent-encoded.",
        )
    if url.scheme.startswith("socks") and find_spec("socksio") is None:
        raise UnreadableVariable(kind, "names a SOCKS proxy, which needs: pip install socksio.")
    address = httpcore.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=b"/")
    return httpcore.Proxy(address, auth=proxy.raw_auth)


def _has_host_and_port(url: httpx.URL) -> bool:
    """httpx also accepts an empty host, a space in the host, and any number as the port."""
    has_host = bool(url.raw_host) and b"%" not in url.raw_host
    return has_host and (url.port is None or 0 < url.port < 2**16)
