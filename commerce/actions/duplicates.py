"""One payment at the provider counts once in a workspace, under however many refs it comes."""

from django.db.models import Q, QuerySet

from commerce.models import Payment

DECLINED = Q(status__in=Payment.ENDED, returned_at=None)


def counted_as(workspace_id: int, provider_ref: str) -> QuerySet[Payment]:
    """The payment that counts for this id at the provider."""
    named = Q(provider_ref=provider_ref) | Q(provider_id=provider_ref)
    payments = Payment.objects.filter(named, workspace=workspace_id)
    return payments.exclude(status=Payment.Status.DUPLICATE) if provider_ref else payments.none()


def take_over(payment: Payment, provider_ref: str) -> None:
    """A payment that was declined for one order may be tried again for the next, which gets it."""
    if payment.status not in Payment.ENDED:
        others = counted_as(payment.workspace_id, provider_ref).exclude(order=payment.order_id)
        others.filter(DECLINED).update(status=Payment.Status.DUPLICATE, check_at=None)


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
