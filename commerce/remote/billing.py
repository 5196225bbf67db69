from collections.abc import Sequence
from typing import Any

from commerce import actions, services
from commerce.facts.orders import EXCESSIVE
from commerce.models import Bill, Order, Payment
from commerce.remote import talking
from commerce.services.messages import (
    BadAnswer,
    InvoiceRequest,
    InvoiceState,
    PaymentRequest,
    PaymentState,
    Statement,
    StatementRequest,
)
from sweeps import Call, Context, Later, money


class Send:
    """Each step is named after the method of Accounting that it calls."""

    def prepare(self, bill: Bill, context: Context) -> Call | None:
        if bill.kind == Bill.Kind.INVOICE and bill.provider_ref:
            actions.billing.accept_bills(
                Bill.objects.filter(pk=bill.pk), bill.provider_ref, context
            )
            return None
        earlier, order = bill.sent_at, bill.order
        amount = actions.billing.prepare_bill(bill, context)
        if bill.kind == Bill.Kind.INSTALLMENT:
            asked = talking.payment_request(order.payments.get(ref=bill.key))
            if asked.provider_ref:
                return Call("find_payment", asked.model_dump(mode="json"), lookup=True)
            return Call("charge", asked.model_dump(mode="json"), key=bill.key, sent_at=earlier)
        invoice = InvoiceRequest(
            ref=bill.key,
            account=order.billing_account,
            customer=order.customer,
            issued_at=bill.sent_at,
            due_at=order.pay_by,
            **talking.about(order),
            **talking.priced(order, amount),
        )
        return Call("send_invoice", invoice.model_dump(mode="json"), key=bill.key, sent_at=earlier)

    def call(self, call: Call) -> Any:
        if call.lookup:
            if found := self.look_up(call):
                return found
            raise BadAnswer(f"Accounting does not know the payment {call.request['provider_ref']}.")
        send = getattr(services.accounting(), call.step)
        return talking.or_refusal(lambda: _checked(send(_asked(call), call.key), call))

    def look_up(self, call: Call) -> Any:
        accounting, asked = services.accounting(), _asked(call)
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
            return Later(context.now, "That try is over. Whatever is still owed gets another.")
        return None

    def _apply(self, bill: Bill, call: Call, answer: Any, context: Context) -> Call | None:
        asked, this = _asked(call), Bill.objects.filter(pk=bill.pk)
        # An operator may have settled this try by hand, and given the bill to its next one.
        current = this.filter(key=asked.ref, status=Bill.Status.SCHEDULED, sent_at__isnull=False)
        if why := answer.get("refused"):
            if current.exists():
                actions.billing.refuse_bill(bill, why, context)
            for payment in bill.order.payments.filter(ref=asked.ref):
                payment.status, payment.at = Payment.Status.FAILED, context.now
                actions.payments.report_payments(bill.order_row, [payment], context)
            return None
        if isinstance(asked, InvoiceRequest):
            actions.billing.accept_bills(this, answer["id"], context)
            return None
        state = PaymentState.read(answer)
        talking.apply(state, bill.order, asked.ref, context)
        charge = bill.order.payments.filter(ref=asked.ref)
        if state.status in ("failed", "cancelled"):
            actions.billing.follow_installment(charge.get(), context)
        elif not state.needs_confirmation:
            actions.billing.accept_bills(current, state.id, context)
        elif current.exclude(order__status=Order.Status.VOID) and charge.filter(~EXCESSIVE):
            return Call("confirm", call.request | {"provider_ref": state.id}, key=f"{asked.ref}-ok")
        return None


def _asked(call: Call) -> InvoiceRequest | PaymentRequest:
    shape = InvoiceRequest if call.step == "send_invoice" else PaymentRequest
    return shape.model_validate(call.request)


def _checked(answer: Any, call: Call) -> dict[str, Any]:
    asked = _asked(call)
    if isinstance(asked, InvoiceRequest):
        return InvoiceState.read(answer).matching(asked).model_dump(mode="json")
    state = talking.checked_payment(answer, asked)
    if call.step == "confirm" and state["needs_confirmation"]:
        raise BadAnswer("Accounting was asked to confirm a charge, but it is still unconfirmed.")
    return state


class Mirror:
    def prepare(self, order: Order, context: Context) -> Call:
        invoice = order.bills.filter(kind=Bill.Kind.INVOICE).first()
        asked = StatementRequest(
            total=money.to_major(order.total, order.currency),
            currency=order.currency,
            invoice=invoice.provider_ref if invoice else "",
            payments=[talking.payment_request(each) for each in order.payments.order_by("pk")],
            **talking.about(order),
        )
        return Call("statement", asked.model_dump(mode="json"), lookup=True)

    def call(self, call: Call) -> Any:
        asked = StatementRequest.model_validate(call.request)
        statement = Statement.read(services.accounting().statement(asked))
        for currency in {statement.currency, *(each.currency for each in statement.payments)}:
            if currency != asked.currency:
                raise BadAnswer(
                    f"The statement is in {currency}, but the order is in {asked.currency}."
                )
        if statement.balance > asked.total:
            raise BadAnswer(
                f"The statement's balance, {statement.balance:f}, is more than the total."
            )
        return statement.model_dump(mode="json")

    def settle(self, order: Order, call: Call, answer: Any, context: Context) -> Call | None:
        if (again := self.prepare(order, context)).request != call.request:
            return again  # A payment moved meanwhile, so the two sides cannot be compared.
        statement, row = Statement.read(answer), Order.objects.filter(pk=order.pk)
        known = StatementRequest.model_validate(call.request).payments
        reports = [
            talking.as_report(state, order, _ref_of(state, known), context)
            for state in statement.payments
        ]
        actions.payments.report_payments(row, reports, context)
        if statement.installments is not None:
            schedule = [
                (each.due_at, talking.minor(each.amount, order.currency))
                for each in statement.installments
            ]
            actions.billing.synchronize_installments(order, schedule, context)
        actions.billing.refresh_mirror(
            row, talking.minor(statement.balance, order.currency), context
        )
        actions.fulfillment.start_fulfillment(row, context)
        return None


def _ref_of(state: PaymentState, known: Sequence[PaymentRequest]) -> str:
    for each in known:
        if state.id in (each.provider_ref, each.ref) or state.ref == each.ref:
            state.matching(each)
            return each.ref
    return state.ref or state.id
