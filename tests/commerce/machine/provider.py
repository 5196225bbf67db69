"""The sandbox's books, with every state that each payment has been in, and when."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal

from django.utils import timezone

from sweepconsole.sandbox.books import Books, Refusal

TAKEN = ("authorized", "succeeded")
UNDECIDED = ("inquiry", "open")


def cents(amount):
    return int(Decimal(amount) * 100)


def dollars(amount):
    return f"{Decimal(amount) / 100:.2f}"


@dataclass(frozen=True, kw_only=True)
class State:
    """A payment at one moment. Amounts are in cents."""

    order: str
    ref: str
    id: str
    status: str
    amount: int
    refunded: int  # With credits.
    dispute: str
    dispute_ref: str
    charged_back: int
    was_returned: bool
    at: datetime = field(compare=False)

    @property
    def worth(self):
        """What it leaves the shop with."""
        if self.was_returned:
            return -self.refunded
        if self.status not in TAKEN or self.dispute in UNDECIDED:
            return 0
        return max(self.amount - self.refunded - self.charged_back, 0)

    @property
    def kept(self):
        return 0 if self.status == "authorized" else self.worth


class Provider(Books):
    def __init__(self):
        super().__init__()
        self.states = {}  # By payment, oldest first.
        self.refund_states = []  # Each refund as it was made, and again if it has bounced.
        self.asked = []  # For each call that would move money or goods: its name, body and time.

    def routes(self):
        def noting(route):
            def serve(asked, key):
                answer = route(asked, key)
                self.note()
                return answer

            return serve

        return {path: noting(route) for path, route in super().routes().items()}

    def note(self):
        """Call after each change."""
        for payment in self.payments:
            states = self.states.setdefault(payment["ref"], [])
            state = self._state(payment)
            if state.status == "failed" and any(each.status == "succeeded" for each in states):
                state = replace(state, was_returned=True)
            if [state] != states[-1:]:
                states.append(state)

    def latest(self, order=None):
        every = (states[-1] for states in self.states.values())
        return [each for each in every if order in (None, each.order)]

    def states_between(self, ref, start, end):
        """With no start, from the payment's first state on."""
        states = [each for each in self.states[ref] if each.at < end]
        begun = sum(each.at <= start for each in states) if start else 0
        return states[max(begun - 1, 0) :]

    def taken(self, order):
        return sum(each.amount for each in self.latest(order) if each.status in TAKEN)

    def refunds_of(self, order, status):
        return [each for each in self.refunds if (each["order"], each["status"]) == (order, status)]

    def deliver(self, asked, key):
        answer = super().deliver(asked, key)
        self.asked.append(("deliver", self.deliveries[-1], timezone.now()))
        return answer

    def refund(self, asked, key):
        if key:
            self.asked.append(("refund", asked, timezone.now()))
        if cents(asked["amount"]) > self.states[asked["payment"]["ref"]][-1].kept:
            raise Refusal("That money is disputed, or has gone back already.")
        return self._note_refund(super().refund(asked, key))

    def bounce(self, given):
        return self._note_refund(super().bounce(given))

    def _note_refund(self, refund):
        refund["at"] = timezone.now().isoformat()
        self.refund_states.append(dict(refund))
        return refund

    def _take(self, payment, key):
        super()._take(payment, key)
        self.asked.append(("take", self.charges[-1], timezone.now()))

    def _state(self, payment):
        made = self.refunds_of(payment["order"], "succeeded")
        return State(
            **{name: payment[name] for name in ("order", "ref", "id", "status")},
            amount=cents(payment["amount"]),
            refunded=sum(cents(r["amount"]) for r in made if r["payment"] == payment["ref"]),
            dispute=payment.get("dispute", ""),
            dispute_ref=payment.get("dispute_ref", ""),
            charged_back=cents(payment.get("charged_back", 0)),
            was_returned=False,
            at=timezone.now(),
        )
