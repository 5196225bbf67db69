"""Many orders at once: carts, deadlines, bills, leases and scarce stock."""

from django.utils import timezone
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, initialize, invariant, multiple, rule

from commerce.models import Adjustment, Cart, Hold, Order, Payment
from tests.commerce.machine.provider import TAKEN
from tests.commerce.machine.shop import Shop, faults
from tests.support.product import load, try_import
from tests.support.records.commerce import (
    adjustment,
    billed_order,
    cart,
    item,
    minutes,
    order,
    payment,
    stock,
    voucher,
)
from tests.support.records.tickets import open_exceptions

SKUS = st.lists(st.sampled_from(["MUG", "BED", "GIFT"]), min_size=1, max_size=2)
FAULTS = faults("/", "/accounting", "/accounting/payments/charge", "/fulfillment", "/supplier")


class Checkouts(Shop):
    orders = Bundle("orders")

    def __init__(self, *fixtures):
        super().__init__(*fixtures)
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
        for each in self.books.invoices[-1:]:
            if each["order"] in on_time:
                self.sandbox.pay("succeeded", each["amount"], each["ref"], each["order"])
                self.books.note()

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
        name = f"p{len(self.books.payments)}"
        self.sandbox.pay(outcome, amount, name, ref)
        self.books.note()
        report = payment(outcome if heard else "uncertain", amount, name, at=minutes(0))
        load(self.records[ref] | {"payments": [report]})
        if Order.objects.get(ref=ref).status != "void":
            self.lapsed.discard(ref)

    @rule(ref=orders)
    def finish_paying_unheard(self, ref):
        for each in self.books.payments:
            if (each["order"], each["status"]) == (ref, "pending"):
                self.sandbox.pay("succeeded", each["amount"], each["ref"], ref)
                self.books.note()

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

    @invariant()
    def no_paid_order_is_voided(self):
        void = set(Order.objects.filter(status="void").values_list("ref", flat=True))
        assert [ref for ref in void - self.lapsed if self.books.taken(ref) >= 4000] == []
        self.lapsed = void

    def judge(self, call, asked, at, known_at):
        """Every payment here is reported as it begins, so no charge has an excuse."""
        super().judge(call, asked, at, known_at)
        if call == "take" and asked["ref"].startswith("installment"):
            assert self.books.taken(asked["order"]) <= 4000

    def check_promises(self):
        super().check_promises()
        self.no_paid_order_is_voided()

    def teardown(self):
        self.settle(9, 9, 9)  # In all, longer than a payment may stay pending unreported.
        flagged = open_exceptions(severity__in=["warning", "error"])
        self.assert_nothing_is_left_silently({each.record_ref.split(" ")[0] for each in flagged})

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
