"""What has happened to an order elsewhere. A fact is recorded however late it comes."""

from typing import Annotated, Literal

from django.db.models import QuerySet
from pydantic import Field

from commerce import actions, models, services
from commerce.api import fields
from commerce.api.fields import Several
from commerce.api.order_bodies import OrderRoutes, PaymentReport, Positive, Receipt
from commerce.facts.orders import REFUNDABLE
from commerce.models import Adjustment, Hold, Voucher
from commerce.models.orders import OrderStatus
from commerce.models.payments import AdjustmentKind
from commerce.records.orders import Orders, codes_by_line
from sweeps import money
from sweeps.api.bodies import LAX, Body
from sweeps.api.gate import Request
from sweeps.api.routes import Json
from sweeps.problems import Invalid, Problem, Taken
from sweeps.records.fields import Label, Name, Text
from sweeps.sql import among, locked
from sweeps.text import unknown


class RefundReport(Body):
    ref: Name
    payment: Name
    amount: Positive
    kind: Annotated[AdjustmentKind, LAX] = AdjustmentKind.REFUND
    status: Literal["succeeded", "requested", "failed"] = Field(
        description="`succeeded` if you made it, `requested` to have Accounting make it, or "
        "`failed` for one in progress that you saw fail."
    )
    provider_ref: Label = ""


class DeliveredLine(Body):
    sku: Name
    codes: Several[Name]


class DeliveryReport(Body):
    lines: Several[DeliveredLine] = Field(
        [], description="Only to say which vouchers you handed out."
    )


class LeaseReport(Body):
    sku: Name
    status: Literal["confirmed", "refused"]
    reason: Text = ""


routes = OrderRoutes("Orders", Orders(), Receipt)


@routes.post("/orders/{path:ref}/payments")
def report_payment(request: Request, ref: str, body: PaymentReport) -> Json:
    """Report it when it starts and whenever it changes, under one `ref`. It only moves forward.

    Money for an order that has lapsed revives it if its stock is there, and is otherwise a
    `refund_due`. Fulfillment starts once the order is paid.
    """
    this = locked(routes.one(request, ref))
    actions.payments.report_payments(this, [body.row(request, this.get())], request.context)
    actions.fulfillment.start_fulfillment(this, request.context)
    stored = this.get().payments.filter(ref=body.ref).first()
    if stored and stored.status != body.status:
        return _receipt(request, this, f"The payment is {stored.status} already, and stays so.")
    return _receipt(request, this, "The payment is recorded.")


@routes.post("/orders/{path:ref}/refunds")
def report_refund(request: Request, ref: str, body: RefundReport) -> Json:
    """Records a refund or credit that you made, or has Accounting make one. It voids nothing."""
    this, context = locked(routes.one(request, ref)), request.context
    refund = _adjustment(request, this.get(), body)
    known = Adjustment.objects.filter(workspace=request.workspace, ref=body.ref)
    if known.exclude(payment=refund.payment, amount=refund.amount, kind=refund.kind).exists():
        raise Taken(f"Another refund is named {body.ref!r} already.")
    match body.status, known.exists():
        case "succeeded", True:
            actions.adjustments.complete_adjustments(known, context, by_the_shop=True)
        case "succeeded", False:
            actions.adjustments.record_refund(refund, context)
        case "failed", True:
            actions.adjustments.fail_adjustments(known, "The shop reported so.", context)
        case "failed", False:
            raise Problem(f"No refund {body.ref!r} is in progress here, so none can fail.")
        case "requested", False:
            if not services.configured("accounting"):
                raise Problem("No Accounting is configured. Make the refund, then report it.")
            refund.send_at, refund.provider_ref = context.now, ""
            actions.adjustments.start_adjustment(refund, context)
    state = known.get().get_status_display().lower()
    return _receipt(request, this, f"The {body.kind} is recorded as {state}.")


@routes.post("/orders/{path:ref}/delivery")
def report_delivery(request: Request, ref: str, body: DeliveryReport = DeliveryReport()) -> Json:  # noqa: B008
    """For a shop that delivers by itself. The stock leaves the shelf, and grants are issued.

    If the order is void, or not paid in full, an exception tells a person.
    """
    this = locked(routes.one(request, ref))
    order = routes.rows(request).get(ref=ref)
    codes = codes_by_line(order.listed, body.lines)  # type: ignore[attr-defined]
    if order.status != OrderStatus.FULFILLED:
        actions.fulfillment.report_delivery(this, request.context, codes)
    elif not all(_were_issued(line, theirs) for line, theirs in codes.items()):
        raise Problem("The order was fulfilled already, with other codes. Read them from it.")
    return _receipt(request, this, "The delivery is recorded.")


@routes.post("/orders/{path:ref}/leases")
def report_lease(request: Request, ref: str, body: LeaseReport) -> Json:
    """For a shop that asks its supplier by itself. A refusal makes the order need attention."""
    this = locked(routes.one(request, ref))
    leases = (
        Hold.objects.active().filter(line__order__in=this, stock__sku=body.sku).exclude(lease="")
    )
    if not leases.exists():
        raise Problem(f"The order has no lease of {body.sku!r}.")
    if other := leases.exclude(lease__in=[Hold.Lease.PENDING, body.status]).first():
        raise Problem(f"The lease of {body.sku!r} was {other.lease} already.")
    if body.status == "confirmed":
        actions.leases.confirm_leases(leases, request.context)
    else:
        actions.leases.refuse_leases(
            leases, body.reason or "The shop reported so.", request.context
        )
    return _receipt(request, this, f"The lease is {body.status}.")


def _adjustment(request: Request, order: models.Order, body: RefundReport) -> Adjustment:
    payments = {each.ref: each for each in order.payments.all()}
    if body.payment not in payments:
        raise Invalid("payment", unknown("payment", body.payment, payments))
    return Adjustment(
        workspace=request.workspace,
        order=order,
        payment=payments[body.payment],
        ref=body.ref,
        kind=body.kind,
        amount=fields.minor("amount", body.amount, order.currency),
        created_at=request.context.now,
        provider_ref=body.provider_ref,
    )


def _were_issued(line: int, codes: list[str]) -> bool:
    return Voucher.objects.filter(among("code", codes), hold__line=line).count() == len(codes)


def _receipt(request: Request, this: QuerySet[models.Order], recorded: str) -> Json:
    order = routes.show(request, this)
    currency, owed = order["currency"], max(this.values_list(REFUNDABLE, flat=True).get(), 0)
    stands = "needs attention" if order["status"] == "needs_attention" else f"is {order['status']}"
    debt = f", and the buyer is owed {money.display(owed, currency)}" if owed else ""
    return order | {
        "refund_due": f"{money.to_major(owed, currency):f}",
        "notice": f"{recorded} The order {stands}{debt}.",
    }
