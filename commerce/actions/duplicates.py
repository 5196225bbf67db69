"""One payment at the provider counts once in a workspace, under however many refs it comes."""

from django.db.models import Q, QuerySet

from commerce.models import Payment


def counted_as(workspace_id: int, provider_ref: str) -> QuerySet[Payment]:
    """The payment that counts for this id at the provider."""
    named = Q(provider_ref=provider_ref) | Q(provider_id=provider_ref)
    payments = Payment.objects.filter(named, workspace=workspace_id)
    return payments.exclude(status=Payment.Status.DUPLICATE) if provider_ref else payments.none()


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
    duplicate.update(doubt="")
    if not is_duplicate:
        duplicate.update(status=Payment.Status.UNCERTAIN, provider_ref="", provider_id="")
