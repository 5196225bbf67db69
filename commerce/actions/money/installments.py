"""Keep an installment in step with the payment that charges it."""

from commerce.actions.money.billing import accept_bills, refuse_bill
from commerce.facts.orders import EXCESSIVE
from commerce.models import Bill, Payment
from sweeps import Context
from sweeps.toolkit.db import Statement, among, compiled, select


def installment_keys(order_ids: list[int]) -> set[tuple[int, str]]:
    """The order's id and the ref of each payment that `update_installment` could apply to."""
    return set(_keys(order_ids=order_ids))


@compiled
def _keys(*, order_ids: list[int]) -> Statement[list[tuple[int, str]]]:
    return select(Bill.objects.filter(among("order", order_ids)).values_list("order", "key"))


def update_installment(payment: Payment, context: Context, why: str = "") -> None:
    """If the payment is an installment's charge, update that bill to match its outcome."""
    bill = Bill.objects.filter(order=payment.order_id, key=payment.ref)
    if payment.status in Payment.IN_FLIGHT or not bill.exists():
        return
    if payment.status in Payment.RECEIVED:
        accept_bills(bill, payment.provider_ref, context)
    elif payment.returned_at:  # The buyer took the money back, so a person decides what to do.
        refuse_bill(bill.get(), "The bank returned its payment", context, final=True)
    elif Payment.objects.filter(EXCESSIVE, pk=payment.pk).exists():
        # Other money came in first, so this is not a refusal. Any remainder is charged anew.
        bill.update(status=Bill.Status.SCHEDULED, key="", sent_at=None, provider_ref="")
    elif bill.exclude(sent_at=None).exists():
        default = "The charge failed" if payment.status == "failed" else "The charge was cancelled"
        refuse_bill(bill.get(), why or default, context)
