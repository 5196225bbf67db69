"""Checkouts, payments, refunds, faults, time and sweeps, in any order.

Each database has its own fixed seed. To search further, set MACHINE_SEED and MACHINE_EXAMPLES.
"""

import io
import os
from collections import Counter
from decimal import Decimal

from django.core.management import call_command
from django.db import connection
from django.utils import timezone
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    Bundle,
    RuleBasedStateMachine,
    initialize,
    invariant,
    multiple,
    rule,
    run_state_machine_as_test,
)

from commerce.models import Adjustment, Cart, Hold, Order, Payment
from sweepconsole.sandbox.books import Books
from tests.support.product import load, run, run_all, try_import
from tests.support.records import (
    adjustment,
    assert_stock_is_conserved,
    billed_order,
    cart,
    item,
    minutes,
    order,
    payment,
    stock,
    voucher,
)
from tests.support.tickets import open_exceptions

SKUS = st.lists(st.sampled_from(["MUG", "BED", "GIFT"]), min_size=1, max_size=2)
ROUTES = ["/", "/accounting", "/accounting/payments/charge", "/fulfillment", "/supplier"]
FAULTS = st.fixed_dictionaries(
    {
        "fault": st.sampled_from(["lose_reply", "lose_reply", "down", "refuse"]),
        "path": st.sampled_from(ROUTES),
        "times": st.integers(1, 4),
    }
)
TAKEN = ("authorized", "succeeded")


class WatchedBooks(Books):
    overcharged = False

    def taken(self, order):
        theirs = (each for each in self.payments if each["order"] == order)
        return sum(Decimal(each["amount"]) for each in theirs if each["status"] in TAKEN)

    def _take(self, payment, key):
        super()._take(payment, key)
        if payment["ref"].startswith("installment") and self.taken(payment["order"]) > 40:
            self.overcharged = True


