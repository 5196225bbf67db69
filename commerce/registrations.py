"""Register commerce's record types, their buttons and their webhook events with the engine."""

from django.db.models import Exists, Q, Value
from django.db.models.functions import Concat
from django.db.models.lookups import GreaterThan

from commerce.actions import flags
from commerce.actions.approvals import APPROVAL_NEEDED
from commerce.actions.money import billing, debts
from commerce.facts import orders as facts
from commerce.facts.stock import DRIFTED, held_through
from commerce.models import (
    Adjustment,
    Bill,
    Cart,
    Difference,
    Grant,
    Hold,
    Notice,
    NoticeCursor,
    Order,
    OrderLine,
    Payment,
    Reconciliation,
    RequestKey,
    Stock,
)
from commerce.operating import forms, money, money_forms, orders, stock
from sweeps import Action, register
from sweeps.toolkit.actions import offer
from sweeps.toolkit.db import probed

RECOUNT = "Recount reserved stock"

_UNFINISHED = Q(status__in=Order.UNFINISHED)
_REFUSED = facts.BILLS.filter(~Q(status=Bill.Status.ACCEPTED), refusals__gt=0, sent_at=None)
_ASKS_APPROVAL = {
    model: probed(flags.exceptions_about(model).open_by_record().filter(kind=APPROVAL_NEEDED))
    for model in (Order, Adjustment, Bill)
}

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
        "Approve": Action(
            orders.approve,
            when=Q(*facts.FULFILLABLE.values(), _ASKS_APPROVAL[Order]),
            form=forms.OrderForm,
            approves=[APPROVAL_NEEDED],
        ),
        "Send it as it is": Action(
            orders.send_as_it_is, when=facts.SHORT_AFTER_REVERSAL, form=forms.OrderForm
        ),
        "Retry fulfillment": Action(
            orders.retry_fulfillment,
            when=Q(status=Order.Status.NEEDS_ATTENTION)
            | (facts.UNDER_WAY & facts.PAYABLE & ~_ASKS_APPROVAL[Order]),
            form=forms.OrderForm,
            retries=flags.ATTENTION,
        ),
        "Bill again": Action(
            money.bill_again,
            when=Q(Exists(_REFUSED), ~Q(status=Order.Status.VOID)),
            form=forms.OrderForm,
            retries=[billing.BILLING_FAILED],
        ),
        RECOUNT: stock.recounting("line__order"),
        "Extend the deadline": Action(orders.extend, when=_UNFINISHED, form=forms.DeadlineForm),
        "Amend": Action(
            orders.amend, when=_UNFINISHED & Q(fulfillment_sent_at=None), form=forms.AmendForm
        ),
        "Refund": Action(
            money.refund,
            when=Exists(facts.PAYMENTS.filter(Payment.HAS_MONEY)),
            form=money_forms.RefundForm,
        ),
        "Write off": Action(
            money.write_off,
            when=Q(GreaterThan(facts.REFUND_DUE, 0)),
            form=money_forms.WriteOffForm,
            writes_off=[debts.REFUND_DUE, debts.REFUND_FAILED],
        ),
        "Mark as delivered": Action(orders.mark_delivered, when=_UNFINISHED, form=forms.OrderForm),
        "Mark as not delivered": Action(
            orders.mark_undelivered,
            form=forms.OrderForm,
            when=Q(status=Order.Status.NEEDS_ATTENTION, fulfillment_sent_at__isnull=False),
        ),
        "Void": Action(orders.void, when=_UNFINISHED, form=forms.OrderForm),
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
    part_of=["line__order", "item__cart"],
    holding=held_through("pk"),
    actions={
        RECOUNT: stock.recounting("pk"),
        "Confirm the lease": Action(
            stock.confirm_lease, when=Q(status=Hold.Status.ACTIVE, lease=Hold.Lease.PENDING)
        ),
        "Mark as returned": Action(
            stock.return_lease, when=Q(Hold.AT_SUPPLIER, status=Hold.Status.RELEASED)
        ),
        "Release the hold": Action(stock.release_hold, when=Q(status=Hold.Status.ACTIVE)),
    },
)
register(
    Payment,
    ref="ref",
    part_of=["order"],
    search=["order__ref", "provider_ref"],
    holding=held_through("line__order", "order_id"),
    value=("amount", "order__currency"),
    actions={
        "Look up the payment now": Action(money.look_up_payment, when=~Q(status="duplicate")),
        "Record the outcome": Action(money.record_payment, form=money_forms.PaymentOutcomeForm),
        "Record a dispute": Action(
            money.record_dispute,
            when=Q(status=Payment.Status.SUCCEEDED),
            form=money_forms.DisputeForm,
        ),
    },
)
register(
    Adjustment,
    ref="ref",
    part_of=["order"],
    search=["order__ref"],
    value=("amount", "order__currency"),
    actions={
        "Approve": Action(
            money.approve_refund, when=_ASKS_APPROVAL[Adjustment], approves=[APPROVAL_NEEDED]
        ),
        "Record the outcome": Action(
            money.record_adjustment,
            when=~Q(status=Adjustment.Status.DUPLICATE),
            form=money_forms.AdjustmentOutcomeForm,
        ),
    },
)
register(
    Bill,
    ref=Concat("order__ref", Value(" / "), "kind"),
    part_of=["order"],
    value=("amount", "order__currency"),
    actions={
        "Approve": Action(
            money.approve_bill, when=_ASKS_APPROVAL[Bill], approves=[APPROVAL_NEEDED]
        ),
        "Mark as billed": Action(money.mark_billed, when=_ASKS_APPROVAL[Bill]),
    },
)
register(
    Difference,
    ref="ref",
    part_of=["payment__order"],
    value=("stake", "currency"),
    actions={
        "Look up the payment now": Action(
            money.look_up_differing_payment, when=Q(payment__isnull=False, agreed_at=None)
        )
    },
)
register(Reconciliation, ref="name")
register(OrderLine, ref=Concat("order__ref", Value(" / "), "stock__sku"), part_of=["order"])
register(Notice, ref="provider_ref")
register(NoticeCursor, ref="provider", workspace="connection__workspace")
register(RequestKey, ref="key")

offer("cart", "opened", "changed", "extended", "ordered", "abandoned")
offer("hold", "expired", "released")
offer(
    "order",
    "placed",
    "confirmed",
    "extended",
    "amended",
    "fulfilled",
    "voided",
    "released",
    "revived",
    "flagged",
    "resumed",
    "written_off",
)
offer("payment", "reported", "returned", "disputed")
offer("refund", "started", "succeeded", "failed")
offer("credit", "started", "succeeded", "failed")
offer("bill", "accepted", "refused")
offer("lease", "confirmed", "refused")
offer("grant", "issued", "extended", "renewed", "moved", "expired")
offer("stock", "adjusted")
