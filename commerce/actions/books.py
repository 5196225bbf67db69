"""Update an order's status, grants and exceptions after its money or its total has changed.

Lock the order, take a `snapshot`, make the change, and then call `apply_consequences`.
"""

from contextlib import suppress
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import BooleanField, Exists, ExpressionWrapper, OuterRef, Q, QuerySet

from commerce.actions.flags import PAYMENT_LOST, ever_delivered_void, flag_orders, flag_unpaid
from commerce.actions.goods import access
from commerce.actions.goods.holds import OutOfStock
from commerce.actions.goods.obligations import mark_stale
from commerce.actions.money import debts
from commerce.actions.money.billing import BILLING_FAILED, flag_mirrors
from commerce.actions.money.lookups import request_lookup_of_payable
from commerce.actions.orders import confirm_orders, revive_orders
from commerce.facts import orders as facts
from commerce.models import Adjustment, DebtChange, Order
from sweeps import Context
from sweeps.toolkit.actions import exceptions
from sweeps.toolkit.db import Statement, among, compiled, matching, pks_of, select

_RELEASED = Q(released_at__isnull=False)
_MAY_OWE = (
    Q(refunds_owed__gt=0)
    | Q(Exists(Adjustment.objects.filter(order=OuterRef("pk"), status=Adjustment.Status.FAILED)))
    | Q(Exists(DebtChange.objects.filter(order=OuterRef("pk"), amount__gt=0)))
)


class Snapshot(NamedTuple):
    status: str
    total: int
    received: int
    net: int
    credited: int
    money_is_gone: bool
    may_owe: bool  # It may owe the buyer for a refund that failed.

    @property
    def is_paid(self) -> bool:
        return self.net >= self.total


def snapshot(order: QuerySet[Order]) -> Snapshot:
    [row] = _snapshot(pks=pks_of(order))
    return Snapshot(*row)


def apply_consequences(
    order: QuerySet[Order], before: Snapshot, context: Context, *, why_failed: str = ""
) -> None:
    if (after := snapshot(order)).may_owe:
        debts.recount(order.get())
        after = snapshot(order)
    if after.received > before.received:
        confirm_orders(order, context)
    if after.received > before.received or (after.received and after.total < before.total):
        _honor_late_payment(order, context)
        exceptions.close_for(order, BILLING_FAILED, "It was paid.", context, when=facts.PAID)
    if after.is_paid and not before.is_paid:
        exceptions.close_for(order, PAYMENT_LOST, "It was paid.", context)
        request_lookup_of_payable(order, context)
    if after.status == Order.Status.FULFILLED:
        _update_delivered(order, before, after, context)
    mark_stale(order, context)
    flag_mirrors(order, context)
    debts.flag_debts(order, context, why_failed=why_failed)


def _update_delivered(
    order: QuerySet[Order], before: Snapshot, after: Snapshot, context: Context
) -> None:
    if after.received < before.received and not after.is_paid:
        message = "The order was fulfilled, but a payment of it did not arrive in full."
        flag_unpaid(order, message, context)
    if after.money_is_gone and not before.money_is_gone:
        access.revoke_access(order.get(), context)
    elif not after.money_is_gone and after.credited > max(before.credited, 0):
        access.restore_access(order.get(), context)


def _honor_late_payment(order: QuerySet[Order], context: Context) -> None:
    revivable = matching(
        order,
        _RELEASED | Q(status=Order.Status.VOID, void_reason=Order.LAPSED),
        facts.MEETS_TERMS | facts.ON_ACCOUNT,
        ~facts.REFUNDING,
    )
    if revivable.exists():
        with suppress(OutOfStock), transaction.atomic():
            revive_orders(revivable, context)
            why = "The order was paid late, and may have been delivered while it was void."
            flag_orders(order.filter(ever_delivered_void()), why, context)
    if (stuck := matching(order, _RELEASED, facts.UNDER_WAY)).exists():
        why = "Money came in after the order's stock was released. It is too little, or too late."
        flag_orders(stuck, why, context)


@compiled
def _snapshot(*, pks: list[int]) -> Statement[list[Any]]:
    booleans = (ExpressionWrapper(each, BooleanField()) for each in (facts.MONEY_IS_GONE, _MAY_OWE))
    sums = ("total", facts.RECEIVED, facts.NET, facts.CREDITED)
    return select(Order.objects.filter(among("pk", pks)).values_list("status", *sums, *booleans))
