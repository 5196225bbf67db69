"""The ways in which an unfinished order can get stuck, with no pass or buyer to move it on."""

from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q

from commerce.actions.flags import ATTENTION, exceptions_about
from commerce.actions.money.billing import BILLING_FAILED
from commerce.actions.reversals import PAYMENT_DISPUTED
from commerce.facts import connections
from commerce.facts import orders as facts
from commerce.facts.history import LONG_AGO
from commerce.models import Adjustment, Bill, Hold, Order, Payment
from sweeps.toolkit.db import probed

CONFIRMATION_TAKES = timedelta(minutes=30)


def stalls(now: datetime) -> dict[str, Q]:
    """Map each explanation to its condition. Cheap tests come first, so sums are rarely needed."""
    flagged = exceptions_about().open_by_record()
    explained = flagged.filter(kind__in=ATTENTION)
    bill_unknown = Q(*facts.LAPSING.values(), ~facts.KNOWN_UNPAID)
    reported = exceptions_about(Payment).open_by_record().filter(kind=PAYMENT_DISPUTED)
    unreported = facts.PAYMENTS.filter(~probed(reported), dispute__in=Payment.UNDECIDED)
    idle = Q(~facts.PAYABLE, ~facts.PAYING, ~facts.REFUNDING, ~facts.IN_DISPUTE)
    gone_back = facts.UNDER_WAY & (facts.REFUND_FAILED | facts.HAS_REVERSAL)
    unmet = ~facts.SHORT & (~facts.MEETS_TERMS | facts.PAID)
    long_ago = now - LONG_AGO
    never_lapses = Q(pay_by=None) | Q(Q(pay_by__lte=long_ago), ~facts.SHORT)
    unsendable = Adjustment.objects.filter(
        ~connections.with_accounting(connections.ADJUSTMENT),
        order=OuterRef("pk"),
        status=Adjustment.Status.IN_PROGRESS,
    )
    is_unasked = Q(billed=False) | Q(facts.INVOICED, balance_due_at=None)
    is_unasked |= ~connections.with_accounting(connections.BILLING)
    return {
        "The order still needs attention, though its exception was closed.": Q(
            ~probed(explained), status=Order.Status.NEEDS_ATTENTION
        ),
        "The order was paid and then refunded or charged back in part, or it owes a refund that "
        "failed. Send it as it is, amend it, or void it.": Q(
            gone_back, idle, facts.SHORT_AFTER_REVERSAL
        ),
        "The order was paid and then refunded or charged back, so it is neither voided nor "
        "fulfilled. Void it, unless the buyer will pay again.": Q(
            gone_back, idle, unmet, ~facts.SHORT_AFTER_REVERSAL
        ),
        "The order waits for a dispute to be decided.": Q(
            facts.UNDER_WAY, Exists(unreported), ~facts.PAYABLE
        ),
        "The order has waited over 7 days for its money, and no deadline will void it.": Q(
            facts.UNDER_WAY,
            Q(created_at__lte=long_ago),
            never_lapses,
            ~facts.ON_ACCOUNT,
            ~Exists(facts.BILLS.filter(kind=Bill.Kind.INSTALLMENT, due_at__gt=long_ago)),
            idle,
            ~unmet,
        ),
        "The order is on account, and the shop never confirmed it.": Q(
            facts.ON_ACCOUNT,
            ~facts.COVERED,
            status=Order.Status.INITIATED,
            created_at__lte=now - CONFIRMATION_TAKES,
        ),
        "A bill was refused for good, and nothing will ask for that money again.": Q(
            facts.UNDER_WAY,
            Exists(facts.BILLS.filter(status=Bill.Status.REFUSED)),
            ~facts.PAYABLE,
            ~probed(flagged.filter(kind=BILLING_FAILED)),
        ),
        "The supplier refused one of the order's leases.": Q(
            facts.UNDER_WAY, Exists(facts.ACTIVE_HOLDS.filter(lease=Hold.Lease.REFUSED))
        ),
        "The order waits for a refund, and no Accounting is configured to make it.": Q(
            facts.UNDER_WAY, Exists(unsendable)
        ),
        "The order is overdue, and nothing will ask Accounting whether its bill was paid.": Q(
            Q(pay_by__lte=now), bill_unknown, is_unasked
        ),
    }
