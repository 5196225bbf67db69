"""Look up a billed order's statement at Accounting, and void an invoice that nobody should pay."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Q

from commerce import actions, services
from commerce.facts import keys
from commerce.facts import orders as facts
from commerce.models import Bill, Order, Payment
from commerce.remote import answers
from commerce.remote.billing import invoice_request
from commerce.services.messages import (
    InvoiceRequest,
    PaymentRequest,
    PaymentState,
    Statement,
    StatementRequest,
)
from sweeps import Call, Context
from sweeps.toolkit.errors import BadAnswer
from sweeps.toolkit.text import money

VOID, AFTER_VOID = "void_invoice", "statement_after_void"


class Mirror:
    def prepare(self, order: Order, context: Context) -> Call:
        return _statement("statement", order)

    def call(self, call: Call) -> Any:
        if call.step == VOID:
            asked = InvoiceRequest.model_validate(call.request)
            void = services.adapter("accounting", call.connection).void_invoice
            return answers.or_refusal(lambda: void(asked, call.key) or {})
        return _read(call)

    def look_up(self, call: Call) -> Any:
        """Never repeat a void blindly. The next statement shows whether one is still needed."""
        return {"unknown": True}

    def settle(self, order: Order, call: Call, answer: Any, context: Context) -> Call | None:
        if call.step == VOID:
            if "refused" in answer:
                return None  # The order's exception stays open, for a person to void the invoice.
            return _statement("statement" if "unknown" in answer else AFTER_VOID, order)
        statement = Statement.read(answer)
        listed = {state.id for state in statement.payments}
        foreign = actions.payments.claim_listed(order, listed, context)
        if (again := _statement(call.step, order)).request != call.request:
            return again  # A payment changed during the call, so the statement is outdated.
        known = StatementRequest.model_validate(call.request["order"]).payments
        reports = [
            answers.as_report(state, _ref_of(state, known), call)
            for state in statement.payments
            if foreign.isdisjoint({state.id, state.ref})
        ]
        actions.payments.report_payments({order: reports}, context)
        if statement.installments is not None:
            schedule = [
                (each.due_at, answers.minor(each.amount, order.currency))
                for each in statement.installments
            ]
            actions.billing.synchronize_installments(order, schedule, context)
        balance = answers.minor(statement.balance, order.currency)
        actions.billing.refresh_mirror(order.row, balance, context)
        actions.fulfillment.start_fulfillment(order.row, context)
        return _void(order, context) if balance and call.step != AFTER_VOID else None


def _statement(step: str, order: Order) -> Call:
    """An account hears nothing of the order's payments at another, except that less is owed."""
    invoice = order.bills.filter(kind=Bill.Kind.INVOICE).first()
    counted = list(order.payments.exclude(status="duplicate").order_by("pk"))
    here = [each for each in counted if each.connection_id == order.billing_connection_id]
    paid = (each.amount for each in counted if each not in here and each.status in Payment.RECEIVED)
    asked = StatementRequest(
        total=money.to_major(max(order.total - sum(paid), 0), order.currency),
        currency=order.currency,
        invoice=invoice.provider_ref if invoice else "",
        payments=[answers.payment_request(each) for each in here],
        **answers.about(order),
    )
    billed = sum(order.bills.values_list("amount", flat=True))  # Can exceed an amended total.
    most = money.to_major(max(order.total, billed), order.currency)
    return Call(step, {"order": asked.model_dump(mode="json"), "most": most}, lookup=True)


def _read(call: Call) -> dict[str, Any]:
    asked = StatementRequest.model_validate(call.request["order"])
    statement = Statement.read(services.accounting(call.connection).statement(asked))
    for currency in {statement.currency, *(each.currency for each in statement.payments)}:
        if currency != asked.currency:
            raise BadAnswer(
                f"The statement is in {currency}, but the order is in {asked.currency}."
            )
    if statement.balance > call.request["most"]:
        raise BadAnswer(f"The statement's balance, {statement.balance:f}, is more than the total.")
    return statement.model_dump(mode="json")


def _void(order: Order, context: Context) -> Call | None:
    unwanted = Q(status=Order.Status.VOID) | (facts.COLLECTED & ~facts.IN_DOUBT)
    if not hasattr(services.accounting(context.connection), VOID):
        return None
    if not order.row.filter(facts.INVOICED, unwanted).exists():
        return None
    invoice = order.bills.get(kind=Bill.Kind.INVOICE)
    asked = invoice_request(invoice, invoice.amount).model_dump(mode="json")
    return Call(VOID, asked, key=keys.derive(order, VOID, invoice.provider_ref))


def _ref_of(state: PaymentState, known: Sequence[PaymentRequest]) -> str:
    for each in known:
        if state.id in (each.provider_ref, each.ref) or state.ref == each.ref:
            state.matching(each)
            return each.ref
    return state.ref or state.id
