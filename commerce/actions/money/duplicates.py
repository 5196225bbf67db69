"""Count a provider's payment once in a workspace, however many refs it is reported under."""

from django.db.models import Q, QuerySet

from commerce.actions.money.known_payments import KnownPayments
from commerce.facts.reports import Age, PaymentReport
from commerce.models import Payment

DECLINED = Q(status__in=Payment.ENDED, returned_at=None)


def is_declined(payment: Payment) -> bool:
    return payment.status in Payment.ENDED and payment.returned_at is None


def counted_as(workspace_id: int, provider_ref: str) -> QuerySet[Payment]:
    """The payment that is counted for this provider id, as opposed to its duplicates."""
    named = Q(provider_ref=provider_ref) | Q(provider_id=provider_ref)
    payments = Payment.objects.filter(named, workspace=workspace_id)
    return payments.exclude(status=Payment.Status.DUPLICATE) if provider_ref else payments.none()


def take_over(payment: Payment, provider_ref: str, status: str) -> None:
    """A buyer may retry a declined payment for a new order, so mark the old one a duplicate."""
    if status not in Payment.ENDED:
        others = counted_as(payment.workspace_id, provider_ref).exclude(order=payment.order_id)
        others.filter(DECLINED).update(status=Payment.Status.DUPLICATE, check_at=None)


def identify(payment: Payment, report: PaymentReport, known: KnownPayments) -> Payment | None:
    """Give the payment its provider id. If another payment has that id, return that payment."""
    name = report.provider_ref
    if name in ("", payment.provider_ref, payment.provider_id):
        return None
    if payment.provider_ref and not report.read_at:
        return None
    if known.counted_as(name):
        known.save()
        take_over(payment, name, payment.status)
        known.read(provider_refs=[name])
    setattr(payment, "provider_id" if payment.provider_ref else "provider_ref", name)
    if original := next((each for each in known.counted_as(name) if each != payment), None):
        mark_duplicate(payment, original)
    return original


def reclaim(duplicate: Payment, report: PaymentReport) -> bool:
    """Count a duplicate again if the payment that had its id was declined. Return True if so."""
    if report.status not in (*Payment.IN_FLIGHT, *Payment.RECEIVED) or report.read_at:
        return False
    name = duplicate.provider_id or duplicate.provider_ref
    take_over(duplicate, name, report.status)
    if (original := counted_as(duplicate.workspace_id, name).first()) is None:
        duplicate.status, duplicate.doubt = Payment.Status.FAILED, ""
    elif report.age(duplicate.at) is Age.NEWER:
        duplicate.status, duplicate.at = report.status, report.at or duplicate.at
        mark_duplicate(duplicate, original)
        duplicate.save()
    return original is None


def mark_duplicate(payment: Payment, original: Payment) -> None:
    """Mark `payment` a duplicate. If it was to pay another order, put it in doubt for a person."""
    payment.doubt = ""
    if payment.order_id != original.order_id and payment.status not in Payment.ENDED:
        payment.doubt = (
            f"It was reported as {payment.status}, but the provider knows it as payment "
            f"{original.ref!r} of order {original.order.ref!r}, so it does not count here."
        )
    payment.status = Payment.Status.DUPLICATE
    payment.check_at = payment.recheck_at = None


def decide(payment: QuerySet[Payment], *, is_duplicate: bool) -> None:
    """Apply a person's decision. A payment that is no duplicate loses the shared id, and counts."""
    duplicate = payment.filter(status=Payment.Status.DUPLICATE)
    if not is_duplicate:
        duplicate.update(status=Payment.Status.UNCERTAIN, provider_ref="", provider_id="")
