"""What both machines share: faults, time, sweeps, and the promises that hold after every step."""

from collections import Counter

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from commerce.models import Order, Payment
from tests.commerce.machine import audit
from tests.commerce.machine.provider import Provider, cents
from tests.support import tables
from tests.support.product import run
from tests.support.records.commerce import assert_stock_is_conserved
from tests.support.records.tickets import open_exceptions

SWEEPS = ["checkout", "reconciler", "fulfillment", "reservations"]


def faults(*paths):
    return st.fixed_dictionaries(
        {
            "fault": st.sampled_from(["lose_reply", "lose_reply", "down", "refuse"]),
            "path": st.sampled_from(paths),
            "times": st.integers(1, 4),
        }
    )


class Shop(RuleBasedStateMachine):
    def __init__(self, sandbox, travel, seen):
        super().__init__()
        tables.empty()
        self.books = sandbox.books = Provider()
        sandbox.recover()
        sandbox.forget_keys()
        self.sandbox, self.travel, self.seen = sandbox, travel, seen
        self.told_at = {}  # By payment, the time of the newest state that the shop has reported.
        self.waived = Counter()  # By order, what “Send it as it is” has let go.

    @rule(waited=st.sampled_from([0, 3, 10, 50, 25 * 60]))
    def wait_and_sweep(self, waited):
        self.travel(minutes=waited)
        if waited > 24 * 60:
            self.sandbox.forget_keys()
        self.sweep(*SWEEPS)

    @rule(name=st.sampled_from(SWEEPS))
    def sweep_one(self, name):
        self.sweep(name)

    @invariant()
    def stock_is_conserved(self):
        assert_stock_is_conserved()

    @invariant()
    def nothing_happens_twice(self):
        for entries, name in [
            (self.books.charges, "key"),
            (self.books.charges, "ref"),
            (self.books.refunds, "ref"),
            (self.books.invoices, "order"),
            (self.books.deliveries, "order"),
        ]:
            assert set(Counter(each[name] for each in entries).values()) <= {1}

    def sweep(self, *names, **plan):
        """No pass may crash, and each call that it makes must be right by what was known."""
        for name in names:
            known_at = self.known_at()
            assert [each.note for each in run(name, **plan).values() if each.pass_failed] == []
            while self.books.asked:
                self.judge(*self.books.asked.pop(), known_at)

    def known_at(self):
        """By payment, the moment up to which the product has been told of it, or has read it."""
        read = Payment.objects.values_list("ref", "read_at")
        times = {ref: [each for each in (at, self.told_at.get(ref)) if each] for ref, at in read}
        return {ref: max(each) for ref, each in times.items() if each}

    def judge(self, call, asked, at, known_at):
        """The product may believe any state of a payment but one that it knows to be over."""
        refs = (each.ref for each in self.books.latest(asked["order"]))
        believable = {ref: self.books.states_between(ref, known_at.get(ref), at) for ref in refs}
        total = Order.objects.get(ref=asked["order"]).total
        if call == "deliver":
            most = sum(max((s.worth for s in each), default=0) for each in believable.values())
            assert most + self.waived[asked["order"]] >= total, "It shipped on money that is gone."
        elif call == "take":
            others = (each for ref, each in believable.items() if ref != asked["ref"])
            least = sum(min((s.kept for s in each), default=0) for each in others)
            assert least + cents(asked["amount"]) <= total, "It took more than was owed."
        else:
            most = max(each.kept for each in believable[asked["payment"]["ref"]])
            assert cents(asked["amount"]) <= most, "It returned money that is not the shop's."

    def settle(self, *waits):
        """End the faults, and sweep after each of these waits, in hours."""
        self.sweep(*SWEEPS)  # While the faults last.
        self.sandbox.recover()
        for hours in waits:
            self.travel(hours=hours)
            self.sweep(*SWEEPS, drain=True)
            self.check_promises()
        assert open_exceptions(kind__in=["stock_drift", "service_unavailable"]) == []
        for each in Order.objects.all():
            audit.compare(each, self.books, self.waived[each.ref])
        self.seen.update(Order.objects.values_list("status", flat=True))
        self.seen.update(name for name, book in vars(self.books).items() if book)

    def check_promises(self):
        self.stock_is_conserved()
        self.nothing_happens_twice()
