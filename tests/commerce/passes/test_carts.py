import pytest
from django.db import IntegrityError, connection
from django.test.utils import CaptureQueriesContext

from commerce.models import Cart, CartItem, Hold, Movement, Stock, Voucher
from sweeps.models import Event
from tests.support.product import counts, load, locked_elsewhere, run
from tests.support.records.commerce import (
    assert_stock_is_conserved,
    cart,
    counters,
    item,
    minutes,
    order,
    stock,
    voucher,
)
from tests.support.records.tickets import open_exceptions

ABANDON, EXPIRE = "abandon_expired_carts", "expire_unplaced_holds"


def statuses():
    return dict(Cart.objects.values_list("ref", "status"))


def lapsing(ref="c1", sku="MUG", **more):
    """A cart that has time left, with one hold that has not."""
    return cart(ref, expires=30, items=[item(sku, 2, hold_expires_at=minutes(-1), **more), item()])


def test_an_expired_cart_is_abandoned_and_its_holds_released():
    load(stock(), stock("PEN"), cart(items=[item("MUG", 2), item("PEN", 3), item("MUG", 1)]))
    assert (counters("MUG"), counters("PEN")) == ((10, 3), (10, 3))
    assert counts(run()[ABANDON]) == {"due": 1, "done": 1}
    assert (statuses(), counters("MUG"), counters("PEN")) == ({"c1": "abandoned"}, (10, 0), (10, 0))
    assert_stock_is_conserved()


def test_a_cart_with_time_left_is_left_alone():
    load(stock(), cart(expires=1))
    assert not any(counts(result) for result in run().values())
    assert (statuses(), counters()) == ({"c1": "open"}, (10, 1))


def test_carts_are_abandoned_in_expiry_order_by_the_system():
    load(stock(), cart("second", -2), cart("third", -1, items=[]), cart("first", -3))
    number = run()[ABANDON].run_id
    events = Event.objects.filter(kind="cart.abandoned").order_by("pk")
    assert [event.record_ref for event in events] == ["first", "second", "third"]
    assert {(event.actor, event.run_id) for event in events} == {("system", number)}


@pytest.mark.parametrize("due", [cart, lapsing])
def test_a_second_run_changes_nothing(due):
    load(stock(), due())
    run()
    before = Movement.objects.count(), Event.objects.count(), counters()
    assert not any(counts(result) for result in run().values())
    assert (Movement.objects.count(), Event.objects.count(), counters()) == before


def test_a_cart_extended_meanwhile_keeps_its_holds(meanwhile):
    load(stock(), cart(items=[item(hold_expires_at=minutes(30))]))
    meanwhile(lambda: Cart.objects.update(expires_at=minutes(30)))
    assert counts(run()[ABANDON]) == {"due": 1, "skipped": 1}
    assert counters() == (10, 1)


def test_a_hold_of_3_that_meets_a_counter_of_1_is_flagged_and_the_rest_finish():
    load(stock(), stock("RARE"), cart("a"), cart("bad", items=[item(), item("RARE", 3)]), cart("b"))
    Stock.objects.filter(sku="RARE").update(reserved=1)
    assert counts(run()[ABANDON]) == {"due": 3, "done": 2, "failed": 1}
    [exception] = open_exceptions(pass_name=f"checkout.{ABANDON}")
    assert statuses() == {"a": "abandoned", "bad": "open", "b": "abandoned"}
    assert (counters("RARE"), exception.record_ref) == ((10, 1), "bad")
    assert "'RARE' counts 1 as reserved, but 3 are held" in exception.message


def test_a_failure_between_the_ledger_write_and_the_counter_update_rolls_both_back():
    def break_the_counter(execute, sql, params, many, context):
        if sql.startswith('UPDATE "commerce_stock"'):
            assert Movement.objects.filter(kind="ORDER_RELEASE").exists()
            raise RuntimeError("The counter broke")
        return execute(sql, params, many, context)

    load(stock(), cart())
    with connection.execute_wrapper(break_the_counter):
        run()
    assert open_exceptions()[0].message == "The counter broke"
    assert (statuses(), counters()) == ({"c1": "open"}, (10, 1))
    assert not Event.objects.filter(kind="cart.abandoned").exists()
    assert_stock_is_conserved()


def test_vouchers_go_back_to_the_pool():
    load(*map(voucher, "ABC"), cart(items=[item("GIFT", 2)]), cart("c2", 9, items=[item("GIFT")]))
    run()
    pool = dict(Voucher.objects.values_list("code", "status"))
    assert pool == {"A": "available", "B": "available", "C": "reserved"}
    assert_stock_is_conserved()


