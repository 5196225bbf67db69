"""A batch leaves the same records, events and exceptions as its records do one at a time."""

from collections import defaultdict
from datetime import timedelta

import pytest
from django.db import DatabaseError, IntegrityError, transaction
from django.utils import timezone

from commerce import actions
from commerce.actions.goods.holds import StockDrift
from commerce.models import Grant, Hold, Movement, Order, Payment, Stock
from commerce.records.orders import Orders
from commerce.remote.deliveries import Deliver
from commerce.remote.leases import Confirm
from commerce.remote.payments import Recover
from sweeps import Call, Context, Later
from sweeps.models import Event, RunRequest, SweepException, Webhook
from sweeps.toolkit.errors import Problem
from tests.commerce.batches.steps import Batch, found
from tests.support.api import endpoint
from tests.support.product import export, load
from tests.support.records.commerce import (
    adjustment,
    assert_stock_is_conserved,
    billed_order,
    item,
    minutes,
    order,
    paid_order,
    payment,
    status,
    stock,
    voucher,
)

pytestmark = pytest.mark.usefixtures("sandbox")


def everything():
    events = defaultdict(list)
    for each in Event.objects.order_by("pk"):
        events[each.record_type, each.record_ref].append((each.kind, each.payload))
    exceptions = SweepException.objects.values_list("kind", "record_ref", "message", "closed_at")
    return {
        "orders": [Orders().exported(each, "") for each in Orders().rows().order_by("pk")],
        "grants": list(
            Grant.objects.order_by("ref").values_list("ref", "valid_from", "valid_until")
        ),
        "stock": list(Stock.objects.order_by("pk").values()),
        "events": events,
        "exceptions": sorted(exceptions),
    }


def settle_both_ways(steps, rows, answer=lambda record: None, meanwhile=lambda context: None):
    """Settle the rows one at a time, undo that, and settle them together. Return the outcomes."""
    now, pks = timezone.now(), list(rows.order_by("pk").values_list("pk", flat=True))

    def settle(groups):
        batches = [Batch(steps, rows.model.objects.filter(pk__in=each), now) for each in groups]
        calls = [call for batch in batches for call in batch.prepare()]
        meanwhile(Context(now))
        return calls, [each for batch in batches for each in batch.settle(answer)], everything()

    with transaction.atomic():
        alone = settle([pk] for pk in pks)
        transaction.set_rollback(True)
    with transaction.atomic():
        together = settle([pks])
    assert together == alone
    assert_stock_is_conserved()
    return together[1]


def uncertain(ref, due=60, **more):
    return order(ref, due, payments=[payment("uncertain", ref=ref)], **more)


def kinds_of(record):
    events = Event.objects.filter(record_type=record._meta.label_lower, record_id=str(record.pk))
    return list(events.order_by("pk").values_list("kind", flat=True))


def test_lookups_with_every_kind_of_answer():
    answers = {
        "plain": {},
        "disputed": {"dispute": "open"},
        "pending": {"status": "pending"},
        "overdue": {"status": "pending"},
        "lapsed": {},
        "void": {},
        "refunded": {"refunded": "10.00"},
        "failed": {"status": "failed"},
        "unknown": None,
        "returned": {"status": "failed"},
        "last": {},
    }
    special = {
        "overdue": {"due": -5},
        "lapsed": {"status": "void", "void_reason": Order.LAPSED},
        "void": {"status": "void", "void_reason": "Cancelled"},
        "last": {"status": "initiated"},
    }
    load(stock(on_hand=20), *(uncertain(ref, **special.get(ref, {})) for ref in answers))
    Payment.objects.filter(ref="returned").update(status="succeeded", check_at=minutes(-1))

    def answer(each):
        return None if answers[each.ref] is None else found(each, **answers[each.ref])

    outcomes = settle_both_ways(Recover(), Payment.objects.all(), answer)
    waiting = {ref: type(each) for ref, each in zip(answers, outcomes, strict=True) if each}
    assert waiting == {"pending": Later, "overdue": Call, "unknown": Later}
    started = Order.objects.exclude(fulfill_at=None).values_list("ref", flat=True)
    assert set(started) == {"plain", "lapsed", "last"}
    assert kinds_of(Order.objects.get(ref="disputed"))[1:] == [
        "payment.reported",
        "payment.disputed",
    ]


@pytest.mark.parametrize(
    ("first", "expected"),
    [("succeeded", ["succeeded", "duplicate"]), ("failed", ["duplicate", "succeeded"])],
)
def test_two_payments_that_turn_out_to_share_a_provider_id_count_once(first, expected):
    load(stock(), uncertain("a"), uncertain("b"))
    statuses = {"a": first, "b": "succeeded"}
    settle_both_ways(
        Recover(), Payment.objects.all(), lambda each: found(each, statuses[each.ref], id="pi_1")
    )
    assert [each.status for each in Payment.objects.order_by("pk")] == expected


def test_one_request_may_report_a_payment_twice_or_under_two_refs(shop):
    paid = {"status": "succeeded", "amount": "40.00", "provider_ref": "pi_1"}
    shop.order(payments=[paid | {"ref": "p1", "status": "pending"}, paid | {"ref": "alias"}])
    assert list(Payment.objects.values_list("ref", "status")) == [("p1", "succeeded")]
    reported = Event.objects.filter(kind="payment.reported").order_by("pk")
    assert [each.payload["status"] for each in reported] == ["pending", "succeeded"]


