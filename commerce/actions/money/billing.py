"""Invoices, installments, and an order's "mirror": our copy of its balance at Accounting."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import count

from django.db.models import Exists, F, Q, QuerySet

from commerce.facts import keys
from commerce.facts.connections import BILLING_HAS_BEGUN
from commerce.facts.history import UNSENT
from commerce.facts.orders import BILLS, INVOICED, RECEIVED
from commerce.models import Bill, Order, Payment
from commerce.services import ACCOUNTING
from sweeps import Context
from sweeps.toolkit.actions import coordination, events, exceptions, routing
from sweeps.toolkit.db import (
    assign,
    locked,
    locked_parents,
    matching,
)
from sweeps.toolkit.errors import Problem
from sweeps.toolkit.models import Severity
from sweeps.toolkit.text import money

BILLING_FAILED = "billing_failed"
BALANCE_MISMATCH = "balance_mismatch"
INVOICE_OUTSTANDING = "invoice_outstanding"

MOST_REFUSALS = 3
AFTER_A_REFUSAL = timedelta(days=1)
MIRROR_LIFETIME = timedelta(hours=6)

_MIRRORED = Q(Exists(BILLS.filter(status=Bill.Status.ACCEPTED)), billed=True)
_STILL_FAILING = Q(Exists(BILLS.filter(refusals__gt=0).exclude(status=Bill.Status.ACCEPTED)))


def start_billing(
    order: Order, installments: Sequence[tuple[datetime, int]], context: Context
) -> None:
    """Schedule a new order's installments, or its invoice if there are no installments."""
    kind = Bill.Kind.INSTALLMENT if installments else Bill.Kind.INVOICE
    Bill.objects.bulk_create(
        Bill(workspace_id=order.workspace_id, order=order, kind=kind, due_at=due_at, amount=amount)
        for due_at, amount in installments or [(order.created_at, order.total)]
    )
    due = order.bills.filter(due_at__lte=context.now)
    coordination.prompt("checkout.recover_billing", due, context)


def prepare_bill(bill: Bill, context: Context) -> int:
    """Give the bill its key, and return the amount to ask for: at most what the order still owes.

    An installment gets an `uncertain` payment, which blocks other charges and the order's void
    until the outcome is known.
    """
    owed = max(bill.order_row.values_list(F("total") - RECEIVED, flat=True).get(), 0)
    if bill.kind == Bill.Kind.INVOICE and bill.sent_at is None:
        bill.amount = min(bill.order.total, owed)
    if not (bill.key and bill.sent_at):
        bill.key, bill.sent_at = _next_key(bill), context.now
    known = bill.order.payments.exclude(provider_ref="").filter(provider_ref=bill.provider_ref)
    bill.key = known.values_list("ref", flat=True).first() or bill.key
    bill.save()
    bill.order_row.update(billing_connection=context.connection)
    if bill.kind == Bill.Kind.INVOICE:
        return bill.amount
    unknown = {
        "status": Payment.Status.UNCERTAIN,
        "amount": min(bill.amount, owed),
        "at": context.now,
        "undated": True,
        "connection": context.connection,
        "provider_ref": bill.provider_ref,
    }
    payment, _ = bill.order.payments.get_or_create(
        workspace_id=bill.workspace_id, ref=bill.key, defaults=unknown
    )
    return payment.amount


def _next_key(bill: Bill) -> str:
    """An installment's key becomes its payment's ref, so skip the keys of earlier attempts."""
    taken = set(bill.order.payments.values_list("ref", flat=True))
    named = (bill.kind, bill.due_at.astimezone(UTC))
    tries = (f"{bill.kind}-{keys.derive(bill.order, *named, n)}" for n in count(bill.refusals))
    return next(key for key in tries if key not in taken)


