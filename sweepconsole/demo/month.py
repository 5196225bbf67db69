"""A month of one shop's finished orders, and differences from the sandbox's books to find in it."""

import random
from datetime import datetime, timedelta
from functools import partial

from commerce.models import Order
from sweepconsole.demo.shops import GIFT_CARD, SHOPS, Record, Storefront
from sweepconsole.demo.staging import load, tell_sandbox
from sweeps.text import money

SHOP = SHOPS[0]
DAYS = 31
PAST, PLANTED = "PAST", "BOOKS"  # Prefixes of order refs.

_STOREFRONT = Storefront(SHOP, random.Random(), partial(tell_sandbox, "/pay"))
_MUG = {"sku": "MUG", "quantity": 1}


def seed_once(storefront: Storefront, now: datetime) -> None:
    """A few orders a day, on which both sides agree. Every tenth had its mug refunded."""
    if Order.objects.filter(workspace__slug=SHOP.slug, ref__startswith=PAST).exists():
        return
    rng, orders = storefront.rng, []
    goods = sorted(SHOP.prices.keys() - {GIFT_CARD, "MUG"})
    for day in range(1, DAYS + 1):
        for _ in range(rng.randint(1, 3)):
            at = now - timedelta(days=day, hours=rng.uniform(0, 12))
            basket = [{"sku": rng.choice(goods), "quantity": rng.randint(1, 2)}, _MUG]
            orders.append(_finished(storefront.order(at, paid=1, basket=basket, prefix=PAST), now))
    for order in orders[5::10]:
        refund = _refund_the_mug(order)
        order["adjustments"] = [refund | {"payment": order["payments"][0]["ref"]}]
    load(orders)


def plant_differences(now: datetime) -> dict[str, str]:
    """Return the ref of each payment by how it differs. No lookup finds these for a week."""
    names = ("refunded by hand", "overcharged", "never reported", "never paid")
    orders = {}
    for days_ago, name in enumerate(names, 10):
        at = now - timedelta(days=days_ago)
        storefront = (
            _STOREFRONT if name != "never paid" else Storefront(SHOP, random.Random(), dict)
        )
        basket = [_MUG | {"quantity": 2}]
        orders[name] = _finished(storefront.order(at, paid=1, basket=basket, prefix=PLANTED), now)
    _refund_the_mug(orders["refunded by hand"])
    overcharged = orders["overcharged"]
    tell_sandbox("/pay", _payment(overcharged) | {"amount": str(overcharged["total"] + 5)})
    load([order for name, order in orders.items() if name != "never reported"])
    return {name: order["payments"][0]["ref"] for name, order in orders.items()}


def _finished(order: Record, now: datetime) -> Record:
    order["payments"][0] |= {"read_at": now, "recheck_at": now + timedelta(days=7)}
    return order | {
        "status": "fulfilled",
        "fulfilled_at": order["created_at"] + timedelta(minutes=1),
    }


def _payment(order: Record) -> Record:
    [payment] = order["payments"]
    return SHOP.for_sandbox(order["ref"], payment["ref"], payment["amount"])


def _refund_the_mug(order: Record) -> Record:
    """Make the refund in the sandbox, and return it as the shop would report it."""
    ref, at = f"{order['ref']}-mug", order["created_at"] + timedelta(hours=20)
    price = money.to_major(SHOP.prices["MUG"], SHOP.currency)
    asked = {"payment": _payment(order)["ref"], "created": at.isoformat()}
    made = tell_sandbox("/refund", SHOP.for_sandbox(order["ref"], ref, price) | asked)
    times = {"created_at": at, "ended_at": at}
    return {"ref": ref, "amount": price, "status": "succeeded", "provider_ref": made["id"], **times}
