"""Turn monitoring's environment variables into settings, or say which one is wrong."""

import os
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from sweepconsole import service_settings
from sweeps.monitoring.config import SHORTEST_TOKEN


def monitoring() -> dict[str, Any]:
    if 0 < len(token := service_settings.credential("METRICS_TOKEN")) < SHORTEST_TOKEN:
        raise ImproperlyConfigured(f"METRICS_TOKEN must have {SHORTEST_TOKEN} characters or more.")
    return {
        "SWEEPS_METRICS_TOKEN": token,
        "SWEEPS_ALERT_URLS": os.environ.get("ALERT_URLS", ""),
        "SWEEPS_HEARTBEAT_URL": os.environ.get("HEARTBEAT_URL", "")
        and service_settings.address("HEARTBEAT_URL"),
    }


def logging() -> dict[str, Any]:
    formatters = {
        "plain": {
            "class": "sweepconsole.logs.Plain",
            "format": "%(asctime)s %(levelname)s %(message)s",
            "datefmt": "%Y-%m-%d %H:%M:%SZ",
        },
        "json": {
            "()": "sweepconsole.logs.Json",
            "format": "%(levelname)s %(name)s %(message)s",
            "rename_fields": {"levelname": "level", "name": "logger"},
            "timestamp": "time",
        },
    }
    if (chosen := os.environ.get("LOG_FORMAT") or "plain") not in formatters:
        raise ImproperlyConfigured(f"LOG_FORMAT must be plain or json, not {chosen!r}.")
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {chosen: formatters[chosen]},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": chosen}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {
            "apprise": {"level": "CRITICAL"},  # Its warnings can quote a URL's credentials.
            "django.request": {"level": "ERROR"},
            "sweeps.runner": {"level": "INFO"},
            "sweepconsole.uploads": {"level": "INFO"},
            # INFO logs a line per pass and workspace, which is too much for a person to read.
            "sweeps.engine": {"level": "INFO" if chosen == "json" else "WARNING"},
        },
    }