def accept_bills(bills: QuerySet[Bill], provider_ref: str, context: Context) -> None:
    orders = locked_parents(Order, bills, "order")
    bills = locked(bills.exclude(status=Bill.Status.ACCEPTED))
    bills.update(status=Bill.Status.ACCEPTED, provider_ref=provider_ref, retry_at=None)
    events.record(bills, "bill.accepted", context)
    flag_mirrors(orders, context)
    stop_billing(matching(orders, status=Order.Status.VOID), context)
    exceptions.close_for(orders, BILLING_FAILED, "It was billed.", context, when=~_STILL_FAILING)


def mark_billed(bills: QuerySet[Bill], context: Context) -> None:
    """Accept bills that were never sent. Their balance is looked up at the current account."""
    unbilled = locked_parents(Order, bills, "order").exclude(BILLING_HAS_BEGUN)
    unbilled.update(billing_connection=routing.connection_sql(ACCOUNTING))
    accept_bills(bills, "", context)


def refuse_bill(bill: Bill, why: str, context: Context, *, final: bool = False) -> None:
    """Retry a day later under a new key, until `MOST_REFUSALS`. Then a person must decide."""
    bill.refusals += 1
    again = bill.refusals < MOST_REFUSALS and not final
    bill.status = Bill.Status.SCHEDULED if again else Bill.Status.REFUSED
    bill.retry_at = context.now + AFTER_A_REFUSAL if again else None
    bill.sent_at, bill.provider_ref, bill.approved = None, "", False
    # An installment keeps its key until the next attempt, since its payment may yet succeed.
    bill.key = bill.key if bill.kind == Bill.Kind.INSTALLMENT else ""
    bill.save()
    events.record_one(bill, "bill.refused", context, {"why": why})
    exceptions.open_for(
        bill.order_row.exclude(status=Order.Status.VOID),
        BILLING_FAILED,
        f"The {bill.kind} was refused: {why.rstrip('.')}. "
        + ("It will be tried again a day later." if again else "It will not be tried again."),
        context,
        severity=Severity.ERROR,
        payload={"amount": bill.amount, "currency": bill.order.currency},
        stake=bill.amount,
    )


def bill_again(orders: QuerySet[Order], context: Context) -> None:
    refused = Bill.objects.filter(order__in=locked(orders), refusals__gt=0)
    bills = locked(refused.exclude(status=Bill.Status.ACCEPTED))
    # Retry on an exception is not an approval, since that page shows only the refusal.
    approved = context.retrying is None
    bills.update(status=Bill.Status.SCHEDULED, retry_at=context.now, approved=approved)
    coordination.prompt("checkout.recover_billing", bills, context)


def stop_billing(voided: QuerySet[Order], context: Context) -> None:
    invoiced = matching(voided, INVOICED, ~Q(balance=0))
    message = "The order is void, but Accounting still asks the buyer to pay. Cancel the invoice."
    exceptions.open_for(invoiced, INVOICE_OUTSTANDING, message, context)
    flag_mirrors(invoiced, context)  # The mirror's pass voids the invoice, if Accounting can.
    for kind in (BILLING_FAILED, BALANCE_MISMATCH):
        exceptions.close_for(voided, kind, "The order was voided.", context)


def flag_mirrors(orders: QuerySet[Order], context: Context) -> None:
    """Make the billed orders due for a lookup of their balance at Accounting."""
    assign(matching(orders, _MIRRORED), balance_due_at=context.now)


