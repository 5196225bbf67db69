"""The demo's shops, and the records that their storefronts would send."""

import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from sweeps.text import money

Record = dict[str, Any]

ON_HAND = 400
GIFT_CARD = "GIFT-CARD"


@dataclass(frozen=True)
class Shop:
    slug: str
    name: str
    time_zone: str
    currency: str
    prices: dict[str, int]  # In minor units.
    rare: tuple[str, ...] = ()  # Items outside the everyday traffic, whose counters go wrong.
    observing: bool = False
    extras: Mapping[str, Record] = field(default_factory=dict)  # More about some SKUs' stock.


SHOPS = (
    Shop(
        "harbor-roasters",
        "Harbor Roasters",
        "America/New_York",
        "USD",
        {"ESPRESSO-1KG": 3400, "FILTER-250G": 1450, "DRIPPER": 2800, "MUG": 1600, GIFT_CARD: 2500},
        rare=("HAND-GRINDER", "GOOSENECK-KETTLE"),
    ),
    Shop(
        "nordlicht-outdoor",
        "Nordlicht Outdoor",
        "Europe/Berlin",
        "EUR",
        {"TENT-2P": 32900, "STOVE": 7490, "HEADLAMP": 3990, "SOCKS-WOOL": 1890},
        rare=("PACKRAFT",),
        extras={"TENT-2P": {"supplier": "Fjellvik Wholesale"}},
    ),
    Shop(
        "kumo-stationery",
        "Kumo Stationery",
        "Asia/Tokyo",
        "JPY",
        {"NOTEBOOK-A5": 980, "FOUNTAIN-PEN": 12100, "INK-INDIGO": 1650, "LETTERING-CLASS": 6600},
        extras={"LETTERING-CLASS": {"grant_days": 30}},
    ),
    Shop(
        "fernhill-books",
        "Fernhill Books",
        "Europe/London",
        "GBP",
        {"ATLAS": 4500, "FIELD-GUIDE": 1899},
        observing=True,
    ),
)


class Storefront:
    def __init__(self, shop: Shop, dice: random.Random, pay: Callable[[Record], object]) -> None:
        self.shop = shop
        self.pay = pay  # What a buyer does at the gateway.
        self.dice = dice

    def workspace(self) -> Record:
        shop = self.shop
        settings = {"name": shop.name, "time_zone": shop.time_zone, "observing": shop.observing}
        return {"type": "workspace", "slug": shop.slug, **settings}

    def delivery(self) -> list[Record]:
        """Fills the shelves, with more than an hour of visitors can take."""
        shop = self.shop
        counted = [sku for sku in (*shop.prices, *shop.rare) if sku != GIFT_CARD]
        codes = [self._ref("GC") for _ in range(ON_HAND // 4 if GIFT_CARD in shop.prices else 0)]
        return [
            *(
                self._record("stock", sku=sku, on_hand=ON_HAND, **shop.extras.get(sku, {}))
                for sku in counted
            ),
            *(self._record("voucher", sku=GIFT_CARD, code=code) for code in codes),
        ]

    def visit(self, at: datetime) -> Record:
        """Most visitors leave a cart behind. Some order, and some of those pay."""
        luck = self.dice.random()
        if luck < 0.5:
            return self.cart(at)
        if luck < 0.88:
            return self.dice.choice([self.order, self.paid_order, self.unheard_order])(at)
        if luck < 0.93:
            return self.billed_order(at)
        valid_until = at + timedelta(minutes=self.dice.choice([2, 5, 60 * 24 * 30]))
        return self._record(
            "grant",
            ref=self._ref("G"),
            status="active",
            holder=self._customer(),
            valid_until=valid_until,
        )

    def cart(self, at: datetime, basket: list[Record] | None = None) -> Record:
        lifetime = timedelta(seconds=self.dice.randint(60, 240))
        items = [
            item | {"hold_expires_at": at + lifetime * self.dice.choice([0.4, 1, 1])}
            for item in basket or self._basket()
        ]
        return self._record(
            "cart",
            ref=self._ref("C"),
            status="open",
            created_at=at,
            expires_at=at + lifetime,
            items=items,
        )

    def paid_order(self, at: datetime) -> Record:
        return self.order(
            at, paid=1, heard=self.dice.choice(["succeeded", "succeeded", "authorized"])
        )

    def unheard_order(self, at: datetime) -> Record:
        """The buyer went to the gateway and mostly paid, but no callback came."""
        truth = self.dice.choice(["succeeded", "succeeded", "pending"])
        return self.order(at, paid=1, heard="pending", truth=truth)

    def billed_order(self, at: datetime, account: str = "trade") -> Record:
        """A trade customer's, on account, and charged in two installments."""
        order = self.order(at)
        total = money.to_minor(order["total"], self.shop.currency)
        installments = [
            {"due_at": at, "amount": self._amount(total - total // 2)},
            {"due_at": at + timedelta(minutes=20), "amount": self._amount(total // 2)},
        ]
        terms = {"status": "pending", "terms": "on_account", "pay_by": None, "billed": True}
        return order | terms | {"billing_account": account, "installments": installments}

    def order(
        self,
        at: datetime,
        *,
        paid: float = 0,
        heard: str = "succeeded",
        truth: str = "",
        basket: list[Record] | None = None,
        prefix: str = "O",
    ) -> Record:
        """`paid` is a share of the total. The gateway may know better than the shop has `heard`."""
        lines = basket or self._basket()
        total = sum(self.shop.prices.get(line["sku"], 8900) * line["quantity"] for line in lines)
        ref, payment = (
            self._ref(prefix),
            {"ref": self._ref("P"), "amount": self._amount(int(total * paid))},
        )
        if paid:
            whose = {"workspace": self.shop.slug, "order": ref, "currency": self.shop.currency}
            self.pay(whose | payment | {"amount": str(payment["amount"]), "status": truth or heard})
        return self._record(
            "order",
            ref=ref,
            status="pending" if paid and heard != "pending" else "initiated",
            terms="pay_now",
            currency=self.shop.currency,
            total=self._amount(total),
            customer=self._customer(),
            created_at=at,
            pay_by=at + timedelta(minutes=2),
            lines=lines,
            payments=[payment | {"status": heard, "at": at}] if paid else [],
        )

    def _basket(self) -> list[Record]:
        skus = self.dice.sample(sorted(self.shop.prices), self.dice.randint(1, 2))
        return [{"sku": sku, "quantity": self.dice.choice([1, 1, 1, 2])} for sku in skus]

    def _record(self, type_: str, **fields: Any) -> Record:
        return {"type": type_, "workspace": self.shop.slug, **fields}

    def _ref(self, prefix: str) -> str:
        return f"{prefix}-{''.join(self.dice.choices('23456789ABCDEFGHJKMNPQRSTUVWXYZ', k=7))}"

    def _customer(self) -> str:
        return f"customer-{self.dice.randint(1000, 9999)}@example.com"

    def _amount(self, minor: int) -> Decimal:
        return money.to_major(minor, self.shop.currency)
