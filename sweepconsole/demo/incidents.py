"""Incidents that the demo's user can start. Each breaks real records for the sweeps to find."""

import random
from datetime import datetime, timedelta
from pathlib import Path
from uuid import uuid4

from django.db import transaction

from commerce import actions
from commerce.actions.checkout import Wanted
from commerce.models import Cart, Order, Payment, Stock
from commerce.services import ACCOUNTING
from sweepconsole import environment
from sweepconsole.demo.connections import tell_warehouse
from sweepconsole.demo.shops import SHOPS, Shop, Storefront
from sweepconsole.demo.staging import load, run_soon, tell_sandbox
from sweeps import Context
from sweeps.models import Connection, Workspace
from sweeps.text import money

MISDATED = "IMPORT-"

_WITH_OWN_WAREHOUSE = SHOPS[2]
_VOIDING = "checkout.void_elapsed_orders"


def runner_switch() -> Path:
    """While this file exists, the demo runs no runner."""
    return environment.home() / "runner-is-off"


def gateway_goes_down(count: int, context: Context) -> None:
    """Create orders whose buyers have paid, but whose payment callbacks never arrived."""
    own = Connection.objects.current().filter(service=ACCOUNTING.name)
    spared = set(own.values_list("workspace__slug", flat=True))
    shops = [each for each in SHOPS if not (each.observing or each.slug in spared)]
    paid = []
    tell_sandbox("/faults", {"fault": "down", "path": "/accounting"})
    with transaction.atomic():
        for number, shop in enumerate(shops):
            share = len(range(number, count, len(shops)))
            orders = _orders(shop, "NIGHT-", share, context.now + timedelta(days=1), context)
            payments = Payment.objects.bulk_create(
                Payment(
                    workspace=order.workspace,
                    order=order,
                    ref=f"{order.ref}-card",
                    status=Payment.Status.UNCERTAIN,
                    amount=order.total,
                    at=context.now - timedelta(minutes=random.uniform(3, 50)),
                )
                for order in orders
            )
            for each in payments:
                amount = money.to_major(each.amount, shop.currency)
                made = {"created": each.at.isoformat()}
                paid.append(shop.for_sandbox(each.order.ref, each.ref, amount) | made)
        tell_sandbox("/pay-many", {"payments": paid})
        run_soon(_VOIDING, context)


def gateway_comes_back() -> None:
    tell_sandbox("/recover", {})


def warehouse_goes_down(context: Context) -> Shop:
    """Take down one shop's own warehouse, and give every live shop some paid orders to send."""
    tell_warehouse(_WITH_OWN_WAREHOUSE, "/faults", {"fault": "down", "path": "/fulfillment"})
    for shop in (each for each in SHOPS if not each.observing):
        storefront = Storefront(shop, random.Random(), lambda paid: tell_sandbox("/pay", paid))
        basket = [{"sku": list(shop.prices)[1], "quantity": 1}]
        paid_at = context.now - timedelta(minutes=10)
        load([storefront.order(paid_at, paid=1, basket=basket) for _ in range(5)])
    run_soon(actions.fulfillment.FULFILL_STUCK, context)
    return _WITH_OWN_WAREHOUSE


def warehouse_comes_back() -> None:
    tell_warehouse(_WITH_OWN_WAREHOUSE, "/recover", {})


@transaction.atomic
def poison_a_cart(context: Context) -> Cart:
    """A script overwrites a counter, so the cart's hold cannot be released."""
    workspace, name = Workspace.objects.get(slug=SHOPS[0].slug), uuid4().hex[:5].upper()
    stock = actions.stock.stock_item(workspace, f"SAMPLER-{name}", context)
    actions.stock.set_on_hand(stock, 5, "counted", context)
    expired = context.now - timedelta(minutes=30)
    cart = Cart(workspace=workspace, ref=f"CART-{name}", created_at=expired, expires_at=expired)
    held = Wanted(3, context.now + timedelta(days=1))
    actions.checkout.open_cart(cart, {Stock.objects.get(pk__in=stock): held}, context)
    stock.update(reserved=1)
    run_soon(_VOIDING, context)
    return cart


def leave_an_order_pending(context: Context) -> Order:
    [order] = _orders(SHOPS[0], "ASK-", 1, context.now + timedelta(hours=2), context)
    return order


@transaction.atomic
def import_wrong_deadlines(count: int, context: Context) -> None:
    _orders(SHOPS[0], MISDATED, count, context.now - timedelta(days=365), context)
    run_soon(_VOIDING, context)


@transaction.atomic
def correct_the_deadlines(context: Context) -> None:
    wrong = Order.objects.filter(ref__startswith=MISDATED, pay_by__lt=context.now)
    actions.orders.extend_orders(wrong, context.now + timedelta(days=365), context)
    run_soon(_VOIDING, context)


def _orders(shop: Shop, prefix: str, count: int, pay_by: datetime, context: Context) -> list[Order]:
    """Create pending orders with no lines, so that thousands of them need no stock."""
    workspace, batch = Workspace.objects.get(slug=shop.slug), uuid4().hex[:4].upper()
    prices = list(shop.prices.values())
    return Order.objects.bulk_create(
        Order(
            workspace=workspace,
            ref=f"{prefix}{batch}-{number + 1}",
            status=Order.Status.PENDING,
            currency=shop.currency,
            total=random.choice(prices),
            created_at=context.now - timedelta(hours=1),
            pay_by=pay_by + timedelta(milliseconds=20 * number),
        )
        for number in range(count)
    )
