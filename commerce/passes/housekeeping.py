from datetime import timedelta

from django.db.models import OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast

from commerce.models import Notice
from sweeps import Context, Due
from sweeps.toolkit.db import probed
from sweeps.toolkit.models import SweepException
from sweeps.toolkit.passes import housekeeping

# A refund closes `payment_unmatched` through the notice that opened it, however late it comes.
_ITS_EXCEPTIONS = SweepException.objects.open().filter(
    record_type=Notice._meta.label_lower, record_id=Cast(OuterRef("pk"), TextField())
)


@housekeeping.bulk(
    Due(
        Notice,
        at="received_at",
        after=timedelta(days=30),
        when={
            "It has been dealt with": Q(match_at=None),
            "It has no open exception": ~probed(_ITS_EXCEPTIONS),
        },
    ),
    audit=False,
)
def prune_provider_notices(notices: QuerySet[Notice], context: Context) -> None:
    """Delete Stripe's notices once it no longer repeats them."""
    notices.delete()
