"""The reconciler sweep: watch for stuck records, repeat payment lookups, and finish refunds."""

from datetime import datetime, timedelta

from django.db.models import Case, F, Q, QuerySet, When
from django.db.models.functions import Coalesce, Least

from commerce import actions
from commerce.actions.approvals import APPROVAL_NEEDED
from commerce.facts import connections, history, our_side
from commerce.facts import orders as facts
from commerce.facts import stock as stock_facts
from commerce.models import Adjustment, Bill, Difference, Hold, Order, Payment, Stock
from commerce.passes.checkout import BILLABLE, RETURNABLE
from commerce.passes.stalls import stalls
from commerce.remote import adjustments, reading
from commerce.services import ACCOUNTING
from sweeps import Context, Due, Sweep
from sweeps.toolkit.models import Severity
from sweeps.toolkit.passes import AsOf, Binding

DAY = timedelta(days=1)
AUTHORIZATION_LASTS = timedelta(days=7)  # Assumed if the provider gave no `capture_before`.
LOOKUP_TAKES = timedelta(hours=1)

reconciler = Sweep("reconciler", every=timedelta(minutes=1))

_IN_PROGRESS = {"It is in progress": Q(status=Adjustment.Status.IN_PROGRESS)}


def _with_accounting(binding: Binding) -> AsOf:
    return AsOf(lambda now: connections.with_accounting(binding), ACCOUNTING.configured)


