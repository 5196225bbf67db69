"""Decide which addresses may be called, when a workspace's administrator has chosen the URL.

That person must not be able to reach the installation's own network. The host is resolved for each
new connection, which is made to the same IP address that was checked.
"""

import re
import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from django.conf import settings

from sweeps.problems import Problem

LONGEST_URL = 2000
_CARRY_IPV4 = [ip_network(each) for each in ("::/96", "::ffff:0:0/96", "64:ff9b::/96")]
_PUBLIC_IPV6 = ip_network("2000::/3")  # Python also calls unassigned ranges global.
# Private in practice, though Python may call them global. The last is Azure's host address.
_ALSO_PRIVATE = [ip_network(each) for each in ("192.0.0.0/24", "2001::/23", "168.63.129.16")]


def check(url: str) -> None:
    """Raise `Problem` unless this URL could be called now."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.username is not None:
            raise Problem("Leave the user and password out of the address.")
        is_plain = len(url) <= LONGEST_URL and re.fullmatch(r"[!-~]+", url) and "\\" not in url
        if is_plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            addresses(parts.hostname)
            return
    raise Problem("Write an address like https://shop.example/path, in ASCII with no spaces.")


def addresses(host: str) -> list[str]:
    try:
        found = resolve(host)
    except (OSError, UnicodeError):
        raise Problem(f"The name {host[:255]!r} has no address.") from None
    if not all(is_allowed(ip_address(each)) for each in found):
        raise Problem(
            f"{host[:255]} is a private address. To send there, the installation must list its "
            "network in WEBHOOK_ALLOWED_NETWORKS."
        )
    return found


def resolve(host: str) -> list[str]:
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


def is_allowed(address: IPv4Address | IPv6Address) -> bool:
    allowed = getattr(settings, "SWEEPS_WEBHOOK_ALLOWED_NETWORKS", ())
    if any(address in ip_network(network) for network in allowed):
        return True
    if isinstance(address, IPv6Address):
        if any(address in network for network in _CARRY_IPV4):
            return is_allowed(IPv4Address(address.packed[-4:]))
        if address.sixtofour:
            return is_allowed(address.sixtofour)
        if address not in _PUBLIC_IPV6:
            return False
    is_private = address.is_multicast or any(address in each for each in _ALSO_PRIVATE)
    return address.is_global and not is_private
