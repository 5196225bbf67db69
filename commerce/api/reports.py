"""The API's operations that report what happened to an order outside this system.

Each report is recorded, or else shown to a person.
"""

from typing import Annotated, Literal, cast

from django.db.models import F, QuerySet
from pydantic import Field

from commerce import actions, models
from commerce.api import holdings
from commerce.api.holdings import HoldingRoutes, NewLine
from commerce.api.order_bodies import (
    PaymentReport,
    Positive,
    Receipt,
    in_minor_units,
    payment_reports,
)
from commerce.facts.connections import has_accounting
from commerce.facts.orders import NET, REFUND_DUE
from commerce.facts.reports import Report
from commerce.models import Adjustment, Hold
from commerce.models.adjustments import AdjustmentKind
from commerce.models.orders import OrderStatus
from commerce.models.payments import PaymentStatus
from commerce.records.holdings import Several
from commerce.records.order_payments import quantities_by_sku
from commerce.records.orders import Orders, codes_by_line
from sweeps.toolkit.api import LAX, Body, Json, Request
from sweeps.toolkit.db import locked
from sweeps.toolkit.errors import Invalid, Problem
from sweeps.toolkit.formats import fields
from sweeps.toolkit.text import money, unknown


class RefundReport(Body):
    EXAMPLE = {"ref": "r-1", "payment": "p-1", "amount": "10.00", "status": "succeeded"}

    ref: fields.Name
    payment: fields.Name = Field(description="The payment's `ref` or `provider_ref`.")
    amount: Positive
    kind: Annotated[AdjustmentKind, LAX] = AdjustmentKind.REFUND
    status: Literal["succeeded", "requested", "failed"] = Field(
        description="`succeeded` if you made it, `requested` to have Accounting make it, or "
        "`failed` if you saw it fail, even after it had succeeded."
    )
    provider_ref: fields.Label = Field(
        "", description="The gateway's id, so that a refund counts once."
    )
    at: fields.Time | None = Field(
        None, description="When the gateway says it succeeded or failed."
    )
    outside: bool = Field(False, description="You paid the refund outside the gateway.")
    restock: Several[NewLine] = Field([], description="Delivered goods to put back on the shelf.")


class Amendment(Body):
    EXAMPLE = {"total": "20.00", "lines": [{"sku": "MUG", "quantity": 1}]}

    total: fields.Amount | None = None
    lines: Several[NewLine] | None = Field(None, description="The whole new list.")


class DeliveredLine(Body):
    sku: fields.Name
    codes: Several[fields.Name]


class DeliveryReport(Body):
    EXAMPLE = {}

    lines: Several[DeliveredLine] = Field([], description="The vouchers that you issued, if any.")


class LeaseReport(Body):
    EXAMPLE = {"sku": "MUG", "status": "confirmed"}

    sku: fields.Name
    status: Literal["confirmed", "refused"]
    reason: fields.Text = ""


routes = HoldingRoutes("Orders", Orders(), Receipt)


@routes.post("/orders/{path:ref}/payments")
def report_payment(request: Request, ref: str, body: PaymentReport) -> Json:
    """Report a payment when it starts and whenever it changes, with the same `ref` and an `at`.

    An older report never undoes a newer one. Paying a lapsed order revives it if its stock is
    available, and otherwise leaves a `refund_due`. Fulfillment starts once the order is paid.
    """
    this = locked(routes.one(request, ref))
    order = this.get()
    [report] = payment_reports({"": body}, request, order)
    actions.payments.report_payments({order: [report]}, request.context)
    stored = cast(models.Payment, actions.payments.find_stored(order, body.ref, body.provider_ref))
    if stored.status == report.status == PaymentStatus.SUCCEEDED and stored.amount != report.amount:
        raise Problem(
            f"Payment {stored.ref!r} succeeded for {money.display(stored.amount, order.currency)}. "
            "Report the difference as another payment, or as a refund."
        )
    actions.fulfillment.start_fulfillment(this, request.context)
    if stored.doubt:
        return _receipt(request, this, f"The payment is in doubt. {stored.doubt}")
    if (stored.status, stored.amount) != (report.status, report.amount):
        return _receipt(request, this, f"The payment is {stored.status} already, and stays so.")
    if report.disputed is not None and not report.dispute and report.disputed != stored.disputed:
        why = "The dispute stays as it is, because the report has no `at` that shows it is newer."
        return _receipt(request, this, why)
    alias = f" as {stored.ref!r}, which has this provider_ref" if stored.ref != body.ref else ""
    return _receipt(request, this, f"The payment is recorded{alias}.")


