"""Monitoring's Django settings. Each is optional, in a host project too."""

import re

from django.conf import settings

from sweeps.text.secrets import in_url

SHORTEST_TOKEN = 16


def metrics_token() -> str:
    """A token that is short enough to guess counts as not set."""
    token = _text("SWEEPS_METRICS_TOKEN")
    return token if len(token) >= SHORTEST_TOKEN else ""


def alert_urls() -> list[str]:
    """Split on commas too. Apprise would treat the list as one URL, and hide which part failed."""
    given = getattr(settings, "SWEEPS_ALERT_URLS", None) or ""
    text = given if isinstance(given, str) else " ".join(given)
    return list(filter(None, re.split(r",?\s+|,(?=[\w+]+://)", text)))


def alert_url_name(number: int, url: str) -> str:
    """A name for an alert URL that reveals none of its credentials."""
    scheme = re.match(r"([\w+]{1,20})://", url)
    return f"number {number} ({scheme[1] if scheme else 'no scheme'})"


def heartbeat_url() -> str:
    return _text("SWEEPS_HEARTBEAT_URL")


def public_url() -> str:
    """The scheme and host for links that leave the console."""
    return _text("SWEEPS_PUBLIC_URL").rstrip("/")


def secrets() -> list[str]:
    urls = [*alert_urls(), heartbeat_url()]
    return [metrics_token(), *urls, *(part for url in urls for part in in_url(url))]


def _text(name: str) -> str:
    return str(getattr(settings, name, None) or "")
