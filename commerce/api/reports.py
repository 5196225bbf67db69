"""What has happened to an order elsewhere. It is recorded, or shown to a person."""

from typing import Annotated, Literal

from django.db.models import F, QuerySet
from pydantic import Field

from commerce import actions, models, services
from commerce.api import fields
from commerce.api.fields import Several
from commerce.api.order_bodies import OrderRoutes, PaymentReport, Positive, Receipt
from commerce.facts.orders import NET, REFUNDABLE
from commerce.models import Adjustment, Hold
from commerce.models.orders import OrderStatus
from commerce.models.payments import AdjustmentKind, PaymentStatus
from commerce.records.orders import Orders, codes_by_line
from sweeps import money
from sweeps.api.bodies import LAX, Body
from sweeps.api.gate import Request
from sweeps.api.routes import Json
from sweeps.problems import Invalid, Problem, Taken
from sweeps.records.fields import Label, Name, Text
from sweeps.sql import locked
from sweeps.text import unknown


class RefundReport(Body):
    EXAMPLE = {"ref": "r-1", "payment": "p-1", "amount": "10.00", "status": "succeeded"}

    ref: Name
    payment: Name = Field(description="Its `ref`, or its `provider_ref`.")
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
    EXAMPLE = {}

    lines: Several[DeliveredLine] = Field(
        [], description="Only to say which vouchers you handed out."
    )


class LeaseReport(Body):
    EXAMPLE = {"sku": "MUG", "status": "confirmed"}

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
    report = body.row(request, order := this.get())
    actions.payments.report_payments(this, [report], request.context)
    stored = order.payments.get(ref=report.ref)
    if stored.status == report.status == PaymentStatus.SUCCEEDED and stored.amount != report.amount:
        raise Problem(
            f"Payment {stored.ref!r} succeeded for {money.display(stored.amount, order.currency)}, "
            "which is final. Report the difference as another payment, or as a refund."
        )
    actions.fulfillment.start_fulfillment(this, request.context)
    if (stored.status, stored.amount) != (report.status, report.amount):
        return _receipt(request, this, f"The payment is {stored.status} already, and stays so.")
    alias = f" as {stored.ref!r}, which has this provider_ref" if stored.ref != body.ref else ""
    return _receipt(request, this, f"The payment is recorded{alias}.")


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
        case "failed", True if known.get().status == Adjustment.Status.SUCCEEDED:
            why = "The shop reported so, after it was recorded. It still counts as refunded here."
            actions.adjustments.flag_failure(known.get(), why, context)
            return _receipt(
                request, this, "It had been recorded as succeeded, so a person is told."
            )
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

    A person is told if the order is void, unpaid, out of stock, or was fulfilled with other codes.
    """
    this = locked(routes.one(request, ref))
    order = routes.rows(request).get(ref=ref)
    codes = codes_by_line(order.listed, body.lines)  # type: ignore[attr-defined]
    actions.deliveries.report_delivery(this, codes, request.context)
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
    stored = list(order.payments.all())
    payments = {name: each for each in stored for name in (each.provider_ref, each.ref) if name}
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


def _receipt(request: Request, this: QuerySet[models.Order], recorded: str) -> Json:
    order = routes.show(request, this)
    status, currency = order["status"], order["currency"]
    owed, unpaid = this.values_list(REFUNDABLE, F("total") - NET).get()
    stands = "needs attention" if status == OrderStatus.NEEDS_ATTENTION else f"is {status}"
    if owed > 0:
        stands += f", and the buyer is owed {money.display(int(owed), currency)}"
    elif unpaid > 0 and status != OrderStatus.VOID:
        stands += f", and is {money.display(int(unpaid), currency)} short of its total"
    return order | {
        "refund_due": f"{money.to_major(max(owed, 0), currency):f}",
        "notice": f"{recorded} The order {stands}.",
    }
