import pytest

from commerce.models import Order, Payment
from sweeps.engine.breaker import CERTAIN_AFTER
from sweeps.models import Backoff
from tests.support import tables
from tests.support.product import load, run, run_all, tune
from tests.support.records.commerce import cart, grant, minutes, order, paid_order, status, stock
from tests.support.records.tickets import WorkspaceFactory, kinds, open_exceptions

PAYMENTS = 10_000


def overdue_orders_with_unknown_payments(count):
    home = WorkspaceFactory()
    terms = {"status": "pending", "terms": "pay_now", "currency": "USD", "total": 4000}
    times = {"created_at": minutes(-60), "pay_by": minutes(-1)}
    orders = Order.objects.bulk_create(
        Order(workspace=home, ref=f"o{n}", **terms, **times) for n in range(count)
    )
    unknown = {"status": "uncertain", "amount": 4000, "at": minutes(-5)}
    Payment.objects.bulk_create(
        Payment(workspace=home, order=each, ref=f"p{each.ref}", **unknown) for each in orders
    )


@pytest.mark.slow
def test_accounting_is_down_with_10_000_payments_due(sandbox, travel):
    overdue_orders_with_unknown_payments(PAYMENTS)
    tables.analyze("commerce_order", "commerce_payment")
    load(stock(on_hand=100))
    sandbox.tell(fault="down", path="/accounting")
    for n in range(5):
        load(cart(f"c{n}"), grant(f"g{n}"), paid_order(f"paid{n}"))
        results = run()
        assert (results["abandon_expired_carts"].done, results["expire_grants"].done) == (1, 1)
        run("fulfillment"), run("reconciler")
        assert (status(f"paid{n}"), kinds()) == ("fulfilled", ["service_unavailable"])
        travel(minutes=10)
    assert len(sandbox.keys("/find")) == CERTAIN_AFTER + 1  # Then a single probe in each run.
    assert not Order.objects.filter(status="void").exists()

    # The payments now pass the watch's own limit, and it adds a single count.
    travel(hours=1)
    run_all()
    [_, count] = open_exceptions()
    assert count.message.endswith("is cut off from Accounting: 10,000 payments.")
    assert not Backoff.objects.filter(failures__gt=0).exists()

    sandbox.recover()
    tune("checkout.recover_uncertain_payments", limit=50)  # The next test goes on to the end.
    assert run()["recover_uncertain_payments"].done == 50
    assert "service_unavailable" not in kinds()


def test_after_an_outage_every_order_ends_as_its_payment_did(sandbox, travel):
    overdue_orders_with_unknown_payments(30)
    for n in range(30):
        sandbox.pay("succeeded" if n % 3 else "failed", ref=f"po{n}", order=f"o{n}")
    sandbox.tell(fault="down")
    for _ in range(3):
        run_all()
        travel(hours=2)
    sandbox.recover()
    run_all(2)
    assert [status(f"o{n}") for n in range(30)] == ["void", "fulfilled", "fulfilled"] * 10
    assert (len(sandbox.delivered), set(kinds())) == (20, {"window_expired"})


def test_while_fulfillment_is_down_orders_wait_and_none_needs_attention(sandbox, travel):
    load(stock(), *(paid_order(f"o{n}") for n in range(5)), order("unpaid"))
    sandbox.tell(fault="down", path="/fulfillment")
    for _ in range(3):
        run_all()
        travel(hours=1)
    assert (kinds(), status("unpaid")) == (["service_unavailable", "window_expired"], "void")
    sandbox.recover()
    run_all()
    assert (len(sandbox.delivered), kinds()) == (5, ["window_expired"])
