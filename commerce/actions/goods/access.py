"""Issue, revoke and restore the grants that orders pay for.

A holder's grants for one SKU run back to back, so no day is paid for twice. The SKU's stock row is
locked while they change, so two orders cannot take the same days.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from hashlib import sha256
from operator import attrgetter

from django.db.models import Max, QuerySet

from commerce.actions.goods.holds import lock_stock_by_id
from commerce.actions.goods.lines import lines_of, lock_stock_of
from commerce.models import Grant, Order, OrderLine
from sweeps import Context
from sweeps.toolkit.actions import events
from sweeps.toolkit.db import (
    Statement,
    among,
    any_row,
    compiled,
    insert_all,
    load_all,
    locked,
    pks_of,
    select,
)
from sweeps.toolkit.models import NAME_LENGTH
from sweeps.toolkit.text import LATEST


def grants_of(orders: QuerySet[Order]) -> QuerySet[Grant]:
    """The grants that these orders paid for. The orders must belong to one workspace."""
    if not (lines := lines_of(orders)):
        return Grant.objects.none()
    return Grant.objects.filter(among("ref", _by_grant_ref(lines)), workspace=lines[0].workspace_id)


def grant_access(orders: QuerySet[Order], context: Context) -> None:
    """Issue the grants that the orders lack. The orders must belong to one workspace."""
    if not _any_grants_access(pks=pks_of(orders)):
        return
    lines = lines_of(orders)
    lock_stock_by_id([each.pk for each in load_all(lines, "stock")])
    [workspace_id] = {line.workspace_id for line in lines}
    granting = {ref: line for ref, line in _by_grant_ref(lines).items() if line.stock.grant_days}
    issued = set(_issued(workspace_id=workspace_id, refs=list(granting)))
    new = [(_new(ref, line), line) for ref, line in granting.items() if ref not in issued]
    ends = dict(_ends(workspace_id=workspace_id, series=list({grant.series for grant, _ in new})))
    for grant, line in new:
        days = min((line.stock.grant_days or 0) * line.quantity, (LATEST - context.now).days)
        _place(grant, timedelta(days), ends.get(grant.series), context.now)
        ends[grant.series] = grant.valid_until
    insert_all([grant for grant, _ in new])
    payloads = [(grant.pk, {"order": line.order.ref}) for grant, line in new]
    events.record_each(Grant, payloads, "grant.issued", context)


def revoke_access(orders: QuerySet[Order], context: Context) -> None:
    """End the orders' grants, and move each holder's later grants up by the unused time."""
    for grant in _locked_grants(orders, status=Grant.Status.ACTIVE):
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


def restore_access(orders: QuerySet[Order], context: Context) -> None:
    """The orders are paid again, so give back the days that were unused when they were revoked."""
    for grant in _locked_grants(orders, revoked_at__isnull=False):
        if unused := _unused(grant, grant.revoked_at or context.now):
            grant.status, grant.revoked_at = Grant.Status.ACTIVE, None
            last = _series(grant).aggregate(last=Max("valid_until"))["last"]
            _place(grant, unused, last, context.now)
            grant.save()
            events.record_one(grant, "grant.renewed", context, _until(grant))


def _by_grant_ref(lines: Sequence[OrderLine]) -> dict[str, OrderLine]:
    """Map the ref that each line's grant would have to the line. A ref is issued only once."""
    names = {order.pk: _grant_name(order) for order in load_all(lines, "order")}
    numbers: Counter[int] = Counter()
    by_ref = {}
    for line in sorted(lines, key=attrgetter("order_id")):
        numbers[line.order_id] += 1
        by_ref[f"{names[line.order_id]}/{numbers[line.order_id]}"] = line
    return by_ref


def _grant_name(order: Order) -> str:
    if len(order.ref) > NAME_LENGTH - 10:
        return f"{order.ref[:150]}-{sha256(order.ref.encode()).hexdigest()[:16]}"
    return order.ref


def _new(ref: str, line: OrderLine) -> Grant:
    holder, sku = line.order.customer or line.order.ref, line.stock.sku
    series = Grant.series_of(holder, sku)
    return Grant(workspace_id=line.workspace_id, ref=ref, holder=holder, sku=sku, series=series)


def _place(grant: Grant, length: timedelta, last: datetime | None, now: datetime) -> None:
    """Start the grant at `last`, when its holder's other grants end."""
    start = max(last or now, now)
    grant.valid_from, grant.valid_until = start, start + min(length, LATEST - start)


@compiled
def _any_grants_access(*, pks: list[int]) -> Statement[bool]:
    lines = OrderLine.objects.filter(among("order", pks), quantity__gt=0)
    return any_row(lines.filter(stock__grant_days__gt=0))


@compiled
def _issued(*, workspace_id: int, refs: list[str]) -> Statement[list[str]]:
    grants = Grant.objects.filter(among("ref", refs), workspace=workspace_id)
    return select(grants.values_list("ref", flat=True))


@compiled
def _ends(*, workspace_id: int, series: list[str]) -> Statement[list[tuple[str, datetime | None]]]:
    active = Grant.objects.filter(workspace=workspace_id, status=Grant.Status.ACTIVE)
    return select(
        active.filter(among("series", series)).values_list("series").annotate(Max("valid_until"))
    )


def _series(grant: Grant) -> QuerySet[Grant]:
    others = Grant.objects.filter(workspace=grant.workspace_id, series=grant.series)
    return others.filter(status=Grant.Status.ACTIVE) if grant.series else others.none()


def _unused(grant: Grant, since: datetime) -> timedelta:
    start = max(grant.valid_from or since, since)
    return max((grant.valid_until or start) - start, timedelta(0))


def _until(grant: Grant) -> dict[str, str]:
    return {"until": grant.valid_until.isoformat()} if grant.valid_until else {}


def _locked_grants(orders: QuerySet[Order], **which: object) -> QuerySet[Grant]:
    if (grants := grants_of(orders).filter(**which)).exists():
        lock_stock_of(orders)
    return locked(grants).order_by("pk")
