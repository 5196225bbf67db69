"""Tell a dead man's switch that all is well. A dead runner cannot raise an alert; silence can."""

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
    """Once per whole run of the deliveries sweep, for as long as `/healthz/sweeps` is content."""
    if not config.heartbeat_url() or run.sweep != SWEEP or not run.whole:
        return
    if run.status == Run.Status.PAUSED or any(
        each.alarming for each in health.check(timezone.now())
    ):
        return
    if error := beat():
        logger.warning("%s", error)


def beat() -> str:
    """Returns what went wrong, if anything did."""
    # The address is the credential, so it is kept out of the logs, where httpx would put it.
    try:
        urlopen(config.heartbeat_url(), timeout=TIMEOUT).close()
    except HTTPError as error:
        return f"The heartbeat was answered with {error.code}."
    except (OSError, HTTPException, ValueError) as error:
        return f"The heartbeat did not get through: {type(error).__name__}."
    return ""
