"""Keep an exception open for money that we owe the buyer, until it is paid or written off.

`refund_due` is for money that the order has no claim to, and `refund_failed` for a refund that the
buyer never got. The same money can be both, and paying it or writing it off closes both.
"""

from datetime import datetime

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Greatest, Least
from django.db.models.lookups import GreaterThan

from commerce.actions.flags import any_open, flag_amount
from commerce.actions.money import corrections
from commerce.facts import ledger
from commerce.facts import orders as facts
from commerce.facts.debts import refunds_owed
from commerce.models import Adjustment, DebtChange, Order
from sweeps import Context
from sweeps.toolkit.actions import events, exceptions
from sweeps.toolkit.db import locked, matching, pks_of
from sweeps.toolkit.errors import Problem

REFUND_DUE = "refund_due"
REFUND_FAILED = "refund_failed"

_OWING = Q(GreaterThan(facts.UNCLAIMED, 0))
_HAS_WRITE_OFF = Q(written_off__gt=0)
_UNREFUNDED = Q(refunds_owed__gt=0) & Q(GreaterThan(facts.UNREFUNDED, 0))
_INVOLVED = _OWING | _UNREFUNDED | _HAS_WRITE_OFF
_VOID = Q(status=Order.Status.VOID)
_WHY_OWED = {
    "a payment succeeded, and the order is void": _VOID,
    "a payment succeeded after the order's stock was released": ~_VOID & ~Q(released_at=None),
    "the order is overpaid": ~_VOID & Q(released_at=None),
}


def flag_debts(orders: QuerySet[Order], context: Context, *, why_failed: str = "") -> None:
    """Open, update or close both exceptions, to match what each order owes now."""
    involved = locked(orders, _INVOLVED)
    any_involved = bool(pks_of(involved))
    if any_involved:
        count_as_surplus(involved.filter(_VOID))
        _shrink_write_offs(involved, context.now)
    if any_open(orders, REFUND_DUE, REFUND_FAILED):
        exceptions.close_for(orders, REFUND_DUE, "Nothing is owed.", context, when=~_OWING)
        exceptions.close_for(orders, REFUND_FAILED, "Nothing is owed.", context, when=~_UNREFUNDED)
    if not any_involved:
        return
    owing = matching(involved, _OWING)
    for why, condition in _WHY_OWED.items():
        message = f"The buyer is owed a refund: {why}."
        flag_amount(owing.filter(condition), REFUND_DUE, message, facts.UNCLAIMED, context)
    message = "A refund failed, so the buyer has not had the money"
    message += f": {why_failed}" if why_failed else "."
    flag_amount(matching(involved, _UNREFUNDED), REFUND_FAILED, message, facts.UNREFUNDED, context)


def recount(order: Order) -> None:
    order.row.update(refunds_owed=refunds_owed(order))


def note_change(order: Order, amount: int, at: datetime, *, is_unexplained: bool = False) -> None:
    if amount:
        order.debt_changes.create(
            workspace_id=order.workspace_id, amount=amount, at=at, is_unexplained=is_unexplained
        )


def explain_change(order: Order, amount: int) -> None:
    """A recorded refund now accounts for `amount`, so take it off the unexplained debt changes."""
    sign = Q(amount__gt=0) if amount > 0 else Q(amount__lt=0)
    for change in order.debt_changes.filter(sign, is_unexplained=True).order_by("-at"):
        explained = min(amount, change.amount, key=abs)
        change.amount, amount = change.amount - explained, amount - explained
        change.save()


def explain_failed_refund(refund: Adjustment) -> None:
    """Avoid counting a failed refund twice, if a fall in the refund total already showed it.

    If the refund was recorded as succeeded, only a fall of exactly its amount is matched to it.
    """
    changes = DebtChange.objects.filter(order=refund.order_id, is_unexplained=True)
    later = changes.filter(amount__gte=refund.amount, at__gte=refund.created_at).order_by("amount")
    if refund.status == Adjustment.Status.SUCCEEDED:
        later = later.filter(amount=refund.amount)
    if not refund.key and (change := later.first()):
        change.amount -= refund.amount
        change.save()


def pay_written_off(order: Order, refunded: int, at: datetime) -> None:
    """Reduce the written-off amount by whatever a refund pays beyond the open debt."""
    if order.written_off and (beyond := refunded - order.refunds_owed) > 0:
        with corrections.dated(at, [order.pk], [ledger.WRITTEN_OFF]):
            order.row.update(written_off=Greatest(F("written_off") - beyond, "surplus_written_off"))


def count_as_surplus(orders: QuerySet[Order]) -> None:
    """After a void or a lower total, count write-offs as surplus, or they would be owed again."""
    surplus = Least("written_off", Greatest(facts.SURPLUS, 0))
    orders.filter(_HAS_WRITE_OFF, ~facts.IN_DISPUTE).update(surplus_written_off=surplus)


def write_off(row: QuerySet[Order], amount: int, context: Context) -> None:
    row = locked(row)
    if row.filter(facts.REFUNDING).exists():
        raise Problem("A refund of this order is in progress. Let it finish first.")
    order = row.get()
    due, unclaimed = row.values_list(facts.REFUND_DUE, facts.UNCLAIMED).get()
    if amount > due:
        raise Problem("Less than that is owed by now, so nothing was written off.")
    with corrections.dated(context.now, [order.pk], [ledger.WRITTEN_OFF]):
        row.update(
            written_off=F("written_off") + amount,
            written_off_at=context.now,
            surplus_written_off=F("surplus_written_off") + max(min(amount, int(unclaimed)), 0),
        )
    note_change(order, -min(amount, order.refunds_owed), context.now)
    recount(order)
    payload = {"amount": amount, "currency": order.currency}
    events.record(row, "order.written_off", context, payload)
    flag_debts(row, context)


def _shrink_write_offs(orders: QuerySet[Order], now: datetime) -> None:
    """Cap write-offs at the money that they still apply to, so that they cannot hide a new debt."""
    surplus = Least("surplus_written_off", Greatest(facts.SURPLUS, 0))
    rest = F("written_off") - F("surplus_written_off")
    capped = matching(orders, _HAS_WRITE_OFF, ~facts.IN_DISPUTE)
    if pks := pks_of(capped):
        with corrections.dated(now, pks, [ledger.WRITTEN_OFF]):
            left = Least(rest + surplus, Greatest(facts.KEPT, 0))
            capped.update(written_off=left, surplus_written_off=surplus)