def test_two_orders_of_one_holder_get_grants_that_run_back_to_back():
    load(stock("CLUB", grant_days=30))
    holders = {"a": "ann", "b": "bob", "c": "ann"}
    load(*(paid_order(ref, customer=who, lines=[item("CLUB")]) for ref, who in holders.items()))
    settle_both_ways(Deliver(), Order.objects.all())
    a, b, c = Grant.objects.order_by("ref")
    assert (b.valid_from, c.valid_from) == (a.valid_from, a.valid_until)
    assert c.valid_until - a.valid_from == timedelta(days=60)


def test_orders_that_ended_during_their_delivery_get_an_event_among_good_ones():
    load(stock(), *map(paid_order, ["good", "void", "by-hand", "fine"]))

    def meanwhile(context):
        actions.orders.void_orders(Order.objects.filter(ref="void"), "Cancelled", context)
        actions.deliveries.record_manual_delivery(Order.objects.filter(ref="by-hand"), context)

    settle_both_ways(Deliver(), Order.objects.all(), meanwhile=meanwhile)
    assert {each.ref: (each.status, kinds_of(each)[-1]) for each in Order.objects.all()} == {
        "good": ("fulfilled", "order.fulfilled"),
        "void": ("void", "order.delivered_late"),
        "by-hand": ("fulfilled", "order.delivered_late"),
        "fine": ("fulfilled", "order.fulfilled"),
    }


def test_an_expired_authorization_holds_back_only_its_order_and_leaves_an_event():
    expired = payment("authorized", capture_before=minutes(-1))
    load(stock(), paid_order("a"), paid_order("b", payments=[expired]), paid_order("c"))
    calls = Batch(Deliver(), Order.objects.all()).prepare()
    assert [call and call.request["ref"] for call in calls] == ["a", None, "c"]
    assert kinds_of(Order.objects.get(ref="b"))[-1] == "order.authorization_expired"


def test_every_decided_lease_gets_an_event():
    answers = {
        "yes": {"status": "confirmed"},
        "no": {"status": "refused", "reason": "None left."},
        "turned-away": {"refused": "No such SKU."},
        "undecided": {"status": "pending"},
        "by-hand": {"status": "confirmed"},
    }
    load(stock(supplier="north"), *map(paid_order, answers))
    by_hand = Hold.objects.filter(line__order__ref="by-hand")
    settle_both_ways(
        Confirm(),
        Hold.objects.all(),
        lambda hold: answers[hold.line.order.ref],
        lambda context: actions.leases.confirm_leases(by_hand, context),
    )
    assert [kinds_of(hold) for hold in Hold.objects.order_by("pk")] == [
        ["lease.confirmed"],
        ["lease.refused"],
        ["lease.refused"],
        [],
        ["lease.confirmed", "lease.answered_late"],
    ]
    assert (status("yes"), status("no")) == ("pending", "needs_attention")


def test_a_delivery_request_is_the_order_as_an_export_gives_it():
    load(stock(), stock("CUP"), *map(voucher, "CAb"))
    refunded = {
        "payments": [payment(refunded="10")],
        "adjustments": [adjustment(status="succeeded")],
    }
    load(
        order("a", 60, lines=[item("GIFT", 3), item(), item("CUP")], metadata={"x": 1}, **refunded),
        billed_order("b", (20, "30.00"), (10, "10.00")),
    )
    calls = Batch(Deliver(), Order.objects.all()).prepare()
    assert [call.request for call in calls] == [
        each for each in export() if each["type"] == "order"
    ]


def test_the_trial_fulfillment_leaves_nothing_behind():
    load(stock("CLUB", grant_days=30), paid_order("a", lines=[item("CLUB")]))
    endpoint("http://127.0.0.1/")
    before, context = everything(), Context(timezone.now())
    with transaction.atomic():
        actions.fulfillment.prepare_deliveries(list(Order.objects.all()), context)
    Order.objects.update(fulfillment_key="", fulfillment_sent_at=None)
    assert (everything(), context.events) == (before, [])
    assert not Webhook.objects.exists()
    assert not RunRequest.objects.exists()


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        ("released", Problem, "The line for 2 of 'CUP' has no live hold."),
        ("miscounted", StockDrift, "Stock 'CUP' counts 1 as reserved, but 2 are held here."),
        ("ended in the ledger", IntegrityError, "(?i)unique constraint"),
        ("rejected by the database", DatabaseError, "This row is frozen"),
    ],
)
def test_a_batch_with_an_order_that_could_not_be_booked_is_not_prepared(
    fault, error, message, request
):
    load(stock(), stock("CUP"), paid_order("good"), paid_order("bad", lines=[item("CUP", 2)]))
    hold = Hold.objects.get(stock__sku="CUP")
    if fault == "released":
        hold.row.update(status="released")
    elif fault == "rejected by the database":
        request.getfixturevalue("rejecting")("commerce_stock", "CUP", column="sku")
    elif fault == "miscounted":
        hold.stock.row.update(reserved=1)
    else:
        same = {"workspace": hold.workspace, "stock": hold.stock, "quantity": 2}
        Movement.objects.create(hold=hold, kind="ORDER_RELEASE", at=timezone.now(), **same)
    with pytest.raises(error, match=message):
        Batch(Deliver(), Order.objects.all()).prepare()
    assert not Order.objects.exclude(fulfillment_sent_at=None).exists()
