"""Update orders' statuses, grants and exceptions after their money or their totals have changed.

Lock the orders, take a `snapshot`, make the change, and then call `apply_consequences`.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import BooleanField, Exists, ExpressionWrapper, OuterRef, Q, QuerySet

from commerce.actions.flags import PAYMENT_LOST, ever_delivered_void, flag_orders, flag_unpaid
from commerce.actions.goods import access
from commerce.actions.goods.holds import OutOfStock
from commerce.actions.goods.lines import lock_stock_of
from commerce.actions.goods.obligations import mark_stale
from commerce.actions.money import debts
from commerce.actions.money.billing import BILLING_FAILED, flag_mirrors
from commerce.actions.money.lookups import request_lookup_of_payable
from commerce.actions.orders import confirm_orders, revive_orders
from commerce.facts import orders as facts
from commerce.models import Adjustment, DebtChange, Order
from sweeps import Context
from sweeps.toolkit.actions import exceptions
from sweeps.toolkit.db import (
    Statement,
    among,
    compiled,
    fetch_all,
    id_list,
    matching,
    pks_of,
    select,
)

_RELEASED = Q(released_at__isnull=False)
_REVIVABLE = Q(
    _RELEASED | Q(status=Order.Status.VOID, void_reason=Order.LAPSED),
    facts.MEETS_TERMS | facts.ON_ACCOUNT,
    ~facts.REFUNDING,
)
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
    is_released: bool
    is_billed: bool

    @property
    def is_paid(self) -> bool:
        return self.net >= self.total

    @property
    def is_fulfilled(self) -> bool:
        return self.status == Order.Status.FULFILLED


def snapshot(orders: QuerySet[Order]) -> dict[int, Snapshot]:
    return {pk: Snapshot(*rest) for pk, *rest in _snapshot(pks=pks_of(orders))}


def apply_consequences(
    orders: QuerySet[Order],
    before: Mapping[int, Snapshot],
    context: Context,
    *,
    why_failed: str = "",
) -> None:
    after = _recounted(snapshot(orders))

    def which(test: Callable[[Snapshot, Snapshot], bool]) -> list[int]:
        return sorted(pk for pk, new in after.items() if test(before[pk], new))

    paid_late = which(_is_paid_late)
    revoked, restored = which(_loses_access), which(_regains_access)
    if len(needing_stock := {*paid_late, *revoked, *restored}) > 1:
        lock_stock_of(id_list(Order, needing_stock))  # Order by order would not be in id order.
    confirm_orders(id_list(Order, which(_may_be_confirmed)), context)
    for pk in paid_late:
        _honor_late_payment(id_list(Order, [pk]), context)
    if nearer := which(_is_nearer_to_paid):
        paid = id_list(Order, nearer)
        exceptions.close_for(paid, BILLING_FAILED, "It was paid.", context, when=facts.PAID)
    if newly_paid := which(lambda old, new: new.is_paid and not old.is_paid):
        paid = id_list(Order, newly_paid)
        exceptions.close_for(paid, PAYMENT_LOST, "It was paid.", context)
        request_lookup_of_payable(paid, context)
    if short := which(_is_short_after_delivery):
        message = "The order was fulfilled, but a payment of it did not arrive in full."
        flag_unpaid(id_list(Order, short), message, context)
    if revoked:
        access.revoke_access(id_list(Order, revoked), context)
    if restored:
        access.restore_access(id_list(Order, restored), context)
    mark_stale(orders, context)
    flag_mirrors(id_list(Order, which(lambda _, new: new.is_billed)), context)
    debts.flag_debts(orders, context, why_failed=why_failed)


def _recounted(found: dict[int, Snapshot]) -> dict[int, Snapshot]:
    """Recount what the orders owe for failed refunds, and return up-to-date snapshots."""
    if not (may_owe := [pk for pk, each in found.items() if each.may_owe]):
        return found
    for order in fetch_all(Order, may_owe):
        debts.recount(order)
    return found | snapshot(id_list(Order, may_owe))


def _may_be_confirmed(old: Snapshot, new: Snapshot) -> bool:
    return new.received > old.received and new.status != Order.Status.PENDING


def _is_nearer_to_paid(old: Snapshot, new: Snapshot) -> bool:
    return new.received > old.received or (new.received > 0 and new.total < old.total)


def _is_paid_late(old: Snapshot, new: Snapshot) -> bool:
    return (new.is_released or new.status == Order.Status.VOID) and _is_nearer_to_paid(old, new)


def _is_short_after_delivery(old: Snapshot, new: Snapshot) -> bool:
    return new.is_fulfilled and new.received < old.received and not new.is_paid


def _loses_access(old: Snapshot, new: Snapshot) -> bool:
    return new.is_fulfilled and new.money_is_gone and not old.money_is_gone


def _regains_access(old: Snapshot, new: Snapshot) -> bool:
    return new.is_fulfilled and not new.money_is_gone and new.credited > max(old.credited, 0)


def _honor_late_payment(order: QuerySet[Order], context: Context) -> None:
    if pks_of(revivable := matching(order, _REVIVABLE)):
        with suppress(OutOfStock), transaction.atomic():
            revive_orders(revivable, context)
            why = "The order was paid late, and may have been delivered while it was void."
            flag_orders(order.filter(ever_delivered_void()), why, context)
    if pks_of(stuck := matching(order, _RELEASED, facts.UNDER_WAY)):
        why = "Money came in after the order's stock was released. It is too little, or too late."
        flag_orders(stuck, why, context)


@compiled
def _snapshot(*, pks: list[int]) -> Statement[list[Any]]:
    conditions = (facts.MONEY_IS_GONE, _MAY_OWE, _RELEASED)
    booleans = (ExpressionWrapper(each, BooleanField()) for each in conditions)
    sums = ("total", facts.RECEIVED, facts.NET, facts.CREDITED)
    orders = Order.objects.filter(among("pk", pks))
    return select(orders.values_list("pk", "status", *sums, *booleans, "billed"))
