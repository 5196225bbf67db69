"""A whole installation after 90 days, at any size, written by set-based SQL on PostgreSQL.

Both steps run in their caller's transaction, as a role that row-level security does not bind.
"""

from benchmarks.estate import history, incidents, offices, shops
from benchmarks.estate.loading import Estate, unindexed
from sweeps.models import Run

__all__ = ["Estate", "build", "disturb"]


def build(estate: Estate) -> None:
    """Into an empty database. Nothing in it is due."""
    with unindexed():
        offices.load(estate)
        shops.load(estate)
        history.load(estate)
        incidents.load_notices(estate)


def disturb(estate: Estate) -> None:
    """Leave a built estate with a tenth as many open exceptions as it has records."""
    Run.objects.filter(started_at__gt=estate.now).delete()
    incidents.load(estate)