class Shop(RuleBasedStateMachine):
    orders = Bundle("orders")

    def __init__(self, sandbox, travel, seen):
        super().__init__()
        call_command("flush", interactive=False, stdout=io.StringIO())
        sandbox.books = WatchedBooks()
        sandbox.recover()
        self.sandbox, self.travel, self.seen = sandbox, travel, seen
        self.records, self.lapsed = {}, set()
        load(stock(on_hand=6), stock("BED", 3, supplier="north"), *map(voucher, "ABC"))

    def place(self, build, skus, *arguments, **more):
        ref = f"o{len(self.records)}"
        lines = [item(sku) for sku in skus]
        self.records[ref] = build(ref, *arguments, lines=lines, created_at=minutes(0), **more)
        ended = try_import([self.records[ref]])
        assert ended.code == 0 or "cannot reserve" in ended.error
        return multiple() if ended.code else ref

    @initialize(target=orders, faults=st.lists(FAULTS, min_size=2, max_size=4))
    def open_with_work_of_each_kind(self, faults):
        unpaid, paid = self.place(order, ["MUG"], 20), self.place(order, ["BED"], 20)
        self.pay(paid, "succeeded", "40.00", heard=True)
        self.pay(paid, "succeeded", "15.00", heard=True)
        self.refund(0, "15.00")
        charged = self.check_out_to_be_billed(["GIFT"], "two-step")
        invoiced = self.check_out_to_be_billed(["MUG"], None)
        self.pay(self.place(order, ["MUG"], 0), "succeeded", "40.00", heard=False)
        self.pay(self.place(order, ["MUG"], 0), "succeeded", "15.00", heard=True)
        for fault in faults:
            self.misbehave(fault)
        return multiple(unpaid, paid, charged, invoiced)

    @rule(target=orders, skus=SKUS, status=st.sampled_from(["initiated", "pending"]))
    def check_out(self, skus, status):
        return self.place(order, skus, 45, status=status)

    @rule(
        target=orders, skus=SKUS, account=st.sampled_from(["cus_1", "two-step", "declines", None])
    )
    def check_out_to_be_billed(self, skus, account):
        schedule = [(0, "15.00"), (30, "25.00")] if account else []
        terms = {} if account else {"terms": "pay_now", "pay_by": minutes(100)}
        return self.place(
            billed_order, skus, *schedule, billing_account=account or "cus_1", **terms
        )

    @rule()
    def pay_an_invoice_unheard(self):
        on_time = Order.objects.filter(pay_by__gt=timezone.now()).values_list("ref", flat=True)
        for each in self.sandbox.books.invoices[-1:]:
            if each["order"] in on_time:
                self.sandbox.pay("succeeded", each["amount"], each["ref"], each["order"])

    @rule(skus=SKUS)
    def fill_a_cart(self, skus):
        try_import([cart(f"c{Cart.objects.count()}", 15, items=[item(sku) for sku in skus])])

    @rule(
        ref=orders,
        outcome=st.sampled_from([*TAKEN, "succeeded", "pending", "failed"]),
        amount=st.sampled_from(["40.00", "40.00", "15.00"]),
        heard=st.booleans(),
    )
    def pay(self, ref, outcome, amount, heard):
        name = f"p{len(self.sandbox.books.payments)}"
        self.sandbox.pay(outcome, amount, name, ref)
        report = payment(outcome if heard else "uncertain", amount, name, at=minutes(0))
        load(self.records[ref] | {"payments": [report]})
        if Order.objects.get(ref=ref).status != "void":
            self.lapsed.discard(ref)

    @rule(ref=orders)
    def finish_paying_unheard(self, ref):
        for each in self.sandbox.books.payments:
            if (each["order"], each["status"]) == (ref, "pending"):
                self.sandbox.pay("succeeded", each["amount"], each["ref"], ref)

    @rule(which=st.integers(0, 9), amount=st.sampled_from(["5.00", "15.00", "40.00"]))
    def refund(self, which, amount):
        succeeded = list(Payment.objects.filter(status="succeeded").order_by("pk"))
        paid = succeeded[which % len(succeeded)]
        new = adjustment(amount, f"r{Adjustment.objects.count()}", payment=paid.ref)
        ended = try_import([self.records[paid.order.ref] | {"adjustments": [new]}], "--update")
        assert ended.code == 0 or "left to refund" in ended.error or "in progress" in ended.error

    @rule(fault=FAULTS)
    def misbehave(self, fault):
        self.sandbox.tell(**fault)

    @rule(waited=st.sampled_from([0, 3, 10, 50, 25 * 60]))
    def wait_and_sweep(self, waited):
        self.travel(minutes=waited)
        if waited > 24 * 60:
            self.sandbox.forget_keys()
        run_all()

    @rule(sweep=st.sampled_from(["checkout", "reconciler", "fulfillment", "reservations"]))
    def sweep_one(self, sweep):
        run(sweep)

    @invariant()
    def stock_is_conserved(self):
        assert_stock_is_conserved()

    @invariant()
    def nothing_happens_twice(self):
        books = self.sandbox.books
        assert not books.overcharged
        for entries, name in [
            (books.charges, "key"),
            (books.charges, "ref"),
            (books.refunds, "ref"),
            (books.invoices, "order"),
            (books.deliveries, "order"),
        ]:
            assert set(Counter(each[name] for each in entries).values()) <= {1}

    @invariant()
    def no_paid_order_is_voided(self):
        void = set(Order.objects.filter(status="void").values_list("ref", flat=True))
        assert [ref for ref in void - self.lapsed if self.sandbox.books.taken(ref) >= 40] == []
        self.lapsed = void

    def teardown(self):
        run_all()  # While the faults last.
        self.sandbox.recover()
        for _ in range(3):
            self.travel(hours=9)  # In all, longer than a payment may stay pending unreported.
            run_all(drain=True)
            self.stock_is_conserved(), self.nothing_happens_twice(), self.no_paid_order_is_voided()
        flagged = open_exceptions(severity__in=["warning", "error"])
        assert {each.kind for each in flagged} & {"stock_drift", "service_unavailable"} == set()
        self.assert_nothing_is_left_silently({each.record_ref.split(" ")[0] for each in flagged})
        self.seen.update(Order.objects.values_list("status", flat=True))
        self.seen.update(name for name, book in vars(self.sandbox.books).items() if book)

    def assert_nothing_is_left_silently(self, flagged):
        assert not Cart.objects.filter(status="open").exists()
        assert not Hold.objects.active().filter(line=None).exists()
        for each in Order.objects.all():
            parts = [each, *each.payments.all(), *each.adjustments.all()]
            assert flagged & {part.ref for part in parts} or self.is_at_rest(each), each

    def is_at_rest(self, this):
        unsettled = this.payments.filter(status__in=["pending", "uncertain", "authorized"])
        if unsettled or this.adjustments.filter(status="in_progress"):
            return False
        kept = sum(each.amount - each.refunded for each in this.payments.filter(status="succeeded"))
        if this.status in ("fulfilled", "void"):
            is_delivered = this.ref in self.sandbox.delivered
            return is_delivered == (this.status == "fulfilled") and kept <= 4000 * is_delivered
        # Every deadline has passed by now, so only a bill's next try can be waited for.
        return this.bills.filter(retry_at__gt=timezone.now()).exists()


def test_whatever_happens_nothing_is_lost_or_done_twice(sandbox, travel):
    seen = set()
    machine = seed(os.environ.get("MACHINE_SEED", connection.vendor))(
        lambda: Shop(sandbox, travel, seen)
    )
    search = settings(
        max_examples=int(os.environ.get("MACHINE_EXAMPLES", 5)),
        stateful_step_count=30,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(machine, settings=search)
    # Otherwise the search was too shallow to show anything.
    assert seen >= {"fulfilled", "void", "charges", "refunds", "invoices", "leases", "deliveries"}