@routes.post("/orders/{path:ref}/refunds")
def report_refund(request: Request, ref: str, body: RefundReport) -> Json:
    """Records a refund or credit that you made, or has Accounting make one. No order is voided."""
    this, context = locked(routes.one(request, ref)), request.context
    refund = _adjustment(request, this.get(), body)
    if body.status != "requested":
        report = Report(
            status=body.status,
            reason="The shop reported so.",
            provider_ref=body.provider_ref,
            at=body.at and min(body.at, context.now),
        )
        refund = actions.refunds.report_refund(refund, report, context)
    elif known := actions.refunds.find_stored(refund):
        refund = known
    elif not has_accounting(refund.payment.row):
        raise Problem("No Accounting is configured. Make the refund, then report it.")
    elif body.outside:
        raise Invalid("outside", "is for a refund that you have made yourself")
    else:
        refund.send_at, refund.provider_ref = context.now, ""
        actions.adjustments.start_adjustment(refund, context)
    actions.restocking.restock(refund, quantities_by_sku(body.restock), context)
    alias = f", under the ref {refund.ref!r}" if refund.ref != body.ref else ""
    state = refund.get_status_display().lower()
    return _receipt(request, this, f"The {body.kind} is recorded as {state}{alias}.")


@routes.post("/orders/{path:ref}/amend")
def amend_order(request: Request, ref: str, body: Amendment) -> Json:
    """Changes the total, the lines or both, of an order that is not delivered or void.

    The holds change to match. Money paid beyond the new total is a `refund_due`.
    """
    this = locked(routes.one(request, ref))
    if body.total is None and body.lines is None:
        raise Invalid("total", "give a total, lines, or both")
    if body.lines == []:
        raise Invalid("lines", "give at least one, or void the order")
    total = None if body.total is None else in_minor_units("total", body.total, this.get().currency)
    lines = holdings.stock_lines(request, "lines", body.lines) if body.lines else None
    changed = actions.amendments.amend_order(
        this, request.context, total=total, lines=lines, unstocked=[] if lines else None
    )
    actions.fulfillment.start_fulfillment(this, request.context)
    return _receipt(request, this, "The order is amended." if changed else "Nothing has changed.")


@routes.post("/orders/{path:ref}/delivery")
def report_delivery(request: Request, ref: str, body: DeliveryReport = DeliveryReport()) -> Json:  # noqa: B008
    """For a shop that delivers by itself. The stock leaves the shelf, and grants are issued.

    A person is told if the order is void, unpaid, out of stock, or was fulfilled with other codes.
    """
    this = locked(routes.one(request, ref))
    order = routes.rows(request).get(ref=ref)
    codes = codes_by_line(order.listed, body.lines)  # type: ignore[attr-defined]
    actions.deliveries.report_delivery(this, codes, request.context)
    return _receipt(request, this, "The delivery is recorded.")


@routes.post("/orders/{path:ref}/leases")
def report_lease(request: Request, ref: str, body: LeaseReport) -> Json:
    """For a shop that asks its own supplier. After a refusal, the order needs attention."""
    this = locked(routes.one(request, ref))
    holds = Hold.objects.active().filter(line__order__in=this, stock__sku=body.sku)
    leases = holds.exclude(lease="")
    if not leases.exists():
        raise Problem(f"The order has no lease of {body.sku!r}.")
    if other := leases.exclude(lease__in=[Hold.Lease.PENDING, body.status]).first():
        raise Problem(f"The lease of {body.sku!r} was {other.lease} already.")
    if body.status == "confirmed":
        actions.orders.clear_orders(this, request.context)
        actions.leases.confirm_leases(leases, request.context)
    else:
        reason = body.reason or "The shop reported so."
        actions.leases.refuse_leases(leases, reason, request.context)
    return _receipt(request, this, f"The lease is {body.status}.")


def _adjustment(request: Request, order: models.Order, body: RefundReport) -> Adjustment:
    stored = list(order.payments.exclude(status=PaymentStatus.DUPLICATE))
    payments = {name: each for each in stored for name in (each.provider_ref, each.ref) if name}
    if body.payment not in payments:
        raise Invalid("payment", unknown("payment", body.payment, payments))
    return Adjustment(
        workspace=request.workspace,
        order=order,
        payment=payments[body.payment],
        ref=body.ref,
        kind=body.kind,
        amount=in_minor_units("amount", body.amount, order.currency),
        outside=body.outside,
        created_at=request.context.now,
        provider_ref=body.provider_ref,
    )


def _receipt(request: Request, this: QuerySet[models.Order], recorded: str) -> Json:
    order = routes.show(request, this)
    status, currency = order["status"], order["currency"]
    owed, unpaid = this.values_list(REFUND_DUE, F("total") - NET).get()
    stands = "needs attention" if status == OrderStatus.NEEDS_ATTENTION else f"is {status}"
    if owed > 0:
        stands += f", and the buyer is owed {money.display(int(owed), currency)}"
    elif unpaid > 0 and status != OrderStatus.VOID:
        stands += f", and is {money.display(int(unpaid), currency)} short of its total"
    return order | {
        "refund_due": f"{money.to_major(int(owed), currency):f}",
        "notice": f"{recorded} The order {stands}.",
    }
