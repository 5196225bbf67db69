"""Incidents in which a paid order's money changes afterward.

Disputes and bounced refunds are written only to the sandbox, so the runner has to discover them.
"""

import random
from datetime import datetime, timedelta
from functools import partial

from django.db import transaction

from commerce.models import Order, Payment
from sweepconsole.demo.shops import SHOPS, Record, Storefront
from sweepconsole.demo.staging import load, run_soon, tell_sandbox
from sweeps import Context
from sweeps.problems import Problem
from sweeps.text import money

SHOP = SHOPS[0]
CHARGEBACK, BOUNCED, AMENDED = "CHARGEBACK", "BOUNCED", "AMENDED"  # Prefixes of order refs.

_REREADING = "reconciler.reread_settled_payments"
_COFFEE, _MUG = {"sku": "ESPRESSO-1KG", "quantity": 2}, {"sku": "MUG", "quantity": 1}


def stage_once(context: Context) -> None:
    incidents = {CHARGEBACK: charge_back, BOUNCED: bounce_a_refund, AMENDED: amend}
    for prefix, stage in incidents.items():
        if not Order.objects.filter(workspace__slug=SHOP.slug, ref__startswith=prefix).exists():
            stage(context)


def charge_back(context: Context) -> str:
    """The buyer of a delivered order disputes its payment, and no callback says so."""
    order = _delivered_order(CHARGEBACK, context.now - timedelta(days=3))
    tell_sandbox("/pay", _for_sandbox(order, order["payments"][0]) | {"dispute": "open"})
    load([order])
    run_soon(_REREADING, context)
    return str(order["ref"])


def decide_disputes(outcome: str) -> None:
    disputed = Payment.objects.filter(workspace__slug=SHOP.slug, dispute__in=Payment.UNDECIDED)
    if not (refs := disputed.filter(order__ref__startswith=CHARGEBACK).values_list("ref")):
        raise Problem("No dispute is open. Stage a chargeback, and let the runner find it.")
    for (ref,) in refs:
        tell_sandbox("/pay", {"workspace": SHOP.slug, "ref": ref, "dispute": outcome})


def bounce_a_refund(context: Context) -> str:
    """The shop refunded a broken mug yesterday, and the buyer's bank has sent the money back."""
    order = _delivered_order(BOUNCED, context.now - timedelta(days=2))
    [payment] = order["payments"]
    at = context.now - timedelta(days=1)
    price = money.to_major(SHOP.prices["MUG"], SHOP.currency)
    refund: Record = {"ref": f"{order['ref']}-mug", "kind": "refund", "amount": price}
    body = _for_sandbox(order, refund) | {"kind": "refund"}
    made = tell_sandbox(
        "/accounting/refunds/create", body | {"payment": _for_sandbox(order, payment)}
    )
    tell_sandbox("/bounce", body)
    refund |= {"payment": payment["ref"], "provider_ref": made["id"], "status": "succeeded"}
    load([order | {"adjustments": [refund | {"created_at": at, "ended_at": at}]}])
    run_soon(_REREADING, context)
    return str(order["ref"])


@transaction.atomic  # Otherwise the runner could fulfill the order before it is amended.
def amend(context: Context) -> str:
    """The buyer has paid for two bags of coffee, and asks for only one before they are sent."""
    # Older than the demo's other orders, since the runner sends the oldest first.
    order = _paid_order(AMENDED, context.now - timedelta(hours=4))
    total = order["total"] - money.to_major(SHOP.prices["ESPRESSO-1KG"], SHOP.currency)
    load([order])
    load([order | {"total": total, "lines": [_COFFEE | {"quantity": 1}, _MUG]}])
    run_soon("fulfillment.fulfill_stuck_orders", context)
    return str(order["ref"])


def _paid_order(prefix: str, at: datetime) -> Record:
    storefront = Storefront(SHOP, random.Random(), partial(tell_sandbox, "/pay"))
    return storefront.order(at, paid=1, basket=[_COFFEE, _MUG], prefix=prefix)


def _delivered_order(prefix: str, at: datetime) -> Record:
    delivered = {"status": "fulfilled", "fulfilled_at": at + timedelta(minutes=1)}
    return _paid_order(prefix, at) | delivered


def _for_sandbox(order: Record, part: Record) -> Record:
    return SHOP.for_sandbox(order["ref"], part["ref"], part["amount"])
