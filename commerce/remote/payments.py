"""Look up a payment whose outcome is unknown, and cancel it if it is no longer needed."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q

from commerce import actions, services
from commerce.facts import keys
from commerce.facts import orders as facts
from commerce.models import Bill, Order, Payment
from commerce.remote import answers, reading
from commerce.services.messages import PaymentRequest
from sweeps import Call, Context, Later
from sweeps.toolkit.actions import coordination
from sweeps.toolkit.db import among, fetch_all, id_list, load_all, matching, pks_of
from sweeps.toolkit.errors import describe
from sweeps.toolkit.passes import Answered, Outcome

RECOVERING = "checkout.recover_uncertain_payments"

_INSTALLMENT = Exists(Bill.objects.filter(order=OuterRef("order"), key=OuterRef("ref")))
_EXCESSIVE_INSTALLMENT = Q(facts.EXCESSIVE, _INSTALLMENT)


def prepare_instruction(step: str, payment: Payment, pass_name: str, **more: Any) -> Call:
    """Build a capture or cancel. Each gets a new key, as a reused key replays its first answer."""
    request = reading.request(payment)
    request["payment"] |= more
    tries = coordination.calls(pass_name, payment.row).count()
    key = keys.derive(payment.order, pass_name, step, payment.ref, tries, *more.values())
    return Call(step, request, key=key)


def send(call: Call) -> dict[str, Any]:
    """Each step is named after the method of Accounting that it calls."""
    asked = PaymentRequest.model_validate(call.request["payment"])
    answer = getattr(services.accounting(call.connection), call.step)(asked, call.key)
    return answers.checked_payment(answer, asked)


class _Result(NamedTuple):
    payment: Payment  # As it is after the answer was applied.
    answer: Any
    only_looked: bool  # The answer is not that of a cancel.


class Recover:
    def prepare_all(self, payments: Sequence[Payment], context: Context) -> list[Call]:
        return reading.prepare_all(payments, context)

    def call(self, call: Call) -> Any:
        return reading.look_up(call) if call.lookup else send(call)

    def look_up(self, call: Call) -> Any:
        """Never return None, which would resend a cancel that may no longer be needed."""
        return {"found": reading.look_up(call)}

    def settle_all(self, batch: Sequence[Answered[Payment]], context: Context) -> list[Outcome]:
        unwrapped = [_unwrapped(each) for each in batch]
        changed = reading.apply(unwrapped, context)
        stored = {each.pk: each for each in fetch_all(Payment, (each.record.pk for each in batch))}
        outcomes: dict[int, Outcome] = {}
        results = []
        for (record, call, answer), given in zip(unwrapped, batch, strict=True):
            payment = stored[record.pk]
            if payment.check_at and call.request["check"] != payment.check_at.isoformat():
                why = "Another lookup was requested during this one."
                outcomes[payment.pk] = Later(context.now, why)
            else:
                results.append(_Result(payment, answer, call.lookup or _is_wrapped(given.answer)))
        still_payable = _still_payable(results)
        _record_lookups(results, context)
        ended = [each for each in results if each.payment.pk not in still_payable]
        _end_lookups(ended, context)
        waited = (each.payment.order_id for each in ended if each.payment.check_at)
        actions.fulfillment.start_fulfillment(id_list(Order, {*pks_of(changed), *waited}), context)
        undecided = [
            each
            for each in results
            if each.payment.status in Payment.IN_FLIGHT or each.payment.pk in still_payable
        ]
        if undecided:
            outcomes |= _cancel_or_wait(undecided, context)
        return [outcomes.get(each.record.pk) for each in batch]


def give_up_lookup(payment: Payment, error: Exception, context: Context) -> None:
    """A pending or uncertain payment stays parked. For any other, end the lookup as failed."""
    finished = payment.row.exclude(status__in=Payment.IN_FLIGHT)
    relied_on = finished.filter(status__in=Payment.RECEIVED, order__status__in=Order.UNFINISHED)
    actions.lookups.doubt_payments(relied_on, "It could not be looked up at the provider.", context)
    actions.lookups.end_lookup(finished, context, error=describe(error))


def _is_wrapped(answer: Any) -> bool:
    """Whether the answer came from `Recover.look_up`."""
    return bool(answer) and "found" in answer


def _unwrapped(given: Answered[Payment]) -> Answered[Payment]:
    return given._replace(answer=given.answer["found"]) if _is_wrapped(given.answer) else given


def _still_payable(results: Sequence[_Result]) -> set[int]:
    """The failed payments that a buyer could still complete, though the order needs no money."""
    reopened = [
        payment
        for payment, answer, _ in results
        if payment.status == Payment.Status.FAILED and answer and answer["status"] == "pending"
    ]
    covered = _needing_no_money(reopened)
    return {payment.pk for payment in reopened if payment.order_id in covered}


def _needing_no_money(payments: Sequence[Payment]) -> set[int]:
    """The ids of these payments' orders that are paid or void."""
    if not payments:
        return set()
    orders = id_list(Order, (payment.order_id for payment in payments))
    return set(pks_of(matching(orders, facts.NEEDS_NO_MONEY)))


def _record_lookups(results: Sequence[_Result], context: Context) -> None:
    requested = [
        (payment, answer["status"] if answer else "nothing")
        for payment, answer, only_looked in results
        if payment.check_at and only_looked
    ]
    actions.lookups.record_lookups(requested, context)


def _end_lookups(results: Sequence[_Result], context: Context) -> None:
    by_error = defaultdict(list)
    for payment, answer, _ in results:
        is_missing = answer is None and payment.status in Payment.RECEIVED
        by_error["Accounting does not know it." if is_missing else ""].append(payment.pk)
    for error, pks in by_error.items():
        actions.lookups.end_lookup(id_list(Payment, pks), context, error=error)


def _cancel_or_wait(results: Sequence[_Result], context: Context) -> dict[int, Outcome]:
    load_all([each.payment for each in results], "order")
    unwanted = _unwanted([each.payment for each in results if each.only_looked], context)
    grace = coordination.grace(actions.orders.VOIDING, context.now)
    outcomes: dict[int, Outcome] = {}
    for payment, answer, _ in results:
        if payment.pk in unwanted:
            outcomes[payment.pk] = prepare_instruction("cancel", payment, RECOVERING)
            continue
        until = answers.next_poll(payment.at, context)
        if payment.order.pay_by and (void_at := payment.order.pay_by + grace) > context.now:
            until = min(until, void_at)
        why = "It is still pending at the provider." if answer else "The provider does not know it."
        outcomes[payment.pk] = Later(until, why)
    return outcomes


def _unwanted(payments: Sequence[Payment], context: Context) -> set[int]:
    """Those whose order is paid, void or about to be, and installments for more than is owed."""
    rows = id_list(Payment, (payment.pk for payment in payments))
    excessive = pks_of(matching(rows, _EXCESSIVE_INSTALLMENT))
    closed = _needing_no_money(payments)
    orders = (payment.order for payment in payments if payment.order_id not in closed)
    overdue = [order.pk for order in orders if order.pay_by and order.pay_by <= context.now]
    # Cancelling is the first step of the void, so a pause or brake on the void stops it too.
    if overdue and not coordination.is_stopped(actions.orders.VOIDING):
        closed |= set(pks_of(actions.orders.lapsed(context.now).filter(among("pk", overdue))))
    return {*excessive, *(payment.pk for payment in payments if payment.order_id in closed)}
