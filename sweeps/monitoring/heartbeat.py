"""Tell a dead man's switch that all is well. A dead runner cannot raise an alert; silence can."""

import logging
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import urlopen

from django.utils import timezone

from sweeps import health
from sweeps.models import Run
from sweeps.monitoring import config

logger = logging.getLogger(__name__)

SWEEP = "deliveries"
TIMEOUT = 10


def after(run: Run) -> None:
    """Once per whole run of the deliveries sweep, for as long as `/healthz/sweeps` is content."""
    if not (url := config.heartbeat_url()) or run.sweep != SWEEP or not run.whole:
        return
    if run.status == Run.Status.PAUSED or any(
        each.alarming for each in health.check(timezone.now())
    ):
        return
    # The address is the credential, so it is kept out of the logs, where httpx would put it.
    try:
        urlopen(url, timeout=TIMEOUT).close()
    except HTTPError as error:
        logger.warning("The heartbeat was answered with %s.", error.code)
    except (OSError, HTTPException, ValueError) as error:
        logger.warning("The heartbeat did not get through: %s.", type(error).__name__)
