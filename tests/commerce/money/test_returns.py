"""A payment that had succeeded fails, and reports arrive out of order."""

from itertools import permutations

import pytest

from commerce.models import Order, Payment
from commerce.remote import reading
from sweeps.models import Event, Operation
from tests.support.product import act, load, run, run_all
from tests.support.records.commerce import (
    billed_order,
    counters,
    minutes,
    paid_order,
    payment,
    payments,
    status,
    stock,
)
from tests.support.records.tickets import kinds, open_exceptions

pytestmark = pytest.mark.sqlite


def test_an_undelivered_order_whose_payment_is_returned_does_not_ship(shop, sandbox):
    shop.order(), shop.pay(at=minutes(-5))
    receipt = shop.pay(status="failed", at=minutes(-1))
    run_all(2)
    [lost] = open_exceptions()
    assert (sandbox.delivered, lost.kind, lost.stake) == ([], "payment_lost", 4000)
    assert "returned_at" in receipt["payments"][0]
    assert Event.objects.filter(kind="payment.returned").count() == 1


@pytest.mark.parametrize(
    ("change", "left_open"),
    [({"status": "failed"}, []), ({"dispute": "lost"}, ["payment_disputed"])],
)
def test_a_person_settles_a_delivery_whose_answer_was_lost_before_its_money_went_back(
    shop, sandbox, travel, sign_in, change, left_open
):
    shop.order(), shop.pay(at=minutes(-5))
    sandbox.tell(path="/fulfillment", fault="lose_reply", times=1)
    run("fulfillment")
    shop.pay(**change, at=minutes(-1))
    travel(minutes=2)
    run_all(2)
    [unknown] = open_exceptions(parked=True)
    assert "Check at the service" in unknown.message
    client = sign_in()
    act(client, Order.objects.get(), "Mark as delivered", note="Checked.")
    client.post(f"{unknown.get_absolute_url()}resolve/", {"note": "Checked."})
    run_all(2)
    assert (status(), sandbox.delivered, counters()) == ("fulfilled", ["o1"], (9, 0))
    assert Event.objects.get(kind="order.fulfilled").reason == "Checked."
    assert (len(sandbox.keys("/fulfillment")), kinds()) == (1, [*left_open, "payment_lost"])
    assert not Operation.objects.unfinished().exists()


def test_an_order_on_account_does_not_ship_after_a_return_either(shop, sandbox):
    shop.order(terms="on_account"), shop.pay(amount="10", at=minutes(-5))
    shop.pay(status="failed", amount="10", at=minutes(-1))
    run_all(2)
    assert (sandbox.delivered, kinds()) == ([], ["order_stalled", "payment_lost"])


def test_a_delivered_orders_return_is_shown_until_the_buyer_pays_again(shop, delivered):
    shop.pay(status="failed", at=minutes(0))
    assert kinds() == ["payment_lost"]
    shop.pay(ref="p2")
    assert kinds() == []


def test_a_return_ends_the_refund_that_a_void_order_was_due(shop):
    shop.order(), shop.pay(at=minutes(-5)), shop.post("/orders/o1/void")
    assert (shop.pay(status="failed", at=minutes(-1))["refund_due"], kinds()) == ("0.00", [])


def test_a_return_of_money_that_we_had_refunded_is_a_loss(shop):
    shop.order(), shop.pay(at=minutes(-5), refunded="40"), shop.post("/orders/o1/void")
    shop.pay(status="failed", at=minutes(-1))
    assert [(each.kind, each.stake) for each in open_exceptions()] == [("payment_lost", 4000)]


def test_returned_money_is_not_refunded(shop, sandbox, delivered):
    shop.pay(status="failed", at=minutes(0))
    asked = {"ref": "r1", "payment": "p1", "amount": "5", "status": "requested"}
    assert shop.refusal("/orders/o1/refunds", **asked) == "conflict"


