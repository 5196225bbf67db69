"""Ping an outside monitor while all is well. It notices a dead runner, which cannot alert."""

import logging
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import urlopen

from django.utils import timezone

from sweeps.models import Run
from sweeps.monitoring import config
from sweeps.status import health

logger = logging.getLogger(__name__)

SWEEP = "deliveries"
TIMEOUT = 10


def after(run: Run) -> None:
    """Ping after each whole run of the deliveries sweep, unless `/healthz/sweeps` is failing."""
    if not config.heartbeat_url() or run.sweep != SWEEP or not run.whole:
        return
    if run.status == Run.Status.PAUSED:
        return
    if any(each.alarming for each in health.check(timezone.now())):
        return
    if error := beat():
        logger.warning("%s", error)


def beat() -> str:
    """Send the ping. Returns an error message, or an empty string on success."""
    # The URL is a credential, and httpx would log it, so use urllib.
    try:
        urlopen(config.heartbeat_url(), timeout=TIMEOUT).close()
    except HTTPError as error:
        return f"The heartbeat was answered with {error.code}."
    except (OSError, HTTPException, ValueError) as error:
        return f"The heartbeat did not get through: {type(error).__name__}."
    return ""