def refresh_mirror(order: QuerySet[Order], balance: int, context: Context) -> None:
    """Store Accounting's balance, and schedule another lookup while anything is outstanding."""
    order = locked(order)
    stored = order.annotate(owed=F("total") - RECEIVED).get()
    owed, is_void = max(stored.owed, 0), stored.status == Order.Status.VOID
    if is_void and not order.filter(INVOICED).exists():
        settled = True  # Nothing more will be charged.
    else:
        settled = balance == 0 and (is_void or owed == 0)
    due_at = context.now + MIRROR_LIFETIME
    if stored.pay_by and stored.pay_by > context.now:
        due_at = min(due_at, stored.pay_by)  # The void needs a balance from after the deadline.
    order.update(
        balance=balance, balance_at=context.now, balance_due_at=None if settled else due_at
    )
    if balance != stored.balance:
        events.record(order, "order.balance_changed", context, {"amount": balance})
    if balance == 0 or not is_void:
        exceptions.close_for(order, INVOICE_OUTSTANDING, "It is no longer outstanding.", context)
    if is_void or balance == owed:
        exceptions.close_for(order, BALANCE_MISMATCH, "The balances agree.", context)
    else:
        reported, unpaid = (money.display(each, stored.currency) for each in (balance, owed))
        message = (
            f"Accounting says that {reported} is outstanding, but the payments here leave {unpaid}."
        )
        payload = {"amount": abs(balance - owed), "currency": stored.currency}
        exceptions.open_for(order, BALANCE_MISMATCH, message, context, payload=payload)


def fit_bills(order: Order, total: int, deposit: int | None, context: Context) -> None:
    """Adjust the unsent bills to a new total, starting from the last installment."""
    bills = list(order.bills.order_by("due_at", "pk"))
    unsent = list(order.bills.filter(UNSENT).exclude(status="accepted").order_by("due_at", "pk"))
    if not bills and order.billed:  # An earlier amendment left nothing to charge in installments.
        start_billing(order.row.get(), [], context)
    if not bills or total == order.total:
        return
    if bills[0].kind == Bill.Kind.INVOICE:
        order.bills.filter(pk__in=[bill.pk for bill in unsent]).update(amount=total)
        return
    planned = sum(bill.amount for bill in bills)
    change = total - (0 if planned == order.total else deposit or 0) - planned
    if change > 0 and not unsent:
        due_at = max(bills[-1].due_at, context.now)
        same = {"workspace_id": order.workspace_id, "order": order, "kind": bills[-1].kind}
        unsent = [Bill(**same, due_at=due_at, amount=0)]
    for bill in reversed(unsent):
        amount = bill.amount + change
        bill.amount, change = max(amount, 0), min(amount, 0)  # Carry what this bill cannot absorb.
        if bill.amount:
            bill.save()
        else:
            bill.delete()


def synchronize_installments(
    order: Order, schedule: Sequence[tuple[datetime, int]], context: Context
) -> None:
    """Replace the installments with `schedule`, which must include those already attempted."""
    stored = list(order.bills.order_by("due_at", "pk"))
    if sorted(schedule) == sorted((bill.due_at, bill.amount) for bill in stored):
        return
    if any(bill.kind == Bill.Kind.INVOICE for bill in stored):
        raise Problem("The order has an invoice, so it takes no installments.")
    if problem := installments_mismatch(order, [amount for _, amount in schedule]):
        raise Problem(f"The installments {problem}.")
    begun = [bill for bill in stored if bill.sent_at or bill.refusals or bill.status != "scheduled"]
    coming = sorted(schedule)
    for bill in begun:
        if not (same := [each for each in coming if each[1] == bill.amount]):
            raise Problem("The new schedule leaves out an installment that has been charged.")
        coming.remove(same[0])
    order.bills.exclude(pk__in=[bill.pk for bill in begun]).delete()
    for due_at, amount in coming:
        order.bills.create(
            workspace_id=order.workspace_id,
            kind=Bill.Kind.INSTALLMENT,
            due_at=due_at,
            amount=amount,
        )
    events.record_one(order, "order.rescheduled", context, {"installments": len(schedule)})


def installments_mismatch(order: Order, amounts: Sequence[int]) -> str:
    """Say what is wrong, unless the amounts add up to the total, or the total less the deposit."""
    wanted = {order.total, order.total - (order.deposit or 0)}
    if sum(amounts) in wanted:
        return ""
    right = " or ".join(money.display(each, order.currency) for each in sorted(wanted))
    return f"add up to {money.display(sum(amounts), order.currency)}, not {right}"
