"""Records exceptions and resumes adjustments. It never does another sweep's work."""

from datetime import timedelta

from django.db.models import Case, Exists, F, Q, When
from django.db.models.functions import Coalesce, Least

from commerce import services
from commerce.actions.billing import BILLING_FAILED
from commerce.actions.flags import ATTENTION, exceptions_about_it
from commerce.facts import orders as facts
from commerce.facts import stock as stock_facts
from commerce.models import Adjustment, Bill, Hold, Order, Payment, Stock
from commerce.remote import ACCOUNTING, adjustments
from sweeps import Context, Due, Sweep
from sweeps.models import Severity
from sweeps.sql import probed

DAY = timedelta(days=1)
AUTHORIZATION_LASTS = timedelta(days=7)  # Unless the provider said.
CONFIRMATION_TAKES = timedelta(minutes=30)

reconciler = Sweep("reconciler", every=timedelta(minutes=1))


@reconciler.watch(
    Due(
        Hold,
        at=Case(When(line=None, then="expires_at"), default="created_at"),
        after=timedelta(minutes=10),
        when={
            "The hold is active": Q(status=Hold.Status.ACTIVE),
            "It is unplaced, or a pending lease": Q(line=None) | Q(lease=Hold.Lease.PENDING),
        },
    ),
    kind="hold_stranded",
    responsible=["checkout.expire_unplaced_holds", "checkout.confirm_placed_leases"],
)
def watch_stranded_holds(hold: Hold, context: Context) -> str:
    """Report expired holds that are still active, and leases that are still pending."""
    if hold.lease:
        return "The supplier has not confirmed this lease, so its order cannot be fulfilled."
    return "The hold has expired, but it still reserves its stock."


_IN_FLIGHT_TOO_LONG = Least(
    F("at") + DAY, Coalesce(F("order__pay_by") + timedelta(hours=1), F("at") + DAY)
)


@reconciler.watch(
    Due(
        Payment,
        at=Case(
            When(status__in=Payment.IN_FLIGHT, then=_IN_FLIGHT_TOO_LONG),
            default=Coalesce("capture_before", F("at") + AUTHORIZATION_LASTS) - DAY,
        ),
        when={
            "It is pending, uncertain or authorized": Q(
                status__in=[*Payment.IN_FLIGHT, Payment.Status.AUTHORIZED]
            )
        },
    ),
    kind="payment_unresolved",
    responsible=["checkout.recover_uncertain_payments", "checkout.settle_overdue_authorizations"],
)
def watch_unresolved_payments(payment: Payment, context: Context) -> str:
    """Report payments whose outcome stays unknown, and authorizations that are about to lapse."""
    if payment.status == Payment.Status.AUTHORIZED:
        return "The authorization lapses within a day, or has, and it has not been captured."
    return f"The payment is still {payment.status}, so nobody knows whether its order was paid."


def _stalls(context: Context) -> dict[str, Q]:
    """Each way in which an order can be left with nobody to move it, by its explanation."""
    flagged = exceptions_about_it().open()
    explained = flagged.filter(kind__in=ATTENTION)
    unread = Q(*facts.LAPSING.values(), ~facts.KNOWN_UNPAID)
    overdue = Q(pay_by=None) | Q(pay_by__lte=context.now)
    stalls = {
        "The order still needs attention, though its exception was closed.": Q(
            ~probed(explained), status=Order.Status.NEEDS_ATTENTION
        ),
        "The order was paid and then refunded, so it is neither voided nor fulfilled.": Q(
            facts.UNDER_WAY,
            ~facts.ON_ACCOUNT,
            overdue,  # Ahead of the sums, which are then not worked out for most orders.
            (~facts.SHORT & ~facts.MEETS_TERMS) | (facts.PAID & ~facts.COVERED),
            ~facts.PAYING,
        ),
        "The order is on account, and the shop never confirmed it.": Q(
            facts.ON_ACCOUNT,
            ~facts.COVERED,
            status=Order.Status.INITIATED,
            created_at__lte=context.now - CONFIRMATION_TAKES,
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
    }
    if services.configured("accounting"):
        unread &= Q(billed=False) | Q(facts.INVOICED, balance_due_at=None)
    else:
        why = "The order waits for a refund, and no Accounting is configured to make it."
        stalls[why] = facts.UNDER_WAY & facts.REFUNDING
    why = "The order is overdue, and nothing will ask Accounting whether its bill was paid."
    return stalls | {why: Q(pay_by__lte=context.now) & unread}


@reconciler.watch(
    Due(
        Order,
        when={
            "The order is unfinished": facts.UNDER_WAY | Q(status=Order.Status.NEEDS_ATTENTION),
            "No pass, buyer or date will move it": lambda context: Q(
                *_stalls(context).values(), _connector=Q.OR
            ),
        },
    ),
    kind="order_stalled",
    severity=Severity.ERROR,
)
def watch_stalled_orders(order: Order, context: Context) -> str:
    """Report unfinished orders that no pass will take, and that wait for no buyer or date."""
    this = Order.objects.filter(pk=order.pk)
    return " ".join(why for why, stall in _stalls(context).items() if this.filter(stall).exists())


@reconciler.watch(
    Due(Stock, when={"Its counters, holds and ledger disagree": stock_facts.DRIFTED}),
    kind="stock_drift",
    severity=Severity.ERROR,
    scan=500,
)
def watch_stock_drift(stock: Stock, context: Context) -> str:
    """Report stock whose counters, holds and ledger disagree. Each run checks the next 500."""
    found = stock_facts.figures(stock)
    vouchers = f", {found['unissued']} by its vouchers" if stock.pooled else ""
    return (
        f"Reserved: {stock.reserved} by the counter, {found['held']} by the holds, "
        f"{found['ledger_reserved']} by the ledger. On hand: {stock.on_hand} by the counter, "
        f"{found['ledger_on_hand']} by the ledger{vouchers}."
    )


@reconciler.remote(
    Due(
        Adjustment,
        at="created_at",
        after=timedelta(minutes=5),
        sooner="send_at",
        when={"It is in progress": Q(status=Adjustment.Status.IN_PROGRESS)},
        lock="order",
    ),
    service=ACCOUNTING,
)
class resume_stale_adjustments(adjustments.Finish):
    """Finish refunds and credits with Accounting."""
