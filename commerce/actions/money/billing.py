"""Invoices, installments, and the mirror of what Accounting says is outstanding."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import count

from django.db.models import Exists, F, Q, QuerySet

from commerce.facts import keys
from commerce.facts.history import UNSENT
from commerce.facts.orders import BILLS, EXCESSIVE, INVOICED, RECEIVED
from commerce.models import Bill, Order, Payment
from sweeps import Context
from sweeps.toolkit.actions import coordination, events, exceptions
from sweeps.toolkit.db import locked, locked_parents, matching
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
    """Plan a new order's installments, or with none, its invoice."""
    kind = Bill.Kind.INSTALLMENT if installments else Bill.Kind.INVOICE
    Bill.objects.bulk_create(
        Bill(workspace_id=order.workspace_id, order=order, kind=kind, due_at=due_at, amount=amount)
        for due_at, amount in installments or [(order.created_at, order.total)]
    )
    due = order.bills.filter(due_at__lte=context.now)
    coordination.prompt("checkout.recover_billing", due, context)


def prepare_bill(bill: Bill, context: Context) -> int:
    """Give the bill its key, and return what to ask for: never more than the order still owes.

    An installment's payment is uncertain from here on, which keeps any other charge, and the
    void, waiting until its outcome is known.
    """
    owed = max(bill.order_row.values_list(F("total") - RECEIVED, flat=True).get(), 0)
    if bill.kind == Bill.Kind.INVOICE and bill.sent_at is None:
        bill.amount = min(bill.order.total, owed)
    if not (bill.key and bill.sent_at):
        bill.key, bill.sent_at = _next_key(bill), context.now
    known = bill.order.payments.exclude(provider_ref="").filter(provider_ref=bill.provider_ref)
    bill.key = known.values_list("ref", flat=True).first() or bill.key
    bill.save()
    if bill.kind == Bill.Kind.INVOICE:
        return bill.amount
    unknown = {
        "status": Payment.Status.UNCERTAIN,
        "amount": min(bill.amount, owed),
        "at": context.now,
        "undated": True,
        "provider_ref": bill.provider_ref,
    }
    payment, _ = bill.order.payments.get_or_create(
        workspace_id=bill.workspace_id, ref=bill.key, defaults=unknown
    )
    return payment.amount


def _next_key(bill: Bill) -> str:
    """An installment's key is its payment's ref, so each of its tries finds the last one taken."""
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


def refuse_bill(bill: Bill, why: str, context: Context, *, final: bool = False) -> None:
    """It is tried again under a new key on the following days, and then left to a person."""
    bill.refusals += 1
    again = bill.refusals < MOST_REFUSALS and not final
    bill.status = Bill.Status.SCHEDULED if again else Bill.Status.REFUSED
    bill.retry_at = context.now + AFTER_A_REFUSAL if again else None
    bill.sent_at, bill.provider_ref, bill.approved = None, "", False
    # An installment keeps its key until the next try, since its payment may yet succeed.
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


def follow_installment(payment: Payment, context: Context, why: str = "") -> None:
    """If an installment made this payment, it shares the payment's fate."""
    bill = Bill.objects.filter(order=payment.order_id, key=payment.ref)
    if payment.status in Payment.IN_FLIGHT or not bill.exists():
        return
    if payment.status in Payment.RECEIVED:
        accept_bills(bill, payment.provider_ref, context)
    elif payment.returned_at:  # Charging a buyer who took the money back is for a person to decide.
        refuse_bill(bill.get(), "The bank returned its payment", context, final=True)
    elif Payment.objects.filter(EXCESSIVE, pk=payment.pk).exists():
        # Other money came in first, so this is no refusal. Any rest is charged afresh.
        bill.update(status=Bill.Status.SCHEDULED, key="", sent_at=None, provider_ref="")
    elif bill.exclude(sent_at=None).exists():
        refuse_bill(
            bill.get(),
            why
            or ("The charge failed" if payment.status == "failed" else "The charge was cancelled"),
            context,
        )