def test_a_returned_installment_is_not_charged_again_unasked(sandbox, travel):
    load(stock(), billed_order("o1", (-1, "20"), (600_000, "20")))
    run_all()
    sandbox.pay("failed", "20.00", ref=Payment.objects.get().ref)
    for _ in range(3):
        travel(days=1), run_all()
    assert (sandbox.amounts("charges"), kinds()) == (["20.00"], ["billing_failed", "payment_lost"])


@pytest.mark.parametrize(
    ("story", "ends"),
    [
        (["failed", "authorized"], "authorized"),
        (["pending", "failed", "succeeded"], "succeeded"),
        (["authorized", "cancelled"], "cancelled"),
        (["failed", "pending"], "pending"),
        (["failed", "authorized", "cancelled"], "ended"),
        (["authorized", "succeeded", "failed"], "returned"),
        (["succeeded", "failed", "succeeded"], "succeeded"),
    ],
)
@pytest.mark.parametrize("times", [1, 2])
def test_dated_reports_give_one_result_in_any_order_and_however_often(shop, story, ends, times):
    dated = [{"status": each, "at": minutes(n - 10)} for n, each in enumerate(story)]
    for n, reports in enumerate(permutations(dated)):
        shop.order(f"o{n}")
        for report in reports * times:
            shop.pay(f"o{n}", ref=f"p{n}", **report)
    found = {"returned" if each.returned_at else each.status for each in Payment.objects.all()}
    assert found <= {"failed", "cancelled"} if ends == "ended" else found == {ends}


@pytest.mark.parametrize(("truth", "sent"), [("succeeded", ["o1"]), ("failed", [])])
def test_an_undated_decline_after_a_success_is_settled_by_the_provider(shop, sandbox, truth, sent):
    sandbox.pay(truth)
    shop.order(), shop.pay()
    assert "in doubt" in shop.pay(status="failed")["notice"]
    run("fulfillment")
    assert sandbox.delivered == []
    run_all()
    assert (payments()[0][0], sandbox.delivered) == (truth, sent)


def test_with_no_provider_to_ask_a_person_settles_it(shop, click):
    shop.order(), shop.pay(), shop.pay(status="failed"), run_all()
    assert (status(), kinds()) == ("pending", ["payment_in_doubt"])
    click("Record the outcome", Payment.objects.get(), status="succeeded", amount="40")
    run_all()
    assert (status(), kinds()) == ("fulfilled", [])


def test_an_undated_success_does_not_undo_a_return(shop):
    shop.order(), shop.pay(at=minutes(-5)), shop.pay(status="failed", at=minutes(-1)), shop.pay()
    assert (payments()[0][0], kinds()) == ("failed", ["payment_lost"])


def test_an_answer_does_not_undo_what_the_shop_reported_while_it_was_on_its_way(
    shop, sandbox, travel
):
    sandbox.pay("authorized")
    shop.order(), shop.pay(status="uncertain", at=minutes(-5))
    Payment.objects.update(status="cancelled", at=minutes(1), undated=True, check_at=minutes(0))
    with pytest.MonkeyPatch.context() as patch:
        look_up = reading.look_up
        patch.setattr(reading, "look_up", lambda call: (travel(minutes=2), look_up(call))[1])
        run()
    assert (payments()[0][0], Payment.objects.get().check_at is not None) == ("cancelled", True)


def test_an_authorization_that_has_lapsed_is_checked_before_its_order_ships(sandbox):
    sandbox.pay("cancelled")
    load(stock(), paid_order(payments=[payment("authorized", capture_before=minutes(-1))]))
    run("fulfillment"), run_all()
    assert (sandbox.delivered, payments()[0][0]) == ([], "cancelled")


def test_a_refund_does_not_make_its_payment_succeed(shop):
    shop.order(), shop.pay(status="pending")
    shop.post("/orders/o1/refunds", ref="r1", payment="p1", amount="5", status="succeeded")
    assert payments() == [("pending", 4000, 500)]
    shop.pay()
    assert (payments(), Payment.objects.get().doubt) == ([("succeeded", 4000, 500)], "")
