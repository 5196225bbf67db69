"""One payment at the provider counts once in a workspace, under however many refs it comes."""

from django.db.models import Q, QuerySet

from commerce.facts.reports import Age, PaymentReport
from commerce.models import Payment

DECLINED = Q(status__in=Payment.ENDED, returned_at=None)


def counted_as(workspace_id: int, provider_ref: str) -> QuerySet[Payment]:
    """The payment that counts for this id at the provider."""
    named = Q(provider_ref=provider_ref) | Q(provider_id=provider_ref)
    payments = Payment.objects.filter(named, workspace=workspace_id)
    return payments.exclude(status=Payment.Status.DUPLICATE) if provider_ref else payments.none()


def take_over(payment: Payment, provider_ref: str, status: str) -> None:
    """A payment that was declined for one order may be tried again for the next, which gets it."""
    if status not in Payment.ENDED:
        others = counted_as(payment.workspace_id, provider_ref).exclude(order=payment.order_id)
        others.filter(DECLINED).update(status=Payment.Status.DUPLICATE, check_at=None)


def reclaim(duplicate: Payment, report: PaymentReport) -> bool:
    """Whether it counts again, because the payment that had its id was only declined."""
    if report.status not in (*Payment.IN_FLIGHT, *Payment.RECEIVED) or report.read_at:
        return False
    name = duplicate.provider_id or duplicate.provider_ref
    take_over(duplicate, name, report.status)
    if (original := counted_as(duplicate.workspace_id, name).first()) is None:
        duplicate.status, duplicate.doubt = Payment.Status.FAILED, ""
    elif report.age(duplicate.at) is Age.NEWER:
        duplicate.status, duplicate.at = report.status, report.at or duplicate.at
        set_aside(duplicate, original)
        duplicate.save()
    return original is None


def set_aside(payment: Payment, original: Payment) -> None:
    """If it was to pay for another order, it is in doubt until a person has looked."""
    payment.doubt = ""
    if payment.order_id != original.order_id and payment.status not in Payment.ENDED:
        payment.doubt = (
            f"It was reported as {payment.status}, but the provider knows it as payment "
            f"{original.ref!r} of order {original.order.ref!r}, so it does not count here."
        )
    payment.status = Payment.Status.DUPLICATE
    payment.check_at = payment.recheck_at = None


def decide(payment: QuerySet[Payment], *, is_duplicate: bool) -> None:
    """A person has looked. A payment of its own loses the id that it shared, and can count."""
    duplicate = payment.filter(status=Payment.Status.DUPLICATE)
    if not is_duplicate:
        duplicate.update(status=Payment.Status.UNCERTAIN, provider_ref="", provider_id="")
