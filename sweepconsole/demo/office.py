"""Each demo shop's back office: its desks, what they must act on, and the reports they ask for."""

import random
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db.models import Q

from sweepconsole.demo.shops import Record, Shop
from sweeps.models import Membership, Workspace

DESKS = {"accounts": Membership.Role.OPERATOR, "warehouse": Membership.Role.OPERATOR}

_QUESTIONS = {
    "Sales by month": "SELECT date_trunc('month', placed), sum(total) FROM sales GROUP BY 1",
    "Best sellers this week": "SELECT sku, sum(units) FROM this_week GROUP BY 1 ORDER BY 2 DESC",
    "Customers who ordered twice": "SELECT customer FROM sales GROUP BY 1 HAVING count(*) > 1",
}


class Office:
    def __init__(self, shop: Shop, dice: random.Random) -> None:
        self.shop = shop
        self.dice = dice
        self.working: list[Record] = []

    def employ(self) -> None:
        """The desks get accounts that cannot sign in, and the demo's own user runs the shop."""
        workspace = Workspace.objects.get(slug=self.shop.slug)
        for name in DESKS:
            if not User.objects.filter(username=name).exists():
                User.objects.create_user(name, f"{name}@example.com")
        User.objects.filter(is_superuser=True, email="").update(email="admin@example.com")
        for user in User.objects.filter(Q(is_superuser=True) | Q(username__in=DESKS)):
            role = DESKS.get(user.username, Membership.Role.ADMIN)
            Membership.objects.get_or_create(
                workspace=workspace, user=user, defaults={"role": role}
            )

    def setup(self) -> list[Record]:
        to_admins = {"escalate_after": "4 hours", "escalate_to": "role:admin"}
        to_nobody = {"escalate_after": "1 hour", "escalate_to": "responsibility:legal"}
        return [
            self._record("attention_responsibility", name="billing", holders=["accounts"]),
            self._record("attention_responsibility", name="legal"),
            self._record("attention_kind", name="invoice_overdue", severity="warning", **to_admins),
            self._record("attention_kind", name="chargeback", severity="critical", **to_nobody),
            self._record("attention_kind", name="stock_take", severity="info"),
            self._record("attention_policy", enabled=True),
        ]

    def backlog(self, now: datetime) -> list[Record]:
        """Items in every state, and generations that were answered, failed, and left hanging."""

        def item(kind: str, title: str, hours: float, **more: object) -> Record:
            key, due_at = f"{kind}:{self.dice.getrandbits(24):06x}", now + timedelta(hours=hours)
            fields = {"kind": kind, "title": title, "status": "open", "due_at": due_at, **more}
            return self._record("attention_item", key=key, **fields)

        def invoice(hours: float) -> Record:
            title = f"Chase trade invoice {self.dice.randint(1000, 9999)}"
            return item("invoice_overdue", title, hours, audience=["responsibility:billing"])

        sku, earlier = self.dice.choice(sorted(self.shop.prices)), now - timedelta(hours=2)
        to_count = {"audience": ["person:warehouse"], "details": "Count the returns bin too."}
        asked = [self._ask(earlier + timedelta(minutes=20 * n)) for n in range(4)]
        return [
            invoice(-9),
            invoice(5),
            item(
                "chargeback",
                "Answer the dispute from the bank",
                -2 if len(self.shop.rare) > 1 else 30,
            ),
            item("stock_take", f"Count {sku}", 60, **to_count),
            item("stock_take", "Count the window display", -50, expires_at=earlier),
            *map(_answered, asked[:2]),
            asked[2] | {"status": "failed", "outcome": "No table has what the request asks for."},
            asked[3],
        ]

    def ask(self, now: datetime) -> list[Record]:
        """A new request, and the worker's answer to the last one, unless it has crashed."""
        answers = [_answered(each) for each in self.working if self.dice.random() < 0.8]
        self.working = [self._ask(now)]
        return [*answers, *self.working]

    def _ask(self, at: datetime) -> Record:
        request = self.dice.choice(sorted(_QUESTIONS))
        ref = f"Q-{self.dice.getrandbits(28):07X}"
        return self._record("generation", ref=ref, status="working", request=request, created_at=at)

    def _record(self, type_: str, **fields: object) -> Record:
        return {"type": type_, "workspace": self.shop.slug, **fields}


def _answered(generation: Record) -> Record:
    return generation | {"status": "succeeded", "outcome": _QUESTIONS[generation["request"]]}
