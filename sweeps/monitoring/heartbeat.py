"""Tell a dead man's switch that all is well. A dead runner cannot raise an alert; silence can."""

import logging

import httpx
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
    if any(each.alarming for each in health.check(timezone.now())):
        return
    # The address is the credential, so neither it nor an error that quotes it is logged.
    try:
        with httpx.stream("GET", url, timeout=TIMEOUT) as response:
            if not response.is_success:
                logger.warning("The heartbeat was answered with %s.", response.status_code)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        logger.warning("The heartbeat did not get through: %s.", type(error).__name__)
