from datetime import timedelta

from django.db.models import Q

from commerce import actions
from commerce.models import Notice, Reconciliation
from sweeps import Due
from sweeps.toolkit.db import probed
from sweeps.toolkit.passes import housekeeping, prune

# Keep a notice while its exception is open: a late refund finds the exception through the notice.
_OPEN_EXCEPTIONS = actions.flags.exceptions_about(Notice).open_by_record()


prune(
    housekeeping,
    "prune_provider_notices",
    "Delete stored Stripe events once they are too old for Stripe to send again.",
    Due(
        Notice,
        at="received_at",
        after=timedelta(days=30),
        when={
            "It needs no more matching": Q(match_at=None),
            "It has no open exception": ~probed(_OPEN_EXCEPTIONS),
        },
    ),
)
prune(
    housekeeping,
    "prune_reconciliations",
    "Delete old reports on providers' exports. Their differences are kept.",
    Due(Reconciliation, at="at", after=timedelta(days=400)),
)