@reconciler.watch(
    Due(
        Hold,
        at=Case(When(line=None, then="expires_at"), default="created_at"),
        after=timedelta(minutes=10),
        when={
            "The hold is active": Q(status=Hold.Status.ACTIVE),
            "It is on a cart, or is a pending lease": Q(line=None) | Q(lease=Hold.Lease.PENDING),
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


@reconciler.watch(
    Due(
        Hold,
        when={
            **RETURNABLE,
            "The supplier's credentials are erased": connections.is_erased(connections.LEASE),
        },
    ),
    kind="hold_stranded",
)
def watch_unreturned_leases(hold: Hold, context: Context) -> str:
    """Report released leases that cannot be returned, as the supplier's credentials are erased."""
    return (
        "The supplier may still be holding this for us, and its credentials are erased. Enter them "
        "again in Settings, or tell the supplier yourself and mark the lease as returned."
    )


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
        when={"It is pending, uncertain or authorized": Q(status__in=Payment.UNSETTLED)},
    ),
    kind="payment_unresolved",
    responsible=["checkout.recover_uncertain_payments", "checkout.settle_overdue_authorizations"],
)
def watch_unresolved_payments(payment: Payment, context: Context) -> str:
    """Report payments whose outcome stays unknown, and authorizations that are about to lapse."""
    if payment.status == Payment.Status.AUTHORIZED:
        return "The authorization lapses within a day, or has, and it has not been captured."
    return f"The payment is still {payment.status}, so nobody knows whether its order was paid."


@reconciler.watch(
    Due(
        Payment,
        at=Coalesce(F("check_at") + LOOKUP_TAKES, "at"),
        when={
            "It is in doubt": ~Q(doubt=""),
            "Its order is unfinished, or the doubt will not end by itself": ~Q(
                doubt=Payment.BEING_REFUNDED
            )
            | Q(order__status__in=Order.UNFINISHED),
        },
    ),
    kind="payment_in_doubt",
    severity=Severity.ERROR,
)
def watch_doubted_payments(payment: Payment, context: Context) -> str:
    """Report payments that are still in doubt after the provider has had time to answer."""
    if payment.doubt == Payment.BEING_REFUNDED:
        return f"{payment.doubt} The order waits until that has ended."
    return f"{payment.doubt} Look at the provider, then record its outcome."


@reconciler.watch(
    Due(
        Order,
        when={
            "The order is unfinished": facts.UNDER_WAY | Q(status=Order.Status.NEEDS_ATTENTION),
            "It is not waiting for a pass, a buyer or a date": AsOf(
                lambda now: Q(*stalls(now).values(), _connector=Q.OR), ACCOUNTING.configured
            ),
        },
    ),
    kind="order_stalled",
    severity=Severity.ERROR,
)
def watch_stalled_orders(order: Order, context: Context) -> str:
    """Report unfinished orders that no pass will process, and that await no buyer or date."""
    reasons = stalls(context.now).items()
    return " ".join(why for why, stall in reasons if order.row.filter(stall).exists())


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


@reconciler.watch(
    Due(
        Order,
        when={**facts.FULFILLABLE, "It waits for approval": AsOf(history.order_needs_approval)},
    ),
    kind=APPROVAL_NEEDED,
    severity=Severity.ERROR,
)
def watch_old_orders(order: Order, context: Context) -> str:
    """Ask a person about unsent orders that are external, or were payable over 7 days ago."""
    why = (
        "The shop has sent this order before, with no key that the warehouse could know it by."
        if order.fulfillment_sent_at
        else "This order has been payable for over 7 days, and we never sent it."
    )
    if order.external:
        why = "This order is paid, and the system that it came from had not shipped it yet."
    return f"{why} Approve it to send it now, or mark it as delivered."


@reconciler.watch(
    Due(
        Adjustment,
        when={
            **_IN_PROGRESS,
            "It waits for approval": AsOf(history.refund_needs_approval),
            "Accounting is configured": _with_accounting(connections.ADJUSTMENT),
        },
    ),
    kind=APPROVAL_NEEDED,
    severity=Severity.ERROR,
)
def watch_old_refunds(adjustment: Adjustment, context: Context) -> str:
    """Ask a person about unsent refunds that are over 7 days old, or may already have been made."""
    why = (
        "More of the payment has been refunded since this was asked for, which may be the same."
        if adjustment.payment.refunded > adjustment.refunded_before
        else f"This {adjustment.kind} has been due for over 7 days, and we never sent it."
    )
    return f"{why} Approve it to send it now, or record its outcome."


def _bill_needs_a_person(now: datetime) -> Q:
    to_approve = history.bill_needs_approval(now) & connections.with_accounting(connections.BILL)
    return to_approve | Q(connections.is_erased(connections.BILL), due_at__lte=now)


@reconciler.watch(
    Due(
        Bill,
        when={
            **BILLABLE,
            "It waits for approval, or is due at an account whose credentials are erased": AsOf(
                _bill_needs_a_person, ACCOUNTING.configured
            ),
        },
    ),
    kind=APPROVAL_NEEDED,
    severity=Severity.ERROR,
)
def watch_old_bills(bill: Bill, context: Context) -> str:
    """Ask a person about unsent bills that are over 7 days due, or follow a refund or dispute."""
    if Bill.objects.filter(connections.is_erased(connections.BILL), pk=bill.pk).exists():
        return (
            f"This {bill.kind} is due at an account whose credentials are erased. Enter them again "
            "in Settings, or collect it another way and mark it as billed."
        )
    if bill.sent_at:
        why = (
            f"The shop has sent this {bill.kind} before, with no key for Accounting to know it by."
        )
    elif Bill.objects.filter(history.REVERSED, pk=bill.pk).exists():
        why = "It is due, but earlier money is disputed or gone, or its refund failed."
    else:
        why = f"This {bill.kind} has been due for over 7 days, and we never sent it."
    return f"{why} Approve it to send it now, or mark it as billed."


@reconciler.watch(
    Due(
        Adjustment,
        at="created_at",
        after=DAY,
        when={
            **_IN_PROGRESS,
            "Its order is fulfilled, void or needs attention": ~Q(
                order__status__in=Order.UNDER_WAY
            ),
            "No Accounting is configured": AsOf(
                lambda now: ~connections.with_accounting(connections.ADJUSTMENT),
                ACCOUNTING.configured,
            ),
        },
    ),
    kind="refund_unresolved",
    severity=Severity.ERROR,
)
def watch_unresolved_refunds(adjustment: Adjustment, context: Context) -> str:
    """Report refunds that stay in progress, where there is no Accounting to finish them."""
    return f"No Accounting is configured to make this {adjustment.kind}. Record its outcome."


@reconciler.remote(
    Due(
        Payment,
        at="recheck_at",
        when={
            "No other lookup of it is under way": Q(check_at=None),
            "Accounting is configured": _with_accounting(connections.PAYMENT),
        },
        lock="order",
    ),
    service=ACCOUNTING.via(connections.PAYMENT),
    limit=100,
    stranded_after=DAY,
    audit=False,
)
class reread_settled_payments(reading.Reread):
    """Look up paid payments at growing intervals, to notice refunds, returns and disputes."""


@reconciler.remote(
    Due(
        Adjustment,
        at="created_at",
        after=timedelta(minutes=5),
        sooner="send_at",
        when={
            **_IN_PROGRESS,
            "It does not wait for approval": AsOf(lambda now: ~history.refund_needs_approval(now)),
            "The provider already has it, or its payment is not in doubt": ~Q(provider_ref="")
            | Q(payment__doubt="", payment__check_at=None),
        },
        lock="order",
    ),
    service=ACCOUNTING.via(connections.ADJUSTMENT),
)
class resume_stale_adjustments(adjustments.Finish):
    """Send refunds and credits to Accounting, and follow each until it succeeds or fails."""


@reconciler.bulk(
    Due(
        Difference,
        when={
            "The books still differ": Q(agreed_at=None),
            "Our side has changed since it was compared": our_side.CHANGED,
        },
    ),
    audit=False,
)
def compare_changed_payments(differences: QuerySet[Difference], context: Context) -> None:
    """Compare a changed payment with the provider's export again, and close what now agrees."""
    actions.reconciling.compare_again(differences, context)