def test_the_statements_per_batch_do_not_depend_on_its_size():
    def statements(size):
        skus = [f"{size}-{n}" for n in range(size)]
        carts = (cart(sku, items=[item(sku, 1 + len(sku)), item()]) for sku in skus)
        load(stock(on_hand=1000), *map(stock, skus), *carts)
        with CaptureQueriesContext(connection) as queries:
            assert run()[ABANDON].done == size
        # A checkpoint comes once a second, whatever the work.
        checkpoints = (
            "sweeps_schedule",
            "sweeps_passsetting",
            "sweeps_workspace",
            "sweeps_connection",
        )
        return sum(not any(name in each["sql"] for name in checkpoints) for each in queries)

    run()  # The first run of all also creates the rows of its totals.
    assert statements(1) == statements(20) == statements(499)


def test_an_expired_hold_is_released_and_its_item_becomes_stale():
    load(stock(), lapsing())
    assert counts(run()[EXPIRE]) == {"due": 1, "done": 1}
    items = CartItem.objects.order_by("pk").values_list("stale", "holds__status")
    assert list(items) == [(True, "released"), (False, "active")]
    assert (statuses(), counters()) == ({"c1": "open"}, (10, 1))
    assert Event.objects.get(kind="hold.expired").record_ref == "c1 / MUG"


def test_a_hold_that_was_released_earlier_is_not_released_again_with_its_cart(travel):
    load(stock(), lapsing())
    run()
    travel(hours=1)
    assert counts(run()[ABANDON]) == {"due": 1, "done": 1}
    assert_stock_is_conserved()


def test_confirmed_and_placed_holds_never_expire():
    load(stock(), lapsing(hold="confirmed"), order(due=30))
    Hold.objects.filter(line__isnull=False).update(expires_at=minutes(-600))
    assert (counts(run()[EXPIRE]), counters()) == ({}, (10, 2))


def test_a_hold_placed_meanwhile_is_kept(meanwhile):
    load(stock(), lapsing(), order(due=30))
    line = Hold.objects.get(line__isnull=False).line
    meanwhile(lambda: Hold.objects.filter(quantity=2).update(item=None, line=line))
    assert counts(run()[EXPIRE]) == {"due": 1, "skipped": 1}
    assert counters() == (10, 4)


def test_a_drifted_hold_does_not_stop_its_neighbours():
    load(stock(), stock("RARE"), lapsing("bad", "RARE"), lapsing("good"))
    Stock.objects.filter(sku="RARE").update(reserved=0)
    assert counts(run()[EXPIRE]) == {"due": 2, "done": 1, "failed": 1}
    assert CartItem.objects.get(stale=True).cart.ref == "good"


def test_a_hold_on_another_workspaces_stock_changes_no_counter():
    load(stock(), cart(), stock("THEIRS", workspace="bolt"))
    load(cart(expires=9, workspace="bolt", items=[item("THEIRS")]))
    Hold.objects.filter(workspace__slug="acme").update(stock=Stock.objects.get(sku="THEIRS"))
    assert run()[ABANDON].failed == 1
    assert counters("THEIRS") == (10, 1)


@pytest.mark.postgresql
def test_a_hold_waits_while_a_checkout_has_its_cart():
    load(stock(), lapsing())
    with locked_elsewhere(Cart.objects.all()):
        assert counts(run()[EXPIRE]) == {"due": 1, "skipped": 1}


def ending(kind):
    last = Movement.objects.get(kind="ORDER_RELEASE")
    last.pk, last.kind = None, kind
    last.save()


FORBIDDEN = {
    "a second release": lambda: ending("ORDER_RELEASE"),
    "a confirm after a release": lambda: ending("ORDER_CONFIRM"),
    "a second reserve": lambda: ending("ORDER_RESERVE"),
    "editing the ledger": lambda: Movement.objects.update(quantity=9),
    "editing the audit log": lambda: Event.objects.update(actor="someone else"),
    "a negative counter": lambda: Stock.objects.update(reserved=-1),
    "overselling": lambda: Stock.objects.update(reserved=11),
    "an unknown status": lambda: Cart.objects.update(status="opne"),
}


@pytest.mark.parametrize("what", FORBIDDEN)
def test_the_database_refuses(what):
    load(stock(), cart())
    run()
    with pytest.raises(IntegrityError):
        FORBIDDEN[what]()
