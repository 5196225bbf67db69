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
    rare: tuple[str, ...] = ()  # SKUs that visitors never buy. The demo corrupts their counters.
    observing: bool = False
    extras: Mapping[str, Record] = field(default_factory=dict)  # Extra stock fields, by SKU.
    own_services: tuple[str, ...] = ()  # For the others, it uses the default.

    def record(self, type_: str, **fields: Any) -> Record:
        return {"type": type_, "workspace": self.slug, **fields}

    def for_sandbox(self, order_ref: str, ref: str, amount: Decimal) -> Record:
        """A payment or a refund, in the sandbox's format."""
        names = {"workspace": self.slug, "order": order_ref, "ref": ref}
        return names | {"amount": str(amount), "currency": self.currency}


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
        own_services=("accounting", "fulfillment", "supplier"),
    ),
    Shop(
        "kumo-stationery",
        "Kumo Stationery",
        "Asia/Tokyo",
        "JPY",
        {"NOTEBOOK-A5": 980, "FOUNTAIN-PEN": 12100, "INK-INDIGO": 1650, "LETTERING-CLASS": 6600},
        extras={"LETTERING-CLASS": {"grant_days": 30}},
        own_services=("fulfillment",),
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
    def __init__(self, shop: Shop, rng: random.Random, pay: Callable[[Record], object]) -> None:
        self.shop = shop
        self.pay = pay  # Records a buyer's payment in the sandbox.
        self.rng = rng

    def workspace(self) -> Record:
        shop = self.shop
        settings = {"name": shop.name, "time_zone": shop.time_zone, "observing": shop.observing}
        return {"type": "workspace", "slug": shop.slug, **settings}

    def delivery(self) -> list[Record]:
        """Stock and vouchers: more than the visitors of one hour can buy."""
        shop = self.shop
        counted = [sku for sku in (*shop.prices, *shop.rare) if sku != GIFT_CARD]
        codes = [self._ref("GC") for _ in range(ON_HAND // 4 if GIFT_CARD in shop.prices else 0)]
        stock = [
            shop.record("stock", sku=sku, on_hand=ON_HAND, **shop.extras.get(sku, {}))
            for sku in counted
        ]
        return stock + [shop.record("voucher", sku=GIFT_CARD, code=code) for code in codes]

    def visit(self, at: datetime) -> Record:
        """Most visitors leave a cart behind. Some order, and some of those pay."""
        roll = self.rng.random()
        if roll < 0.5:
            return self.cart(at)
        if roll < 0.88:
            return self.rng.choice([self.order, self.paid_order, self.order_without_callback])(at)
        if roll < 0.93:
            return self.billed_order(at)
        valid_until = at + timedelta(minutes=self.rng.choice([2, 5, 60 * 24 * 30]))
        grant = {"status": "active", "holder": self._customer(), "valid_until": valid_until}
        return self.shop.record("grant", ref=self._ref("G"), **grant)

    def cart(self, at: datetime, basket: list[Record] | None = None) -> Record:
        lifetime = timedelta(seconds=self.rng.randint(60, 240))
        items = [
            item | {"hold_expires_at": at + lifetime * self.rng.choice([0.4, 1, 1])}
            for item in basket or self._basket()
        ]
        return self.shop.record(
            "cart",
            ref=self._ref("C"),
            status="open",
            created_at=at,
            expires_at=at + lifetime,
            items=items,
        )

    def paid_order(self, at: datetime) -> Record:
        status = self.rng.choice(["succeeded", "succeeded", "authorized"])
        return self.order(at, paid=1, status=status)

    def order_without_callback(self, at: datetime) -> Record:
        """The buyer went to the gateway and usually paid, but no callback came."""
        gateway_status = self.rng.choice(["succeeded", "succeeded", "pending"])
        return self.order(at, paid=1, status="pending", gateway_status=gateway_status)

    def billed_order(self, at: datetime, account: str = "trade") -> Record:
        """A trade customer's order on account, charged in two installments."""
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
        status: str = "succeeded",
        gateway_status: str = "",
        basket: list[Record] | None = None,
        prefix: str = "O",
    ) -> Record:
        """`paid` is a share of the total. `status` is the payment's status as the shop knows it."""
        lines = basket or self._basket()
        total = sum(self.shop.prices.get(line["sku"], 8900) * line["quantity"] for line in lines)
        ref = self._ref(prefix)
        payment: Record = {"ref": self._ref("P"), "amount": self._amount(int(total * paid))}
        if paid:
            made = {"status": gateway_status or status, "created": at.isoformat()}
            self.pay(self.shop.for_sandbox(ref, **payment) | made)
        return self.shop.record(
            "order",
            ref=ref,
            status="pending" if paid and status != "pending" else "initiated",
            terms="pay_now",
            currency=self.shop.currency,
            total=self._amount(total),
            customer=self._customer(),
            created_at=at,
            pay_by=at + timedelta(minutes=2),
            lines=lines,
            payments=[payment | {"status": status, "at": at}] if paid else [],
        )

    def _basket(self) -> list[Record]:
        skus = self.rng.sample(sorted(self.shop.prices), self.rng.randint(1, 2))
        return [{"sku": sku, "quantity": self.rng.choice([1, 1, 1, 2])} for sku in skus]

    def _ref(self, prefix: str) -> str:
        return f"{prefix}-{''.join(self.rng.choices('23456789ABCDEFGHJKMNPQRSTUVWXYZ', k=7))}"

    def _customer(self) -> str:
        return f"customer-{self.rng.randint(1000, 9999)}@example.com"

    def _amount(self, minor: int) -> Decimal:
        return money.to_major(minor, self.shop.currency)
