from datetime import timedelta

from django.db.models import Q, QuerySet

from commerce.models import Notice
from sweeps import Context, Due
from sweeps.passes import housekeeping


@housekeeping.bulk(
    Due(
        Notice,
        at="received_at",
        after=timedelta(days=30),
        when={"It has been dealt with": Q(match_at=None)},
    ),
    audit=False,
)
def prune_provider_notices(notices: QuerySet[Notice], context: Context) -> None:
    """Delete Stripe's notices once it no longer repeats them."""
    notices.delete()
