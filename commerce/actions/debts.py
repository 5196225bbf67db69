"""Money that we owe the buyer has an open exception until it is paid or written off.

`refund_due` is for money that the order has no claim to, and `refund_failed` for a refund that the
buyer never got. The same money can be both, and paying it or writing it off ends both.
"""

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Greatest, JSONObject, Least
from django.db.models.lookups import GreaterThan

from commerce.facts import orders as facts
from commerce.models import Order
from sweeps import Context, events, exceptions
from sweeps.models import Severity
from sweeps.problems import Problem
from sweeps.sql import Sql, locked, matching

REFUND_DUE = "refund_due"
REFUND_FAILED = "refund_failed"

_OWING = Q(GreaterThan(facts.UNCLAIMED, 0))
_HAS_FAILED = Q(refunds_owed__gt=0)
_UNREFUNDED = _HAS_FAILED & Q(GreaterThan(facts.UNREFUNDED, 0))
_VOID = Q(status=Order.Status.VOID)
_WHY_OWED = {
    "a payment succeeded, and the order is void": _VOID,
    "a payment succeeded after the order's stock was released": ~_VOID & ~Q(released_at=None),
    "the order is overpaid": ~_VOID & Q(released_at=None),
}


def flag_debts(orders: QuerySet[Order], context: Context, *, why_failed: str = "") -> None:
    """Keep the two exceptions open for just the orders that owe, with what each owes now."""
    exceptions.close_for(orders, REFUND_DUE, "Nothing is owed.", context, when=~_OWING)
    exceptions.close_for(orders, REFUND_FAILED, "Nothing is owed.", context, when=~_UNREFUNDED)
    if not (orders := locked(orders, _OWING | _UNREFUNDED)).exists():
        return
    owing = matching(orders, _OWING)
    for why, theirs in _WHY_OWED.items():
        message = f"The buyer is owed a refund: {why}."
        _flag(owing.filter(theirs), REFUND_DUE, message, facts.UNCLAIMED, context)
    message = "A refund failed, so the buyer has not had the money"
    message += f": {why_failed}" if why_failed else "."
    _flag(matching(orders, _UNREFUNDED), REFUND_FAILED, message, facts.UNREFUNDED, context)


def owe(order: QuerySet[Order], change: int, *, at_least: int = 0) -> None:
    """Change what is owed for failed refunds. Any later refund pays this debt first."""
    if change > 0 or at_least:
        order.update(refunds_owed=Greatest(F("refunds_owed") + change, at_least))
    elif change:
        order.filter(_HAS_FAILED).update(refunds_owed=Greatest(F("refunds_owed") + change, 0))


def write_off(order: QuerySet[Order], amount: int, context: Context) -> None:
    order = locked(order)
    if order.filter(facts.REFUNDING).exists():
        raise Problem("A refund of this order is in progress. Let it finish first.")
    due, currency = order.values_list(facts.REFUND_DUE, "currency").get()
    if amount > due:
        raise Problem("Less than that is owed by now, so nothing was written off.")
    order.update(
        written_off=F("written_off") + amount,
        surplus_written_off=F("surplus_written_off") + amount,
        refunds_owed=Greatest(F("refunds_owed") - amount, 0),
    )
    shrink_write_offs(order)
    events.record(order, "order.written_off", context, {"amount": amount, "currency": currency})
    flag_debts(order, context)


def shrink_write_offs(order: QuerySet[Order]) -> None:
    """Money that has gone back after all is not written off, and must not hide a new debt."""
    order.filter(~facts.IN_DISPUTE, written_off__gt=0).update(
        written_off=Least("written_off", Greatest(facts.KEPT, 0)),
        surplus_written_off=Least("surplus_written_off", Greatest(facts.SURPLUS, 0)),
    )


def _flag(orders: QuerySet[Order], kind: str, message: str, owed: Sql, context: Context) -> None:
    payload = JSONObject(amount=owed, currency="currency")
    exceptions.open_for(
        orders, kind, message, context, severity=Severity.ERROR, payload=payload, stake=owed
    )
