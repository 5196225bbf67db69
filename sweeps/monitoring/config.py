"""Monitoring's settings. Each is optional, in a host project too."""

from django.conf import settings


def metrics_token() -> str:
    return str(getattr(settings, "SWEEPS_METRICS_TOKEN", ""))


def alert_urls() -> list[str]:
    return list(getattr(settings, "SWEEPS_ALERT_URLS", ()))


def heartbeat_url() -> str:
    return str(getattr(settings, "SWEEPS_HEARTBEAT_URL", ""))


def public_url() -> str:
    """The scheme and host for links that leave the console."""
    return str(getattr(settings, "SWEEPS_PUBLIC_URL", ""))
