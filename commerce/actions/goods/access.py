"""Issue, revoke and restore the grants that orders pay for.

A holder's grants for one SKU run back to back, so no day is paid for twice. The SKU's stock row is
locked while they change, so two orders cannot take the same days.
"""

from datetime import datetime, timedelta
from hashlib import sha256

from django.db.models import Max, QuerySet

from commerce.actions.goods.holds import lock_stock
from commerce.models import Grant, Order, OrderLine, Stock
from sweeps import Context
from sweeps.toolkit.actions import events
from sweeps.toolkit.db import locked
from sweeps.toolkit.models import NAME_LENGTH
from sweeps.toolkit.text import LATEST


def grant_refs(order: Order) -> dict[str, OrderLine]:
    """Map the ref that each line's grant would have to the line. A ref is issued only once."""
    name = order.ref
    if len(name) > NAME_LENGTH - 10:
        name = f"{name[:150]}-{sha256(name.encode()).hexdigest()[:16]}"
    lines = order.lines.exclude(quantity=0).select_related("stock").order_by("pk")
    return {f"{name}/{number}": line for number, line in enumerate(lines, 1)}


def grants_of(order: Order) -> QuerySet[Grant]:
    return Grant.objects.filter(workspace=order.workspace_id, ref__in=grant_refs(order))


def grant_access(order: Order, context: Context) -> None:
    granting = {ref: line for ref, line in grant_refs(order).items() if line.stock.grant_days}
    if granting:
        _lock_stock(order)
    for ref, line in granting.items():
        if Grant.objects.filter(workspace=order.workspace_id, ref=ref).exists():
            continue
        holder, sku = order.customer or order.ref, line.stock.sku
        grant = Grant(workspace_id=order.workspace_id, ref=ref, holder=holder, sku=sku)
        grant.series = Grant.series_of(holder, sku)
        days = min((line.stock.grant_days or 0) * line.quantity, (LATEST - context.now).days)
        _append(grant, timedelta(days), context)
        events.record_one(grant, "grant.issued", context, {"order": order.ref})


def revoke_access(order: Order, context: Context) -> None:
    """End the order's grants, and move the holder's later grants up by the unused time."""
    for grant in _locked_grants(order, status=Grant.Status.ACTIVE):
        grant.refresh_from_db()  # An earlier iteration may have moved its dates.
        grant.status, grant.revoked_at = Grant.Status.EXPIRED, context.now
        grant.save()
        events.record_one(grant, "grant.expired", context, {"why": "its order's money went back"})
        if not (unused := _unused(grant, context.now)):
            continue
        for later in locked(_series(grant).filter(valid_from__gte=grant.valid_until)):
            later.valid_from = later.valid_from and later.valid_from - unused
            later.valid_until = later.valid_until and later.valid_until - unused
            later.save()
            events.record_one(later, "grant.moved", context, _until(later))


def restore_access(order: Order, context: Context) -> None:
    """The order is paid again, so give back the days that were unused when it was revoked."""
    for grant in _locked_grants(order, revoked_at__isnull=False):
        if unused := _unused(grant, grant.revoked_at or context.now):
            grant.status, grant.revoked_at = Grant.Status.ACTIVE, None
            _append(grant, unused, context)
            events.record_one(grant, "grant.renewed", context, _until(grant))


def _append(grant: Grant, length: timedelta, context: Context) -> None:
    last = _series(grant).aggregate(last=Max("valid_until"))["last"]
    start = max(last or context.now, context.now)
    grant.valid_from, grant.valid_until = start, start + min(length, LATEST - start)
    grant.save()


def _series(grant: Grant) -> QuerySet[Grant]:
    others = Grant.objects.filter(workspace=grant.workspace_id, series=grant.series)
    return others.filter(status=Grant.Status.ACTIVE) if grant.series else others.none()


def _unused(grant: Grant, since: datetime) -> timedelta:
    start = max(grant.valid_from or since, since)
    return max((grant.valid_until or start) - start, timedelta(0))


def _until(grant: Grant) -> dict[str, str]:
    return {"until": grant.valid_until.isoformat()} if grant.valid_until else {}


def _locked_grants(order: Order, **which: object) -> QuerySet[Grant]:
    if (grants := grants_of(order).filter(**which)).exists():
        _lock_stock(order)
    return locked(grants).order_by("pk")


def _lock_stock(order: Order) -> None:
    lock_stock(Stock.objects.filter(pk__in=order.lines.values("stock")))
