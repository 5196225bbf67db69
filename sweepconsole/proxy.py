"""Running behind a proxy or load balancer: the client's address, its scheme, and health checks."""

from collections.abc import Callable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address

from django.conf import settings
from django.http import HttpRequest, HttpResponse

Address = IPv4Address | IPv6Address
View = Callable[[HttpRequest], HttpResponse]

MONITORED = ("/healthz", "/healthz/sweeps", "/metrics")


def client_address(request: HttpRequest) -> Address | None:
    """Read X-Forwarded-For from the right. Entries before an untrusted one may be forged."""
    address = _parse(request.META.get("REMOTE_ADDR", ""))
    for entry in reversed(request.headers.get("X-Forwarded-For", "").split(",")):
        is_proxy = address and any(address in each for each in settings.TRUSTED_PROXIES)
        if not is_proxy or (caller := _parse(entry)) is None:
            break
        address = caller
    return address


def origin(request: HttpRequest) -> str:
    """The scheme and host that the browser shows. A proxy may have replaced the Host header."""
    if settings.SWEEPS_PUBLIC_URL.startswith("https:"):
        return settings.SWEEPS_PUBLIC_URL
    return f"{request.scheme}://{request.get_host()}"


def _parse(text: str) -> Address | None:
    text = text.strip()
    if text.startswith("[") or text.count(":") == 1:  # Some proxies add the port.
        text = text.removeprefix("[").partition("]" if text.startswith("[") else ":")[0]
    with suppress(ValueError):
        address = ip_address(text)
        return getattr(address, "ipv4_mapped", None) or address
    return None


def monitors_at_any_host(get_response: View) -> View:
    """Load balancers and Prometheus name a machine by its IP address, which is no allowed host.

    These routes make no link from the host, so it is safe to ignore.
    """

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info in MONITORED:
            request.META["HTTP_HOST"] = "localhost"
        return get_response(request)

    return middleware


def no_redirect_loop(get_response: View) -> View:
    """Explain a missing X-Forwarded-Proto header, which would make the HTTPS redirect loop."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        is_upgrade = response.status_code == 301 and response["Location"].startswith("https://")
        if is_upgrade and not request.is_secure() and "X-Forwarded-Proto" not in request.headers:
            why = (
                f"Sweep Console is at {settings.SWEEPS_PUBLIC_URL}/. "
                "If that is what you opened, its proxy must set X-Forwarded-Proto."
            )
            return HttpResponse(why, "text/plain", status=400)
        return response

    return middleware
