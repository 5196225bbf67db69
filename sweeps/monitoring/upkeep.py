"""What monitoring does once a minute, outside any sweep's lock."""

from django.utils import timezone

from sweeps.models import Run
from sweeps.monitoring import backlogs, config, heartbeat


def after(run: Run) -> None:
    """Acts after each whole run of the deliveries sweep, unless that is paused."""
    if run.sweep != heartbeat.SWEEP or not run.whole or run.status == Run.Status.PAUSED:
        return
    if config.heartbeat_url():
        heartbeat.beat_if_well()
    if config.metrics_token():
        backlogs.store(timezone.now())
