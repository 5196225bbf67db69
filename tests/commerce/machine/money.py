"""A few orders whose money keeps changing, while the news of it is late, repeated or lost."""

from django.utils import timezone
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, rule

from commerce.models import Adjustment, Order, Payment
from sweeps.models import Event
from tests.commerce.machine import bank, callbacks
from tests.commerce.machine.audit import UNSURE
from tests.commerce.machine.provider import cents, dollars
from tests.commerce.machine.shop import Shop, faults
from tests.support.api import Api
from tests.support.product import act, load
from tests.support.records.commerce import item, minutes, stock
from tests.support.records.tickets import open_exceptions

ANY = st.integers(0, 59)  # Picks one of however many there are by then.
WAY = st.sampled_from(["api", "lost", "import", "lost", "api", "undated"])
REFUND = st.sampled_from(["15.00", "5.00", "15.00", "40.00"])
FAULTS = faults(
    "/accounting", "/accounting/payments/capture", "/accounting/refunds", "/fulfillment"
)
MOST_ORDERS = 5  # With more, few steps would meet on one order.


def pick(things, which):
    """A list of one, or of none."""
    things = list(things)
    return things and [things[which % len(things)]]


class Money(Shop):
    def __init__(self, sign_in, *fixtures):
        super().__init__(*fixtures)
        load(stock(on_hand=1000), stock("PASS", 1000, grant_days=30))
        self.api, self.operator = Api(), sign_in()
        self.undated = set()  # Payments with a report that cannot be told from an old one.

    @initialize()
    def open_with_trouble_of_each_kind(self):
        self.check_out("succeeded", "40.00")
        self.refund_at_the_provider(0, "15.00", "api", "shop")
        self.send_as_it_is()
        self.bounce_a_refund(0, "lost", is_recorded=True)
        self.write_off(0, share=5)

        self.check_out("authorized", "40.00")
        self.amend(1, "25.00", mugs=2)

        self.check_out("succeeded", "40.00")
        self.pay(2, "succeeded", "40.00", "api")
        self.change("p2", {"status": "failed"}, "api")
        self.change("p3", {"dispute": "open", "dispute_ref": "d"}, "import")

    @rule(
        status=st.sampled_from(["succeeded", "authorized", "pending"]),
        amount=st.sampled_from(["40.00", "25.00", "55.00"]),
    )
    def check_out(self, status, amount):
        if (number := Order.objects.count()) < MOST_ORDERS:
            self.api.order(f"o{number}", pay_by=minutes(3000), lines=[item(), item("PASS")])
            self.pay(number, status, amount, "api")

    @rule(account=st.sampled_from(["card", "two-step"]))
    def check_out_in_installments(self, account):
        if (number := Order.objects.count()) < MOST_ORDERS:
            schedule = [{"due_at": minutes(due), "amount": "20.00"} for due in (0, 30)]
            terms = {"billed": True, "billing_account": account, "installments": schedule}
            self.api.order(f"o{number}", status="pending", pay_by=minutes(3000), **terms)
            self.sweep("checkout")

    @rule(
        which=ANY,
        status=st.sampled_from(["succeeded", "authorized", "pending", "failed"]),
        amount=st.sampled_from(["15.00", "40.00"]),
        way=WAY,
    )
    def pay(self, which, status, amount, way):
        """The shop reports that it has begun. Without that, nobody could know of it."""
        [order], ref = pick(Order.objects.order_by("pk"), which), f"p{len(self.books.payments)}"
        self.sandbox.pay("pending", amount, ref, order.ref)
        self.changed(ref, "api")
        self.sandbox.pay(status, amount, ref, order.ref)
        self.changed(ref, way)

    @rule(which=ANY, way=WAY)
    def capture_return_or_dispute(self, which, way):
        possible = [(s, each) for s in self.books.latest() for each in bank.possible_changes(s)]
        for state, change in pick(possible, which):
            self.change(state.ref, change, way)

    @rule(which=ANY, amount=REFUND, way=WAY, by=st.sampled_from([None, "shop", "operator"]))
    def refund_at_the_provider(self, which, amount, way, by):
        """Besides the payment's new total, the refund itself may be recorded `by` somebody."""
        for state in pick((s for s in self.books.latest() if s.kept >= cents(amount)), which):
            refund = bank.refund_by_hand(self.books, state, amount)
            self.changed(state.ref, way)
            if by == "shop":
                callbacks.send_refund(self.api, refund, refund["ref"])
            elif by == "operator":
                paid = Payment.objects.get(ref=state.ref)
                made = {"ref": f"{refund['ref']}-seen", "payment": paid.pk, "amount": amount}
                act(self.operator, paid.order, "Refund", how="made", **made)

    @rule(which=ANY, way=WAY, is_recorded=st.booleans())
    def bounce_a_refund(self, which, way, is_recorded):
        made = (
            r for r in self.books.refunds if (r["kind"], r["status"]) == ("refund", "succeeded")
        )
        for refund in pick(made, which):
            self.books.bounce(refund)
            self.changed(refund["payment"], way)
            if is_recorded:
                callbacks.send_refund(self.api, refund, refund["ref"])

    @rule(which=ANY, way=st.sampled_from(["api", "import", "undated"]))
    def report_any_state_of_a_payment(self, which, way):
        every = (each for states in self.books.states.values() for each in states)
        for state in pick(every, which):
            self.report(state, way)

    @rule(which=ANY, under_another_ref=st.booleans())
    def report_any_state_of_a_refund(self, which, under_another_ref):
        for refund in pick(self.books.refund_states, which):
            callbacks.send_refund(self.api, refund, refund["ref"] + "-again" * under_another_ref)

    @rule(which=ANY, amount=REFUND, kind=st.sampled_from(["refund", "refund", "credit"]))
    def ask_for_a_refund(self, which, amount, kind):
        for state in pick((s for s in self.books.latest() if s.status == "succeeded"), which):
            asked = {"ref": f"r{Adjustment.objects.count()}", "payment": state.ref, "kind": kind}
            asked |= {"amount": amount, "status": "requested"}
            callbacks.send(self.api, f"/orders/{state.order}/refunds", asked)

    @rule(which=ANY, total=st.sampled_from(["25.00", "10.00", "55.00"]), mugs=st.integers(1, 2))
    def amend(self, which, total, mugs):
        for order in pick(Order.objects.filter(status__in=Order.UNFINISHED).order_by("pk"), which):
            body = {"total": total, "lines": [item(quantity=mugs), item("PASS")]}
            callbacks.send(self.api, f"/orders/{order.ref}/amend", body)

    @rule(which=ANY)
    def void(self, which):
        for order in pick(Order.objects.order_by("pk"), which):
            callbacks.send(self.api, f"/orders/{order.ref}/void", {})

    @rule()
    def send_as_it_is(self):
        for order in Order.objects.filter(status__in=Order.UNFINISHED):
            act(self.operator, order, "Send it as it is")
            waivers = Event.objects.filter(kind="order.waived", record_ref=order.ref)
            self.waived[order.ref] = sum(each.payload["amount"] for each in waivers)

    @rule(which=ANY, share=st.sampled_from([1, 5]))
    def write_off(self, which, share):
        for debt in pick(open_exceptions(kind__in=["refund_due", "refund_failed"]), which):
            order = Order.objects.get(ref=debt.record_ref)
            act(self.operator, order, "Write off", amount=dollars(debt.payload["amount"] // share))

    @rule(fault=FAULTS)
    def misbehave(self, fault):
        self.sandbox.tell(**fault)

    @invariant()
    def no_older_report_undoes_a_newer_and_no_refund_counts_twice(self):
        """A payment that is being checked, or that a person is asked about, may be wrong."""
        known_at, now = self.known_at(), timezone.now()
        unsure = self.undated | {each.record_ref for each in open_exceptions(kind__in=UNSURE)}
        sure = Payment.objects.filter(doubt="", check_at=None, ref__in=known_at)
        for ours in sure.exclude(ref__in=unsure):
            states = self.books.states_between(ours.ref, known_at[ours.ref], now)
            assert ours.status in {each.status for each in states}, ours
            assert ours.dispute in {each.dispute for each in states}, ours
            totals = [each.refunded for each in states]
            assert min(totals) <= ours.refunded <= max(totals), ours

    def check_promises(self):
        super().check_promises()
        self.no_older_report_undoes_a_newer_and_no_refund_counts_twice()

    def change(self, ref, fields, way):
        self.books.pay({"workspace": "acme", "ref": ref} | fields)
        self.changed(ref, way)

    def changed(self, ref, way):
        self.books.note()
        self.report(self.books.states[ref][-1], way)

    def report(self, state, way):
        if way != "lost":
            callbacks.send_payment(self.api, state, way)
        if way == "undated":
            self.undated.add(state.ref)
        elif way != "lost":
            self.told_at[state.ref] = max(state.at, self.told_at.get(state.ref, state.at))

    def teardown(self):
        # A payment is read again after as long as it has been unchanged, and within a week.
        self.settle(2, 8 * 24, 1, 2)
        self.seen.update("partial capture" for each in self.books.payments if "authorized" in each)
        self.seen.update(Event.objects.values_list("kind", flat=True))
