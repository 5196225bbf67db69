from datetime import timedelta

from django.db.models import Q, QuerySet

from commerce import actions
from commerce.models import Notice
from sweeps import Context, Due
from sweeps.toolkit.db import probed
from sweeps.toolkit.passes import housekeeping

# Keep a notice while its exception is open: a late refund finds the exception through the notice.
_OPEN_EXCEPTIONS = actions.flags.exceptions_about(Notice).open()


@housekeeping.bulk(
    Due(
        Notice,
        at="received_at",
        after=timedelta(days=30),
        when={
            "It needs no more matching": Q(match_at=None),
            "It has no open exception": ~probed(_OPEN_EXCEPTIONS),
        },
    ),
    audit=False,
)
def prune_provider_notices(notices: QuerySet[Notice], context: Context) -> None:
    """Delete stored Stripe events once they are too old for Stripe to send again."""
    actions.notices.delete_notices(notices)
