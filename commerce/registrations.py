"""How the engine and the console name commerce's records, their buttons, and their webhooks."""

from django.db.models import Exists, Q, Value
from django.db.models.functions import Concat

from commerce.actions import billing, flags
from commerce.facts import orders as facts
from commerce.facts.stock import DRIFTED, held_through
from commerce.models import (
    Adjustment,
    Bill,
    Cart,
    Grant,
    Hold,
    Notice,
    Order,
    OrderLine,
    Payment,
    RequestKey,
    Stock,
)
from commerce.operating import forms, orders, stock
from sweeps import Action, register
from sweeps.webhooks.outbox import offer

RECOUNT = "Recount reserved stock"

_UNFINISHED = Q(status__in=Order.UNFINISHED)
_REFUSED = facts.BILLS.filter(~Q(status=Bill.Status.ACCEPTED), refusals__gt=0, sent_at=None)

register(
    Order,
    ref="ref",
    search=[
        "customer",
        "payments__ref",
        "payments__provider_ref",
        "adjustments__ref",
        "adjustments__provider_ref",
        "bills__provider_ref",
    ],
    holding=held_through("line__order"),
    value=("total", "currency"),
    page="commerce:orders",
    actions={
        "Retry fulfillment": Action(
            orders.retry_fulfillment,
            when=Q(status=Order.Status.NEEDS_ATTENTION) | (facts.UNDER_WAY & facts.PAYABLE),
            retries=flags.ATTENTION,
        ),
        "Bill again": Action(
            orders.bill_again,
            when=Q(Exists(_REFUSED), ~Q(status=Order.Status.VOID)),
            retries=[billing.BILLING_FAILED],
        ),
        RECOUNT: stock.recounting("line__order"),
        "Extend the deadline": Action(
            orders.extend, when=_UNFINISHED & Q(pay_by__isnull=False), form=forms.DeadlineForm
        ),
        "Refund": Action(
            orders.refund,
            when=Exists(facts.PAYMENTS.filter(Payment.HAS_MONEY)),
            form=forms.RefundForm,
        ),
        "Mark as delivered": Action(orders.mark_delivered, when=_UNFINISHED),
        "Mark as not delivered": Action(
            orders.mark_undelivered,
            when=Q(status=Order.Status.NEEDS_ATTENTION, fulfillment_sent_at__isnull=False),
        ),
        "Void": Action(orders.void, when=_UNFINISHED),
    },
)
register(
    Cart,
    ref="ref",
    page="commerce:carts",
    holding=held_through("item__cart"),
    actions={
        RECOUNT: stock.recounting("item__cart"),
        "Extend the deadline": Action(
            stock.extend_cart, when=Q(status=Cart.Status.OPEN), form=forms.DeadlineForm
        ),
    },
)
register(
    Stock,
    ref="sku",
    search=["supplier"],
    page="commerce:stock",
    actions={
        "Repair stock drift": Action(stock.repair_drift, when=DRIFTED, form=forms.CountForm),
        "Set the count": Action(
            stock.set_count, when=Q(pooled=False) & ~DRIFTED, form=forms.CountForm
        ),
    },
)
register(
    Grant,
    ref="ref",
    search=["holder"],
    page="commerce:grants",
    actions={
        "Extend the deadline": Action(
            stock.renew_grant, when=Q(valid_until__isnull=False), form=forms.DeadlineForm
        ),
        "Record a use": Action(stock.use_grant, when=Q(status=Grant.Status.ACTIVE)),
    },
)
register(
    Hold,
    ref=Hold.NAME,
    holding=held_through("pk"),
    actions={
        RECOUNT: stock.recounting("pk"),
        "Confirm the lease": Action(
            stock.confirm_lease, when=Q(status=Hold.Status.ACTIVE, lease=Hold.Lease.PENDING)
        ),
        "Release the hold": Action(stock.release_hold, when=Q(status=Hold.Status.ACTIVE)),
    },
)
register(
    Payment,
    ref="ref",
    search=["order__ref", "provider_ref"],
    holding=held_through("line__order", "order_id"),
    value=("amount", "order__currency"),
    actions={
        "Check the payment now": orders.check_payment,
        "Record the outcome": Action(
            orders.record_payment,
            when=~Q(status=Payment.Status.SUCCEEDED),
            form=forms.PaymentOutcomeForm,
        ),
    },
)
register(
    Adjustment,
    ref="ref",
    search=["order__ref"],
    value=("amount", "order__currency"),
    actions={
        "Record the outcome": Action(
            orders.record_adjustment,
            when=Q(status=Adjustment.Status.IN_PROGRESS),
            form=forms.AdjustmentOutcomeForm,
        )
    },
)
register(Bill, ref=Concat("order__ref", Value(" / "), "kind"), value=("amount", "order__currency"))
register(OrderLine, ref=Concat("order__ref", Value(" / "), "stock__sku"))
register(Notice, ref="provider_ref")
register(RequestKey, ref="key")

offer("cart", "opened", "changed", "extended", "ordered", "abandoned")
offer("hold", "expired", "released")
offer(
    "order",
    "placed",
    "confirmed",
    "extended",
    "fulfilled",
    "voided",
    "released",
    "revived",
    "flagged",
    "resumed",
)
offer("payment", "reported")
offer("refund", "started", "succeeded", "failed")
offer("credit", "started", "succeeded", "failed")
offer("bill", "accepted", "refused")
offer("lease", "confirmed", "refused")
offer("grant", "issued", "extended", "renewed", "expired")
offer("stock", "adjusted")