def bill_again(orders: QuerySet[Order], context: Context) -> None:
    refused = Bill.objects.filter(order__in=locked(orders), refusals__gt=0)
    bills = locked(refused.exclude(status=Bill.Status.ACCEPTED))
    # Retry on the exception shows only the refusal, so it is no approval.
    approved = context.retrying is None
    bills.update(status=Bill.Status.SCHEDULED, retry_at=context.now, approved=approved)
    coordination.prompt("checkout.recover_billing", bills, context)


def stop_billing(voided: QuerySet[Order], context: Context) -> None:
    invoiced = matching(voided, INVOICED, ~Q(balance=0))
    message = "The order is void, but Accounting still asks the buyer to pay. Cancel the invoice."
    exceptions.open_for(invoiced, INVOICE_OUTSTANDING, message, context)
    flag_mirrors(invoiced, context)  # That pass voids the invoice, if Accounting can.
    for kind in (BILLING_FAILED, BALANCE_MISMATCH):
        exceptions.close_for(voided, kind, "The order was voided.", context)


def flag_mirrors(orders: QuerySet[Order], context: Context) -> None:
    matching(orders, _MIRRORED).update(balance_due_at=context.now)


def refresh_mirror(order: QuerySet[Order], balance: int, context: Context) -> None:
    """Store Accounting's balance. It is asked again for as long as anything is outstanding."""
    order = locked(order)
    this = order.annotate(owed=F("total") - RECEIVED).get()
    owed, is_void = max(this.owed, 0), this.status == Order.Status.VOID
    if is_void and not order.filter(INVOICED).exists():
        settled = True  # Nothing more will be charged.
    else:
        settled = balance == 0 and (is_void or owed == 0)
    due_at = context.now + MIRROR_LIFETIME
    if this.pay_by and this.pay_by > context.now:
        due_at = min(due_at, this.pay_by)  # The void waits for this reading.
    order.update(
        balance=balance, balance_at=context.now, balance_due_at=None if settled else due_at
    )
    if balance != this.balance:
        events.record(order, "order.balance_changed", context, {"amount": balance})
    if balance == 0 or not is_void:
        exceptions.close_for(order, INVOICE_OUTSTANDING, "It is no longer outstanding.", context)
    if is_void or balance == owed:
        exceptions.close_for(order, BALANCE_MISMATCH, "The balances agree.", context)
    else:
        theirs, ours = (money.display(each, this.currency) for each in (balance, owed))
        message = (
            f"Accounting says that {theirs} is outstanding, but the payments here leave {ours}."
        )
        payload = {"amount": abs(balance - owed), "currency": this.currency}
        exceptions.open_for(order, BALANCE_MISMATCH, message, context, payload=payload)


def fit_bills(order: Order, total: int, deposit: int | None, context: Context) -> None:
    """Fit what is not sent yet to a new total, from the last installment backward."""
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
        bill.amount, change = max(bill.amount + change, 0), min(bill.amount + change, 0)
        if bill.amount:
            bill.save()
        else:
            bill.delete()


def synchronize_installments(
    order: Order, schedule: Sequence[tuple[datetime, int]], context: Context
) -> None:
    """Adopt a whole schedule of times and amounts. What has been sent must stay as it is."""
    stored = list(order.bills.order_by("due_at", "pk"))
    if sorted(schedule) == sorted((bill.due_at, bill.amount) for bill in stored):
        return
    if any(bill.kind == Bill.Kind.INVOICE for bill in stored):
        raise Problem("The order has an invoice, so it takes no installments.")
    if problem := installments_fault(order, [amount for _, amount in schedule]):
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


def installments_fault(order: Order, amounts: Sequence[int]) -> str:
    """Installments add up exactly: to the total, or to what is left of it after the deposit."""
    wanted = {order.total, order.total - (order.deposit or 0)}
    if sum(amounts) in wanted:
        return ""
    right = " or ".join(money.display(each, order.currency) for each in sorted(wanted))
    return f"add up to {money.display(sum(amounts), order.currency)}, not {right}"
