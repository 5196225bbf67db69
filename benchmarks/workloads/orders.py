"""Unpaid orders with two lines each, of which some are past their deadline."""

from datetime import datetime
from typing import Any

from django.db.models import Count, F, QuerySet

from benchmarks.frame.seeding import YESTERDAY, Backlog, Sql, fill, fill_workspaces
from benchmarks.workloads import stock
from benchmarks.workloads.contest import State, Workload, audit, events_of
from commerce.facts import orders as facts
from commerce.models import Hold, Order, OrderLine
from sweeps.db.sql import among
from sweeps.models import Cause, PassSetting, Severity, SweepException

VOID = "checkout.void_elapsed_orders"
MESSAGE = "The order was voided, because it was not paid by its deadline."
_LAPSING = Order.objects.filter(*facts.LAPSING.values(), ~facts.PAYING, facts.KNOWN_UNPAID)


def fill_orders(backlog: Backlog, pay_by: Sql | None, **hold: Any) -> None:
    fill(
        Order,
        backlog.records,
        workspace=fill_workspaces(backlog.workspaces),
        ref=Sql("'order-' || i"),
        status=Order.Status.PENDING,
        currency="USD",
        total=4000,
        created_at=YESTERDAY,
        pay_by=pay_by,
    )
    shared = stock.fill_stock(backlog.workspaces, 100, backlog.records)
    fill(OrderLine, 2 * backlog.records, order=Sql("i / 2 + 1"), **shared)
    stock.fill_holds(2 * backlog.records, shared, line=Sql("i + 1"), **hold)


def seed(backlog: Backlog) -> None:
    fill_orders(backlog, backlog.deadline())
    # At its default, the brake would rightly hold this many voids for a person.
    PassSetting.objects.update_or_create(name=VOID, defaults={"brake_floor": backlog.records})


def due(now: datetime) -> QuerySet[Order]:
    return _LAPSING.filter(pay_by__lte=now).order_by("pay_by", "pk")


def elapsed(now: datetime) -> QuerySet[Order]:
    return Order.objects.filter(facts.UNDER_WAY, ~facts.ON_ACCOUNT, pay_by__lte=now)


def void(order: Order, now: datetime) -> None:
    has_money_matters = order.payments.exists() or (order.billed and order.bills.exists())
    if has_money_matters and not due(now).filter(pk=order.pk).exists():
        return
    order.status, order.void_reason = Order.Status.VOID, Order.LAPSED
    order.voided_at, order.voided_by = now, "system"
    order.save(update_fields=["status", "void_reason", "voided_at", "voided_by"])
    order.lines.update(obligation=OrderLine.Obligation.CANCELLED, stale_at=None)
    audit(order, "order.voided", now, why=Order.LAPSED)
    stock.release(Hold.objects.filter(line__order=order), "order voided", now)
    both = {"workspace_id": order.workspace_id, "kind": Order.LAPSED, "severity": Severity.INFO}
    cause, _ = Cause.objects.get_or_create(
        **both, fingerprint=Order.LAPSED, defaults={"first_seen_at": now, "last_seen_at": now}
    )
    Cause.objects.filter(pk=cause.pk).update(
        open_count=F("open_count") + 1, total=F("total") + 1, last_seen_at=now
    )
    SweepException.objects.create(
        **both,
        cause=cause,
        record_type=Order._meta.label_lower,
        record_id=str(order.pk),
        record_ref=order.ref,
        message=MESSAGE,
        stake=order.total,
        currency=order.currency,
        opened_at=now,
        last_seen_at=now,
    )


def state(pks: list[int]) -> State:
    orders = Order.objects.filter(among("pk", pks))
    theirs = SweepException.objects.open().filter(among("record_id", map(str, pks)))
    causes = Cause.objects.filter(pk__in=theirs.values("cause"))
    return {
        "orders": orders.values_list("pk", "status", "void_reason", "voided_by"),
        "lines": OrderLine.objects.filter(order__in=orders).values_list("pk", "obligation"),
        "events": events_of(Order, pks),
        "exceptions": theirs.values_list(
            "workspace", "kind", "severity", "record_type", "record_ref", "message", "stake"
        ),
        "causes": causes.values_list("workspace", "kind", F("open_count") - Count("exceptions")),
        **stock.state(Hold.objects.filter(line__order__in=orders)),
    }


WORKLOAD = Workload(VOID, due, void, state, claimed=elapsed)
