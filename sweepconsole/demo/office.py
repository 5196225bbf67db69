"""Each demo shop's back office: its staff accounts, attention items and generations."""

import random
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db.models import Q

from sweepconsole.demo.shops import Record, Shop
from sweeps.models import Membership, Workspace

STAFF = {"accounts": Membership.Role.OPERATOR, "warehouse": Membership.Role.OPERATOR}

_QUESTIONS = {
    "Sales by month": "SELECT date_trunc('month', placed), sum(total) FROM sales GROUP BY 1",
    "Best sellers this week": "SELECT sku, sum(units) FROM this_week GROUP BY 1 ORDER BY 2 DESC",
    "Customers who ordered twice": "SELECT customer FROM sales GROUP BY 1 HAVING count(*) > 1",
}


class Office:
    def __init__(self, shop: Shop, rng: random.Random) -> None:
        self.shop = shop
        self.rng = rng
        self.working: list[Record] = []

    def create_staff(self) -> None:
        """Create staff accounts that cannot sign in, and make each superuser an administrator."""
        workspace = Workspace.objects.get(slug=self.shop.slug)
        for name in STAFF:
            if not User.objects.filter(username=name).exists():
                User.objects.create_user(name, f"{name}@example.com")
        User.objects.filter(is_superuser=True, email="").update(email="admin@example.com")
        for user in User.objects.filter(Q(is_superuser=True) | Q(username__in=STAFF)):
            role = STAFF.get(user.username, Membership.Role.ADMIN)
            workspace.memberships.get_or_create(user=user, defaults={"role": role})

    def setup(self) -> list[Record]:
        record = self.shop.record
        to_admins = {"escalate_after": "4 hours", "escalate_to": "role:admin"}
        to_nobody = {"escalate_after": "1 hour", "escalate_to": "responsibility:legal"}
        return [
            record("attention_responsibility", name="billing", holders=["accounts"]),
            record("attention_responsibility", name="legal"),
            record("attention_kind", name="invoice_overdue", severity="warning", **to_admins),
            record("attention_kind", name="chargeback", severity="critical", **to_nobody),
            record("attention_kind", name="stock_take", severity="info"),
            record("attention_policy", enabled=True),
        ]

    def initial_records(self, now: datetime) -> list[Record]:
        """Items in every state, and generations that succeeded, failed or were never answered."""

        def item(kind: str, title: str, hours: float, **more: object) -> Record:
            key, due_at = f"{kind}:{self.rng.getrandbits(24):06x}", now + timedelta(hours=hours)
            fields = {"kind": kind, "title": title, "status": "open", "due_at": due_at, **more}
            return self.shop.record("attention_item", key=key, **fields)

        def invoice(hours: float) -> Record:
            title = f"Chase trade invoice {self.rng.randint(1000, 9999)}"
            return item("invoice_overdue", title, hours, audience=["responsibility:billing"])

        sku = self.rng.choice(sorted(self.shop.prices))
        earlier = now - timedelta(hours=2)
        dispute_hours = -2 if len(self.shop.rare) > 1 else 30
        to_count = {"audience": ["person:warehouse"], "details": "Count the returns bin too."}
        generations = [self._new_generation(earlier + timedelta(minutes=20 * n)) for n in range(4)]
        return [
            invoice(-9),
            invoice(5),
            item("chargeback", "Answer the dispute from the bank", dispute_hours),
            item("stock_take", f"Count {sku}", 60, **to_count),
            item("stock_take", "Count the window display", -50, expires_at=earlier),
            *map(_answered, generations[:2]),
            generations[2] | {"status": "failed", "outcome": "No table has the requested data."},
            generations[3],
        ]

    def ask(self, now: datetime) -> list[Record]:
        """A new generation, and usually the worker's answer to the last. Sometimes it crashes."""
        answers = [_answered(each) for each in self.working if self.rng.random() < 0.8]
        self.working = [self._new_generation(now)]
        return [*answers, *self.working]

    def _new_generation(self, at: datetime) -> Record:
        request = self.rng.choice(sorted(_QUESTIONS))
        ref = f"Q-{self.rng.getrandbits(28):07X}"
        return self.shop.record(
            "generation", ref=ref, status="working", request=request, created_at=at
        )


def _answered(generation: Record) -> Record:
    return generation | {"status": "succeeded", "outcome": _QUESTIONS[generation["request"]]}
