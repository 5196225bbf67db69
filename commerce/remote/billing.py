"""Send an invoice or charge an installment through Accounting, and record the outcome."""

from typing import Any

from commerce import actions, services
from commerce.facts.orders import EXCESSIVE
from commerce.facts.reports import PaymentReport
from commerce.models import Bill, Order, Payment
from commerce.remote import answers
from commerce.services.messages import InvoiceRequest, InvoiceState, PaymentRequest, PaymentState
from sweeps import Call, Context, Later
from sweeps.toolkit.errors import BadAnswer


class Send:
    """Each step is named after the method of Accounting that it calls."""

    def prepare(self, bill: Bill, context: Context) -> Call | None:
        if bill.kind == Bill.Kind.INVOICE and bill.provider_ref:
            actions.billing.accept_bills(bill.row, bill.provider_ref, context)
            return None
        earlier, order = bill.sent_at, bill.order
        amount = actions.billing.prepare_bill(bill, context)
        if bill.kind == Bill.Kind.INSTALLMENT:
            asked = answers.payment_request(order.payments.get(ref=bill.key))
            if asked.provider_ref:
                return Call("find_payment", asked.model_dump(mode="json"), lookup=True)
            return Call("charge", asked.model_dump(mode="json"), key=bill.key, sent_at=earlier)
        invoice = invoice_request(bill, amount)
        return Call("send_invoice", invoice.model_dump(mode="json"), key=bill.key, sent_at=earlier)

    def call(self, call: Call) -> Any:
        if call.lookup:
            if found := self.look_up(call):
                return found
            raise BadAnswer(f"Accounting does not know the payment {call.request['provider_ref']}.")
        send = getattr(services.accounting(call.connection), call.step)
        return answers.or_refusal(lambda: _checked(send(_asked(call), call.key), call))

    def look_up(self, call: Call) -> Any:
        accounting, asked = services.accounting(call.connection), _asked(call)
        if isinstance(asked, InvoiceRequest):
            found: Any = accounting.find_invoice(asked)
        else:
            found = accounting.find_payment(asked)
        if found is None or (
            call.step == "confirm" and PaymentState.read(found).needs_confirmation
        ):
            return None
        return _checked(found, call)

    def settle(self, bill: Bill, call: Call, answer: Any, context: Context) -> Call | Later | None:
        if following := self._apply(bill, call, answer, context):
            return following
        bill.refresh_from_db()
        if bill.status == Bill.Status.SCHEDULED and (bill.retry_at or bill.due_at) <= context.now:
            return Later(context.now, "That attempt has ended. What is still owed is billed next.")
        return None

    def _apply(self, bill: Bill, call: Call, answer: Any, context: Context) -> Call | None:
        asked, row = _asked(call), bill.row
        # An operator may have recorded this attempt's outcome, and a new attempt may have begun.
        current = row.filter(key=asked.ref, status=Bill.Status.SCHEDULED, sent_at__isnull=False)
        if why := answer.get("refused"):
            if current.exists():
                actions.billing.refuse_bill(bill, why, context)
            for payment in bill.order.payments.filter(ref=asked.ref, status__in=Payment.IN_FLIGHT):
                failed = PaymentReport(ref=payment.ref, status="failed", amount=payment.amount)
                actions.payments.report_payments({bill.order: [failed]}, context)
            return None
        if isinstance(asked, InvoiceRequest):
            actions.billing.accept_bills(row, answer["id"], context)
            return None
        state = PaymentState.read(answer)
        answers.apply(state, bill.order, asked.ref, call, context)
        charge = bill.order.payments.filter(ref=asked.ref)
        if state.status in ("failed", "cancelled"):
            actions.installments.update_installment(charge.get(), context)
        elif not state.needs_confirmation:
            actions.billing.accept_bills(current, state.id, context)
        elif current.exclude(order__status=Order.Status.VOID) and charge.filter(~EXCESSIVE):
            return Call("confirm", call.request | {"provider_ref": state.id}, key=f"{asked.ref}-ok")
        return None


def invoice_request(bill: Bill, amount: int) -> InvoiceRequest:
    order = bill.order
    return InvoiceRequest(
        ref=bill.key,
        provider_ref=bill.provider_ref,
        account=order.billing_account,
        customer=order.customer,
        issued_at=bill.sent_at or bill.due_at,
        due_at=order.pay_by,
        **answers.about(order),
        **answers.priced(order, amount),
    )


def _asked(call: Call) -> InvoiceRequest | PaymentRequest:
    shape = InvoiceRequest if call.step == "send_invoice" else PaymentRequest
    return shape.model_validate(call.request)


def _checked(answer: Any, call: Call) -> dict[str, Any]:
    asked = _asked(call)
    if isinstance(asked, InvoiceRequest):
        return InvoiceState.read(answer).matching(asked).model_dump(mode="json")
    state = answers.checked_payment(answer, asked)
    if call.step == "confirm" and state["needs_confirmation"]:
        raise BadAnswer("Accounting was asked to confirm a charge, but it is still unconfirmed.")
    return state
